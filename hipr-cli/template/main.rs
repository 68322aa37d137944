use hipr::prelude::*;

/// Adds `a * x` to `y`. Each thread is given its own elements of `y`, with their indices.
#[kernel]
fn saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let x = gpu.upload(&[1.0f32, 2.0, 3.0])?;
    let mut y = gpu.upload(&[10.0f32, 20.0, 30.0])?;
    saxpy(2.0, &x, &mut y).launch(&gpu)?;
    println!("{gpu} computed {:?}", y.to_vec()?);
    Ok(())
}
