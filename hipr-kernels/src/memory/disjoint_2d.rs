//! Two-dimensional output in which each tile belongs to one block, and each element to one thread.

use core::marker::PhantomData;

use super::output_iter::{Mark, OutputIter};
use crate::DeviceCopy;
use crate::abi::{GridKnown, Layout, MAX_SIDE, Param, Shape, Word, Words};
use crate::stride::{Plane, Stride, Stride2d};

/// A kernel parameter that deals a matrix out to the blocks in tiles, and gives each thread `W` × `H`
/// elements of its block's tiles.
///
/// A block of `X` × `Y` threads has tiles of `X * W` × `Y * H` elements. The thread at `(x, y)` owns those
/// at `(x + i * X, y + j * Y)` for `i < W` and `j < H`, so neighbouring threads write neighbouring
/// elements. Tiles stride over the grid, whose z axis counts as more of y, as the block's does. The default
/// grid has one block a tile. Tiles at the right and bottom edges are clipped.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// fn outer_product(a: &[f32], b: &[f32], mut out: Disjoint2d<f32, 1, 4>) {
///     out.for_each(|(x, y), out| *out = a[y] * b[x]);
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
    /// The elements in a row of the whole matrix.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width as usize
    }

    /// The rows of the whole matrix.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height as usize
    }

    /// This block's tiles. All its threads get the same ones, so the loop may hold barriers.
    #[inline(always)]
    pub fn tiles(&mut self) -> OutputIter<impl Iterator<Item = DisjointTile<'_, T, W, H>>> {
        let Plane { block, blocks, thread, threads } = Plane::current();
        let sides = [threads[0].wrapping_mul(W), threads[1].wrapping_mul(H)].map(|side| side as u32);
        // A side of a tile is at most 2^10 threads of 2^16 elements, and one of the matrix at most 2^31. So every
        // position in a tile fits in 32 bits, and indexing by it takes one multiply instead of three.
        let along = |axis: usize, end: u32| {
            Stride::new(
                block[axis],
                blocks[axis],
                (end.wrapping_add(sides[axis]).wrapping_sub(1) / sides[axis]) as usize,
            )
        };
        let Self { start, width, height, pitch, .. } = *self;
        OutputIter::new(Stride2d::new(along(0, width), along(1, height)), Mark::tiles([W, H], [width, height])).map(
            move |(x, y)| DisjointTile {
                matrix: Disjoint2d { start, width, height, pitch, launch: PhantomData },
                origin: ((x as u32).wrapping_mul(sides[0]), (y as u32).wrapping_mul(sides[1])),
                thread,
                threads,
            },
        )
    }

    /// Calls `visit` with the `(x, y)` of each of this thread's elements, and the element.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut((usize, usize), &mut T)) {
        for mut tile in self.tiles() {
            tile.for_each(|_, position, element| visit(position, element));
        }
    }
}

/// One thread's `W` × `H` elements in one tile of a [`Disjoint2d`].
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

    /// Whether no edge of the matrix cuts the tile. It is the same for the whole block.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.matrix.width.wrapping_sub(self.origin.0) as usize >= self.threads[0].wrapping_mul(W)
            && self.matrix.height.wrapping_sub(self.origin.1) as usize >= self.threads[1].wrapping_mul(H)
    }

    /// The `(x, y)` in the matrix of this thread's element `(i, j)`, which may lie past an edge.
    ///
    /// # Panics
    ///
    /// Unless `i < W` and `j < H`.
    #[inline(always)]
    #[track_caller]
    pub fn position(&self, i: usize, j: usize) -> (usize, usize) {
        let ((), ()) = ([(); W][i], [(); H][j]);
        let along = |axis: usize, origin: u32, step: usize| {
            origin.wrapping_add(self.thread[axis].wrapping_add(step.wrapping_mul(self.threads[axis])) as u32) as usize
        };
        (along(0, self.origin.0, i), along(1, self.origin.1, j))
    }

    /// This thread's element `(i, j)`, or `None` if it lies past an edge.
    ///
    /// # Panics
    ///
    /// Unless `i < W` and `j < H`.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, i: usize, j: usize) -> Option<&mut T> {
        let (x, y) = self.position(i, j);
        let Disjoint2d { start, width, height, pitch, .. } = self.matrix;
        // SAFETY: the element is inside the matrix, and its position decides its tile, thread, `i` and `j`.
        (x < width as usize && y < height as usize)
            .then(|| unsafe { &mut *start.add(y.unchecked_mul(pitch as usize).unchecked_add(x)) })
    }

    /// Calls `visit` with the `(i, j)` and the `(x, y)` of each of this thread's elements, and the element.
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

// SAFETY: an address whose elements are dealt out by position, then a width, a height and a pitch, of
// which none exceeds `abi::MAX_SIDE`.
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
        // SAFETY: the host borrowed these rows exclusively until the launch ends, and they do not overlap.
        unsafe {
            let (start, [width, height, pitch]) = (words.take(), words.take::<[usize; 3]>().map(|side| side as u32));
            // A step past an edge then fits in 32 bits too.
            core::hint::assert_unchecked(width as usize <= MAX_SIDE && height as usize <= MAX_SIDE);
            Disjoint2d { start, width, height, pitch, launch: PhantomData }
        }
    }
}
