//! The contract between a kernel on the CPU device and the crate that runs it, `hipr-cpu`.
//!
//! The executor records in thread-locals which kernel thread of which block each OS thread is running. The kernel calls
//! the [`Executor`] for everything that a GPU does in hardware, such as barriers and shuffles, and to report its
//! accesses to the race checker.

use core::cell::Cell;
use core::fmt::{self, Display, Formatter};
use core::panic::Location;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicUsize;

pub use crate::platform::{Purpose, Step, acquires, releases};
use crate::{Ordering, Scope};

/// The number of launches in the process that have the race checker on. While it is 0, the checker adds only a load of
/// this counter to each access.
pub(crate) static CHECKED_LAUNCHES: AtomicUsize = AtomicUsize::new(0);

/// Counts one launch as having the race checker on. While any exists, kernels report their accesses to their executor.
pub struct CheckedLaunch(());

impl CheckedLaunch {
    /// Starts the count, which ends when the result is dropped.
    pub fn start() -> Self {
        CHECKED_LAUNCHES.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for CheckedLaunch {
    fn drop(&mut self) {
        CHECKED_LAUNCHES.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The `members` mask for a vote among whichever lanes reach it, as in a query of the active lanes.
pub const ANYONE: u64 = 0;

/// The value that one shuffle moves. It is wider than on a GPU, since each shuffle costs every lane a fiber switch.
pub type LaneWord = u128;

/// The services of the scheduler that runs the threads of a block.
///
/// A thread that is unwinding cannot wait, and is not checked. For such a thread the methods that wait or check do
/// nothing, and return `None` or `false`.
pub trait Executor {
    /// Whether the calling thread can wait, which it cannot while it is unwinding.
    fn can_wait(&self) -> bool;

    /// Waits at a barrier for all the threads of the block.
    fn sync_block(&self, call: Call);

    /// Waits at a barrier for all the threads of the grid.
    fn sync_grid(&self, call: Call);

    /// Waits at a barrier for the lanes of the caller's wave in `members`, a mask with one bit for each lane.
    fn sync_lanes(&self, site: Site, members: u64);

    /// Returns how many grid barriers the block has passed.
    fn grid_barriers(&self) -> Option<u32>;

    /// Yields to the block's other threads once, from a thread that is spinning. Returns whether it could yield.
    fn pause(&self) -> bool;

    /// Records that a thread which cannot [`pause`](Self::pause) is still spinning. After many such calls the process
    /// aborts.
    fn note_futile_spin(&self);

    /// Declares that the `needed` lanes must take part in the caller's next shuffle or vote, and that all which take
    /// part must have the same `purpose`.
    fn expect_lanes(&self, needed: u64, purpose: Purpose);

    /// Waits for the `members` of the caller's wave, and offers them `value`. Returns the value that lane `source`
    /// offered, or `None` if that lane did not take part.
    fn shuffle(&self, site: Site, members: u64, value: LaneWord, source: u32) -> Option<LaneWord>;

    /// Waits for the `members` of the caller's wave, and returns the mask of those whose `vote` is true.
    fn ballot(&self, site: Site, members: u64, vote: bool) -> Option<u64>;

    /// Fails the launch with a panic at `site`, and unwinds the caller.
    fn panic_at(&self, message: &'static str, site: &Location<'_>) -> !;

    /// Checks a non-atomic load or store for a race, before it is made.
    fn check_access(&self, access: Access, writes: bool);

    /// Makes an atomic access by calling `operate`, and checks it for a race. If the launch does not have the checker
    /// on, this does neither, and the caller must make the access itself.
    fn check_atomic(&self, access: Access, order: Ordering, scope: Scope, operate: &mut dyn FnMut() -> Effect);

    /// Tells the race checker of a fence.
    fn check_fence(&self, order: Ordering, scope: Scope);

    /// Tells the race checker that the caller's next access is to the texel at `place` in the surface `handle`.
    fn name_texel(&self, handle: u64, place: [u32; 3]);

    /// Tells the race checker that the caller has entered `allow_races`, with a `change` of 1, or left it, with -1.
    fn allow_races(&self, change: i32);
}

/// A load, a store or an atomic: the bytes that it accesses, and its place in the source.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the type's own sentence names them")]
pub struct Access {
    pub address: usize,
    pub bytes: usize,
    pub site: Site,
}

/// What an atomic operation did to memory, which for a compare-and-swap is known only afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It only read, as a compare-and-swap that fails does.
    Load,
    /// It wrote without reading.
    Store,
    /// It read and wrote.
    Update,
}

/// The place in the source where a thread waits or accesses memory.
pub type Site = &'static Location<'static>;

/// A call of a barrier or a collective. All the threads of its group must reach an equal one.
#[derive(Clone, Copy)]
pub struct Call {
    /// Where the call is in the source.
    pub site: Site,
    /// Which step of which collective the call is.
    pub purpose: Purpose,
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        (ptr::eq(self.site, other.site) || self.site == other.site) && self.purpose == other.purpose
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.purpose.rank() {
            None => write!(f, "waits at {}", self.site),
            Some(hash) if self.purpose.is_matrix() => {
                write!(f, "waits at {} with arguments that hash to {hash}", self.site)
            }
            Some(rank) => write!(f, "waits at {} for a broadcast from rank {rank}", self.site),
        }
    }
}

/// Where a block lies in its grid, and what else all its threads have in common.
#[derive(Clone, Copy)]
pub struct BlockPlace {
    /// The block's x, y and z.
    pub index: [u32; 3],
    /// The block's position when the grid's blocks are counted along x, then y, then z.
    pub rank: usize,
    /// The number of threads along each axis of the block.
    pub dim: [u32; 3],
    /// The number of threads in the block.
    pub size: u32,
    /// The number of blocks along each axis of the grid.
    pub grid_dim: [u32; 3],
    /// The number of blocks in the grid.
    pub count: usize,
    /// The number of lanes in a wave.
    pub wave_size: u32,
}

impl BlockPlace {
    /// The place that code outside a kernel sees: the one block of a grid, with one thread.
    pub const ALONE: Self =
        Self { index: [0; 3], rank: 0, dim: [1; 3], size: 1, grid_dim: [1; 3], count: 1, wave_size: 32 };
}

std::thread_local! {
    pub(crate) static BLOCK: Cell<BlockPlace> = const { Cell::new(BlockPlace::ALONE) };
    static THREAD_RANK: Cell<u32> = const { Cell::new(0) };
    static EXECUTOR: Cell<Option<NonNull<dyn Executor>>> = const { Cell::new(None) };
}

/// The block that this OS thread is running.
#[inline(always)]
pub fn block() -> BlockPlace {
    BLOCK.get()
}

/// The rank within its block of the kernel thread that this OS thread is running.
#[inline(always)]
pub fn thread_rank() -> u32 {
    THREAD_RANK.get()
}

/// The x, y and z within its block of the kernel thread that this OS thread is running.
pub fn thread_index() -> [u32; 3] {
    crate::platform::thread_index()
}

/// Sets the block that this OS thread is running.
///
/// # Safety
///
/// Each kernel thread must see its own block for as long as it runs, since a `Disjoint` uses the block's place to
/// decide which elements to lend.
#[inline(always)]
pub unsafe fn set_block(place: BlockPlace) {
    BLOCK.set(place);
}

/// Sets the rank, within its block, of the kernel thread that this OS thread is running.
///
/// # Safety
///
/// Each kernel thread must see its own rank for as long as it runs, since a `Disjoint` uses the rank to decide which
/// elements to lend.
#[inline(always)]
pub unsafe fn set_thread_rank(rank: u32) {
    THREAD_RANK.set(rank);
}

/// Calls `blocks` with `executor` installed as this OS thread's executor, and then restores the previous one.
///
/// # Safety
///
/// `blocks` must not unwind, and must end every fiber that it starts. `executor` must behave as the methods of
/// [`Executor`] are documented to.
pub unsafe fn run_with<R>(executor: &(dyn Executor + '_), blocks: impl FnOnce() -> R) -> R {
    // SAFETY: only the lifetime changes, and the pointer is removed from `EXECUTOR` before the borrow ends.
    let executor =
        unsafe { core::mem::transmute::<NonNull<dyn Executor + '_>, NonNull<dyn Executor>>(executor.into()) };
    let outer = EXECUTOR.replace(Some(executor));
    let result = blocks();
    EXECUTOR.set(outer);
    result
}

/// Calls `f` with this OS thread's executor. Outside a kernel there is no executor, and this returns `None`.
#[inline(always)]
pub(crate) fn with<R>(f: impl FnOnce(&dyn Executor) -> R) -> Option<R> {
    // SAFETY: `run_with` sets the pointer only while it borrows the executor.
    EXECUTOR.get().map(|executor| f(unsafe { executor.as_ref() }))
}
