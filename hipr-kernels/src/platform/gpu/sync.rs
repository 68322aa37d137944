//! The grid barrier, and the scratch memory of a block's collectives.

use super::divergence::{declare_header, expect_grid};
pub use super::{load as load_scratch, store as store_scratch};
use crate::abi::GridHeader;
use crate::platform::{
    Purpose, Step, Update, atomic_load, atomic_store, atomic_update, block_count, exit, fence, load, pause, sleep,
    store, sync_block, thread_rank,
};
use crate::{Ordering, Scope};

/// The most blocks that poll the arrival counter itself. In a larger grid the polls would delay the blocks that have
/// yet to arrive, so they poll `GridHeader::opened` instead.
const SMALL_GRID: u32 = 640;

/// The number of grid barriers between two polls for a panic, each of which costs a trip to memory.
const BARRIERS_BETWEEN_POLLS: u32 = 32;

shared_variables! {
    /// How many grid barriers the block has passed.
    fn barrier_count() -> *mut u32 = [4, align 4];
    fn scratch_64() -> *mut u8 = [64, align 64];
    fn scratch_256() -> *mut u8 = [256, align 128];
    fn scratch_1024() -> *mut u8 = [1024, align 128];
    fn scratch_4096() -> *mut u8 = [4096, align 128];
}

/// Returns at least `bytes` of the block's shared memory, up to 4 KiB. `bytes` is a constant by the time code is
/// generated, so a call keeps only one of the variables.
#[inline(always)]
pub fn block_scratch(bytes: usize) -> *mut u8 {
    match bytes {
        ..=64 => scratch_64(),
        65..=256 => scratch_256(),
        257..=1024 => scratch_1024(),
        _ => scratch_4096(),
    }
}

/// Initialises the block's count of grid barriers. Every thread stores the same 0, so none has to wait for another's
/// store.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
pub unsafe fn join_grid(header: *mut GridHeader) {
    // SAFETY: the caller ensures that `header` is this launch's, and the count is in the block's shared memory.
    unsafe {
        declare_header(header);
        store(barrier_count(), 0);
    }
}

/// How many grid barriers this block has passed.
#[inline(always)]
pub fn grid_barriers() -> u32 {
    // SAFETY: the count is an aligned word of the block's shared memory.
    unsafe { load(barrier_count()) }
}

/// Waits at a barrier of the grid, at which all its threads must have the same `purpose`. The block's first thread
/// waits for the other blocks on behalf of the rest.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
#[track_caller]
pub unsafe fn sync_grid(header: *mut GridHeader, purpose: Purpose) {
    let barrier = grid_barriers().wrapping_add(1);
    // SAFETY: the caller ensures that `header` is this launch's.
    unsafe { expect_grid(header, purpose) };
    sync_block(purpose);
    if thread_rank() == 0 {
        // SAFETY: the caller ensures that `header` is this launch's, and the count is in the block's shared memory.
        unsafe {
            meet_blocks(header, barrier);
            store(barrier_count(), barrier);
        }
    }
    sync_block(Purpose::of::<()>(Step::BlockSync));
    // If the count is unchanged, the first thread has ended. A block's barrier does not wait for threads that have
    // ended, so the rest must end too, or they would run on for ever.
    if grid_barriers() != barrier {
        exit();
    }
}

/// Arrives at the launch's barrier number `barrier` and waits for the other blocks, or ends the thread if the launch
/// has panicked.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
unsafe fn meet_blocks(header: *mut GridHeader, barrier: u32) {
    // A block in which some other thread panicked still arrives, so a loop of barriers might never end without this
    // poll.
    if barrier.is_multiple_of(BARRIERS_BETWEEN_POLLS) {
        pause();
    }
    let blocks = block_count() as u32;
    let everyone = barrier.wrapping_mul(blocks);
    // SAFETY: the header outlives the launch, and its counters are only accessed atomically.
    unsafe {
        let (arrivals, opened) = (&raw mut (*header).arrivals.0, &raw mut (*header).opened.0);
        let is_last =
            atomic_update(Update::Add, arrivals, 1, Ordering::Release, Scope::Device) == everyone.wrapping_sub(1);
        let (counter, goal) = if blocks <= SMALL_GRID { (arrivals, everyone) } else { (opened, barrier) };
        if !is_last {
            wait_for(counter, goal);
        } else if blocks > SMALL_GRID {
            fence(Ordering::AcqRel, Scope::Device);
            return atomic_store(opened, barrier, Ordering::Relaxed, Scope::Device);
        }
        // One load that acquires costs less than a fence, or than acquiring in every poll.
        atomic_load(counter, Ordering::Acquire, Scope::Device);
    }
}

/// Spins until a wrapping counter has reached `goal`. The compiler adds a poll for a panic to this loop, as to any
/// other that depends on another thread.
///
/// # Safety
///
/// `counter` must be aligned and in bounds.
#[inline(always)]
unsafe fn wait_for(counter: *mut u32, goal: u32) {
    // SAFETY: the caller ensures that `counter` is aligned and in bounds.
    while unsafe { atomic_load(counter, Ordering::Relaxed, Scope::Device) }.wrapping_sub(goal).cast_signed() < 0 {
        sleep();
    }
}

/// Calls `accesses`. A GPU has no race checker to tell.
#[inline(always)]
pub fn allow_races<R>(accesses: impl FnOnce() -> R) -> R {
    accesses()
}
