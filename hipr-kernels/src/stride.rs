//! Where a thread is in the grid, and loops that share a range among threads.

use crate::platform;

/// This thread's rank in the grid: x runs fastest within a block, then block follows block.
#[inline(always)]
pub fn grid_rank() -> usize {
    if platform::grid_rows_are_narrow() {
        let ([x, y, z], [width, height, _], size) =
            (platform::block_index(), platform::grid_dim(), platform::block_size());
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
    // SAFETY: the runtime launches no larger grid. Knowing it lets a stride drop its overflow check.
    unsafe { core::hint::assert_unchecked(size <= isize::MAX as usize) };
    size
}

/// This thread's x, y and z among all the grid's threads, as `blockIdx * blockDim + threadIdx` gives.
#[inline(always)]
pub fn grid_index() -> [usize; 3] {
    let (block, dim, thread) = (platform::block_index(), platform::block_dim(), platform::thread_index());
    let along =
        |axis: usize| (block[axis] as usize).wrapping_mul(dim[axis] as usize).wrapping_add(thread[axis] as usize);
    [along(0), along(1), along(2)]
}

/// This thread's share of `0..len`, so that the whole grid visits each index once, whatever its size.
///
/// Some threads take one step fewer than others, so the loop must hold no barrier. Use
/// [`grid_stride_uniform`] for that.
///
/// ```
/// // Outside a kernel there is one thread, whose share is everything.
/// assert!(hipr_kernels::grid_stride(3).eq([0, 1, 2]));
/// ```
#[inline(always)]
pub fn grid_stride(len: usize) -> impl Iterator<Item = usize> + Clone {
    Stride::new(grid_rank(), grid_size(), len)
}

/// As [`grid_stride`], but every thread of a block takes the same number of steps, so the loop may hold
/// barriers and shuffles. A thread past the end gets `None`.
#[inline(always)]
pub fn grid_stride_uniform(len: usize) -> impl Iterator<Item = Option<usize>> + Clone {
    let rank = platform::thread_rank() as usize;
    Stride::new(first_rank_of_block(), grid_size(), len)
        .map(move |first| (rank < len.wrapping_sub(first)).then_some(first.wrapping_add(rank)))
}

/// This thread's share of `0..len`, so that each block visits each index once.
#[inline(always)]
pub fn block_stride(len: usize) -> impl Iterator<Item = usize> + Clone {
    Stride::new(platform::thread_rank() as usize, platform::block_size() as usize, len)
}

/// This thread's share of the points `(x, y)` of a rectangle, so that the whole grid visits each once.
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

/// This thread's share of the points `(x, y, z)` of a box, so that the whole grid visits each once.
#[inline(always)]
pub fn grid_stride_3d(
    width: usize,
    height: usize,
    depth: usize,
) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
    let (first, blocks, threads) = (grid_index(), platform::grid_dim(), platform::block_dim());
    let along =
        |axis: usize, end| Stride::new(first[axis], (blocks[axis] as usize).wrapping_mul(threads[axis] as usize), end);
    let slice = Stride2d::new(along(0, width), along(1, height));
    along(2, depth).flat_map(move |z| slice.map(move |(x, y)| (x, y, z)))
}

#[inline(always)]
fn first_rank_of_block() -> usize {
    platform::block_rank().wrapping_mul(platform::block_size() as usize)
}

/// The grid seen as two axes, with z folded into y so that no two threads share a place.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    pub block: [usize; 2],
    pub blocks: [usize; 2],
    pub thread: [usize; 2],
    pub threads: [usize; 2],
}

impl Plane {
    #[inline(always)]
    pub fn current() -> Self {
        // The runtime keeps y and z below 2^16, so their products fit.
        let place = |[x, y, z]: [u32; 3], dim: [u32; 3]| [x as usize, z.wrapping_mul(dim[1]).wrapping_add(y) as usize];
        let extent = |[x, y, z]: [u32; 3]| [x as usize, z.wrapping_mul(y) as usize];
        let (grid, block) = (platform::grid_dim(), platform::block_dim());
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
pub(crate) struct Stride {
    next: usize,
    step: usize,
    end: usize,
}

impl Stride {
    #[inline(always)]
    pub fn new(next: usize, step: usize, end: usize) -> Self {
        Self { next, step, end }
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
        // The first branch is a plain add, and the only one left where `end` is a slice's length.
        self.next = if (self.end | self.step) <= isize::MAX as usize {
            index.wrapping_add(self.step)
        } else {
            index.saturating_add(self.step)
        };
        Some(index)
    }
}

/// Every pair of an x and a y from two strides, x fastest.
#[derive(Clone, Copy)]
pub(crate) struct Stride2d {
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
