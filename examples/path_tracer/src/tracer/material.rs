//! What surfaces do to light.

use core::f32::consts::TAU;

use fastrand::Rng;
use glam::{Vec3, vec3};
use hipr::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
pub enum Material {
    Matte(Vec3),
    /// Matte, in squares of two colours.
    Chequered(Vec3, Vec3),
    Metal {
        colour: Vec3,
        roughness: f32,
    },
    /// Clear, with this index of refraction.
    Glass {
        index: f32,
    },
    Lamp(Vec3),
}

/// What becomes of a path at a surface.
pub enum Bounce {
    /// It goes on, and what it finds is filtered by `colour`.
    On { direction: Vec3, colour: Vec3 },
    /// It ends with this light.
    End(Vec3),
}

impl Material {
    pub fn bounce(self, point: Vec3, normal: Vec3, incoming: Vec3, random: &mut Rng) -> Bounce {
        // Around the normal, a random direction gives the cosine distribution of a matte surface.
        let scatter = any_direction(random);
        let (direction, colour) = match self {
            Self::Matte(colour) => (normal + scatter, colour),
            Self::Chequered(even, odd) => {
                let is_even = (point.x.floor() as i32 ^ point.z.floor() as i32) & 1 == 0;
                (normal + scatter, if is_even { even } else { odd })
            }
            Self::Metal { colour, roughness } => match incoming.reflect(normal) + roughness * scatter {
                direction if direction.dot(normal) > 0.0 => (direction, colour),
                _ => return Bounce::End(Vec3::ZERO),
            },
            Self::Glass { index } => (through_glass(incoming, normal, index, random.f32()), Vec3::ONE),
            Self::Lamp(light) => return Bounce::End(light),
        };
        Bounce::On { direction: direction.normalize_or(normal), colour }
    }
}

fn any_direction(random: &mut Rng) -> Vec3 {
    let (height, (sin, cos)) = (2.0 * random.f32() - 1.0, (TAU * random.f32()).sin_cos());
    let radius = (1.0 - height * height).sqrt();
    vec3(radius * cos, height, radius * sin)
}

/// Refracts, or reflects with the chance that Schlick's approximation gives. `luck` is from 0 to 1.
fn through_glass(incoming: Vec3, normal: Vec3, index: f32, luck: f32) -> Vec3 {
    let (normal, ratio) = if incoming.dot(normal) < 0.0 { (normal, 1.0 / index) } else { (-normal, index) };
    let head_on = ((index - 1.0) / (index + 1.0)).powi(2);
    let reflectance = head_on + (1.0 - head_on) * (1.0 + incoming.dot(normal)).powi(5);
    // glam gives zero where all the light is reflected.
    let refracted = incoming.refract(normal, ratio);
    if refracted == Vec3::ZERO || luck < reflectance { incoming.reflect(normal) } else { refracted }
}
