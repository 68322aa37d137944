//! The camera, which turns pixels into rays.

use glam::{Vec2, Vec3};
use hipr::prelude::*;

use super::shape::Ray;

/// A pinhole camera. The image plane is at a distance of 1 along `forward`. `right` and `up` lie in that plane, and
/// each is as long as the picture is high.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Camera {
    eye: Vec3,
    forward: Vec3,
    right: Vec3,
    up: Vec3,
}

impl Camera {
    /// Makes a camera at `eye` that looks at `target`. `degrees` is the vertical field of view.
    pub fn new(eye: Vec3, target: Vec3, degrees: f32) -> Self {
        let forward = (target - eye).normalize();
        let right = forward.cross(Vec3::Y).normalize() * 2.0 * (degrees / 2.0).to_radians().tan();
        Self { eye, forward, right, up: right.cross(forward) }
    }

    /// Returns the ray through `point`, in a picture of the given `size`. Both are in pixels.
    pub fn ray(self, point: Vec2, size: Vec2) -> Ray {
        let offset = (point - size / 2.0) / size.y;
        Ray { origin: self.eye, direction: (self.forward + offset.x * self.right - offset.y * self.up).normalize() }
    }
}
