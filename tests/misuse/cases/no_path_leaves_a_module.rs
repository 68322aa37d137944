use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn nothing() {}
}

fn main() {}
