//! The contract between a kernel on the CPU device and the crate that runs it, `hipr-cpu`.
//!
//! The executor says which thread of which block an OS thread is running. The kernel calls the [`Executor`] for all that
//! a GPU does in hardware, such as barriers and shuffles, and to tell the race checker of its accesses.

use core::cell::Cell;
use core::fmt::{self, Display, Formatter};
use core::panic::Location;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicUsize;

pub use crate::platform::{Purpose, Step, acquires, releases};
use crate::{Ordering, Scope};

/// The launches in the process that have the race checker on. While there is none, an access costs one load of this.
pub static CHECKED_LAUNCHES: AtomicUsize = AtomicUsize::new(0);

/// The members of a vote that takes whichever lanes come to it.
pub const ANYONE: u64 = 0;

/// What one shuffle moves. It is wider than a GPU's, since each costs every lane a switch of stacks.
pub type LaneWord = u128;

/// What runs the threads of a block.
///
/// A thread that is unwinding cannot wait, and is not checked. For such a thread each method does nothing, and returns
/// `None` or `false`.
pub trait Executor {
    /// Whether the calling thread can wait, which it cannot while it is unwinding.
    fn can_wait(&self) -> bool;

    /// Waits at a barrier for all the threads of the block.
    fn sync_block(&self, call: Call);

    /// Waits at a barrier for all the threads of the grid.
    fn sync_grid(&self, call: Call);

    /// Waits at a barrier for the `members` of the caller's wave, which has one bit for each lane.
    fn sync_lanes(&self, site: Site, members: u64);

    /// How many grid barriers the block has passed.
    fn grid_barriers(&self) -> Option<u32>;

    /// Lets the block's other threads run once, for a thread that spins. Says whether they could.
    fn pause(&self) -> bool;

    /// Notes that a thread which cannot [`pause`](Self::pause) is still spinning. The process ends if that goes on.
    fn note_futile_spin(&self);

    /// Says which lanes must come to the caller's next shuffle or vote, and the `purpose` that they must all have.
    fn expect_lanes(&self, needed: u64, purpose: Purpose);

    /// Waits for the `members` of the caller's wave, offers them `value`, and gives what lane `source` offered if it came.
    fn shuffle(&self, site: Site, members: u64, value: LaneWord, source: u32) -> Option<LaneWord>;

    /// Waits for the `members` of the caller's wave, and gives those whose `vote` is true.
    fn ballot(&self, site: Site, members: u64, vote: bool) -> Option<u64>;

    /// Fails the launch with a panic at `site`, and unwinds the caller.
    fn panic_at(&self, message: &'static str, site: &Location<'_>) -> !;

    /// Checks a plain load or store that is about to be made.
    fn check_access(&self, access: Access, writes: bool);

    /// Makes an atomic access by calling `operate`, and checks it. In a launch that is not checked, it does neither.
    fn check_atomic(&self, access: Access, order: Ordering, scope: Scope, operate: &mut dyn FnMut() -> Effect);

    /// Tells the race checker of a fence.
    fn check_fence(&self, order: Ordering, scope: Scope);

    /// Tells the race checker that the caller's next access is to the texel at `place` in the surface `handle`.
    fn name_texel(&self, handle: u64, place: [u32; 3]);

    /// Tells the race checker that the caller has entered `allow_races`, with a `change` of 1, or left it, with -1.
    fn allow_races(&self, change: i32);
}

/// The bytes that a load, a store or an atomic uses, and its place in the source.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the type's own sentence names them")]
pub struct Access {
    pub address: usize,
    pub bytes: usize,
    pub site: Site,
}

/// What an atomic turned out to do.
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

/// A barrier or a collective, as all the threads of its group must come to it.
#[derive(Clone, Copy)]
pub struct Call {
    /// Where it is in the source.
    pub site: Site,
    /// What it is for.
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
    /// The block's threads along each axis.
    pub dim: [u32; 3],
    /// The threads in the block.
    pub size: u32,
    /// The grid's blocks along each axis.
    pub grid_dim: [u32; 3],
    /// The blocks in the grid.
    pub count: usize,
    /// The lanes in a wave.
    pub wave_size: u32,
}

impl BlockPlace {
    /// What code outside a kernel sees.
    pub const ALONE: Self =
        Self { index: [0; 3], rank: 0, dim: [1; 3], size: 1, grid_dim: [1; 3], count: 1, wave_size: 32 };
}

std::thread_local! {
    pub(crate) static BLOCK: Cell<BlockPlace> = const { Cell::new(BlockPlace::ALONE) };
    pub(crate) static THREAD_RANK: Cell<u32> = const { Cell::new(0) };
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

/// Says which block this OS thread runs from now on.
///
/// # Safety
///
/// A `Disjoint` lends elements by this place, so each kernel thread must see its own block for as long as it runs.
#[inline(always)]
pub unsafe fn set_block(place: BlockPlace) {
    BLOCK.set(place);
}

/// Says which thread of its block this OS thread runs from now on.
///
/// # Safety
///
/// A `Disjoint` lends elements by this rank, so each kernel thread must see its own for as long as it runs.
#[inline(always)]
pub unsafe fn set_thread_rank(rank: u32) {
    THREAD_RANK.set(rank);
}

/// Calls `blocks` with `executor` as this OS thread's.
///
/// # Safety
///
/// `blocks` must not unwind, and must end every fiber that it starts. The executor must do what its methods say.
pub unsafe fn run_with<R>(executor: &(dyn Executor + '_), blocks: impl FnOnce() -> R) -> R {
    // SAFETY: only the lifetime changes, and the pointer is withdrawn before the borrow ends.
    let executor =
        unsafe { core::mem::transmute::<NonNull<dyn Executor + '_>, NonNull<dyn Executor>>(executor.into()) };
    let outer = EXECUTOR.replace(Some(executor));
    let result = blocks();
    EXECUTOR.set(outer);
    result
}

/// Calls `f` with this OS thread's executor. Outside a kernel there is none.
#[inline(always)]
pub(crate) fn with<R>(f: impl FnOnce(&dyn Executor) -> R) -> Option<R> {
    // SAFETY: `run_with` sets the pointer only while it borrows the executor.
    EXECUTOR.get().map(|executor| f(unsafe { executor.as_ref() }))
}
