use hipr::prelude::*;

#[kernel(blocks = 64)]
fn misspelt() {}

#[kernel(stack = 1024)]
fn unpromised() {}

#[kernel(instances(<f32>))]
fn not_generic() {}

#[kernel(block = (2, 2, 2, 2))]
fn four_sides() {}

fn main() {}
