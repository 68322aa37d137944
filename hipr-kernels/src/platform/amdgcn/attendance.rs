//! Finds which lanes of a group have reached a call, for the divergence checks.
//!
//! A wave runs one side of a branch after the other, so its lanes cannot wait for each other. Those that are inactive
//! at a call are assumed to have returned from the kernel, and the wave records them as absent. If an absent lane
//! reaches a later call, it had not returned, and so the group diverged.

use crate::Ordering::Relaxed;
use crate::Scope;
use crate::platform::{Update, active_lanes, atomic_load, atomic_store, atomic_update, lane, thread_rank, wave_size};

shared_variables! {
    /// One bit for each thread of the block, which is set once the thread has missed a call.
    fn absences_of_block() -> *mut u32 = [128, align 4];
}

/// The address of the 32 absence bits that include lane `first` of the calling wave.
#[inline(always)]
fn absences(first: u32) -> *mut u32 {
    absences_of_block().wrapping_add(((thread_rank() & !(wave_size() - 1) | first) / 32) as usize)
}

/// Clears the absence bits that [`attendance`] uses. Each thread calls this as it starts.
#[inline(always)]
pub fn start_attendance() {
    // SAFETY: the word is in the block's shared memory, in an array that has a bit for each of 1,024 threads.
    unsafe { atomic_store(absences(lane()), 0, Relaxed, Scope::Block) }
}

/// Returns those of `members` that are at this call, and records the others as absent. Returns `None` if the calling
/// lane missed an earlier call.
#[inline(always)]
pub fn attendance(_call: u64, members: u64) -> Option<u64> {
    let (present, absent) = (active_lanes() & members, !active_lanes() & members);
    // SAFETY: the words are in the block's shared memory, in an array that has a bit for each of 1,024 threads.
    unsafe {
        if absent != 0 {
            for first in (0..wave_size()).step_by(32) {
                atomic_update(Update::Or, absences(first), (absent >> first) as u32, Relaxed, Scope::Block);
            }
        }
        (atomic_load(absences(lane()), Relaxed, Scope::Block) >> (lane() % 32) & 1 == 0).then_some(present)
    }
}

/// Does nothing. On AMD no lane waits in [`attendance`], so a lane that is busy in a loop has nobody to release.
#[inline(always)]
pub fn excuse_absence() {}
