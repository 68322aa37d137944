//! Finds barriers and collectives that some threads of their group miss.
//!
//! Kernels only call the markers here, which do nothing. The compiler's `passes/collectives.rs` removes the markers that
//! every thread is sure to reach, and turns the others into calls of the `hipr_check_*` functions.

use core::panic::Location;

use bytemuck::Pod;

use super::{atomic_load, atomic_store, atomic_update, grid_barriers, pause, thread_rank};
use crate::abi::GridHeader;
use crate::platform::panic::diverge;
use crate::platform::{self, NO_RANK, Shuffle, Update, block_size, lane, lanes_of_wave, wave_size};
use crate::{Ordering::Relaxed, Scope};

/// How many steps of a loop go by between looks for a panic.
const STEPS_BETWEEN_POLLS: u32 = 1024;

/// Stands for the rank of a block that returns. No thread can broadcast from it.
const RETURNED: usize = NO_RANK - 1;

unsafe extern "C" {
    #[link_name = "hipr.marker.lanes"]
    safe fn mark_lanes(site: &Location<'_>, rank: usize, width: u32, members: u64, needed: u64);
    #[link_name = "hipr.marker.block"]
    safe fn mark_block(site: &Location<'_>, rank: usize);
    #[link_name = "hipr.marker.grid"]
    fn mark_grid(site: &Location<'_>, rank: usize, header: *mut GridHeader);
    #[link_name = "hipr.marker.header"]
    fn mark_header(header: *mut GridHeader);
    #[link_name = "hipr.marker.uniform"]
    safe fn mark_uniform(word: u32, threads: u32) -> u32;
}

shared_variables! {
    /// The sum of the tokens that the block's waves have brought to its checked barriers.
    fn token_sum() -> *mut u32 = [4, align 4];
    /// For each wave, the sum as it was at the last checked barrier.
    fn earlier_sums() -> *mut u32 = [128, align 4];
}

/// Says that the caller's next shuffle, vote or barrier is with `members`, which lie in one aligned run of `width`
/// lanes. Those that are `needed` may not have returned, and all must name the same `rank`.
#[inline(always)]
#[track_caller]
pub fn expect_lanes(width: u32, members: u64, needed: u64, rank: usize) {
    mark_lanes(Location::caller(), rank, width, members, needed);
}

/// A barrier of the block, at which all its threads must name the same `rank`.
#[inline(always)]
#[track_caller]
pub fn sync_block(rank: usize) {
    expect_lanes(wave_size(), u64::MAX, u64::MAX, rank);
    mark_block(Location::caller(), rank);
    platform::barrier();
}

/// Says that the caller is about to wait at the grid's barrier, at which all its threads must name the same `rank`.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
#[track_caller]
pub(super) unsafe fn expect_grid(header: *mut GridHeader, rank: usize) {
    // SAFETY: the caller's promise.
    unsafe { mark_grid(Location::caller(), rank, header) }
}

/// Tells the compiler the launch's header, through which a block says that it has returned.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
pub(super) unsafe fn declare_header(header: *mut GridHeader) {
    // SAFETY: the caller's promise.
    unsafe { mark_header(header) }
}

/// Tells the compiler that `value` is the same throughout each aligned run of `threads`.
#[inline(always)]
pub fn uniform<T: Pod>(mut value: T, threads: u32) -> T {
    for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(size_of::<u32>()) {
        let mut word = [0; size_of::<u32>()];
        word[..bytes.len()].copy_from_slice(bytes);
        word = mark_uniform(u32::from_ne_bytes(word), threads).to_ne_bytes();
        bytes.copy_from_slice(&word[..bytes.len()]);
    }
    value
}

/// Runs first in a kernel whose lanes are checked.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_start_lanes() {
    platform::start_attendance();
}

/// Runs first in a kernel that has a checked barrier.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_start_block() {
    // SAFETY: both are in the block's own memory, and a block has at most 32 waves.
    unsafe {
        atomic_store(token_sum(), 0, Relaxed, Scope::Block);
        atomic_store(earlier_sum(), 0, Relaxed, Scope::Block);
    }
    platform::barrier();
}

#[unsafe(no_mangle)]
extern "C" fn hipr_check_lanes(site: &Location<'_>, rank: usize, _width: u32, members: u64, needed: u64) {
    let Some(present) = platform::attendance(address(site), members & lanes_of_wave()) else { diverge(site) };
    if rank != NO_RANK {
        // The ranks of a grid that is resident all at once fit in 32 bits.
        let first = platform::shuffle(Shuffle::Index, rank as u32, present.trailing_zeros(), wave_size(), present);
        if first != rank as u32 {
            diverge(site);
        }
    }
    if needed & lanes_of_wave() & !present != 0 {
        diverge(site);
    }
}

/// Each wave adds a token for its call. A barrier waits for no wave that has ended, and takes any other barrier for its
/// own, so the sum grows by one such token for each wave only if all are at this call.
///
/// The barrier that follows this check keeps the next tokens out until every wave has read the sum.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_block(site: &Location<'_>, rank: usize) {
    let token = token(site, rank) as u32 | 1;
    if lane() == 0 {
        // SAFETY: the sum is in the block's own memory.
        unsafe { atomic_update(Update::Add, token_sum(), token, Relaxed, Scope::Block) };
    }
    platform::barrier();
    if lane() == 0 {
        // SAFETY: both are in the block's own memory.
        let added = unsafe {
            let [sum, earlier] = [token_sum(), earlier_sum()].map(|word| atomic_load(word, Relaxed, Scope::Block));
            atomic_store(earlier_sum(), sum, Relaxed, Scope::Block);
            sum.wrapping_sub(earlier)
        };
        if added != token.wrapping_mul(block_size().div_ceil(wave_size())) {
            diverge(site);
        }
    }
}

/// Each block swaps a token for its call into the header, and compares it with that of the block which came before.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipr_check_grid(site: &Location<'_>, rank: usize, header: *mut GridHeader) {
    if thread_rank() == 0 {
        let barrier = grid_barriers().wrapping_add(1) as u8;
        let own = token(site, rank) | u64::from(barrier);
        // SAFETY: the marker had the launch's header, whose field is only reached atomically.
        let other = unsafe { atomic_update(Update::Swap, &raw mut (*header).call, own, Relaxed, Scope::Device) };
        if other as u8 == barrier && other != own {
            diverge(site);
        }
    }
}

/// Runs last in a kernel whose grid barriers are checked. To return counts as coming to one more barrier.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipr_check_return(site: &Location<'_>, header: *mut GridHeader) {
    // SAFETY: the marker had the launch's header.
    unsafe { hipr_check_grid(site, RETURNED, header) }
}

/// Runs at each step of a loop that another thread's panic could keep from ending. See the compiler's `passes/polls.rs`.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_step(step: u32, are_lanes_checked: u32) {
    if step % STEPS_BETWEEN_POLLS == STEPS_BETWEEN_POLLS - 1 {
        pause();
        if are_lanes_checked != 0 {
            platform::excuse_absence();
        }
    }
}

#[inline(always)]
fn earlier_sum() -> *mut u32 {
    earlier_sums().wrapping_add((thread_rank() / wave_size()) as usize)
}

/// A number that tells one call from another, with its low 8 bits clear.
#[inline(always)]
fn token(site: &Location<'_>, rank: usize) -> u64 {
    (address(site) >> 3).wrapping_add((rank as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)) << 8
}

#[inline(always)]
fn address(site: &Location<'_>) -> u64 {
    core::ptr::from_ref(site).addr() as u64
}
