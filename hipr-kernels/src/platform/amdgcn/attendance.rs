//! Which lanes of a group have come to a call.
//!
//! A wave runs one side of a branch after the other, so its lanes cannot wait for each other. Those that are inactive at
//! a call are taken to have returned, and the wave notes them. If one of them comes to a later call, it had not.

use crate::Ordering::Relaxed;
use crate::Scope;
use crate::platform::{Update, active_lanes, atomic_load, atomic_store, atomic_update, lane, thread_rank, wave_size};

shared_variables! {
    fn absences_of_block() -> *mut u32 = [128, align 4];
}

/// The 32 lanes of the calling wave from `first` on that have missed a call.
#[inline(always)]
fn absences(first: u32) -> *mut u32 {
    absences_of_block().wrapping_add(((thread_rank() & !(wave_size() - 1) | first) / 32) as usize)
}

/// Readies a thread for [`attendance`].
#[inline(always)]
pub fn start_attendance() {
    // SAFETY: the word is in the block's own memory, which has a bit for each of 1,024 threads.
    unsafe { atomic_store(absences(lane()), 0, Relaxed, Scope::Block) }
}

/// Those of `members` that are at this call, or `None` if a member that has not returned misses some call.
#[inline(always)]
pub fn attendance(_call: u64, members: u64) -> Option<u64> {
    let (present, absent) = (active_lanes() & members, !active_lanes() & members);
    // SAFETY: as in `start_attendance`.
    unsafe {
        if absent != 0 {
            for first in (0..wave_size()).step_by(32) {
                atomic_update(Update::Or, absences(first), (absent >> first) as u32, Relaxed, Scope::Block);
            }
        }
        (atomic_load(absences(lane()), Relaxed, Scope::Block) >> (lane() % 32) & 1 == 0).then_some(present)
    }
}

/// No lane waits in [`attendance`], so none needs to hear from one that is busy.
#[inline(always)]
pub fn excuse_absence() {}
