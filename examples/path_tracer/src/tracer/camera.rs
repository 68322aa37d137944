//! From pixels to rays.

use glam::{Vec2, Vec3};
use hipr::prelude::*;

use super::shape::Ray;

/// A pinhole. The vectors `right` and `up` are each as long as the picture is high, at a distance of 1.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Camera {
    eye: Vec3,
    forward: Vec3,
    right: Vec3,
    up: Vec3,
}

impl Camera {
    /// `degrees` is the angle from the top of the picture to the bottom.
    pub fn new(eye: Vec3, target: Vec3, degrees: f32) -> Self {
        let forward = (target - eye).normalize();
        let right = forward.cross(Vec3::Y).normalize() * 2.0 * (degrees / 2.0).to_radians().tan();
        Self { eye, forward, right, up: right.cross(forward) }
    }

    /// The ray through a point of a picture of `size` pixels.
    pub fn ray(self, point: Vec2, size: Vec2) -> Ray {
        let offset = (point - size / 2.0) / size.y;
        Ray { origin: self.eye, direction: (self.forward + offset.x * self.right - offset.y * self.up).normalize() }
    }
}
