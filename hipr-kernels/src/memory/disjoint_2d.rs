//! Two-dimensional output in which each tile belongs to one block, and each element to one thread.

use core::marker::PhantomData;

use super::offset_in_rows;
use super::output_iter::{Mark, OutputIter};
use super::points::{Points, Tuples};
use super::together::{Domain, Output, reborrowed};
use crate::DeviceCopy;
use crate::abi::{GridKnown, Layout, Param, Shape, Word, Words};
use crate::stride::Plane;

/// A kernel parameter for a matrix in which each element belongs to exactly one thread, which may hold `&mut` to it.
///
/// The matrix is cut into tiles. Each tile belongs to one block, and each thread of that block owns `W` × `H` of the
/// tile's elements. A position is `(x, y)`: the column, then the row.
///
/// # Which thread owns which element
///
/// Take a grid of `GX` × `GY` blocks, each of `X` × `Y` threads.
///
/// - A tile is `X * W` elements wide and `Y * H` high. The tile in column `c` and row `r` of the tiles starts at
///   `(c * X * W, r * Y * H)`. Tiles at the right and bottom edges are clipped to the matrix.
/// - That tile belongs to the block whose index is `(c % GX, r % GY)`, so a grid of any size covers the matrix.
/// - The thread whose index in that block is `(tx, ty)` owns the elements at `(tx + i * X, ty + j * Y)` from the tile's
///   start, for `i < W` and `j < H`. So neighbouring threads own neighbouring elements, and one thread's elements are a
///   block's width or height apart.
///
/// Put the other way round, the element at `(x, y)` belongs to thread `(x % X, y % Y)` of block
/// `(x / (X * W) % GX, y / (Y * H) % GY)`.
///
/// If the block or the grid has a z axis, it is folded into y before these rules apply: the index `(x, y, z)` among
/// `[width, height, depth]` counts as `(x, z * height + y)` among `[width, depth * height]`.
///
/// If this is the kernel's first output that is not empty, the default grid has one block for each tile, up to the
/// device's limits. A kernel with a [`Grid`](crate::Grid) parameter has a different default.
///
/// # Example
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// fn outer_product(a: &[f32], b: &[f32], mut out: Disjoint2d<f32, 1, 4>) {
///     out.for_each(|(x, y), out| *out = a[y] * b[x]);
/// }
///
/// // Where `W` and `H` are 1, a `for` loop does the same.
/// fn gradient(out: Disjoint2d<u8>) {
///     for ((x, y), out) in out {
///         *out = (x + y) as u8;
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Disjoint2d<'launch, T, const W: usize = 1, const H: usize = 1> {
    start: *mut T,
    width: u32,
    height: u32,
    pitch: u32,
    launch: PhantomData<&'launch mut [T]>,
}

impl<T, const W: usize, const H: usize> Disjoint2d<'_, T, W, H> {
    /// The number of elements in a row of the whole matrix.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width as usize
    }

    /// The number of rows in the whole matrix.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height as usize
    }

    /// Iterates over this block's tiles, row by row.
    ///
    /// Every thread of the block gets the same tiles in the same order, so the loop may contain barriers.
    #[inline(always)]
    pub fn tiles(&mut self) -> OutputIter<impl Iterator<Item = DisjointTile<'_, T, W, H>>> {
        let Plane { thread, threads, .. } = Plane::current();
        let Self { start, width, height, pitch, .. } = *self;
        // A side of a tile is at most 2^10 threads of 2^16 elements each, and a side of the matrix is at most 2^31. So
        // every position in a tile fits in 32 bits, and indexing by it takes one multiplication instead of three.
        let corners = OutputIter::new(Points::of_tiles([width, height], [W, H]), Mark::tiles([W, H], [width, height]));
        corners.map(move |[x, y]| DisjointTile {
            matrix: Disjoint2d { start, width, height, pitch, launch: PhantomData },
            origin: (x, y),
            thread,
            threads,
        })
    }

    /// Calls `visit` for each element that this thread owns, with its `(x, y)` in the matrix and the element itself.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut((usize, usize), &mut T)) {
        if const { W == 1 && H == 1 } {
            let Self { start, width, height, pitch, .. } = *self;
            for (position, element) in (Disjoint2d::<T> { start, width, height, pitch, launch: PhantomData }) {
                visit(position, element);
            }
        } else {
            for mut tile in self.tiles() {
                tile.for_each(|_, position, element| visit(position, element));
            }
        }
    }
}

/// The [`Domain`] of a [`Disjoint2d`] in which a thread has one element of each tile: its width and its height.
#[derive(Clone, Copy, PartialEq)]
pub struct Rectangle([u32; 2]);

impl Domain for Rectangle {
    type Position = (usize, usize);
    type Positions = Tuples<2>;

    #[inline(always)]
    fn empty() -> Self {
        Self([0; 2])
    }

    #[inline(always)]
    fn positions(self) -> Self::Positions {
        Tuples(Points::of_matrix(self.0))
    }

    #[inline(always)]
    fn mark(self) -> Mark {
        Mark::matrix(self.0)
    }
}

impl<'launch, T> Output for Disjoint2d<'launch, T> {
    type Item = &'launch mut T;
    type Domain = Rectangle;

    #[inline(always)]
    fn domain(&self) -> Option<Rectangle> {
        Some(Rectangle([self.width, self.height]))
    }

    #[inline(always)]
    unsafe fn item(&self, (x, y): (usize, usize)) -> &'launch mut T {
        // SAFETY: the caller ensures that the position is inside the matrix and this thread's, and that it is lent once.
        unsafe { &mut *self.start.add(offset_in_rows::<T>(x, y, self.pitch as usize)) }
    }
}

reborrowed!([T] Disjoint2d<T>: IntoIterator);

/// One thread's `W` × `H` elements in one tile of a [`Disjoint2d`].
///
/// They are numbered `(i, j)`, with `i < W` and `j < H`. For the thread at `(tx, ty)` in a block of `X` × `Y` threads,
/// element `(i, j)` lies `(tx + i * X, ty + j * Y)` from the tile's [`origin`](Self::origin).
#[derive(Debug)]
pub struct DisjointTile<'a, T, const W: usize, const H: usize> {
    matrix: Disjoint2d<'a, T, W, H>,
    origin: (u32, u32),
    thread: [usize; 2],
    threads: [usize; 2],
}

impl<T, const W: usize, const H: usize> DisjointTile<'_, T, W, H> {
    /// The `(x, y)` of the tile's top left corner in the matrix.
    #[inline(always)]
    pub fn origin(&self) -> (usize, usize) {
        (self.origin.0 as usize, self.origin.1 as usize)
    }

    /// Whether the tile lies wholly inside the matrix. The result is the same for every thread of the block.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.matrix.width.wrapping_sub(self.origin.0) as usize >= self.threads[0].wrapping_mul(W)
            && self.matrix.height.wrapping_sub(self.origin.1) as usize >= self.threads[1].wrapping_mul(H)
    }

    /// Returns the `(x, y)` in the matrix of this thread's element `(i, j)`. In a clipped tile that may be outside the
    /// matrix.
    ///
    /// # Panics
    ///
    /// Unless `i < W` and `j < H`.
    #[inline(always)]
    #[track_caller]
    pub fn position(&self, i: usize, j: usize) -> (usize, usize) {
        // Indexing arrays of units checks `i` and `j`, with the usual message for an index out of bounds.
        let ((), ()) = ([(); W][i], [(); H][j]);
        let along = |axis: usize, origin: u32, step: usize| {
            origin.wrapping_add(self.thread[axis].wrapping_add(step.wrapping_mul(self.threads[axis])) as u32) as usize
        };
        (along(0, self.origin.0, i), along(1, self.origin.1, j))
    }

    /// Returns this thread's element `(i, j)`, or `None` if its [`position`](Self::position) is outside the matrix.
    ///
    /// # Panics
    ///
    /// Unless `i < W` and `j < H`.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, i: usize, j: usize) -> Option<&mut T> {
        let (x, y) = self.position(i, j);
        let Disjoint2d { start, width, height, pitch, .. } = self.matrix;
        // SAFETY: the element is inside the matrix. Only one choice of tile, thread, `i` and `j` has this position, so
        // no other thread is lent the element.
        (x < width as usize && y < height as usize)
            .then(|| unsafe { &mut *start.add(offset_in_rows::<T>(x, y, pitch as usize)) })
    }

    /// Calls `visit` for each of this thread's elements in the tile, with its `(i, j)`, its `(x, y)` in the matrix and
    /// the element itself. Positions outside the matrix are skipped.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut((usize, usize), (usize, usize), &mut T)) {
        for j in 0..H {
            for i in 0..W {
                let position = self.position(i, j);
                if let Some(element) = self.get_mut(i, j) {
                    visit((i, j), position, element);
                }
            }
        }
    }
}

// SAFETY: `decode` takes the four words in `SHAPE`: an address, then a width, a height and a pitch, none of which
// exceeds `abi::MAX_SIDE`. The view lends each element only to the thread that owns its position.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy, const W: usize, const H: usize> Param<Disjoint2d<'static, T, W, H>>
    for fn(Disjoint2d<'_, T, W, H>)
{
    type Value<'launch> = Disjoint2d<'launch, T, W, H>;
    type Grid = GridKnown;
    const SHAPE: Shape = {
        assert!(matches!((W, H), (1..=65536, 1..=65536)), "a thread's share of a tile is 1 to 65536 elements a side");
        Shape::Words(&[Word::Exclusive { align: align_of::<T>() as u32 }, Word::Bits, Word::Bits, Word::Bits])
    };
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the host has borrowed these rows exclusively until the launch ends, and they do not overlap. It
        // passes no side above `MAX_SIDE`.
        unsafe {
            Disjoint2d {
                start: words.take(),
                width: words.side(),
                height: words.side(),
                pitch: words.side(),
                launch: PhantomData,
            }
        }
    }
}
