//! Barriers, spin waits, and the scratch memory of a block's collectives.

use core::cell::UnsafeCell;
use core::panic::Location;

use bytemuck::Pod;

use crate::abi::executor::{self, Call};
use crate::abi::{GridHeader, MAX_COLLECTIVE_BYTES};
use crate::platform::Purpose;

/// Room for one value of each wave of a block.
#[repr(align(128))]
struct Scratch(UnsafeCell<[u8; 32 * MAX_COLLECTIVE_BYTES]>);

std::thread_local! {
    static SCRATCH: Scratch = const { Scratch(UnsafeCell::new([0; _])) };
}

/// Waits at a barrier of the block, at which all its threads must have the same `purpose`.
#[track_caller]
pub fn sync_block(purpose: Purpose) {
    let call = Call { site: Location::caller(), purpose };
    executor::with(|executor| executor.sync_block(call));
}

/// Waits at a barrier of the grid, at which all its threads must have the same `purpose`. The executor synchronises the
/// blocks, so the header goes unused.
///
/// # Safety
///
/// The header must be this launch's, as a GPU requires.
#[track_caller]
pub unsafe fn sync_grid(_: *mut GridHeader, purpose: Purpose) {
    let call = Call { site: Location::caller(), purpose };
    executor::with(|executor| executor.sync_grid(call));
}

/// Does nothing, since the executor keeps the state of the grid barrier.
///
/// # Safety
///
/// The header must be this launch's, as a GPU requires.
#[inline(always)]
pub unsafe fn join_grid(_: *mut GridHeader) {}

/// Does nothing, since the executor fills a block's shared memory before the block starts.
///
/// # Safety
///
/// As a GPU requires, the bytes must be those of a shared-memory parameter, and every thread of the block must call
/// this as it starts.
#[inline(always)]
pub unsafe fn fill_shared(_: *mut u8, _bytes: usize) {}

/// Returns `value`. On a GPU this marks a value as uniform so that checks can be removed, but the executor checks every
/// call anyway.
#[inline(always)]
pub fn uniform<T: Pod>(value: T, _threads: u32) -> T {
    value
}

/// How many grid barriers this block has passed.
pub fn grid_barriers() -> u32 {
    executor::with(|executor| executor.grid_barriers()).flatten().unwrap_or(0)
}

/// Returns the scratch memory of the block that this OS thread is running, which is large enough for any collective.
#[inline]
pub fn block_scratch(_bytes: usize) -> *mut u8 {
    SCRATCH.with(|scratch| scratch.0.get().cast())
}

/// Yields to the block's other threads, as one iteration of a spin loop.
///
/// Returns `false` if the loop should stop because no other thread can run: outside a kernel, or in a destructor that a
/// panic is running.
pub fn pause() -> bool {
    executor::with(|executor| executor.pause()).unwrap_or(false)
}
