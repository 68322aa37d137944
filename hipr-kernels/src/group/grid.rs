//! All the threads of a cooperative launch.

use core::marker::PhantomData;

use super::scratch::Scratch;
use super::sealed::Sealed;
use super::shareable::uniform;
use super::{Group, Scan, Shareable, check_rank, this_block};
use crate::abi::{GridHeader, GridKnown, Layout, Param, Shape, Words};
use crate::platform::{self, Purpose, Step, WHOLE_GRID};
use crate::{grid_rank, grid_size};

/// A kernel parameter that makes the launch cooperative, and the [`Group`] of all its threads.
///
/// The host passes nothing for it. All the blocks of such a launch are resident at once, so they can wait for each
/// other. If a thread panics, the others end within their next 32 barriers.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Scales a vector to unit length in one launch.
/// fn normalize(grid: Grid, x: Cells<f32>) {
///     let squares = grid_stride(x.len()).map(|i| x.get(i) * x.get(i)).sum::<f32>();
///     let length = grid.reduce(squares, |a, b| a + b).sqrt();
///     grid_stride(x.len()).for_each(|i| x.set(i, x.get(i) / length));
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "grid_group", alias = "this_grid")]
pub struct Grid<'launch> {
    pub(super) header: *mut GridHeader,
    launch: PhantomData<&'launch ()>,
}

impl Grid<'_> {
    /// Writes `value`, if there is one, to the slot of the caller's block, waits at a grid barrier, and returns all the
    /// blocks' slots. Every thread of the grid must have the same `purpose`.
    #[inline(always)]
    #[track_caller]
    fn gather<T: Shareable<F>, F>(self, value: Option<T>, purpose: Purpose) -> Scratch<T, F> {
        let block = this_block();
        // SAFETY: the runtime allocates two sets of slots after the header, with one in each for every block.
        let slots = unsafe { Scratch::in_turn(self.header.add(1).cast(), block.count(), platform::grid_barriers()) };
        if let Some(value) = value {
            slots.set(block.id(), value);
        }
        self.sync_for(purpose);
        slots
    }

    /// Waits at a barrier of the grid, at which every thread must have the same `purpose`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn sync_for(self, purpose: Purpose) {
        // SAFETY: `decode` took the header from this launch's words, and the launch is cooperative.
        unsafe { platform::sync_grid(self.header, purpose) }
    }
}

/// Reduces the first `len` slots, of which there must be at least one. Each thread of the block combines a stretch of
/// consecutive slots, and then the block combines those results.
#[inline(always)]
#[track_caller]
fn reduce_slots<T: Shareable<F>, F>(slots: Scratch<T, F>, len: usize, combine: impl Fn(T, T) -> T) -> T {
    let block = this_block();
    // Rounding the length of a stretch up to a power of two avoids a division.
    let shift = len.div_ceil(block.size()).next_power_of_two().trailing_zeros();
    let first = block.rank() << shift;
    let stretch = first..len.min(first.wrapping_add(1 << shift));
    let mine = stretch.map(|slot| slots.get(slot)).reduce(&combine).unwrap_or(T::blank());
    block.reduce_first((len.wrapping_sub(1) >> shift).wrapping_add(1), mine, combine)
}

impl Sealed for Grid<'_> {}

impl Group for Grid<'_> {
    #[inline(always)]
    fn size(self) -> usize {
        grid_size()
    }

    #[inline(always)]
    fn rank(self) -> usize {
        grid_rank()
    }

    #[inline(always)]
    fn sync(self) {
        self.sync_for(Purpose::of::<()>(Step::GridSync));
    }

    #[inline(always)]
    fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size());
        let slots =
            self.gather((self.rank() == rank).then_some(value), Purpose::of::<T>(Step::GridSync).with_rank(rank));
        uniform(slots.get(rank / this_block().size()), WHOLE_GRID)
    }

    #[inline(always)]
    fn reduce<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let block = this_block();
        let totals = self.gather(block.reduce_for_leader(value, &combine), Purpose::of::<T>(Step::GridSync));
        uniform(reduce_slots(totals, block.count(), combine), WHOLE_GRID)
    }

    #[inline(always)]
    fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
        let block = this_block();
        let near = block.scan(value, &combine);
        let totals = self.gather((block.rank() == 0).then_some(near.total), Purpose::of::<T>(Step::GridSync));
        let before = if block.id() > 0 { Some(reduce_slots(totals, block.id(), &combine)) } else { None };
        near.within(before, uniform(reduce_slots(totals, block.count(), &combine), WHOLE_GRID), &combine)
    }
}

// SAFETY: `decode` takes the one word in `SHAPE`: the address of the launch's header, which is only accessed
// atomically, and of the slots after it.
#[diagnostic::do_not_recommend]
unsafe impl Param<Grid<'static>> for fn(Grid<'_>) {
    type Value<'launch> = Grid<'launch>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Cooperative;
    const LAYOUT: Layout = Layout::NONE;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Grid<'launch> {
        // SAFETY: the runtime wrote the address of this launch's header in the word.
        unsafe {
            let header = words.take();
            platform::join_grid(header);
            Grid { header, launch: PhantomData }
        }
    }
}
