//! One block of a transformer on the matrix units, checked against plain Rust on the host.
//!
//! The tokens stay in `f32`, and all that is multiplied is `bf16`. Biases, the GELU and the residual sums are epilogues of the
//! products, so they cost no further passes over memory.

#![forbid(unsafe_code)]

mod block;
mod model;
mod reference;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use hipr::prelude::*;
use hipr::random::Philox;

use block::Block;
use model::{HEAD_WIDTH, Model};

/// Runs one pre-norm transformer block with random weights, and checks its first tokens.
#[derive(Parser)]
struct Options {
    /// The length of the sequence.
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=1 << 20))]
    tokens: u32,
    /// The number of heads. Each adds 32 elements to a token.
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u32).range(1..=256))]
    heads: u32,
}

/// The most tokens that the host works out. Attention is causal, so they do not depend on the others.
const CHECKED_TOKENS: usize = 40;

fn main() -> Result<()> {
    let options = Options::parse();
    let (tokens, width) = (options.tokens as usize, options.heads as usize * HEAD_WIDTH);
    let gpu = Device::best()?;
    let mut random = Philox::new(1, 0);
    let model = Model::random(width, &mut random);
    let input = Vec::from_iter((0..tokens * width).map(|_| random.normal::<f32>()));

    let block = Block::upload(&gpu, &model)?;
    let mut x = gpu.upload(&input)?;
    let start = gpu.event()?;
    block.apply(&gpu, &mut x)?;
    let time = gpu.event()?.since(&start)?;

    let checked = tokens.min(CHECKED_TOKENS);
    let expected = reference::apply(&model, &input[..checked * width]);
    let found = x.slice(..expected.len())?.to_vec()?;
    let distance = |from: &[f32]| {
        let squares = expected.iter().zip(from).map(|(expected, &from)| (expected - f64::from(from)).powi(2));
        squares.sum::<f64>().sqrt()
    };
    let error = distance(&found) / distance(&input);
    println!("device: {gpu}");
    println!("time:   {time:.1?} for {tokens} tokens of {width} elements, with the loading of the kernels");
    println!("error:  {error:.1e} of the change in the first {checked} tokens");
    // Each rounding to `bf16` has an error of about 0.002, and a token goes through seven.
    ensure!(error < 0.01, "the device and the host disagree");
    Ok(())
}
