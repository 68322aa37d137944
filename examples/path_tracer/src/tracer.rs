//! The code that runs on the device: this file, and the modules in the `tracer` folder.

hipr::module_file!();

pub mod camera;
pub mod material;
pub mod shape;

use fastrand::Rng;
use glam::{Vec3, vec2};
use hipr::prelude::*;

use camera::Camera;
use material::{Bounce, Material};
use shape::{Ray, Shape};

const MAX_BOUNCES: usize = 12;

#[derive(Clone, Copy, DeviceCopy)]
pub struct Object {
    pub shape: Shape,
    pub material: Material,
}

/// The light that a ray finds if it hits nothing. It blends from `horizon` up to `zenith`.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Sky {
    pub horizon: Vec3,
    pub zenith: Vec3,
}

/// Traces `count` more paths for each pixel, and adds their light to `film`. `done` is the number of paths that each
/// pixel already has.
#[kernel(block = (16, 8))]
pub fn expose(objects: &[Object], sky: Sky, camera: Camera, done: u32, count: u32, mut film: Disjoint2d<Vec3>) {
    let width = film.width();
    let size = vec2(film.width() as f32, film.height() as f32);
    film.for_each(|(x, y), pixel| {
        // The seed depends on the pixel and not on the thread, so every device follows the same paths.
        let mut random = Rng::with_seed(u64::from(done) << 32 | (y * width + x) as u64);
        for _ in 0..count {
            let point = vec2(x as f32 + random.f32(), y as f32 + random.f32());
            *pixel += trace(objects, sky, camera.ray(point, size), &mut random);
        }
    });
}

/// Returns the light that arrives along one random path. It is a loop, since a kernel may not recurse without a bound.
fn trace(objects: &[Object], sky: Sky, mut ray: Ray, random: &mut Rng) -> Vec3 {
    // The fraction of each colour that survives the bounces so far.
    let mut throughput = Vec3::ONE;
    for _ in 0..MAX_BOUNCES {
        let hits = objects.iter().filter_map(|object| Some((object.shape.distance(ray)?, object)));
        let Some((distance, object)) = hits.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return throughput * sky.horizon.lerp(sky.zenith, ray.direction.y.max(0.0).sqrt());
        };
        let point = ray.origin + distance * ray.direction;
        match object.material.bounce(point, object.shape.normal(point), ray.direction, random) {
            Bounce::End(light) => return throughput * light,
            Bounce::On { direction, colour } => {
                (ray, throughput) = (Ray { origin: point, direction }, throughput * colour)
            }
        }
    }
    Vec3::ZERO
}
