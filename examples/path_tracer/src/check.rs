//! Renders scenes whose brightness is known from physics.

use anyhow::{Result, ensure};
use glam::{Vec3, vec3};
use hipr::prelude::*;
use indicatif::ProgressBar;

use crate::render::render;
use crate::scene::Scene;
use crate::tracer::camera::Camera;
use crate::tracer::material::Material;
use crate::tracer::shape::Shape;
use crate::tracer::{Object, Sky};

/// Renders three small scenes, and checks the mean brightness of each.
pub fn run(gpu: &Device) -> Result<()> {
    let ball = |material| Object { shape: Shape::Sphere { centre: vec3(0.0, 2.0, 0.0), radius: 1.0 }, material };
    let grey = Vec3::splat(0.5);
    let eye = vec3(0.0, 1.0, 5.0);
    let scene = |objects, sky, camera| Scene { objects, sky: Sky { horizon: sky, zenith: sky }, camera };

    // Under an even sky of brightness 1, a lone ball's brightness is the fraction of light that it does not absorb.
    let lone = |material| scene(vec![ball(material)], Vec3::ONE, Camera::new(eye, vec3(0.0, 2.0, 0.0), 15.0));
    // Right under a round lamp, a matte floor returns albedo × brightness × (radius / distance)².
    let floor = Object { shape: Shape::Floor, material: Material::Matte(grey) };
    let lit = scene(vec![floor, ball(Material::Lamp(Vec3::splat(6.0)))], Vec3::ZERO, Camera::new(eye, Vec3::ZERO, 0.1));

    for (name, scene, expected) in [
        ("a mirror", lone(Material::Metal { colour: grey, roughness: 0.0 }), 0.5),
        ("glass", lone(Material::Glass { index: 1.5 }), 1.0),
        ("a lit floor", lit, 0.5 * 6.0 / 4.0),
    ] {
        let light = render(gpu, &scene, [32, 32], 64, &ProgressBar::hidden())?;
        let mean = light.iter().sum::<Vec3>().element_sum() / (3 * light.len()) as f32;
        println!("check:  {name} has a brightness of {mean:.3}, and should have {expected:.3}");
        // The tolerance of 3% allows for noise. The floor is the noisiest scene, with a standard error of 0.7%.
        ensure!((mean / expected - 1.0).abs() < 0.03, "{name} is wrong");
    }
    Ok(())
}
