//! Attention against a plain softmax in `f64`.

use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{AttentionOptions, attention};
use hipr_suite::{Random, is_hardware};

use crate::cases::assert_refused;
use crate::stacks::{Margins, Stack};

#[derive(Clone, Copy, Debug)]
struct Problem {
    width: usize,
    queries: usize,
    keys: usize,
    /// The layers of the queries, and those of the keys.
    layers: [usize; 2],
    is_causal: bool,
    scale: Option<f32>,
    margins: Margins,
}

/// One head of `width` elements, with no mask.
fn problem(width: usize, queries: usize, keys: usize, margins: Margins) -> Problem {
    Problem { width, queries, keys, layers: [1, 1], is_causal: false, scale: None, margins }
}

impl Problem {
    /// Returns the softmax of one query's scores, over the keys that it sees.
    fn weights(self, q: &Stack<f16>, k: &Stack<f16>, [y, z, key_layer]: [usize; 3]) -> Vec<f64> {
        let seen = if self.is_causal { (y + 1 + self.keys).saturating_sub(self.queries) } else { self.keys };
        let scale = self.scale.map_or(1.0 / (self.width as f64).sqrt(), f64::from);
        let term = |x, key| q.initial([x, y, z]).to_f64() * k.initial([x, key, key_layer]).to_f64();
        let scores = Vec::from_iter((0..seen).map(|key| scale * (0..self.width).map(|x| term(x, key)).sum::<f64>()));
        let most = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - most).exp()).sum();
        scores.iter().map(|score| (score - most).exp() / total).collect()
    }

    fn check(self, gpu: &Device) -> Result<()> {
        let Self { width, queries, keys, layers, margins, .. } = self;
        let mut random = Random::new(1);
        let mut stack = |height, depth| {
            Stack::new(gpu, [width, height, depth], margins, f16::NAN, || f16::from_f32(2.0 * random.floats(1)[0]))
        };
        let (q, mut out) = (stack(queries, layers[0])?, stack(queries, layers[0])?);
        let (k, v) = (stack(keys, layers[1])?, stack(keys, layers[1])?);
        let options = AttentionOptions::default().causal(self.is_causal);
        let options = self.scale.map_or(options, |scale| options.scale(scale));
        attention(gpu, q.view(), k.view(), v.view(), out.view_mut(), options)?;

        let mut weights = Vec::new();
        for (position @ [x, y, z], found) in out.read()? {
            let key_layer = z / (layers[0] / layers[1]);
            if x == 0 {
                weights = self.weights(&q, &k, [y, z, key_layer]);
            }
            let terms =
                weights.iter().enumerate().map(|(key, weight)| weight * v.initial([x, key, key_layer]).to_f64());
            let (expected, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            // A weight and the result are each rounded to 11 bits, and the total of the weights may be of the rounded ones. A
            // value that is subnormal may be flushed to zero.
            let error = 4.0 * 2f64.powi(-11) * size + if weights.is_empty() { 0.0 } else { 2f64.powi(-14) };
            assert!(
                (found.to_f64() - expected).abs() <= error,
                "{found} at {position:?} is not {expected}, for {self:?}"
            );
        }
        Ok(())
    }
}

fn check_all(problems: impl IntoIterator<Item = Problem>) -> Result<()> {
    let gpu = Device::best()?;
    problems.into_iter().try_for_each(|problem| problem.check(&gpu))
}

#[test]
fn heads_of_any_width_attend_to_any_number_of_keys() -> Result<()> {
    check_all([
        problem(1, 1, 1, Margins::None),
        problem(64, 17, 150, Margins::Aligned),
        problem(65, 3, 33, Margins::Odd),
        problem(128, 16, 64, Margins::None),
        problem(0, 2, 2, Margins::Odd),
        problem(8, 0, 2, Margins::Odd),
        problem(8, 2, 0, Margins::Aligned),
    ])
}

#[test]
fn a_causal_mask_aligns_the_last_query_with_the_last_key() -> Result<()> {
    let problems =
        [problem(24, 135, 135, Margins::Aligned), problem(80, 2, 70, Margins::Odd), problem(7, 40, 21, Margins::None)];
    check_all(problems.map(|problem| Problem { is_causal: true, ..problem }))
}

#[test]
fn neighbouring_heads_share_their_keys() -> Result<()> {
    check_all([[4, 2], [2, 1], [2, 2], [0, 1]].map(|layers| Problem { layers, ..problem(16, 5, 9, Margins::Aligned) }))
}

#[test]
fn any_finite_scale_is_taken() -> Result<()> {
    // At the first of these, the exponential of a score would overflow.
    let scaled = |scale| Problem { scale: Some(scale), is_causal: true, ..problem(32, 9, 70, Margins::None) };
    check_all([8.0, 0.0, -0.5, f32::MAX].map(scaled))
}

/// Attends with heads of one element and a scale of 1.
fn attend(gpu: &Device, [q, k, v]: [&[f32]; 3], is_causal: bool) -> Result<Vec<f32>> {
    let [q, k, v] = [q, k, v].map(|values| gpu.upload(&Vec::from_iter(values.iter().copied().map(f16::from_f32))));
    let (q, k, v) = (q?, k?, v?);
    let (mut out, options) = (gpu.zeros(q.len())?, AttentionOptions::default().scale(1.0).causal(is_causal));
    attention(gpu, q.rows(1)?, k.layers(1, k.len())?, v.layers(1, v.len())?, out.rows_mut(1)?, options)?;
    Ok(out.to_vec()?.into_iter().map(f16::to_f32).collect())
}

#[test]
fn many_weights_below_the_normal_range_of_f16_still_count() -> Result<()> {
    let mut keys = [0.0; 400];
    keys[0] = 9.8;
    assert_eq!(attend(&Device::best()?, [&[1.0], &keys, &[1.0; 400]], false)?, [1.0]);
    Ok(())
}

#[test]
fn a_query_that_sees_no_key_gives_zeros_whatever_the_values() -> Result<()> {
    let gpu = Device::best()?;
    assert_eq!(attend(&gpu, [&[1.0; 3], &[1.0], &[f32::INFINITY]], true)?, [0.0, 0.0, f32::INFINITY]);
    assert_eq!(attend(&gpu, [&[1.0; 2], &[], &[]], false)?, [0.0; 2]);
    Ok(())
}

#[test]
fn the_mean_of_huge_values_of_bf16_is_finite() -> Result<()> {
    let gpu = Device::best()?;
    let huge = bf16::from_f32(1e37);
    let (zeros, v, mut out) = (gpu.zeros(40)?, gpu.filled(40, huge)?, gpu.zeros(40)?);
    attention(&gpu, zeros.rows(1)?, zeros.rows(1)?, v.rows(1)?, out.rows_mut(1)?, AttentionOptions::default())?;
    assert_eq!(out.to_vec()?, [huge; 40]);
    Ok(())
}

#[test]
fn long_sequences_take_many_blocks_and_stages() -> Result<()> {
    if !is_hardware(&Device::best()?) {
        hipr_suite::skip("long sequences need a real GPU");
        return Ok(());
    }
    let problems = Margins::ALL.into_iter().flat_map(|margins| {
        [
            Problem { layers: [2, 1], ..problem(128, 300, 777, margins) },
            Problem { is_causal: true, ..problem(128, 600, 600, margins) },
            Problem { is_causal: true, ..problem(64, 513, 200, margins) },
            Problem { is_causal: true, layers: [300, 100], ..problem(40, 3, 140, margins) },
        ]
    });
    check_all(problems)
}

#[test]
fn shapes_and_scales_that_do_not_fit_are_refused() -> Result<()> {
    let gpu = Device::best()?;
    let refuses = |shapes: [[usize; 3]; 4], scale, reason: &str| -> Result<()> {
        let [q, k, v, out] = shapes.map(|shape| Stack::new(&gpu, shape, Margins::None, f16::ZERO, || f16::ZERO));
        let options = AttentionOptions::default().scale(scale);
        let result = attention(&gpu, q?.view(), k?.view(), v?.view(), out?.view_mut(), options);
        assert_refused(result, &format!("cannot compute attention: {reason}"));
        Ok(())
    };
    let (q, k) = ([8, 2, 4], [8, 3, 2]);
    let reason = "the queries and the output differ in their columns, rows and layers: [8, 2, 4] and [8, 3, 2]";
    refuses([q, k, k, k], 1.0, reason)?;
    let reason = "the keys and the values differ in their columns, rows and layers: [8, 3, 2] and [8, 2, 4]";
    refuses([q, k, q, q], 1.0, reason)?;
    refuses([q, [9, 3, 2], [9, 3, 2], q], 1.0, "a query has 8 elements, and a key has 9")?;
    refuses([[129, 1, 1]; 4], 1.0, "a head has 129 elements, and can have at most 128")?;
    refuses([q, [8, 3, 3], [8, 3, 3], q], 1.0, "the queries' 4 layers cannot be shared equally among the keys' 3")?;
    refuses([q, [8, 3, 0], [8, 3, 0], q], 1.0, "the queries' 4 layers cannot be shared equally among the keys' 0")?;
    refuses([q, k, k, q], f32::NAN, "the scale is NaN")
}
