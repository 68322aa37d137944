//! A module in files of its own, which uses the rest of the crate and has a kernel in a child file.

hipr::module_file!();

pub mod drag;

use hipr::prelude::*;

use crate::physics::Body;

const LIFT: i32 = 4;

#[kernel]
pub fn lift(bodies: Disjoint<Body>) {
    for (_, body) in bodies {
        body.height += LIFT + drag::loss(body.mass);
    }
}
