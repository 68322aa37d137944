//! A thread's position in the grid, and loops that divide a range among threads.

use core::ops::Range;

use crate::platform;

/// This thread's rank in the grid, which is below [`grid_size`].
///
/// It is `block.id() * block.size() + block.rank()`. Threads are counted within a block along x, then y, then z, and
/// blocks are counted within the grid in the same order.
#[inline(always)]
pub fn grid_rank() -> usize {
    if platform::is_compact() {
        let first = (platform::block_rank() as u32).wrapping_mul(platform::block_size());
        return first.wrapping_add(platform::thread_rank()) as usize;
    }
    // If a row of blocks has fewer than 2^32 threads, the rank within that row needs only 32-bit arithmetic.
    if platform::grid_rows_are_narrow() {
        let [x, y, z] = platform::block_index();
        let [width, height, _] = platform::grid_dim();
        let size = platform::block_size();
        let first_of_row =
            (z.wrapping_mul(height).wrapping_add(y) as usize).wrapping_mul(width.wrapping_mul(size) as usize);
        return first_of_row.wrapping_add(x.wrapping_mul(size).wrapping_add(platform::thread_rank()) as usize);
    }
    first_rank_of_block().wrapping_add(platform::thread_rank() as usize)
}

/// The number of threads in the grid.
#[inline(always)]
pub fn grid_size() -> usize {
    let size = platform::block_count().wrapping_mul(platform::block_size() as usize);
    // SAFETY: the runtime launches no grid of more than `isize::MAX` threads. The hint removes `Stride`'s overflow
    // check.
    unsafe { core::hint::assert_unchecked(size <= isize::MAX as usize) };
    size
}

/// This thread's x, y and z among all the grid's threads: `blockIdx * blockDim + threadIdx` in HIP and CUDA.
#[inline(always)]
pub fn grid_index() -> [usize; 3] {
    let block = platform::block_index();
    let dim = platform::block_dim();
    let thread = platform::thread_index();
    let along =
        |axis: usize| (block[axis] as usize).wrapping_mul(dim[axis] as usize).wrapping_add(thread[axis] as usize);
    [along(0), along(1), along(2)]
}

/// Iterates over this thread's share of `0..len`, so that a grid of any size visits each index once.
///
/// This is a grid-stride loop: it starts at [`grid_rank`] and steps by [`grid_size`]. Some threads take one step fewer
/// than others, so the loop must not contain a barrier. Use [`grid_stride_uniform`] for a loop that does.
///
/// ```
/// // Outside a kernel there is one thread, whose share is everything.
/// assert!(hipr_kernels::grid_stride(3).eq([0, 1, 2]));
/// ```
#[inline(always)]
pub fn grid_stride(len: usize) -> impl Iterator<Item = usize> + Clone {
    Stride::new(grid_rank(), grid_size(), len)
}

/// Iterates over this thread's share of `0..len`, in a loop that may contain barriers and shuffles.
///
/// The indices are those of [`grid_stride`], but every thread of a block takes the same number of steps. At a step
/// where a thread's index would be `len` or more, its item is `None`.
#[inline(always)]
pub fn grid_stride_uniform(len: usize) -> impl Iterator<Item = Option<usize>> + Clone {
    let rank = platform::thread_rank() as usize;
    Stride::new(first_rank_of_block(), grid_size(), len)
        .map(move |first| (rank < len.wrapping_sub(first)).then_some(first.wrapping_add(rank)))
}

/// Iterates over this thread's share of `0..len`, so that each block visits each index once.
///
/// It starts at the thread's rank in its block, and steps by the block's size.
#[inline(always)]
pub fn block_stride(len: usize) -> impl Iterator<Item = usize> + Clone {
    Stride::in_group(platform::thread_rank() as usize, platform::block_size() as usize, 0..len)
}

/// Iterates over this thread's share of the points `(x, y)` of a rectangle, so that the whole grid visits each point
/// once.
///
/// The grid's x axis runs along the width. Its y and z axes together run along the height.
#[inline(always)]
pub fn grid_stride_2d(width: usize, height: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let Plane { block, blocks, thread, threads } = Plane::current();
    let along = |axis: usize, end: usize| {
        let first = block[axis].wrapping_mul(threads[axis]).wrapping_add(thread[axis]);
        Stride::new(first, blocks[axis].wrapping_mul(threads[axis]), end)
    };
    Stride2d::new(along(0, width), along(1, height))
}

/// Iterates over this thread's share of the points `(x, y, z)` of a box, so that the whole grid visits each point once.
///
/// Along each axis it starts at the thread's [`grid_index`], and steps by the number of threads along that axis.
#[inline(always)]
pub fn grid_stride_3d(
    width: usize,
    height: usize,
    depth: usize,
) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
    let first = grid_index();
    let blocks = platform::grid_dim();
    let threads = platform::block_dim();
    let along =
        |axis: usize, end| Stride::new(first[axis], (blocks[axis] as usize).wrapping_mul(threads[axis] as usize), end);
    let slice = Stride2d::new(along(0, width), along(1, height));
    along(2, depth).flat_map(move |z| slice.map(move |(x, y)| (x, y, z)))
}

/// The indices that [`Group::stride`](crate::Group::stride) shares out: a range, or a length, which stands for `0..len`.
#[diagnostic::on_unimplemented(
    message = "a stride loop runs over a `usize` length or a `Range<usize>`, and not `{Self}`"
)]
pub trait Indices {
    /// Returns the indices as a range.
    fn into_range(self) -> Range<usize>;
}

impl Indices for usize {
    #[inline(always)]
    fn into_range(self) -> Range<usize> {
        0..self
    }
}

impl Indices for Range<usize> {
    #[inline(always)]
    fn into_range(self) -> Self {
        self
    }
}

/// The [`grid_rank`] of the first thread of the calling thread's block.
#[inline(always)]
fn first_rank_of_block() -> usize {
    platform::block_rank().wrapping_mul(platform::block_size() as usize)
}

/// The calling thread's position in the grid along two axes, with z folded into y so that every thread's position is
/// still unique.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    /// The block's index in the grid.
    pub block: [usize; 2],
    /// The number of blocks along each axis of the grid.
    pub blocks: [usize; 2],
    /// The thread's index in its block.
    pub thread: [usize; 2],
    /// The number of threads along each axis of a block.
    pub threads: [usize; 2],
}

impl Plane {
    #[inline(always)]
    pub fn current() -> Self {
        // The runtime keeps y and z below 2^16, so their products fit in a `u32`.
        let place = |[x, y, z]: [u32; 3], dim: [u32; 3]| [x as usize, z.wrapping_mul(dim[1]).wrapping_add(y) as usize];
        let extent = |[x, y, z]: [u32; 3]| [x as usize, z.wrapping_mul(y) as usize];
        let grid = platform::grid_dim();
        let block = platform::block_dim();
        Self {
            block: place(platform::block_index(), grid),
            blocks: extent(grid),
            thread: place(platform::thread_index(), block),
            threads: extent(block),
        }
    }
}

/// `(next..end).step_by(step)`, without the division that `StepBy` starts with.
#[derive(Clone, Copy)]
pub struct Stride {
    next: usize,
    step: usize,
    end: usize,
    /// Whether the first step is known to pass the end.
    is_single: bool,
}

impl Stride {
    #[inline(always)]
    pub(crate) fn new(next: usize, step: usize, end: usize) -> Self {
        Self { next, step, end, is_single: false }
    }

    /// The loop over an output, which in a compact entry takes at most one step.
    #[inline(always)]
    pub(crate) fn over_output(next: usize, step: usize, end: usize) -> Self {
        Self { next, step, end, is_single: platform::is_compact() }
    }

    /// The share of `indices` that the thread of this `rank` has in a group of `size`.
    #[inline(always)]
    pub(crate) fn in_group(rank: usize, size: usize, indices: Range<usize>) -> Self {
        let Range { start, end } = indices;
        // If every thread takes the same number of steps, an end that moves with the rank shows that to the optimiser.
        let is_even = platform::is_constant(start | end | size)
            && start == 0
            && end <= u32::MAX as usize
            && end.is_multiple_of(size);
        Self::new(start.saturating_add(rank), size, if is_even { end.wrapping_add(rank) } else { end })
    }
}

impl Iterator for Stride {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        if index >= self.end {
            return None;
        }
        // Where `end` is a slice's length the optimiser proves this condition, and only the plain addition remains.
        self.next = if self.is_single {
            usize::MAX
        } else if (self.end | self.step) <= isize::MAX as usize {
            index.wrapping_add(self.step)
        } else {
            index.saturating_add(self.step)
        };
        Some(index)
    }
}

/// An iterator over every pair of an x and a y from two strides, with x changing fastest.
#[derive(Clone, Copy)]
pub(crate) struct Stride2d {
    /// The initial state of `x`, from which each row starts again.
    row: Stride,
    x: Stride,
    y: Stride,
}

impl Stride2d {
    #[inline(always)]
    pub fn new(x: Stride, y: Stride) -> Self {
        Self { row: x, x, y }
    }
}

impl Iterator for Stride2d {
    type Item = (usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, usize)> {
        let y = self.y.next;
        if y >= self.y.end {
            return None;
        }
        let x = self.x.next()?;
        if self.x.next >= self.x.end {
            self.x = self.row;
            self.y.next();
        }
        Some((x, y))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stride_never_wraps() {
        assert!(Stride::new(usize::MAX - 3, 1 << 40, usize::MAX).eq([usize::MAX - 3]));
    }

    #[test]
    fn a_thread_beside_the_rectangle_has_no_points() {
        assert_eq!(Stride2d::new(Stride::new(5, 8, 5), Stride::new(0, 1, 9)).count(), 0);
    }

    #[test]
    fn points_come_row_by_row() {
        let points = Stride2d::new(Stride::new(1, 2, 4), Stride::new(0, 3, 4));
        assert!(points.eq([(1, 0), (3, 0), (1, 3), (3, 3)]));
    }
}
