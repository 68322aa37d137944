//! The loop by which a thread or a block steps through a rectangle or a box.
//!
//! A short kernel's speed depends on what comes before its first step. So all of this is in 32 bits, and nothing about a later
//! step is worked out until the first is over.

use crate::abi::MAX_SIDE;
use crate::platform;
use crate::stride::Plane;

/// The positions `first`, `first + step` and so on that are below `end`, which is at most [`MAX_SIDE`].
#[derive(Clone, Copy, Debug)]
struct Axis {
    first: u32,
    step: u32,
    end: u32,
}

impl Axis {
    /// The axis on which each of `blocks` has `side` positions in turn, and the caller is `offset` into those of `block`.
    /// `side` must be at most 2^26, and above `offset`.
    #[inline(always)]
    fn new(block: u32, blocks: u32, side: u32, offset: u32, end: u32) -> Self {
        // From this block on, every position is past any end. Stopping there keeps the products within 32 bits.
        let beyond = (MAX_SIDE as u32).div_ceil(side);
        let [start, step] = [block, blocks].map(|blocks| blocks.min(beyond).wrapping_mul(side));
        Self { first: start.wrapping_add(offset), step, end }
    }

    /// The axis on which each thread of a block has one position.
    #[inline(always)]
    fn of_threads(block: u32, blocks: u32, threads: u32, thread: u32, end: u32) -> Self {
        let axis = Self::new(block, blocks, threads, thread, end);
        if platform::is_compact() {
            Self { first: block.wrapping_mul(threads).wrapping_add(thread), ..axis }
        } else {
            axis
        }
    }
}

/// An iterator over every combination of a position on each of `N` axes, with the first axis changing fastest.
#[derive(Clone, Copy, Debug)]
pub struct Points<const N: usize> {
    axes: [Axis; N],
    at: [u32; N],
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Unstarted,
    Started,
    Finished,
}

impl Points<2> {
    /// The corners of the calling block's tiles in a matrix with these `sides`, where a thread has `share` of a tile's
    /// columns and rows.
    #[inline(always)]
    pub(super) fn of_tiles(sides: [u32; 2], share: [usize; 2]) -> Self {
        let Plane { block, blocks, threads, .. } = Plane::current();
        let along = |it: usize| {
            Axis::new(block[it] as u32, blocks[it] as u32, threads[it].wrapping_mul(share[it]) as u32, 0, sides[it])
        };
        Self::new([along(0), along(1)])
    }

    /// The points that [`grid_stride_2d`](crate::grid_stride_2d) visits.
    #[inline(always)]
    pub(super) fn of_matrix(sides: [u32; 2]) -> Self {
        let Plane { block, blocks, thread, threads } = Plane::current();
        let along = |it: usize| {
            Axis::of_threads(block[it] as u32, blocks[it] as u32, threads[it] as u32, thread[it] as u32, sides[it])
        };
        Self::new([along(0), along(1)])
    }
}

impl Points<3> {
    /// The points that [`grid_stride_3d`](crate::grid_stride_3d) visits.
    #[inline(always)]
    pub(super) fn of_box(sides: [u32; 3]) -> Self {
        let (block, blocks) = (platform::block_index(), platform::grid_dim());
        let (thread, threads) = (platform::thread_index(), platform::block_dim());
        let along = |it: usize| Axis::of_threads(block[it], blocks[it], threads[it], thread[it], sides[it]);
        Self::new([along(0), along(1), along(2)])
    }
}

impl<const N: usize> Points<N> {
    #[inline(always)]
    fn new(axes: [Axis; N]) -> Self {
        Self { axes, at: [0; N], state: State::Unstarted }
    }

    /// Moves to the first point, and returns whether there is one.
    #[inline(always)]
    fn start(&mut self) -> bool {
        let mut is_inside = true;
        for (at, axis) in self.at.iter_mut().zip(&self.axes) {
            *at = axis.first;
            is_inside &= axis.first < axis.end;
        }
        is_inside
    }

    /// Moves to the next point, and returns whether there is one.
    #[inline(always)]
    fn advance(&mut self) -> bool {
        let mut carries = true;
        for (at, axis) in self.at.iter_mut().zip(&self.axes) {
            let is_last = axis.end.wrapping_sub(*at) <= axis.step;
            let next = if is_last { axis.first } else { at.wrapping_add(axis.step) };
            *at = if carries { next } else { *at };
            carries &= is_last;
        }
        !carries
    }
}

impl<const N: usize> Iterator for Points<N> {
    type Item = [u32; N];

    #[inline(always)]
    fn next(&mut self) -> Option<[u32; N]> {
        let has_point = match self.state {
            State::Unstarted => self.start(),
            State::Started => !platform::is_compact() && self.advance(),
            State::Finished => false,
        };
        if !has_point {
            self.state = State::Finished;
            return None;
        }
        self.state = State::Started;
        for (&at, axis) in self.at.iter().zip(&self.axes) {
            // SAFETY: `start` and `advance` succeed only with every position below its end, which is at most 2^31.
            unsafe {
                core::hint::assert_unchecked(at < axis.end);
                core::hint::assert_unchecked(at.cast_signed() >= 0);
            }
        }
        Some(self.at)
    }
}

/// An iterator over points as the tuples that kernels see.
pub struct Tuples<const N: usize>(pub(super) Points<N>);

impl Iterator for Tuples<2> {
    type Item = (usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let [x, y] = self.0.next()?;
        Some((x as usize, y as usize))
    }
}

impl Iterator for Tuples<3> {
    type Item = (usize, usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let [x, y, z] = self.0.next()?;
        Some((x as usize, y as usize, z as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_come_row_by_row_and_then_stay_ended() {
        let mut points = Points::new([Axis::new(0, 1, 2, 1, 4), Axis::new(0, 3, 1, 0, 4)]);
        assert!(points.by_ref().eq([[1, 0], [3, 0], [1, 3], [3, 3]]));
        assert_eq!([points.next(), points.next()], [None; 2]);
    }

    #[test]
    fn the_largest_grid_does_not_wrap_round() {
        let along = |block| Points::new([Axis::new(block, u32::MAX, 1000, 999, MAX_SIDE as u32)]);
        assert!(along(2_147_482).eq([[2_147_482_999]]));
        assert_eq!([2_147_483, 4_294_968, u32::MAX - 1].map(|block| along(block).count()), [0; 3]);
    }
}
