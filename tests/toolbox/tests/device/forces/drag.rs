//! The child file of a module.

use hipr::prelude::*;

pub fn loss(mass: i32) -> i32 {
    -mass
}

#[kernel]
pub fn lift(out: Disjoint<i32>) {
    for (i, out) in out {
        *out = loss(i as i32) + super::LIFT + crate::GRAVITY;
    }
}
