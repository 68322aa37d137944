use hipr::prelude::*;

#[kernel]
fn clear(y: Disjoint<f32>) {
    y.into_iter().for_each(|(_, y)| *y = 0.0);
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let read_only = gpu.zeros::<f32>(3)?;
    clear(&read_only).launch(&gpu)
}
