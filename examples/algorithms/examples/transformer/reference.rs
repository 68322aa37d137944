//! The block in plain Rust and `f64`, which shares no code with the device's.

use std::f64::consts::PI;

use hipr::bf16;

use crate::model::{HEAD_WIDTH, Linear, Model};

type Row = Vec<f64>;

fn normalised(x: &Row) -> Row {
    let mean = x.iter().sum::<f64>() / x.len() as f64;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
    x.iter().map(|x| (x - mean) / (variance + 1e-5).sqrt()).collect()
}

/// Multiplies a row by a matrix that has a row for each of its elements.
fn times(x: &Row, matrix: &[bf16]) -> Row {
    let mut sums = vec![0.0; matrix.len() / x.len()];
    for (x, row) in x.iter().zip(matrix.chunks(sums.len())) {
        sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += x * weight.to_f64());
    }
    sums
}

fn mapped(x: &Row, linear: &Linear) -> Row {
    times(x, &linear.weights).iter().zip(&linear.bias).map(|(sum, &bias)| sum + f64::from(bias)).collect()
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// Returns the mean of `values`, weighted by the softmax of the query's scores with `keys`.
fn attend(query: &Row, keys: &[Row], values: &[Row]) -> Row {
    let score = |key: &Row| query.iter().zip(key).map(|(q, k)| q * k).sum::<f64>() / (HEAD_WIDTH as f64).sqrt();
    let weights = Vec::from_iter(keys.iter().map(|key| score(key).exp()));
    let total = |i: usize| weights.iter().zip(values).map(|(weight, value)| weight * value[i]).sum::<f64>();
    (0..HEAD_WIDTH).map(|i| total(i) / weights.iter().sum::<f64>()).collect()
}

/// Returns what the block makes of `input`, which has a row for each token.
pub fn apply(model: &Model, input: &[f32]) -> Vec<f64> {
    let mut tokens: Vec<Row> = input.chunks(model.width).map(|row| row.iter().map(|&x| x.into()).collect()).collect();
    let project = |weights| Vec::from_iter(tokens.iter().map(|x| times(&normalised(x), weights)));
    let qkv = Vec::from_iter(model.qkv.chunks(model.width * HEAD_WIDTH).map(project));
    let heads = model.width / HEAD_WIDTH;
    let add = |x: &mut Row, change: Row| x.iter_mut().zip(change).for_each(|(x, change)| *x += change);
    for (t, x) in tokens.iter_mut().enumerate() {
        let head = |h: usize| attend(&qkv[h][t], &qkv[heads + h][..=t], &qkv[2 * heads + h][..=t]);
        add(x, mapped(&(0..heads).flat_map(head).collect(), &model.projection));
        let hidden = mapped(&normalised(x), &model.up).into_iter().map(gelu).collect();
        add(x, mapped(&hidden, &model.down));
    }
    tokens.concat()
}
