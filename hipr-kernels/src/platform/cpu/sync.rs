//! Waiting, and the memory that groups use without being given any.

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

#[track_caller]
pub fn sync_block(purpose: Purpose) {
    let call = Call { site: Location::caller(), purpose };
    executor::with(|executor| executor.sync_block(call));
}

/// # Safety
///
/// As on a GPU. Here blocks meet through their job, and leave the header alone.
#[track_caller]
pub unsafe fn sync_grid(_: *mut GridHeader, purpose: Purpose) {
    let call = Call { site: Location::caller(), purpose };
    executor::with(|executor| executor.sync_grid(call));
}

/// # Safety
///
/// As on a GPU.
#[inline(always)]
pub unsafe fn join_grid(_: *mut GridHeader) {}

/// # Safety
///
/// As on a GPU. Here the executor fills a block's memory before the block starts.
#[inline(always)]
pub unsafe fn fill_shared(_: *mut u8, _bytes: usize) {}

/// The scheduler sees every call, so it has no use for what is known of a value.
#[inline(always)]
pub fn uniform<T: Pod>(value: T, _threads: u32) -> T {
    value
}

pub fn grid_barriers() -> u32 {
    executor::with(|executor| executor.grid_barriers()).flatten().unwrap_or(0)
}

#[inline]
pub fn block_scratch(_bytes: usize) -> *mut u8 {
    SCRATCH.with(|scratch| scratch.0.get().cast())
}

/// One turn of a spin. It says not to go on where no other thread can run: outside a kernel, or in a
/// destructor that a panic called.
pub fn pause() -> bool {
    executor::with(|executor| executor.pause()).unwrap_or(false)
}
