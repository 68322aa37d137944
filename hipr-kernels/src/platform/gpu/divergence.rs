//! Finds barriers and collectives that some threads of their group miss.
//!
//! Kernels only call the markers here, which do nothing. The compiler's `passes/collectives.rs` removes the markers that
//! every thread is sure to reach, and turns the others into calls of the `hipr_check_*` functions.

use core::panic::Location;

use bytemuck::Pod;

use super::{atomic_load, atomic_store, atomic_update, grid_barriers, pause, thread_rank};
use crate::Ordering::Relaxed;
use crate::Scope;
use crate::abi::GridHeader;
use crate::platform::panic::diverge;
use crate::platform::{self, Purpose, Shuffle, Step, Update, block_size, lane, lanes_of_wave, wave_size};

/// How many steps of a loop go by between looks for a panic.
const STEPS_BETWEEN_POLLS: u32 = 1024;

/// Odd factors that spread small numbers over all the bits of a token.
const SCATTER: [u64; 2] = [0xc2b2_ae3d_27d4_eb4f, 0x9e37_79b9_7f4a_7c15];

#[expect(improper_ctypes, reason = "only Rust reads a site")]
unsafe extern "C" {
    #[link_name = "hipr.marker.lanes"]
    safe fn mark_lanes(site: &Location<'_>, purpose: Purpose, width: u32, members: u64, needed: u64);
    #[link_name = "hipr.marker.block"]
    safe fn mark_block(site: &Location<'_>, purpose: Purpose);
    #[link_name = "hipr.marker.grid"]
    fn mark_grid(site: &Location<'_>, purpose: Purpose, header: *mut GridHeader);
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
/// lanes. Those that are `needed` may not have returned, and all must have the same `purpose`.
#[inline(always)]
#[track_caller]
pub fn expect_lanes(width: u32, members: u64, needed: u64, purpose: Purpose) {
    mark_lanes(Location::caller(), purpose, width, members, needed);
}

/// A barrier of the block, at which all its threads must have the same `purpose`.
#[inline(always)]
#[track_caller]
pub fn sync_block(purpose: Purpose) {
    expect_lanes(wave_size(), u64::MAX, u64::MAX, purpose);
    mark_block(Location::caller(), purpose);
    platform::barrier();
}

/// Says that the caller is about to wait at the grid's barrier, at which all its threads must have the same `purpose`.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
#[track_caller]
pub(super) unsafe fn expect_grid(header: *mut GridHeader, purpose: Purpose) {
    // SAFETY: the caller's promise.
    unsafe { mark_grid(Location::caller(), purpose, header) }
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
extern "C" fn hipr_check_lanes(site: &Location<'_>, purpose: Purpose, _width: u32, members: u64, needed: u64) {
    let call = address(site).wrapping_add(u64::from(purpose.kind()).wrapping_mul(SCATTER[0]));
    let Some(present) = platform::attendance(call, members & lanes_of_wave()) else { diverge(site) };
    if let Some(rank) = purpose.rank()
        && platform::shuffle(Shuffle::Index, rank, present.trailing_zeros(), wave_size(), present) != rank
    {
        diverge(site);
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
extern "C" fn hipr_check_block(site: &Location<'_>, purpose: Purpose) {
    let token = token(site, purpose) as u32 | 1;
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
unsafe extern "C" fn hipr_check_grid(site: &Location<'_>, purpose: Purpose, header: *mut GridHeader) {
    if thread_rank() == 0 {
        let barrier = grid_barriers().wrapping_add(1) as u8;
        let own = token(site, purpose) | u64::from(barrier);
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
    unsafe { hipr_check_grid(site, Purpose::of::<()>(Step::Return), header) }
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
fn token(site: &Location<'_>, purpose: Purpose) -> u64 {
    let (kind, rank) = (u64::from(purpose.kind()).wrapping_mul(SCATTER[0]), purpose.0.wrapping_mul(SCATTER[1]));
    (address(site) >> 3).wrapping_add(kind).wrapping_add(rank) << 8
}

#[inline(always)]
fn address(site: &Location<'_>) -> u64 {
    core::ptr::from_ref(site).addr() as u64
}
