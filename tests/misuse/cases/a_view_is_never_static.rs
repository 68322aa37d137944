use hipr::prelude::*;

#[kernel]
fn outlives_the_launch(_x: &'static [f32]) {}

fn main() {}
