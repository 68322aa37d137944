//! The grid barrier, and the shared memory that groups use without being given any.

use super::divergence::{declare_header, expect_grid};
pub use super::{load as load_scratch, store as store_scratch};
use crate::abi::GridHeader;
use crate::platform::{
    Purpose, Step, Update, atomic_load, atomic_store, atomic_update, block_count, exit, fence, load, pause, sleep,
    store, sync_block, thread_rank,
};
use crate::{Ordering, Scope};

/// Up to this many blocks poll the counter that they arrive at. More would hold up those still to arrive.
const SMALL_GRID: u32 = 640;

/// How many barriers go by between looks for a panic, each of which is a trip to memory.
const PATIENCE: u32 = 32;

shared_variables! {
    fn barrier_count() -> *mut u32 = [4, align 4];
    fn scratch_64() -> *mut u8 = [64, align 64];
    fn scratch_256() -> *mut u8 = [256, align 128];
    fn scratch_1024() -> *mut u8 = [1024, align 128];
    fn scratch_4096() -> *mut u8 = [4096, align 128];
}

/// At least `bytes` of the block's memory, up to 4 KiB. The size is a constant by the time code is generated.
#[inline(always)]
pub fn block_scratch(bytes: usize) -> *mut u8 {
    match bytes {
        ..=64 => scratch_64(),
        65..=256 => scratch_256(),
        257..=1024 => scratch_1024(),
        _ => scratch_4096(),
    }
}

/// Readies a thread for the grid barrier. Every thread stores the same 0, so none has to wait for another's.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
pub unsafe fn join_grid(header: *mut GridHeader) {
    // SAFETY: the caller's promise, and the count is in the block's own memory.
    unsafe {
        declare_header(header);
        store(barrier_count(), 0);
    }
}

/// How many grid barriers this block has passed.
#[inline(always)]
pub fn grid_barriers() -> u32 {
    // SAFETY: the count is in the block's own memory.
    unsafe { load(barrier_count()) }
}

/// The block's first thread waits for the other blocks on behalf of the rest. All must have the same `purpose`.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
#[track_caller]
pub unsafe fn sync_grid(header: *mut GridHeader, purpose: Purpose) {
    let barrier = grid_barriers().wrapping_add(1);
    // SAFETY: the caller's promise.
    unsafe { expect_grid(header, purpose) };
    sync_block(purpose);
    if thread_rank() == 0 {
        // SAFETY: the caller's promise, and the count is in the block's own memory.
        unsafe {
            meet_blocks(header, barrier);
            store(barrier_count(), barrier);
        }
    }
    sync_block(Purpose::of::<()>(Step::BlockSync));
    // A barrier does not wait for threads that have ended, so with the first one gone the rest would run on for ever.
    if grid_barriers() != barrier {
        exit();
    }
}

/// Arrives at the launch's `barrier`th barrier and waits there, or ends the thread if the launch has panicked.
#[inline(always)]
unsafe fn meet_blocks(header: *mut GridHeader, barrier: u32) {
    // A block that lost another of its threads still arrives, and may never reach the end of its loop.
    if barrier.is_multiple_of(PATIENCE) {
        pause();
    }
    let blocks = block_count() as u32;
    let everyone = barrier.wrapping_mul(blocks);
    // SAFETY: the header outlives the launch, and is only reached atomically.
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

/// Waits until a counter that wraps has reached `goal`. The compiler has this loop look for a panic, as it does any other.
#[inline(always)]
unsafe fn wait_for(counter: *mut u32, goal: u32) {
    // SAFETY: the caller's counter is valid.
    while unsafe { atomic_load(counter, Ordering::Relaxed, Scope::Device) }.wrapping_sub(goal).cast_signed() < 0 {
        sleep();
    }
}

#[inline(always)]
pub fn allow_races<R>(accesses: impl FnOnce() -> R) -> R {
    accesses()
}
