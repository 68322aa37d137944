//! The block on the device.

use hipr::prelude::*;
use hipr::{Result, closure};
use hipr_algorithms::{AttentionOptions, attention, for_each, matmul, matmul_with};

use crate::model::{self, HEAD_WIDTH, Model};

/// Gives each token a mean of 0 and a variance of 1. A gain and a bias would fold into the weights that follow.
#[kernel]
fn layer_norm(x: Slice2d<f32>, out: DisjointRows<bf16, Wave>) {
    let wave = this_wave();
    for (token, out) in out {
        let x = x.row(token);
        let mean_of = |own: f32| wave.reduce(own, |a, b| a + b) / x.len() as f32;
        let mean = mean_of(wave.stride(x.len()).map(|i| x[i]).sum());
        let variance = mean_of(wave.stride(x.len()).map(|i| (x[i] - mean).powi(2)).sum());
        for (i, out) in out {
            *out = bf16::from_f32((x[i] - mean) / (variance + 1e-5).sqrt());
        }
    }
}

/// The usual approximation of GELU by `tanh`, written as a sigmoid.
#[hipr::device]
fn gelu(x: f32) -> f32 {
    x / (1.0 + (-1.595_769 * (x + 0.044715 * x * x * x)).exp())
}

/// A [`model::Linear`] on the device.
struct Linear {
    weights: Buffer<bf16>,
    bias: Buffer<f32>,
}

impl Linear {
    fn upload(gpu: &Device, linear: &model::Linear) -> Result<Self> {
        Ok(Self { weights: gpu.upload(&linear.weights)?, bias: gpu.upload(&linear.bias)? })
    }

    /// Adds the map of each row of `input` to that row of `x`.
    fn add_to(&self, gpu: &Device, input: &Buffer<bf16>, x: &mut Buffer<f32>) -> Result<()> {
        let (weights, bias) = (self.weights.rows(self.bias.len())?, &self.bias);
        let residual = closure!(|(column, _, _), sum, old| old + sum + bias[column]);
        matmul_with(gpu, input.rows(weights.height())?, weights, x.rows_mut(weights.width())?, residual)
    }
}

/// A [`Model`] on the device.
pub struct Block {
    width: usize,
    qkv: Buffer<bf16>,
    projection: Linear,
    up: Linear,
    down: Linear,
}

impl Block {
    pub fn upload(gpu: &Device, model: &Model) -> Result<Self> {
        Ok(Self {
            width: model.width,
            qkv: gpu.upload(&model.qkv)?,
            projection: Linear::upload(gpu, &model.projection)?,
            up: Linear::upload(gpu, &model.up)?,
            down: Linear::upload(gpu, &model.down)?,
        })
    }

    /// Queues the block's work on `x`, which has a row for each token.
    pub fn apply(&self, gpu: &Device, x: &mut Buffer<f32>) -> Result<()> {
        let attended = self.attend(gpu, &self.normalised(gpu, x)?)?;
        self.projection.add_to(gpu, &attended, x)?;
        let hidden = self.widen(gpu, &self.normalised(gpu, x)?)?;
        self.down.add_to(gpu, &hidden, x)
    }

    fn normalised(&self, gpu: &Device, x: &Buffer<f32>) -> Result<Buffer<bf16>> {
        let mut out = gpu.zeros(x.len())?;
        layer_norm(x.rows(self.width)?, out.rows_mut(self.width)?).launch(gpu)?;
        Ok(out)
    }

    /// Returns the results of causal attention, with each token's heads side by side.
    fn attend(&self, gpu: &Device, x: &Buffer<bf16>) -> Result<Buffer<bf16>> {
        let (width, tokens, head_width) = (self.width, x.len() / self.width, HEAD_WIDTH);
        // The one matrix of tokens multiplies each layer of the weights, which gives each head layers of its own.
        let mut qkv = gpu.zeros::<bf16>(3 * x.len())?;
        matmul(gpu, x.rows(width)?, self.qkv.layers(head_width, width)?, qkv.layers_mut(head_width, tokens)?)?;

        let [q, k, v] = qkv.layers(head_width, tokens)?.parts()?;
        let mut heads = gpu.zeros(x.len())?;
        attention(gpu, q, k, v, heads.layers_mut(head_width, tokens)?, AttentionOptions::default().causal(true))?;

        let mut joined = gpu.zeros(x.len())?;
        let join = closure!(|i: usize, out: &mut bf16| {
            let (token, head, column) = (i / width, i % width / head_width, i % head_width);
            *out = heads[(head * tokens + token) * head_width + column];
        });
        for_each(gpu, (0..x.len(), &mut joined), join)?;
        Ok(joined)
    }

    /// Returns the perceptron's hidden layer.
    fn widen(&self, gpu: &Device, x: &Buffer<bf16>) -> Result<Buffer<bf16>> {
        let (weights, bias) = (self.up.weights.rows(4 * self.width)?, &self.up.bias);
        let mut hidden = gpu.zeros(4 * x.len())?;
        let activate = closure!(|(column, _, _), sum, _| bf16::from_f32(gelu(sum + bias[column])));
        matmul_with(gpu, x.rows(self.width)?, weights, hidden.rows_mut(4 * self.width)?, activate)?;
        Ok(hidden)
    }
}
