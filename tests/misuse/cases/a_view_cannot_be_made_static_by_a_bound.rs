use hipr::prelude::*;

#[kernel]
fn outlives_the_launch<'a: 'static>(_x: &'a [f32]) {}

fn main() {}
