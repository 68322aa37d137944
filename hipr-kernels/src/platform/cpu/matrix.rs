//! The product of matrix fragments. A wave's lanes write their elements to one table, and each reads the rows that it needs.

use core::cell::RefCell;
use std::vec::Vec;

use half::{bf16, f16};

use super::{ballot, expect_lanes, thread_rank, wave_size};
use crate::matrix::{Kind, Layout, TILE, Tile};
pub use crate::platform::lane_loads::*;
use crate::platform::{Purpose, Step};

/// Whether one access can move several elements. Each must be atomic by itself, so it cannot.
pub const MOVES_RUNS: bool = false;
/// Whether such an access may have any alignment.
pub const MOVES_UNALIGNED_RUNS: bool = false;

/// How many tiles deep one product goes. Each costs every lane two switches of fiber.
const DEPTH: usize = 4;

/// The rows of a left factor and of a right factor's transpose. `f64` holds every kind of element exactly.
type Factors = [[[f64; DEPTH * TILE]; TILE]; 2];

std::thread_local! {
    /// A table for each wave of the block that this OS thread is running.
    static TABLES: RefCell<Vec<Factors>> = const { RefCell::new(Vec::new()) };
}

/// Waits until every lane of the wave is at the caller's call, with the same origin. That orders no memory.
#[track_caller]
pub fn meet_wave((x, y): (usize, usize)) {
    let hash = (x.wrapping_mul(0x9e37_79b9) ^ y) % (1 << 31);
    expect_lanes(wave_size(), u64::MAX, u64::MAX, Purpose::of::<()>(Step::Matrix).with_rank(hash));
    ballot(true, u64::MAX);
}

#[inline(always)]
pub fn layout_of_sums(_bytes: usize) -> Layout {
    Layout::Runs
}

#[inline(always)]
pub fn layout_of_factor(_kind: Kind) -> Layout {
    Layout::Runs
}

/// How many tiles deep [`multiply`] goes.
#[inline(always)]
pub fn depth(_kind: Kind) -> Option<usize> {
    Some(DEPTH)
}

/// Adds the products of the first [`depth`] tiles of `left` and `right`, or of as many as they have. The whole wave must be
/// known to be here.
pub fn multiply(kind: Kind, sums: &mut Tile, left: &[Tile], right: &[Tile]) {
    let wave = (thread_rank() / wave_size()) as usize;
    let ((x, y), len) = (Layout::Runs.corner(), Layout::Runs.len());
    TABLES.with_borrow_mut(|tables| {
        if tables.len() <= wave {
            tables.resize(wave + 1, [[[0.0; _]; _]; _]);
        }
        for (rows, tiles) in tables[wave].iter_mut().zip([left, right]) {
            for (part, tile) in rows[y].chunks_mut(TILE).zip(tiles) {
                (0..len).for_each(|index| part[x + index] = element(kind, tile, index));
            }
        }
    });
    meet_wave((0, 0));
    TABLES.with_borrow(|tables| {
        let [rows, columns] = &tables[wave];
        let row = &rows[y][..left.len().min(DEPTH) * TILE];
        for (index, column) in columns[x..x + len].iter().enumerate() {
            let dot = dot(row, column);
            match kind {
                Kind::I8 => sums.set(index, sums.get::<i32>(index).wrapping_add(dot as i32)),
                Kind::F64 => sums.set(index, sums.get::<f64>(index) + dot),
                _ => sums.set(index, (f64::from(sums.get::<f32>(index)) + dot) as f32),
            }
        }
    });
    // The next product overwrites the table.
    meet_wave((0, 0));
}

fn element(kind: Kind, tile: &Tile, index: usize) -> f64 {
    match kind {
        Kind::F16 => tile.get::<f16>(index).into(),
        Kind::Bf16 => tile.get::<bf16>(index).to_f32().into(),
        Kind::Tf32 => tile.get::<f32>(index).into(),
        Kind::F64 => tile.get(index),
        Kind::I8 => tile.get::<i8>(index).into(),
    }
}

/// The dot product of `a` with the start of `b`, in four separate sums so that it is vectorised.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
        sums = core::array::from_fn(|index| sums[index] + a[index] * b[index]);
    }
    sums.iter().sum()
}

/// Returns `value`.
#[inline(always)]
pub fn anchored(value: u32, _anchor: u32) -> u32 {
    value
}

/// Returns `count`.
#[inline(always)]
pub fn hidden(count: u32) -> u32 {
    count
}

/// Returns `None`, since the CPU rounds each element by itself.
#[inline(always)]
pub fn narrow_pair(_kind: Kind, _low: u32, _high: u32) -> Option<u32> {
    None
}

/// # Safety
///
/// [`MOVES_RUNS`] must be true.
pub unsafe fn load_run<T>(_address: *const T, _count: usize, _tile: &mut Tile, _first: usize) {
    unreachable!()
}

/// # Safety
///
/// [`MOVES_RUNS`] must be true.
pub unsafe fn store_run<T>(_address: *mut T, _count: usize, _values: *const T) {
    unreachable!()
}

/// The layout from which a wave can transpose a tile in its registers, which it cannot.
#[inline(always)]
pub fn layout_to_transpose(_layout: Layout, _bytes: usize) -> Option<Layout> {
    None
}

#[inline(always)]
pub fn transpose(_tile: &Tile, _bytes: usize) -> Tile {
    unreachable!()
}

/// Keeps the loads that follow from overtaking the products that make `sums`. Only some AMD GPUs need that.
#[inline(always)]
pub fn hold_back_loads(_sums: &mut Tile) {}
