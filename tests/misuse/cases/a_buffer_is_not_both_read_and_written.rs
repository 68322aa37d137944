use hipr::prelude::*;

#[kernel]
fn copy(x: &[f32], y: Disjoint<f32>) {
    y.into_iter().for_each(|(i, y)| *y = x[i]);
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut both = gpu.zeros::<f32>(3)?;
    copy(&both, &mut both).launch(&gpu)
}
