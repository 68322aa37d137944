//! One kernel for several types and sizes, and an enum as an argument.

use hipr::prelude::*;

/// Any struct or enum without pointers can be an argument, or an element of a buffer.
#[hipr::device]
#[derive(Clone, Copy, DeviceCopy)]
enum Activation<T> {
    Identity,
    Leaky { slope: T },
}

/// Sets each `y[i]` to the activation of a weighted sum of `N` consecutive inputs.
///
/// The build finds the instances that the program launches, which here are two.
#[kernel]
fn neuron<T: Float, const N: usize>(weights: [T; N], activation: Activation<T>, x: &[T], y: Disjoint<T>) {
    let zero = T::from_f32(0.0);
    for (i, y) in y {
        let sum = (0..N).fold(zero, |sum, j| weights[j].mul_add(x[i * N + j], sum));
        *y = match activation {
            Activation::Leaky { slope } if sum < zero => slope * sum,
            _ => sum,
        };
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;

    let x = gpu.upload(&[1.0f32, 2.0, 9.0, 1.0])?;
    let mut y = gpu.zeros(2)?;
    neuron([-1.0f32, 1.0], Activation::Leaky { slope: 0.25 }, &x, &mut y).launch(&gpu)?;
    assert_eq!(y.to_vec()?, [1.0, -2.0]);

    let x = gpu.upload(&[1.0f64, 2.0, 3.0])?;
    let mut y = gpu.zeros(1)?;
    neuron([1.0f64, 10.0, -100.0], Activation::Identity, &x, &mut y).launch(&gpu)?;
    assert_eq!(y.to_vec()?, [-279.0]);
    Ok(())
}
