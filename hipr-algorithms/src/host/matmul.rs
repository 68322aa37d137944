//! The matrix product.

use std::marker::PhantomData;

use hipr::prelude::*;
use hipr::{Closure, Result, ViewMut2d, ViewMut3d};

use super::{IntoFactor, Precision, Yields, require};
use crate::kernels;
use crate::kernels::tuning::{MATMUL_SUMS, MATMUL_THREADS};

/// The most blocks along y that every device accepts. If there are more tiles than blocks, the blocks stride over them.
const MOST_BLOCKS: usize = 65535;

const ACTION: &str = "multiply matrices";

/// Sets `c` to the matrix product of `a` and `b`.
///
/// Each factor is a [`View2d`](hipr::View2d) or a [`View3d`](hipr::View3d) of any shape, pitch and offset, and may be
/// [`transposed`](crate::transposed). Both have the same [`Precision`]. `c` is a [`ViewMut2d`] or a [`ViewMut3d`] of
/// [their type or that of the sums](Yields). Each of its layers is the product of those layers of the factors, but a factor with
/// one layer is used for all.
///
/// ```
/// use hipr::f16;
/// use hipr_algorithms::{matmul, transposed};
///
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let points = gpu.upload(&[1.0, 2.0, 2.0, 0.0, 3.0, 4.0].map(f16::from_f32))?;
/// let mut dots = gpu.zeros::<f32>(4)?;
/// matmul(&gpu, points.rows(3)?, transposed(points.rows(3)?), dots.rows_mut(2)?)?;
/// assert_eq!(dots.to_vec()?, [9.0, 14.0, 14.0, 25.0]);
/// # Ok(()) }
/// ```
///
/// Matrix units add in an order of their own, so their floats differ a little among devices. In a product of `f32`, each
/// element is one chain of `mul_add`s, in order and starting from zero, so every device gives the same bits.
///
/// Two factors of `f32` may also be plain buffers or views, in rows with no gaps. `a` then has as many rows as `c`, and `b` as
/// many columns. That form's kernel is built with this crate, so it needs no `hipr::find_instances!()`.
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
/// If the shapes do not fit, or the factors are rectangles or boxes and `c` is not in the device's own memory.
#[doc(alias = "sgemm", alias = "gemm", alias = "gemm_strided_batched")]
pub fn matmul<'a, A, B, C, Form>(stream: &Stream, a: A, b: B, c: C) -> Result<()>
where
    (A, B): Factors<'a, C, Form>,
{
    (a, b).multiply(stream, c)
}

/// Multiplies as [`matmul`] does, and sets each element of `c` to what the closure `epilogue` makes of its sum.
///
/// The closure takes the element's `(column, row, layer)`, its sum, and its old value. It runs once for each element, in no set
/// order, while the sum is still in a register. `c` may have any `Pod` type.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (inputs, weights) = (gpu.upload(&[100i8, 50, -100, 10])?, gpu.upload(&[2i8, 0, 4, 1])?);
/// let (bias, mut outputs) = (gpu.upload(&[0i32, 14])?, gpu.zeros::<u8>(4)?);
/// hipr_algorithms::matmul_with(
///     &gpu,
///     inputs.rows(2)?,
///     weights.rows(2)?,
///     outputs.rows_mut(2)?,
///     hipr::closure!(|(x, _, _), sum, _| ((sum + bias[x]) / 2).clamp(0, 255) as u8),
/// )?;
/// assert_eq!(outputs.to_vec()?, [200, 32, 0, 12]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the shapes do not fit, or `c` is not in the device's own memory.
#[doc(alias = "epilogue", alias = "linear")]
pub fn matmul_with<'a, P: Precision, A, B, O: Pod + DeviceCopy>(
    stream: &Stream,
    a: A,
    b: B,
    c: impl Into<ViewMut3d<'a, O>>,
    epilogue: impl Closure<Function: Fn((usize, usize, usize), P::Sum, O) -> O>,
) -> Result<()>
where
    A: IntoFactor<'a, Precision = P>,
    B: IntoFactor<'a, Precision = P>,
{
    let (a, b, c) = (a.into_factor(), b.into_factor(), c.into());
    check_shapes(a.shape(), b.shape(), &c)?;
    P::launch_with::<A::Orientation, B::Orientation, O>(stream, [a.view, b.view], c, epilogue)
}

/// The pairs of factors that [`matmul`] can multiply into a `C`. `Form` only tells the two kinds of pair apart.
#[diagnostic::on_unimplemented(
    message = "the factors `{Self}` cannot be multiplied into a `{C}`",
    note = "pass `buffer.rows(width)?` or `buffer.layers(width, height)?` for each factor, with the same one of `f16`, `bf16`, \
            `i8`, `f32` and `f64` in both, and with `tf32(..)` around both or neither",
    note = "pass `buffer.rows_mut(width)?` or `buffer.layers_mut(width, height)?` for the product, with the factors' type or \
            the sums'"
)]
pub trait Factors<'a, C, Form> {
    #[doc(hidden)]
    fn multiply(self, stream: &Stream, c: C) -> Result<()>;
}

/// The form of factors that take their shapes from the product's.
pub struct Flat;

/// The form of factors that have shapes, and whose product is stored as `O`.
pub struct Shaped<O>(PhantomData<O>);

impl<'a, A: Into<View<'a, f32>>, B: Into<View<'a, f32>>> Factors<'a, ViewMut2d<'a, f32>, Flat> for (A, B) {
    fn multiply(self, stream: &Stream, c: ViewMut2d<'a, f32>) -> Result<()> {
        let (a, b) = (self.0.into(), self.1.into());
        let (width, height) = (c.width(), c.height());
        if width == 0 || height == 0 {
            return Ok(());
        }
        let depth = a.len() / height;
        require(a.len() == height * depth && Some(b.len()) == depth.checked_mul(width), ACTION, || {
            format!("{} elements in {height} rows do not fit {} elements in {width} columns", a.len(), b.len())
        })?;
        let blocks = |axis: usize, len: usize| len.div_ceil(MATMUL_THREADS[axis] * MATMUL_SUMS[axis]).min(MOST_BLOCKS);
        kernels::matmul(depth, a, b, c).blocks((blocks(0, width), blocks(1, height))).launch(stream)
    }
}

impl<'a, A, B, C, O: DeviceCopy> Factors<'a, C, Shaped<O>> for (A, B)
where
    A: IntoFactor<'a, Precision: Yields<O>>,
    B: IntoFactor<'a, Precision = A::Precision>,
    C: Into<ViewMut3d<'a, O>>,
{
    fn multiply(self, stream: &Stream, c: C) -> Result<()> {
        let (a, b, c) = (self.0.into_factor(), self.1.into_factor(), c.into());
        check_shapes(a.shape(), b.shape(), &c)?;
        A::Precision::launch::<A::Orientation, B::Orientation>(stream, [a.view, b.view], c)
    }
}

/// Fails unless factors with these numbers of columns, rows and layers have a product of the shape of `c`.
fn check_shapes<O: DeviceCopy>(a: [usize; 3], b: [usize; 3], c: &ViewMut3d<'_, O>) -> Result<()> {
    let ([a_columns, rows, a_layers], [columns, b_rows, b_layers]) = (a, b);
    require(a_columns == b_rows, ACTION, || {
        format!("the left factor has {a_columns} columns, and the right has {b_rows} rows")
    })?;
    let layers = if a_layers == 1 { b_layers } else { a_layers };
    require(b_layers == layers || b_layers == 1, ACTION, || {
        format!("the factors have {a_layers} and {b_layers} layers, which must be equal unless one is 1")
    })?;
    let (product, output) = ([columns, rows, layers], [c.width(), c.height(), c.depth()]);
    require(product == output, ACTION, || {
        format!("the product's columns, rows and layers are {product:?}, and the output's are {output:?}")
    })
}
