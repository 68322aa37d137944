//! Detects barriers and collectives that some threads of their group do not reach.
//!
//! Kernels call only the markers here, which do nothing. The compiler's `passes/collectives.rs` removes the markers
//! that every thread is sure to reach, and turns the others into calls of the `hipr_check_*` functions.

use core::panic::Location;

use bytemuck::Pod;

use super::{atomic_load, atomic_store, atomic_update, grid_barriers, pause, thread_rank};
use crate::Ordering::Relaxed;
use crate::Scope;
use crate::abi::GridHeader;
use crate::platform::panic::diverge;
use crate::platform::{self, Purpose, Shuffle, Step, Update, block_size, lane, lanes_of_wave, wave_size};

/// The number of iterations of a loop between two polls for a panic.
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
    /// The sum of the tokens that the block's waves have added at its checked barriers.
    fn token_sum() -> *mut u32 = [4, align 4];
    /// For each wave, the value of `token_sum` that it read at the last checked barrier.
    fn earlier_sums() -> *mut u32 = [128, align 4];
}

/// Declares that the caller's next shuffle, vote or barrier is among `members`, which lie in one aligned run of `width`
/// lanes. The `needed` lanes must not have returned from the kernel, and all must have the same `purpose`.
#[inline(always)]
#[track_caller]
pub fn expect_lanes(width: u32, members: u64, needed: u64, purpose: Purpose) {
    mark_lanes(Location::caller(), purpose, width, members, needed);
}

/// Waits at a barrier of the block, at which all its threads must have the same `purpose`.
#[inline(always)]
#[track_caller]
pub fn sync_block(purpose: Purpose) {
    expect_block(purpose);
    platform::barrier();
}

/// Declares that the caller is about to wait at a barrier of the block, at which all its threads must have the same
/// `purpose`.
#[inline(always)]
#[track_caller]
pub fn expect_block(purpose: Purpose) {
    expect_lanes(wave_size(), u64::MAX, u64::MAX, purpose);
    mark_block(Location::caller(), purpose);
}

/// Declares that the caller is about to wait at the grid's barrier, at which all its threads must have the same
/// `purpose`.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
#[track_caller]
pub(super) unsafe fn expect_grid(header: *mut GridHeader, purpose: Purpose) {
    // SAFETY: the caller ensures that `header` is this launch's, which is all that `hipr_check_grid` needs.
    unsafe { mark_grid(Location::caller(), purpose, header) }
}

/// Tells the compiler the address of the launch's header, which it passes to `hipr_check_return` when a block returns.
///
/// # Safety
///
/// `header` must be this launch's.
#[inline(always)]
pub(super) unsafe fn declare_header(header: *mut GridHeader) {
    // SAFETY: the caller ensures that `header` is this launch's, which is all that `hipr_check_return` needs.
    unsafe { mark_header(header) }
}

/// Returns `value`, and tells the compiler that it is uniform throughout each aligned run of `threads` threads.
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

/// Initialises the state of [`hipr_check_lanes`]. It runs first in a kernel whose lanes are checked.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_start_lanes() {
    platform::start_attendance();
}

/// Zeroes the sums of [`hipr_check_block`]. It runs first in a kernel that has a checked barrier.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_start_block() {
    // SAFETY: both words are in the block's shared memory, and `earlier_sums` has one for each of its at most 32 waves.
    unsafe {
        atomic_store(token_sum(), 0, Relaxed, Scope::Block);
        atomic_store(earlier_sum(), 0, Relaxed, Scope::Block);
    }
    platform::barrier();
}

/// Reports a divergence unless all the running `members` are at this call with the same `purpose`, and the `needed`
/// lanes are among them.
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

/// Reports a divergence unless every wave of the block is at this call with the same `purpose`.
///
/// The hardware's barrier cannot show that: it does not wait for waves that have ended, and it treats all barrier
/// instructions as one. So each wave adds a token for its call to a sum, which grows by this token times the number of
/// waves only if all are at this call.
///
/// The barrier that follows this check keeps the next tokens out until every wave has read the sum. That barrier may be
/// one that is undefined under divergence, so every lane reads the sum, and none goes on unless it is right.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_block(site: &Location<'_>, purpose: Purpose) {
    let token = token(site, purpose) as u32 | 1;
    if lane() == 0 {
        // SAFETY: the sum is an aligned word of the block's shared memory.
        unsafe { atomic_update(Update::Add, token_sum(), token, Relaxed, Scope::Block) };
    }
    platform::barrier();
    // SAFETY: both words are in the block's shared memory, and `earlier_sums` has one for each wave.
    let added = unsafe {
        let [sum, earlier] = [token_sum(), earlier_sum()].map(|word| atomic_load(word, Relaxed, Scope::Block));
        platform::sync_lanes(lanes_of_wave());
        atomic_store(earlier_sum(), sum, Relaxed, Scope::Block);
        sum.wrapping_sub(earlier)
    };
    if added != token.wrapping_mul(block_size().div_ceil(wave_size())) {
        diverge(site);
    }
}

/// Reports a divergence if another block reached the same grid barrier through a different call.
///
/// Each block swaps a token for its call into the header, and compares it with the token of the block that arrived
/// before it. A token's low byte is the barrier's number.
///
/// # Safety
///
/// `header` must be this launch's.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipr_check_grid(site: &Location<'_>, purpose: Purpose, header: *mut GridHeader) {
    if thread_rank() == 0 {
        let barrier = grid_barriers().wrapping_add(1) as u8;
        let own = token(site, purpose) | u64::from(barrier);
        // SAFETY: the compiler passes on the header that the marker was given, which is this launch's. Its `call` field
        // is only accessed atomically.
        let other = unsafe { atomic_update(Update::Swap, &raw mut (*header).call, own, Relaxed, Scope::Device) };
        if other as u8 == barrier && other != own {
            diverge(site);
        }
    }
}

/// Checks a block's return as if it were one more grid barrier. It runs last in a kernel whose grid barriers are
/// checked.
///
/// # Safety
///
/// `header` must be this launch's.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipr_check_return(site: &Location<'_>, header: *mut GridHeader) {
    // SAFETY: the compiler passes on the header that `declare_header` was given, which is this launch's.
    unsafe { hipr_check_grid(site, Purpose::of::<()>(Step::Return), header) }
}

/// Polls for a panic every [`STEPS_BETWEEN_POLLS`] iterations. The compiler's `passes/polls.rs` calls this in each
/// iteration of a loop that another thread's panic could keep from ending.
#[unsafe(no_mangle)]
extern "C" fn hipr_check_step(step: u32, are_lanes_checked: u32) {
    if step % STEPS_BETWEEN_POLLS == STEPS_BETWEEN_POLLS - 1 {
        pause();
        if are_lanes_checked != 0 {
            platform::excuse_absence();
        }
    }
}

/// The address of the calling wave's entry in `earlier_sums`.
#[inline(always)]
fn earlier_sum() -> *mut u32 {
    earlier_sums().wrapping_add((thread_rank() / wave_size()) as usize)
}

/// A hash of a call's site and purpose, which tells one call from another. Its low 8 bits are clear.
#[inline(always)]
fn token(site: &Location<'_>, purpose: Purpose) -> u64 {
    let kind = u64::from(purpose.kind()).wrapping_mul(SCATTER[0]);
    let rank = purpose.0.wrapping_mul(SCATTER[1]);
    (address(site) >> 3).wrapping_add(kind).wrapping_add(rank) << 8
}

#[inline(always)]
fn address(site: &Location<'_>) -> u64 {
    core::ptr::from_ref(site).addr() as u64
}
