//! Which lanes of a group have come to a call.
//!
//! Lanes may come at different times, and one that waits for a lane at another kind of call waits for ever. So unless
//! a group arrives together, all the lanes of its warp meet at the same instructions, wherever they are, and compare
//! their calls.

use crate::platform::{active_lanes, ballot, lane};

llvm! {
    /// The running lanes of the warp that bring the same `key`. It waits for all of them.
    safe fn lanes_with(key: u64) -> u32 = "i32 (i64 %key) {
        %lanes = call i32 @llvm.nvvm.match.any.sync.i64(i32 -1, i64 %key)
        ret i32 %lanes
    }";
}

/// A warp needs no state for [`attendance`].
#[inline(always)]
pub fn start_attendance() {}

/// Waits for those of `members` that have not returned, and gives them. It is `None` if they will never all come.
#[inline(always)]
pub fn attendance(call: u64, members: u64) -> Option<u64> {
    if active_lanes() & members == members { Some(members) } else { meet_warp(call ^ members << 32, members) }
}

/// Lets the lanes that wait in [`attendance`] go on without this one, which may be waiting for them in a loop.
#[inline(always)]
pub fn excuse_absence() {
    meet_warp(0, 1 << lane());
}

/// Each round ends the wait of every group that is complete. A round with none is a deadlock.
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
