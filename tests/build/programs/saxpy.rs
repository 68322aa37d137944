use hipr::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let x = gpu.upload(&[1.0f32, 2.0, 3.0])?;
    let mut y = gpu.zeros::<f32>(3)?;
    saxpy(2.0, &x, &mut y).launch(&gpu)?;
    assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
    Ok(())
}
