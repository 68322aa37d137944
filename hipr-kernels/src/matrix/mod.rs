//! Matrix units: products of small matrices that a whole wave holds in its registers.
//!
//! A *fragment* is such a matrix. An [`Accumulator`] adds the product of a [`Left`] and a [`Right`] factor to itself. One
//! source runs on AMD's MFMA and WMMA and on NVIDIA's `mma.sync`, and by plain arithmetic where there are none.
//!
//! ```
//! use hipr_kernels::matrix::{Accumulator, Left, Right};
//! use hipr_kernels::{Cells2d, Slice2d, f16};
//!
//! /// The calling wave computes the 32 by 32 sums of `a * b` that start at column `x` of row `y`.
//! fn product(a: Slice2d<f16>, b: Slice2d<f16>, c: Cells2d<f32>, (x, y): (usize, usize)) {
//!     let mut sums = Accumulator::<f32, 2, 2>::zero();
//!     for k in (0..a.width()).step_by(16) {
//!         sums.add_product(&Left::<f16, 2, 1>::load(a, (k, y)), &Right::load(b, (x, k)));
//!     }
//!     sums.store(c, (x, y));
//! }
//! ```
//!
//! A fragment's type gives its rows and then its columns, in *tiles* of [`TILE`] by `TILE` elements, up to 16 each way. A
//! position is `(x, y)`, the column and then the row, as in every view. Which lane holds which element differs among
//! devices.
//!
//! Every lane of a wave must reach each load, product, reduction and store, and the block must be a whole number of waves.
//! Otherwise the launch fails. The lanes must also pass the same view and origin, which only the CPU device checks.
//!
//! For large matrices a [`Pipeline`] feeds the fragments of a whole block, through shared memory.

/// Runs `$body` for each index below the constant `$count`, which is at most 16.
///
/// On a GPU the body is repeated whatever its size, since a loop that stayed a loop would put the fragments on the stack.
#[cfg(hipr_device)]
macro_rules! each {
    ($index:ident < $count:tt => $body:expr) => {
        $crate::platform::fragments::repeat::<$count>(|$index| $body)
    };
}

/// Runs `$body` for each index below the constant `$count`.
#[cfg(not(hipr_device))]
macro_rules! each {
    ($index:ident < $count:tt => $body:expr) => {
        for $index in 0usize..$count {
            $body
        }
    };
}

mod access;
mod accumulator;
mod element;
mod factor;
mod layout;
mod matrices;
mod pipeline;
mod product;
mod ring;
mod rows;
mod software;
mod source;
mod staged;
mod tile;

pub use accumulator::Accumulator;
pub(crate) use element::Kind;
pub use element::{Element, Sum, Tf32};
pub use factor::{Left, Right};
pub(crate) use layout::Layout;
pub use matrices::Matrices;
pub use pipeline::Pipeline;
pub use product::{Factor, blocks_for_products};
pub use rows::Rows;
pub use source::{Destination, Source};
pub use staged::{Staged, StagedFactor};
pub(crate) use tile::Tile;

use crate::platform;

/// The number of rows, and of columns, in a tile: the unit of a fragment's size.
pub const TILE: usize = 16;

/// The transpose of [`Matrices`] or of a [`Staged`] rectangle, as a factor of a product. No data moves.
#[derive(Clone, Copy, Debug)]
pub struct Transposed<V>(V);

/// Fails the launch unless every lane of a full wave is at the caller's call.
#[inline(always)]
#[track_caller]
fn require_whole_wave() {
    require_whole_wave_at((0, 0));
}

/// Like [`require_whole_wave`], for a load or a store. The CPU device also requires that the lanes have one `origin`.
#[inline(always)]
#[track_caller]
fn require_whole_wave_at(origin: (usize, usize)) {
    let is_full = platform::block_size().is_multiple_of(platform::wave_size());
    assert!(is_full || platform::is_abandoned(), "matrix fragments need a block that is a whole number of waves");
    platform::matrix::meet_wave(origin);
}

/// Calls `body` with the index and the value of each of the first `count` items, in a loop that stays a loop.
///
/// An index that is not a constant would put the items on the stack, so instead they all move down by one in each turn.
#[inline(always)]
fn in_turn<T: Copy, const N: usize>(mut items: [T; N], count: usize, mut body: impl FnMut(usize, T)) {
    let count = if N == 1 { count } else { platform::matrix::hidden(count as u32) as usize };
    for index in 0..count {
        body(index, items[0]);
        each!(item < N => items[item] = items[(item + 1).min(N - 1)]);
    }
}

/// Fails the build unless a fragment may have this many tiles each way.
const fn check_size(rows: usize, columns: usize) {
    assert!(matches!((rows, columns), (1..=16, 1..=16)), "a fragment's rows and columns are each 1 to 16 tiles of 16");
}
