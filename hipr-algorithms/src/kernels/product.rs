//! A register-tiled matrix product: each thread keeps a rectangle of sums in registers.
//!
//! A block takes one *slab* of each factor at a time: the elements that its tile needs for [`DEPTH`] steps along the
//! inner dimension. Slabs are double-buffered. While the block multiplies one pair from shared memory, it loads the
//! next pair from device memory.
//!
//! [`Disjoint2d`] spaces a thread's columns by the block's width, and its rows by the block's height. So a slab is
//! rearranged as it is staged in shared memory: four of a thread's elements go side by side, for one load to fetch.

use core::array::from_fn;
use core::mem::replace;

use hipr::prelude::*;
use hipr::{Vendor, vendor, wave_size};

use super::access::after;
use super::tuning::{MATMUL_DEPTH as DEPTH, MATMUL_SUMS, MATMUL_THREADS};

/// Four floats, which one access to shared memory moves together.
type Quad = Vector4<f32>;

const THREADS: usize = MATMUL_THREADS[0] * MATMUL_THREADS[1];

/// A thread's part of the product.
pub type Sums = [[f32; MATMUL_SUMS[0]]; MATMUL_SUMS[1]];

/// The length, in quads, of the shared memory for two slabs of one factor. `axis` is 0 for the right factor, and 1 for
/// the left.
pub const fn staged_len(axis: usize) -> usize {
    2 * DEPTH * pitch(axis)
}

/// The number of columns (`axis` 0) or rows (`axis` 1) in a block's tile.
pub const fn side(axis: usize) -> usize {
    MATMUL_THREADS[axis] * MATMUL_SUMS[axis]
}

/// The distance, in quads, from one depth of a staged slab to the next.
///
/// The left factor has two quads of padding. Neighbouring lanes store it at neighbouring depths, and the padding puts
/// those stores in different banks.
const fn pitch(axis: usize) -> usize {
    side(axis) / 4 + 2 * axis
}

/// The shared memory for two slabs of one factor. `AXIS` is 0 for the right factor, and 1 for the left.
#[derive(Clone, Copy)]
struct Staged<'a, const AXIS: usize>(SharedSlice<'a, Quad>);

/// The quads of a slab that one thread moves from device memory to shared memory. It is large enough for either factor.
type Share = [Quad; DEPTH];

impl<const AXIS: usize> Staged<'_, AXIS> {
    const THREADS: usize = MATMUL_THREADS[AXIS];
    /// How many quads of a slab each thread moves.
    const SHARE: usize = DEPTH * side(AXIS) / 4 / THREADS;

    /// Returns the position in the slab of this thread's `i`th quad, as `(quad, depth)`.
    ///
    /// Neighbouring threads read along a row of the factor. A thread reads as few rows as it can, since each needs a
    /// pointer in its registers.
    #[inline(always)]
    fn part(i: usize) -> (usize, usize) {
        let rank = this_block().rank();
        let quads = side(AXIS) / 4;
        let threads_in_row = if AXIS == 0 { quads / Self::SHARE } else { THREADS / quads };
        let (row, column) = (rank / threads_in_row, rank % threads_in_row + i * threads_in_row);
        if AXIS == 0 { (column, row) } else { (row, column) }
    }

    /// Loads this thread's share of a slab. `read` takes a column or row of the tile and a depth, and returns the
    /// factor's element there.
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

    /// Stores this thread's share of slab number `slab` in shared memory. Even and odd slabs use different halves.
    #[inline(always)]
    fn fill(self, slab: usize, share: &Share) {
        for i in 0..Self::SHARE {
            let (quad, depth) = Self::part(i);
            self.0.set((slab % 2 * DEPTH + depth) * pitch(AXIS) + quad, share[i]);
        }
    }

    /// Reads the elements that this thread's columns or rows need at one depth of a staged slab.
    #[inline(always)]
    fn get<const N: usize>(self, slab: usize, depth: usize) -> [f32; N] {
        let first = (slab % 2 * DEPTH + depth) * pitch(AXIS) + this_block().thread_index()[AXIS];
        from_fn(|i| self.0.get(first + i / 4 * Self::THREADS).to_array()[i % 4])
    }
}

/// Computes this thread's sums for the tile of `a * b` whose top left corner is `(x, y)`. `b` has `width` columns.
///
/// Sums past an edge of the product are discarded, so they may read any element in place of a missing one. That keeps
/// tests for the edges out of the main loop: the last row of `a` is repeated below it, and a row of `b` runs on into
/// the next.
#[inline(always)]
pub fn tile(
    a: Slice2d<f32>,
    (b, width): (&[f32], usize),
    (x, y): (usize, usize),
    staged: [SharedSlice<Quad>; 2],
) -> Sums {
    let mut sums = Sums::default();
    let Some(last_row) = a.height().checked_sub(1) else { return sums };
    let strip = Slice2d::with_pitch(after(b, x), side(0), width);
    let fetch = |slab: usize| {
        let a = a.window((slab * DEPTH, 0), DEPTH, last_row + 1)?;
        let b = strip.window((0, slab * DEPTH), side(0), DEPTH)?;
        let share_of_a = Staged::<1>::gather(|row, depth| a[(depth, last_row.min(y + row))]);
        Some((share_of_a, Staged::<0>::gather(|column, depth| b[(column, depth)])))
    };
    let slabs = add_slabs(&mut sums, staged, true, fetch(0), fetch);

    // The depths that are left over after the last whole slab are read straight from device memory.
    let [column, row, _] = this_block().thread_index();
    for depth in slabs * DEPTH..a.width() {
        let b = &b[depth * width..][..width];
        let from_a = |j| a[(depth, last_row.min(y + row + j * MATMUL_THREADS[1]))];
        let from_b = |i| b[(width - 1).min(x + column + i * MATMUL_THREADS[0])];
        accumulate(&mut sums, (from_fn(from_a), from_fn(from_b)));
    }
    sums
}

/// A factor as *lines* along the inner dimension: the rows of a left factor, or the columns of a right one.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub matrix: Slice2d<'a, f32>,
    /// Whether the lines are rows in memory.
    pub are_rows: bool,
}

impl Lines<'_> {
    /// Returns the number of lines, and the length of each.
    #[inline(always)]
    fn size(self) -> (usize, usize) {
        let (width, height) = (self.matrix.width(), self.matrix.height());
        if self.are_rows { (height, width) } else { (width, height) }
    }

    /// Returns a function that reads `len` depths from `start` on, by a line and a depth among those, or `None` if the
    /// factor lacks them. The last line stands for all that follow it.
    #[inline(always)]
    fn depths(self, start: usize, len: usize) -> Option<impl Fn(usize, usize) -> f32> {
        let last = self.size().0.checked_sub(1)?;
        let position = move |line, depth| if self.are_rows { (depth, line) } else { (line, depth) };
        let (width, height) = position(last + 1, len);
        let window = self.matrix.window(position(0, start), width, height)?;
        Some(move |line: usize, depth| window[position(last.min(line), depth)])
    }
}

/// Does what [`tile`] does, for factors with any pitch that may be transposed.
///
/// A loop over the depths that are left over would need more addresses than the registers hold. So those depths come first, in a
/// slab that starts with zeros, which leave each sum at zero.
#[inline(always)]
pub fn tile_of_lines(a: Lines, b: Lines, (x, y): (usize, usize), staged: [SharedSlice<Quad>; 2]) -> Sums {
    let fetch = |start: usize, zeros: usize| {
        let (a, b) = (a.depths(start, DEPTH - zeros)?, b.depths(start, DEPTH - zeros)?);
        let share_of_a =
            Staged::<1>::gather(|row, depth| depth.checked_sub(zeros).map_or(0.0, |depth| a(y + row, depth)));
        let share_of_b =
            Staged::<0>::gather(|column, depth| depth.checked_sub(zeros).map_or(0.0, |depth| b(x + column, depth)));
        Some((share_of_a, share_of_b))
    };
    let (mut sums, zeros) = (Sums::default(), a.size().1.wrapping_neg() % DEPTH);
    // RDNA has no registers to spare for a second set of factors, beside the addresses of these.
    let reads_ahead = vendor() != Some(Vendor::Amd) || wave_size() == 64;
    add_slabs(&mut sums, staged, reads_ahead, fetch(0, zeros), |slab| fetch(slab * DEPTH - zeros, 0));
    sums
}

/// Adds the products of slabs to `sums` until there are no more, and returns their number. `first` is this thread's shares of
/// slab 0 of the left factor and of the right, and `fetch` loads those of a later slab.
///
/// With `reads_ahead`, each step reads the next step's factors from shared memory, so that no multiply waits for a load.
#[inline(always)]
fn add_slabs(
    sums: &mut Sums,
    staged: [SharedSlice<Quad>; 2],
    reads_ahead: bool,
    first: Option<(Share, Share)>,
    fetch: impl Fn(usize) -> Option<(Share, Share)>,
) -> usize {
    let block = this_block();
    let (staged_b, staged_a) = (Staged::<0>(staged[0]), Staged::<1>(staged[1]));
    let stage = |slab, shares: &(Share, Share)| {
        staged_a.fill(slab, &shares.0);
        staged_b.fill(slab, &shares.1);
        block.sync();
    };
    let read = |slab, depth| (staged_a.get(slab, depth), staged_b.get(slab, depth));

    let mut slab = 0;
    if let Some(mut shares) = first {
        stage(0, &shares);
        let mut factors = read(0, 0);
        let mut more = true;
        while more {
            more = fetch(slab + 1).map(|next| shares = next).is_some();
            if !reads_ahead {
                factors = read(slab, 0);
            }
            for depth in 1..DEPTH {
                accumulate(sums, replace(&mut factors, read(slab, depth)));
            }
            slab += 1;
            if reads_ahead {
                stage(slab, &shares);
                accumulate(sums, replace(&mut factors, read(slab, 0)));
            } else {
                accumulate(sums, factors);
                stage(slab, &shares);
            }
        }
        block.sync();
    }
    slab
}

/// Adds the outer product of `column` and `row` to `sums`.
#[inline(always)]
fn accumulate(sums: &mut Sums, (column, row): ([f32; MATMUL_SUMS[1]], [f32; MATMUL_SUMS[0]])) {
    for j in 0..MATMUL_SUMS[1] {
        for i in 0..MATMUL_SUMS[0] {
            sums[j][i] = column[j].mul_add(row[i], sums[j][i]);
        }
    }
}
