//! The scene that is rendered.

use glam::{Vec3, vec3};

use crate::tracer::camera::Camera;
use crate::tracer::material::Material;
use crate::tracer::shape::Shape;
use crate::tracer::{Object, Sky};

pub struct Scene {
    pub objects: Vec<Object>,
    pub sky: Sky,
    pub camera: Camera,
}

/// Five balls on a chequered floor, lit by a large round lamp and the sky.
pub fn still_life() -> Scene {
    let ball =
        |x, z, radius, material| Object { shape: Shape::Sphere { centre: vec3(x, radius, z), radius }, material };
    let objects = vec![
        Object { shape: Shape::Floor, material: Material::Chequered(Vec3::splat(0.75), vec3(0.12, 0.14, 0.18)) },
        ball(0.0, 0.0, 1.0, Material::Glass { index: 1.5 }),
        ball(-2.2, -0.8, 1.0, Material::Matte(vec3(0.75, 0.1, 0.06))),
        ball(2.2, -0.8, 1.0, Material::Metal { colour: Vec3::splat(0.9), roughness: 0.0 }),
        ball(-1.4, 1.5, 0.4, Material::Metal { colour: vec3(0.95, 0.65, 0.2), roughness: 0.2 }),
        ball(1.3, 1.7, 0.35, Material::Matte(vec3(0.08, 0.3, 0.75))),
        Object {
            shape: Shape::Sphere { centre: vec3(-9.0, 14.0, 7.0), radius: 7.0 },
            material: Material::Lamp(vec3(4.2, 3.7, 3.0)),
        },
    ];
    let sky = Sky { horizon: vec3(0.55, 0.55, 0.6), zenith: vec3(0.05, 0.15, 0.5) };
    Scene { objects, sky, camera: Camera::new(vec3(1.3, 2.0, 8.0), vec3(0.0, 0.8, 0.0), 29.0) }
}
