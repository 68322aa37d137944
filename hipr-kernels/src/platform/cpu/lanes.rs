//! Shuffles and votes, as meetings of a wave's threads.

use core::panic::Location;

use super::meeting::ANYONE;
use super::scheduler::Scheduler;
use super::{checker, thread_rank, wave_size};
use crate::platform::Shuffle;

/// What one shuffle moves. It is wider than a GPU's, since each costs every lane a switch of stacks.
pub type LaneWord = u128;

#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & (wave_size() - 1)
}

#[track_caller]
pub fn shuffle(kind: Shuffle, bits: LaneWord, amount: u32, width: u32, members: u64) -> LaneWord {
    let source = kind.source(lane(), amount, width);
    let site = Location::caller();
    let offer = Scheduler::with(|scheduler| {
        let meeting = scheduler.meet(site, members, bits);
        // What comes from past the end of a short wave is never used.
        if let (None, Some(thread)) = (meeting.offer(source), meeting.wave.get(source as usize)) {
            checker::absent_lane(site, source, thread.state.get());
        }
        meeting.offer(source)
    });
    offer.flatten().unwrap_or(bits)
}

#[track_caller]
pub fn ballot(vote: bool, members: u64) -> u64 {
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.meet(site, members, vote.into()).nonzero).unwrap_or(u64::from(vote) << lane())
}

#[track_caller]
pub fn active_lanes() -> u64 {
    ballot(true, ANYONE)
}

#[track_caller]
pub fn sync_lanes(members: u64) {
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.sync_lanes(site, members));
}
