#![forbid(unsafe_code)]

#[hipr::kernel(unsafe(stack = 16))]
fn deep() {}

fn main() {}
