//! Scaled dot-product attention.

use hipr::matrix::{Element, TILE};
use hipr::prelude::*;
use hipr::{Result, View3d, ViewMut3d};

use super::{MOST_TILES, require};
use crate::kernels;

const ACTION: &str = "compute attention";

/// The threads in the kernel's block. Each of its waves takes one tile of queries.
const THREADS: usize = 256;

/// The most elements in a head.
const WIDEST_HEAD: usize = 8 * TILE;

/// Which keys a query sees in [`attention`], and how its scores are scaled. That function has an example.
///
/// By default it sees them all, and the scale is one over the square root of a head's width.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AttentionOptions {
    is_causal: bool,
    scale: Option<f32>,
}

impl AttentionOptions {
    /// Sets whether each query sees only the keys up to its own position.
    ///
    /// The last query has the position of the last key, as when the keys of earlier tokens come from a cache. So of `m` queries
    /// and `n` keys, query `i` sees key `j` if `j + m <= i + n`. That is FlashAttention's rule since its version 2.1. PyTorch's
    /// `is_causal` aligns the first two instead, which differs unless `m` is `n`.
    #[must_use]
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Sets the number by which each dot product of a query and a key is multiplied before the softmax.
    #[must_use]
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }
}

/// The types that [`attention`] takes.
#[diagnostic::on_unimplemented(message = "attention takes `f16` or `bf16`, and not `{Self}`")]
pub trait Half: Element<Stored = Self, Sum = f32> + Pod + DeviceCopy {}

impl Half for f16 {}
impl Half for bf16 {}

/// Sets each layer of `out` to `softmax(scale * q * transpose(k)) * v`, in one kernel that stores no scores.
///
/// The views hold `f16` or `bf16`. A layer is one head of one sequence, and has a row of up to 128 elements for each token.
/// `out` has the shape of `q`, and `v` that of `k`. Any numbers of queries and keys will do, and a query that sees no key
/// gives zeros.
///
/// For grouped queries, give `k` and `v` fewer layers than `q`. If `q` has `g` times as many, its layer `z` uses their
/// layer `z / g`.
///
/// Scores and sums are `f32`. The softmax's terms are rounded to the views' type before they multiply `v`.
///
/// ```
/// use hipr::f16;
/// use hipr_algorithms::{AttentionOptions, attention};
///
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// // One head of two elements, for two tokens. Equal scores make each result the mean of the values so far.
/// let (x, v) = (gpu.filled(4, f16::ONE)?, gpu.upload(&[1.0, 2.0, 3.0, 6.0].map(f16::from_f32))?);
/// let (x, v, mut out) = (x.layers(2, 2)?, v.layers(2, 2)?, gpu.zeros(4)?);
/// attention(&gpu, x, x, v, out.layers_mut(2, 2)?, AttentionOptions::default().causal(true))?;
/// assert_eq!(out.to_vec()?, [1.0, 2.0, 2.0, 4.0].map(f16::from_f32));
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the shapes do not fit, the scale is not finite, or `out` is not in the device's own memory.
#[doc(alias = "scaled_dot_product_attention", alias = "flash_attention", alias = "sdpa")]
pub fn attention<'a, T: Half>(
    stream: &Stream,
    q: impl Into<View3d<'a, T>>,
    k: impl Into<View3d<'a, T>>,
    v: impl Into<View3d<'a, T>>,
    out: impl Into<ViewMut3d<'a, T>>,
    options: AttentionOptions,
) -> Result<()> {
    let (q, k, v, out) = (q.into(), k.into(), v.into(), out.into());
    check_shapes([q, k, v, out.view()].map(|view| [view.width(), view.height(), view.depth()]))?;
    let scale = options.scale.unwrap_or((q.width().max(1) as f32).sqrt().recip());
    require(scale.is_finite(), ACTION, || format!("the scale is {scale}"))?;

    let rows = TILE * THREADS / stream.device().properties().wave_size as usize;
    let blocks = (q.height().div_ceil(rows) * q.depth()).min(MOST_TILES);
    let launch = match q.width() {
        0 => return Ok(()),
        1..=64 => kernels::attention::attention::<T, 4>(q, k, v, out, scale, options.is_causal),
        _ => kernels::attention::attention::<T, 8>(q, k, v, out, scale, options.is_causal),
    };
    launch.blocks(blocks).launch(stream)
}

/// Fails unless the queries, the keys, the values and the output can have these widths, heights and depths.
fn check_shapes([q, k, v, out]: [[usize; 3]; 4]) -> Result<()> {
    for (first, second, names) in [(q, out, "the queries and the output"), (k, v, "the keys and the values")] {
        require(first == second, ACTION, || {
            format!("{names} differ in their columns, rows and layers: {first:?} and {second:?}")
        })?;
    }
    let ([width, _, heads], [key_width, keys, key_heads]) = (q, k);
    require(width == key_width, ACTION, || format!("a query has {width} elements, and a key has {key_width}"))?;
    require(width <= WIDEST_HEAD, ACTION, || {
        format!("a head has {width} elements, and can have at most {WIDEST_HEAD}")
    })?;
    // A box with no rows may have no layers either.
    require(keys == 0 || heads.is_multiple_of(key_heads), ACTION, || {
        format!("the queries' {heads} layers cannot be shared equally among the keys' {key_heads}")
    })
}
