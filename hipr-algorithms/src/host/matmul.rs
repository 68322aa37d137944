//! The matrix product.

use hipr::prelude::*;
use hipr::{Result, ViewMut2d};

use super::require;
use crate::kernels;
use crate::kernels::tuning::{MATMUL_SUMS, MATMUL_THREADS};

/// The most blocks along y that every device accepts. If there are more tiles than blocks, the blocks stride over them.
const MOST_BLOCKS: usize = 65535;

/// Sets `c` to the matrix product of `a` and `b`, which are row-major.
///
/// `a` has as many rows as `c`, and `b` has as many columns as `c`. Each element is computed by one chain of
/// `mul_add`s, in order and starting from zero, so every device gives the same bits.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (a, b) = (gpu.upload(&[1.0, 2.0, 3.0, 4.0])?, gpu.upload(&[1.0, 0.0, 1.0, 0.0, 1.0, 1.0])?);
/// let mut c = gpu.zeros(6)?;
/// hipr_algorithms::matmul(&gpu, &a, &b, c.rows_mut(3)?)?;
/// assert_eq!(c.to_vec()?, [1.0, 2.0, 3.0, 3.0, 4.0, 7.0]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the lengths of `a` and `b` do not fit the shape of `c`.
#[doc(alias = "sgemm", alias = "gemm")]
pub fn matmul<'a>(
    stream: &Stream,
    a: impl Into<View<'a, f32>>,
    b: impl Into<View<'a, f32>>,
    c: ViewMut2d<'a, f32>,
) -> Result<()> {
    let a = a.into();
    let b = b.into();
    let width = c.width();
    let height = c.height();
    if width == 0 || height == 0 {
        return Ok(());
    }
    let depth = a.len() / height;
    require(a.len() == height * depth && Some(b.len()) == depth.checked_mul(width), "multiply matrices", || {
        format!("{} elements in {height} rows do not fit {} elements in {width} columns", a.len(), b.len())
    })?;
    let blocks = |axis: usize, len: usize| len.div_ceil(MATMUL_THREADS[axis] * MATMUL_SUMS[axis]).min(MOST_BLOCKS);
    kernels::matmul(depth, a, b, c).blocks((blocks(0, width), blocks(1, height))).launch(stream)
}
