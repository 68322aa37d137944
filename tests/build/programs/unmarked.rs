//! Each kernel uses something that a GPU does not get.

use hipr::prelude::*;

const SCALE: u32 = 2;

fn helper() -> u32 {
    3
}

struct Plain(u32);

enum Choice {
    One,
}

#[kernel]
pub fn constant(out: Cells<u32>) {
    out.set(0, 5 * SCALE); // error: put `#[hipr::device]` on `const SCALE`
}

#[kernel]
pub fn function(out: Cells<u32>) {
    out.set(0, crate::helper()); // error: put `#[hipr::device]` on `fn helper`
}

#[kernel]
pub fn structure(out: Cells<u32>) {
    out.set(0, Plain(1).0); // error: put `#[hipr::device]` on `struct Plain`
}

#[kernel]
pub fn variant(out: Cells<u32>) {
    out.set(0, Choice::One as u32); // error: put `#[hipr::device]` on `enum Choice`
}

#[hipr::module]
pub mod shapes {
    pub struct Ball;

    pub const SIDE: u32 = 1;
}

impl shapes::Ball {
    fn size(&self) -> u32 {
        4
    }
}

#[kernel]
pub fn method(out: Cells<u32>) {
    out.set(0, shapes::Ball.size()); // error: no method named `size`
}

macro_rules! five {
    () => {
        5
    };
}

#[kernel]
pub fn by_macro(out: Cells<u32>) {
    out.set(0, five!()); // error: cannot find macro `five`
}

/// A GPU must not take the constant that the glob brings in for the one that hides it.
pub mod hidden {
    use hipr::prelude::*;

    pub use crate::shapes::*;

    const SIDE: u32 = 9;

    #[kernel]
    pub fn side(out: Cells<u32>) {
        out.set(0, SIDE); // error: put `#[hipr::device]` on `const SIDE`
    }
}
