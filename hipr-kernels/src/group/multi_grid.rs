//! The grids of one launch on several devices, and the memory that they share.
//!
//! Not every bus supports atomic read-modify-writes, so the grids synchronise by loads and stores alone. Each has a
//! [`Post`] in host memory that no other grid writes. One barrier among the grids is called a meeting.

use bytemuck::Pod;

use super::scratch::Scratch;
use super::sealed::Sealed;
use super::shareable::uniform;
use super::{Grid, Group, Scan, Shareable, check_rank, this_block};
use crate::abi::{GridKnown, GridUnknown, Implicit, Layout, Membership, Param, Parameter, Post, Shape, Word, Words};
use crate::platform::{self, Purpose, Step, WHOLE_GRID};
use crate::{Cells, DeviceCopy, Ordering, Scope};

/// A kernel parameter that is the [`Group`] of all the threads of `hipr::launch_multi_grid`, on all its devices.
///
/// The host passes nothing for it. Ranks continue from one grid to the next, in the order of the launches. If the
/// kernel is launched in the usual way, it is a multi-grid of one grid.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Every thread reads what the thread opposite wrote, on whichever device.
/// fn opposite(all: MultiGrid, values: CommonCells<f32>, mine: f32) -> f32 {
///     values.set(all.rank(), mine);
///     all.sync();
///     values.get(all.size() - 1 - all.rank())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "multi_grid_group", alias = "this_multi_grid")]
pub struct MultiGrid<'launch> {
    grid: Grid<'launch>,
    member: Membership,
}

impl<'launch> MultiGrid<'launch> {
    /// This device's grid.
    #[inline(always)]
    pub fn grid(self) -> Grid<'launch> {
        self.grid
    }

    /// The number of this device's grid, below [`grid_count`](Self::grid_count).
    #[inline(always)]
    #[doc(alias = "grid_rank")]
    pub fn grid_id(self) -> usize {
        self.member.id
    }

    /// The number of grids, and so of devices.
    #[inline(always)]
    #[doc(alias = "num_grids")]
    pub fn grid_count(self) -> usize {
        self.member.count
    }

    /// The address of the count of the meetings that this grid has arrived at. The count changes only inside a
    /// multi-grid barrier.
    #[inline(always)]
    fn meetings(self) -> *mut u32 {
        // SAFETY: the header outlives the launch, and this only computes the address of one of its fields.
        unsafe { &raw mut (*self.grid.header).meetings.0 }
    }

    /// Waits at a barrier of the whole multi-grid, at which every thread must have the same `purpose`.
    #[inline(always)]
    #[track_caller]
    fn sync_for(self, purpose: Purpose) {
        self.grid.sync_for(purpose);
        if self.grid_count() > 1 {
            if self.grid.rank() == 0 {
                self.meet(purpose.0);
            }
            self.grid.sync();
        }
    }

    /// Arrives at the next meeting and waits for the other grids, which must pass the same `call`. Only a grid's first
    /// thread calls this.
    #[inline(always)]
    #[track_caller]
    fn meet(self, call: u64) {
        // SAFETY: there is a post for each grid, and its fields are only accessed atomically. This thread alone writes
        // the count of meetings, between two barriers of its grid.
        unsafe {
            let meeting = platform::load_scratch(self.meetings()).wrapping_add(1);
            platform::store_scratch(self.meetings(), meeting);
            let own = self.member.posts.add(self.grid_id());
            let call_of = |post: *mut Post| &raw mut (*post).calls[meeting as usize % 2];
            platform::atomic_store(call_of(own), call, Ordering::Relaxed, Scope::System);
            platform::atomic_store(&raw mut (*own).arrived, meeting, Ordering::Release, Scope::System);
            for post in (0..self.grid_count()).map(|id| self.member.posts.add(id)) {
                loop {
                    // `ended` must be read first, since a grid may arrive and then end between the two loads.
                    let ended = platform::atomic_load(&raw mut (*post).ended, Ordering::Acquire, Scope::System);
                    let arrived = platform::atomic_load(&raw mut (*post).arrived, Ordering::Acquire, Scope::System);
                    if arrived.wrapping_sub(meeting).cast_signed() >= 0 {
                        let theirs = platform::atomic_load(call_of(post), Ordering::Relaxed, Scope::System);
                        assert!(
                            theirs == call,
                            "another device's grid is at another collective, or names another rank"
                        );
                        break;
                    }
                    if !platform::pause() {
                        break;
                    }
                    if ended != 0 {
                        platform::panic_at(Post::ENDED_EARLY, core::panic::Location::caller());
                    }
                }
            }
        }
    }

    /// Writes the value in `entry`, if there is one, to the slot that it names, waits at a multi-grid barrier, and
    /// returns the slots. There must be several grids, and all their threads must have the same `purpose`.
    #[inline(always)]
    #[track_caller]
    fn gather<T: Shareable<F>, F>(self, entry: Option<(usize, T)>, purpose: Purpose) -> Scratch<T, F> {
        // SAFETY: the runtime allocates two sets of slots after the posts, with one in each for every grid. The count
        // of meetings is in this launch's header.
        let slots = unsafe {
            let sets = self.member.posts.add(self.grid_count()).cast();
            Scratch::in_turn(sets, self.grid_count(), platform::load_scratch(self.meetings()))
        };
        if let Some((slot, value)) = entry {
            slots.set(slot, value);
        }
        self.sync_for(purpose);
        slots
    }

    /// Combines one `total` from each grid. Returns the combination of the grids before this one, if there are any, and
    /// that of all the grids.
    #[inline(always)]
    #[track_caller]
    fn combine_grids<T: Shareable<F>, F>(self, step: Step, total: T, combine: impl Fn(T, T) -> T) -> (Option<T>, T) {
        if self.grid_count() == 1 {
            return (None, total);
        }
        let totals = self.gather((self.grid.rank() == 0).then_some((self.grid_id(), total)), Purpose::of::<T>(step));
        let block = this_block();
        // The slots are in host memory, across the bus, so one thread reads them and broadcasts to its block.
        let (before, all) =
            if block.rank() == 0 { totals.fold(self.grid_id(), self.grid_count(), combine) } else { (None, total) };
        let before = (self.grid_id() > 0).then_some(block.broadcast(before.unwrap_or(total), 0));
        (before, uniform(block.broadcast(all, 0), WHOLE_GRID))
    }
}

impl Sealed for MultiGrid<'_> {}

impl Group for MultiGrid<'_> {
    #[inline(always)]
    fn size(self) -> usize {
        self.member.threads_elsewhere.wrapping_add(self.grid.size())
    }

    #[inline(always)]
    fn rank(self) -> usize {
        self.member.threads_before.wrapping_add(self.grid.rank())
    }

    #[inline(always)]
    fn sync(self) {
        self.sync_for(Purpose::of::<()>(Step::MultiGridSync));
    }

    #[inline(always)]
    fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size());
        if self.grid_count() == 1 {
            return self.grid.broadcast(value, rank);
        }
        let purpose = Purpose::of::<T>(Step::MultiGridSync).with_rank(rank);
        let slots = self.gather((self.rank() == rank).then_some((0, value)), purpose);
        let block = this_block();
        uniform(block.broadcast(if block.rank() == 0 { slots.get(0) } else { value }, 0), WHOLE_GRID)
    }

    #[inline(always)]
    fn reduce<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.combine_grids(Step::MultiGridSync, self.grid.reduce(value, &combine), &combine).1
    }

    #[inline(always)]
    fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
        let near = self.grid.scan(value, &combine);
        let (before, total) = self.combine_grids(Step::MultiGridScan, near.total, &combine);
        near.within(before, total, combine)
    }
}

impl Implicit for MultiGrid<'_> {}

// SAFETY: `decode` takes the words in `SHAPE`: the one word of a `Grid`, and then the five of a `Membership`.
#[diagnostic::do_not_recommend]
unsafe impl Param<MultiGrid<'static>> for fn(MultiGrid<'_>) {
    type Value<'launch> = MultiGrid<'launch>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Fields(&[
        Parameter { name: "grid", shape: Shape::Cooperative, layout: Layout::NONE },
        Parameter {
            name: "member",
            shape: Shape::Words(&[
                Word::Racy { align: align_of::<Post>() as u32 },
                Word::Bits,
                Word::Bits,
                Word::Bits,
                Word::Bits,
            ]),
            layout: Layout::NONE,
        },
    ]);
    const LAYOUT: Layout = Layout::NONE;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> MultiGrid<'launch> {
        // SAFETY: the runtime wrote the word of a `Grid`, and then a `Membership`.
        unsafe { MultiGrid { grid: <fn(Grid<'_>) as Param<Grid<'static>>>::decode(words), member: words.take() } }
    }
}

/// A kernel parameter for memory that all the grids of a [`MultiGrid`] read and write. The host passes a `CommonView`.
///
/// It is [`Cells`] without the atomics, which a bus between devices may silently drop. A value that one device writes
/// is visible to the others after a [`sync`](Group::sync) of the multi-grid.
#[derive(Clone, Copy, Debug)]
pub struct CommonCells<'launch, T>(Cells<'launch, T>);

impl<T: Pod> CommonCells<'_, T> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Reads the element at `index`.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        self.0.get(index)
    }

    /// Writes `value` to the element at `index`.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, value: T) {
        self.0.set(index, value);
    }
}

// SAFETY: `SHAPE` is that of `Cells`, and `decode` takes the same address and length and wraps a `Cells` of them.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy> Param<CommonCells<'static, T>> for fn(CommonCells<'_, T>) {
    type Value<'launch> = CommonCells<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = <fn(Cells<'_, T>) as Param<Cells<'static, T>>>::SHAPE;
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> CommonCells<'launch, T> {
        // SAFETY: the words are the address and length of elements that, until the launch ends, are accessed only
        // through `CommonCells` parameters.
        CommonCells(unsafe { Cells::from_raw_parts(words.take(), words.take()) })
    }
}
