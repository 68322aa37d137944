use hipr::prelude::*;

#[kernel(instances(<f32>, <f64>))]
fn fill<T: DeviceCopy>(value: T, out: Disjoint<T>) {
    out.into_iter().for_each(|(_, out)| *out = value);
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    fill(1u8, &mut gpu.zeros::<u8>(1)?).launch(&gpu)
}
