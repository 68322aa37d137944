use hipr::prelude::*;

#[kernel]
fn returns(x: f32) -> f32 {
    x
}

#[kernel]
async fn waits() {}

#[kernel]
fn shares_mutably(y: &mut [f32]) {}

#[kernel]
fn points(x: *const f32) {}

#[kernel]
fn hides_a_type(x: impl Copy) {}

#[kernel]
struct NotAFunction;

fn main() {}
