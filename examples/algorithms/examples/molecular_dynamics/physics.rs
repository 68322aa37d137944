//! Atoms that attract and repel by the Lennard-Jones potential, in a periodic cube. Lengths are in diameters of an atom,
//! and energies in depths of the potential's well.

use hipr::prelude::*;

/// A position, a velocity or a force. Its `w` stays zero.
#[hipr::device]
pub type Point = Vector4<f32>;

/// The distance beyond which two atoms do not interact.
#[hipr::device]
pub const CUTOFF: f32 = 2.5;

#[hipr::device]
pub fn square(v: Point) -> f32 {
    v.x * v.x + v.y * v.y + v.z * v.z
}

/// The periodic cube, cut into cells that are at least [`CUTOFF`] wide.
#[hipr::device]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Cube {
    pub side: f32,
    /// The cells along an edge, of which there must be at least 3.
    pub cells: u32,
}

#[hipr::device]
impl Cube {
    /// Returns the shortest vector from any periodic image of `from` to `to`.
    pub fn between(self, from: Point, to: Point) -> Point {
        Point::from_array((to - from).to_array().map(|x| x - self.side * (x / self.side).round()))
    }

    /// Returns the number of the cell that is `offset` cells along each axis from that of `point`.
    pub fn cell(self, point: Point, offset: [i32; 3]) -> u32 {
        let cells = self.cells as i32;
        let along = |x: f32, offset: i32| ((x / self.side * cells as f32).floor() as i32 + offset).rem_euclid(cells);
        (along(point.x, offset[0]) + cells * (along(point.y, offset[1]) + cells * along(point.z, offset[2]))) as u32
    }
}

/// Returns the force on an atom from another, and the energy of the pair, given the vector from that other.
///
/// The potential is shifted so that it is zero at the cutoff.
#[hipr::device]
pub fn interaction(apart: Point) -> (Point, f32) {
    let distance_squared = square(apart);
    if distance_squared >= CUTOFF * CUTOFF {
        return (Point::default(), 0.0);
    }
    let potential = |sixth: f32| 4.0 * sixth * (sixth - 1.0);
    let sixth = distance_squared.powi(-3);
    (apart * (24.0 * sixth * (2.0 * sixth - 1.0) / distance_squared), potential(sixth) - potential(CUTOFF.powi(-6)))
}
