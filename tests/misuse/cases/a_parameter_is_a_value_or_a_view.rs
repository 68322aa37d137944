use hipr::prelude::*;

#[kernel]
fn owns_memory(_text: String) {}

fn main() {}
