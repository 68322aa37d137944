//! Shapes, and their intersections with rays.

use glam::Vec3;
use hipr::prelude::*;

/// Hits nearer than this are ignored. Rounding alone can make a ray hit the surface that it has just left.
const NEAREST: f32 = 1e-3;

#[derive(Clone, Copy)]
pub struct Ray {
    pub origin: Vec3,
    /// A unit vector.
    pub direction: Vec3,
}

#[derive(Clone, Copy, DeviceCopy)]
pub enum Shape {
    Sphere {
        centre: Vec3,
        radius: f32,
    },
    /// The plane at a height of 0.
    Floor,
}

impl Shape {
    /// Returns how far the ray travels before it hits the shape, or `None` if it misses.
    pub fn distance(self, Ray { origin, direction }: Ray) -> Option<f32> {
        let distance = match self {
            Self::Sphere { centre, radius } => {
                let closest = (centre - origin).dot(direction);
                let clearance = radius * radius - (origin + closest * direction).distance_squared(centre);
                let half_chord = (clearance > 0.0).then(|| clearance.sqrt())?;
                if closest - half_chord > NEAREST { closest - half_chord } else { closest + half_chord }
            }
            Self::Floor => (direction.y < 0.0).then(|| -origin.y / direction.y)?,
        };
        (distance > NEAREST).then_some(distance)
    }

    /// Returns the outward unit normal at a point on the surface.
    pub fn normal(self, point: Vec3) -> Vec3 {
        match self {
            Self::Sphere { centre, .. } => (point - centre).normalize(),
            Self::Floor => Vec3::Y,
        }
    }
}
