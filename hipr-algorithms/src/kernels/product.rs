//! A matrix product in which each thread keeps a rectangle of sums in registers.
//!
//! A block takes a slab of each factor at a time. While it multiplies one pair of slabs from shared memory, the next
//! is on its way from device memory. A thread's rows and columns are a block apart, as [`Disjoint2d`] deals them, so
//! the slabs are staged with four of them side by side, for one load to fetch.

use core::array::from_fn;
use core::mem::replace;

use hipr::prelude::*;

use super::access::after;
use super::tuning::{MATMUL_DEPTH as DEPTH, MATMUL_SUMS, MATMUL_THREADS};

type Quad = Vector4<f32>;

const THREADS: usize = MATMUL_THREADS[0] * MATMUL_THREADS[1];

/// A thread's part of the product.
pub type Sums = [[f32; MATMUL_SUMS[0]]; MATMUL_SUMS[1]];

/// The quads of shared memory for two slabs of the factor that runs along `axis` of the product.
pub const fn staged_len(axis: usize) -> usize {
    2 * DEPTH * pitch(axis)
}

/// The columns or the rows of a tile.
const fn side(axis: usize) -> usize {
    MATMUL_THREADS[axis] * MATMUL_SUMS[axis]
}

/// The left factor is staged by neighbouring lanes at neighbouring depths, which two more quads put in other banks.
const fn pitch(axis: usize) -> usize {
    side(axis) / 4 + 2 * axis
}

/// The two slabs of one factor. `AXIS` is 0 for the right one, and 1 for the left.
#[derive(Clone, Copy)]
struct Staged<'a, const AXIS: usize>(SharedSlice<'a, Quad>);

/// Room for a thread's share of either slab.
type Share = [Quad; DEPTH];

impl<const AXIS: usize> Staged<'_, AXIS> {
    const THREADS: usize = MATMUL_THREADS[AXIS];
    const SHARE: usize = DEPTH * side(AXIS) / 4 / THREADS;

    /// The quad and the depth of this thread's `i`th part of a slab. Neighbouring threads read along a row of the
    /// factor, and a thread keeps to as few rows as it can, since each costs a pointer.
    #[inline(always)]
    fn part(i: usize) -> (usize, usize) {
        let (rank, quads) = (this_block().rank(), side(AXIS) / 4);
        let threads_in_row = if AXIS == 0 { quads / Self::SHARE } else { THREADS / quads };
        let (row, column) = (rank / threads_in_row, rank % threads_in_row + i * threads_in_row);
        if AXIS == 0 { (column, row) } else { (row, column) }
    }

    /// This thread's share of a slab, from a function of the place along the tile and the depth.
    #[inline(always)]
    fn gather(read: impl Fn(usize, usize) -> f32) -> Share {
        let mut share = [Quad::splat(0.0); DEPTH];
        for i in 0..Self::SHARE {
            let (quad, depth) = Self::part(i);
            let first = quad % Self::THREADS + quad / Self::THREADS * 4 * Self::THREADS;
            let read = |k: usize| read(first + k * Self::THREADS, depth);
            share[i] = Quad::new(read(0), read(1), read(2), read(3));
        }
        share
    }

    #[inline(always)]
    fn fill(self, slab: usize, share: &Share) {
        for i in 0..Self::SHARE {
            let (quad, depth) = Self::part(i);
            self.0.set((slab % 2 * DEPTH + depth) * pitch(AXIS) + quad, share[i]);
        }
    }

    /// The elements that this thread's columns or rows need.
    #[inline(always)]
    fn get<const N: usize>(self, slab: usize, depth: usize) -> [f32; N] {
        let first = (slab % 2 * DEPTH + depth) * pitch(AXIS) + this_block().thread_index()[AXIS];
        from_fn(|i| self.0.get(first + i / 4 * Self::THREADS).to_array()[i % 4])
    }
}

/// This thread's part of the tile of `a * b` whose top left corner is `(x, y)`. `b` has rows of `width`.
///
/// Nobody keeps the sums past an edge, so they may read any element in place of one that is missing. That keeps
/// edges out of the loop: below `a` its last row repeats, and a row of `b` runs on into the next.
#[inline(always)]
pub fn tile(
    a: Slice2d<f32>,
    (b, width): (&[f32], usize),
    (x, y): (usize, usize),
    staged: [SharedSlice<Quad>; 2],
) -> Sums {
    let (block, mut sums) = (this_block(), Sums::default());
    let (staged_b, staged_a) = (Staged::<0>(staged[0]), Staged::<1>(staged[1]));
    let Some(last_row) = a.height().checked_sub(1) else { return sums };
    let strip = Slice2d::with_pitch(after(b, x), side(0), width);
    let fetch = |slab: usize| {
        let a = a.window((slab * DEPTH, 0), DEPTH, last_row + 1)?;
        let b = strip.window((0, slab * DEPTH), side(0), DEPTH)?;
        let share_of_a = Staged::<1>::gather(|row, depth| a[(depth, last_row.min(y + row))]);
        Some((share_of_a, Staged::<0>::gather(|column, depth| b[(column, depth)])))
    };

    let stage = |slab, shares: &(Share, Share)| {
        staged_a.fill(slab, &shares.0);
        staged_b.fill(slab, &shares.1);
        block.sync();
    };
    let read = |slab, depth| (staged_a.get(slab, depth), staged_b.get(slab, depth));

    let mut slab = 0;
    if let Some(mut shares) = fetch(0) {
        stage(0, &shares);
        let (mut factors, mut more) = (read(0, 0), true);
        while more {
            more = fetch(slab + 1).map(|next| shares = next).is_some();
            // Each step reads shared memory for the next, so that no product waits for it.
            for depth in 1..DEPTH {
                accumulate(&mut sums, replace(&mut factors, read(slab, depth)));
            }
            slab += 1;
            stage(slab, &shares);
            accumulate(&mut sums, replace(&mut factors, read(slab, 0)));
        }
        block.sync();
    }

    let [column, row, _] = block.thread_index();
    for depth in slab * DEPTH..a.width() {
        let b = &b[depth * width..][..width];
        let from_a = |j| a[(depth, last_row.min(y + row + j * MATMUL_THREADS[1]))];
        let from_b = |i| b[(width - 1).min(x + column + i * MATMUL_THREADS[0])];
        accumulate(&mut sums, (from_fn(from_a), from_fn(from_b)));
    }
    sums
}

/// Adds the product of a column and a row.
#[inline(always)]
fn accumulate(sums: &mut Sums, (column, row): ([f32; MATMUL_SUMS[1]], [f32; MATMUL_SUMS[0]])) {
    for j in 0..MATMUL_SUMS[1] {
        for i in 0..MATMUL_SUMS[0] {
            sums[j][i] = column[j].mul_add(row[i], sums[j][i]);
        }
    }
}
