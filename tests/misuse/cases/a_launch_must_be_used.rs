use hipr::prelude::*;

#[kernel]
fn nothing() {}

#[deny(unused_must_use)]
fn main() {
    nothing().blocks(1);
}
