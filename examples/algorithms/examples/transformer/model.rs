//! The weights of a block, on the host.

use hipr::bf16;
use hipr::random::Philox;

/// The elements of a token that one head has.
pub const HEAD_WIDTH: usize = 32;

/// The map `x * weights + bias`, in which `x` is a row. The weights have a row for each input.
pub struct Linear {
    pub weights: Vec<bf16>,
    pub bias: Vec<f32>,
}

pub struct Model {
    /// The elements of a token.
    pub width: usize,
    /// A matrix of `width` rows and [`HEAD_WIDTH`] columns for each head's queries, then for each one's keys, and then values.
    pub qkv: Vec<bf16>,
    /// What mixes the heads' results.
    pub projection: Linear,
    /// The perceptron's first layer, which makes a token four times as wide.
    pub up: Linear,
    pub down: Linear,
}

impl Model {
    /// Draws weights that keep the elements of each layer near 1 in size.
    pub fn random(width: usize, random: &mut Philox) -> Self {
        let mut linear = |inputs: usize, outputs: usize| {
            let mut weight = || bf16::from_f32(random.normal::<f32>() / (inputs as f32).sqrt());
            let weights = (0..inputs * outputs).map(|_| weight()).collect();
            Linear { weights, bias: (0..outputs).map(|_| 0.25 * random.normal::<f32>()).collect() }
        };
        Self {
            width,
            qkv: linear(width, 3 * width).weights,
            projection: linear(width, width),
            up: linear(width, 4 * width),
            down: linear(4 * width, width),
        }
    }
}
