//! Materials: how a surface scatters or emits light.

use core::f32::consts::TAU;

use fastrand::Rng;
use glam::{Vec3, vec3};
use hipr::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
pub enum Material {
    /// A diffuse surface of this colour.
    Matte(Vec3),
    /// A diffuse surface, in squares of two colours.
    Chequered(Vec3, Vec3),
    /// A mirror, whose reflections are blurred by `roughness`.
    Metal { colour: Vec3, roughness: f32 },
    /// Clear glass, with this index of refraction.
    Glass { index: f32 },
    /// A surface that emits this light, and reflects none.
    Lamp(Vec3),
}

/// What happens to a path when it hits a surface.
pub enum Bounce {
    /// The path continues in `direction`, and the light that it finds is multiplied by `colour`.
    On { direction: Vec3, colour: Vec3 },
    /// The path ends, and finds this light.
    End(Vec3),
}

impl Material {
    /// Chooses at random what happens to a path that hits this material at `point`, travelling along `incoming`.
    pub fn bounce(self, point: Vec3, normal: Vec3, incoming: Vec3, random: &mut Rng) -> Bounce {
        // The normal plus a random unit vector has the cosine distribution that a diffuse surface needs.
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

/// Returns a random unit vector, with all directions equally likely.
fn any_direction(random: &mut Rng) -> Vec3 {
    let height = 2.0 * random.f32() - 1.0;
    let (sin, cos) = (TAU * random.f32()).sin_cos();
    let radius = (1.0 - height * height).sqrt();
    vec3(radius * cos, height, radius * sin)
}

/// Returns the direction in which a ray leaves a glass surface. It is reflected with the probability from Schlick's
/// approximation, and otherwise refracted. `luck` is a random number from 0 to 1.
fn through_glass(incoming: Vec3, normal: Vec3, index: f32, luck: f32) -> Vec3 {
    let (normal, ratio) = if incoming.dot(normal) < 0.0 { (normal, 1.0 / index) } else { (-normal, index) };
    let head_on = ((index - 1.0) / (index + 1.0)).powi(2);
    let reflectance = head_on + (1.0 - head_on) * (1.0 + incoming.dot(normal)).powi(5);
    // glam's `refract` returns zero for total internal reflection.
    let refracted = incoming.refract(normal, ratio);
    if refracted == Vec3::ZERO || luck < reflectance { incoming.reflect(normal) } else { refracted }
}
