use hipr::prelude::*;

#[kernel]
fn races_on_bools(_flags: Cells<bool>) {}

fn main() {}
