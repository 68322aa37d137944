use hipr::prelude::*;

const SCALE: f32 = 2.0;

#[kernel]
fn scale(y: Disjoint<f32>) {
    y.into_iter().for_each(|(_, y)| *y *= crate::SCALE);
}

fn main() {}
