use hipr::prelude::*;

#[kernel]
fn aliases(mut y: Disjoint<f32>) {
    let (first, second) = (y.first_mut().unwrap(), y.first_mut().unwrap());
    core::mem::swap(first, second);
}

fn main() {}
