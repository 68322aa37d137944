//! The kernels that multiply stacks of matrices: on the matrix units, or exactly in `f32`.
//!
//! An *epilogue* makes each element of the output from its position, its sum and its old value.

use core::hint::select_unpredictable;

use hipr::matrix::{Accumulator, Element, Matrices, Pipeline};
use hipr::prelude::*;

use super::product::{Lines, Sums, side, staged_len, tile_of_lines};
use super::tuning::{MATMUL_MIN_BLOCKS, MATMUL_SUMS, MATMUL_THREADS};

/// The column, the row and the layer of an element.
type Position = (usize, usize, usize);

/// Whether a factor is the matrix in memory, [`AsStored`], or its transpose, [`Transposed`].
pub trait Orientation: Copy + 'static {
    /// The other of the two.
    type Flipped: Orientation;
    /// Whether this is [`Transposed`].
    const IS_TRANSPOSED: bool;
}

/// The [`Orientation`] of a factor whose rows are rows in memory.
#[derive(Clone, Copy, Debug)]
pub struct AsStored;

/// The [`Orientation`] of a factor whose columns are rows in memory.
#[derive(Clone, Copy, Debug)]
pub struct Transposed;

impl Orientation for AsStored {
    type Flipped = Transposed;
    const IS_TRANSPOSED: bool = false;
}

impl Orientation for Transposed {
    type Flipped = AsStored;
    const IS_TRANSPOSED: bool = true;
}

/// A type in which sums of type `S` can be stored.
pub trait FromSum<S>: Pod + DeviceCopy {
    /// Returns the nearest value.
    fn from_sum(sum: S) -> Self;
}

macro_rules! conversions {
    ($($sum:ty => $output:ty: $convert:expr;)*) => {$(
        impl FromSum<$sum> for $output {
            #[inline(always)]
            fn from_sum(sum: $sum) -> Self {
                $convert(sum)
            }
        }
    )*};
}

conversions! {
    f32 => f32: f32::from;
    f32 => f16: f16::from_f32;
    f32 => bf16: bf16::from_f32;
    f64 => f64: f64::from;
    i32 => i32: i32::from;
    i32 => i8: |sum: i32| sum.clamp(-128, 127) as i8;
}

/// Sets `c` to `a * b` on the matrix units. `L` and `R` say which of the two are transposed.
#[kernel]
pub fn on_units<T: Element, L: Orientation, R: Orientation, O: FromSum<T::Sum>>(
    a: Matrices<T::Stored>,
    b: Matrices<T::Stored>,
    c: Cells3d<O>,
    pipeline: Pipeline,
) {
    products::<T, L, R, O>(a, b, c, pipeline, |_, sum, _| O::from_sum(sum));
}

/// [`on_units`] with an epilogue.
#[kernel]
pub fn on_units_with<
    T: Element,
    L: Orientation,
    R: Orientation,
    O: Pod + DeviceCopy,
    F: Fn(Position, T::Sum, O) -> O,
>(
    epilogue: F,
    a: Matrices<T::Stored>,
    b: Matrices<T::Stored>,
    c: Cells3d<O>,
    pipeline: Pipeline,
) {
    products::<T, L, R, O>(a, b, c, pipeline, |(x, y, z), sum, layer| epilogue((x, y, z), sum, layer.get(x, y)));
}

/// Stores in `c` what `finish` makes of each position in the product, its sum, and that layer of `c`.
#[inline(always)]
fn products<T: Element, L: Orientation, R: Orientation, O: Pod>(
    a: Matrices<T::Stored>,
    b: Matrices<T::Stored>,
    c: Cells3d<O>,
    mut pipeline: Pipeline,
    finish: impl Fn(Position, T::Sum, Cells2d<O>) -> O,
) {
    let store = |(x, y, z), sums: Accumulator<T::Sum, 1, 4>| {
        let layer = c.layer(z);
        sums.store_clipped(layer, (x, y), |(x, y), sum| finish((x, y, z), sum, layer));
    };
    // Only a branch on a constant keeps rustc from generating the other three products.
    if const { L::IS_TRANSPOSED && R::IS_TRANSPOSED } {
        pipeline.products::<T>(a.transposed(), b.transposed(), store);
    } else if L::IS_TRANSPOSED {
        pipeline.products::<T>(a.transposed(), b, store);
    } else if R::IS_TRANSPOSED {
        pipeline.products::<T>(a, b.transposed(), store);
    } else {
        pipeline.products::<T>(a, b, store);
    }
}

/// Sets `c` to `a * b` by chains of `mul_add`s. `L` and `R` say which of the two are transposed.
#[kernel(block = (MATMUL_THREADS[0], MATMUL_THREADS[1]), uninit_shared, min_blocks = MATMUL_MIN_BLOCKS)]
pub fn exactly<L: Orientation, R: Orientation>(
    a: Slice3d<f32>,
    b: Slice3d<f32>,
    c: Cells3d<f32>,
    staged_a: Shared<Vector4<f32>, { staged_len(1) }>,
    staged_b: Shared<Vector4<f32>, { staged_len(0) }>,
) {
    exact_products::<L, R, f32>(a, b, c, [*staged_b, *staged_a], |_, sum, _| sum);
}

/// [`exactly`] with an epilogue.
#[kernel(block = (MATMUL_THREADS[0], MATMUL_THREADS[1]), uninit_shared, min_blocks = MATMUL_MIN_BLOCKS)]
pub fn exactly_with<L: Orientation, R: Orientation, O: Pod + DeviceCopy, F: Fn(Position, f32, O) -> O>(
    epilogue: F,
    a: Slice3d<f32>,
    b: Slice3d<f32>,
    c: Cells3d<O>,
    staged_a: Shared<Vector4<f32>, { staged_len(1) }>,
    staged_b: Shared<Vector4<f32>, { staged_len(0) }>,
) {
    let finish = |(x, y, z), sum, layer: Cells2d<O>| epilogue((x, y, z), sum, layer.get(x, y));
    exact_products::<L, R, O>(a, b, c, [*staged_b, *staged_a], finish);
}

/// Returns the number of tiles across and down a layer of an exact product.
#[inline(always)]
pub(crate) fn exact_tiles(width: usize, height: usize) -> (usize, usize) {
    (width.div_ceil(side(0)), height.div_ceil(side(1)))
}

/// Does what [`products`] does, exactly. The blocks stride over the tiles of all the layers.
#[inline(always)]
fn exact_products<L: Orientation, R: Orientation, O: Pod>(
    a: Slice3d<f32>,
    b: Slice3d<f32>,
    c: Cells3d<O>,
    staged: [SharedSlice<Vector4<f32>>; 2],
    finish: impl Fn(Position, f32, Cells2d<O>) -> O,
) {
    let block = this_block();
    let [column, row, _] = block.thread_index();
    let (across, down) = exact_tiles(c.width(), c.height());
    for tile in (block.id()..across * down * c.depth()).step_by(block.count()) {
        let (left, top, z) = (tile % across * side(0), tile / across % down * side(1), tile / across / down);
        let a = Lines { matrix: a.layer(z.min(a.depth() - 1)), are_rows: !L::IS_TRANSPOSED };
        let b = Lines { matrix: b.layer(z.min(b.depth() - 1)), are_rows: R::IS_TRANSPOSED };
        let (sums, layer) = (tile_of_lines(a, b, (left, top), staged), c.layer(z));
        for j in 0..sums.len() {
            in_turn(row_of(&sums, j), |i, sum| {
                let (x, y) = (left + column + i * MATMUL_THREADS[0], top + row + j * MATMUL_THREADS[1]);
                if x < layer.width() && y < layer.height() {
                    layer.set(x, y, finish((x, y, z), sum, layer));
                }
            });
        }
    }
}

/// Returns row `j` of `sums`, which stay in registers even if `j` is not a constant.
///
/// If the rows moved up as in [`in_turn`], an epilogue's conversion of a sum to `f64` would be made for all of them at once.
#[inline(always)]
fn row_of(sums: &Sums, j: usize) -> [f32; MATMUL_SUMS[0]] {
    let mut row = sums[0];
    for other in 1..sums.len() {
        for i in 0..row.len() {
            row[i] = select_unpredictable(other == j, sums[other][i], row[i]);
        }
    }
    row
}

/// Calls `visit` with each index and item.
///
/// The items move up to the front, so they stay in registers even if `visit` is too large for the loop to be unrolled.
#[inline(always)]
fn in_turn<T: Copy, const N: usize>(mut items: [T; N], visit: impl Fn(usize, T)) {
    for index in 0..N {
        visit(index, items[0]);
        for i in 1..N {
            items[i - 1] = items[i];
        }
    }
}
