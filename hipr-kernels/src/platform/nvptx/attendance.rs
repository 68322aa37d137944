//! Finds which lanes of a group have reached a call, for the divergence checks.
//!
//! Lanes may arrive at different times, and one that waits for a lane at another kind of call waits for ever. So unless
//! a group arrives together, all the lanes of its wave run the same votes, whichever call each is at, and compare their
//! calls.

use crate::platform::{active_lanes, ballot, lane};

llvm! {
    /// Returns the running lanes of the wave that pass the same `key`. It waits for every running lane.
    safe fn lanes_with(key: u64) -> u32 = "i32 (i64 %key) {
        %lanes = call i32 @llvm.nvvm.match.any.sync.i64(i32 -1, i64 %key)
        ret i32 %lanes
    }";
}

/// Does nothing, since [`attendance`] needs no state on NVIDIA.
#[inline(always)]
pub fn start_attendance() {}

/// Waits for those of `members` that have not returned from the kernel, and returns their mask. Returns `None` if they
/// will never all reach this `call`.
#[inline(always)]
pub fn attendance(call: u64, members: u64) -> Option<u64> {
    if active_lanes() & members == members { Some(members) } else { meet_warp(call ^ members << 32, members) }
}

/// Releases the lanes that wait in [`attendance`] for the whole wave to vote. A lane calls this from a loop, in which
/// it may be waiting for them.
#[inline(always)]
pub fn excuse_absence() {
    meet_warp(0, 1 << lane());
}

/// Votes with the whole wave in rounds, until all the running `members` pass the same `call`, and returns them.
///
/// Each round ends the wait of every group that is complete. A round in which none is complete is a deadlock, and
/// returns `None`.
#[inline(always)]
fn meet_warp(call: u64, members: u64) -> Option<u64> {
    loop {
        let running = ballot(true, u64::MAX) & members;
        let is_complete = running & !u64::from(lanes_with(call)) == 0;
        if ballot(is_complete, u64::MAX) == 0 {
            return None;
        }
        if is_complete {
            return Some(running);
        }
    }
}
