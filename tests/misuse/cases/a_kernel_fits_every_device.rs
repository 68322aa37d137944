use hipr::prelude::*;

#[kernel(block = (64, 32))]
fn too_many_threads() {}

#[kernel]
fn too_much_shared_memory(scratch: Shared<f32, 20000>) {
    scratch.set(0, 1.0);
}

#[kernel]
fn too_many_arguments(_table: [u64; 500]) {}

fn main() {}
