//! Shuffles and votes, as meetings of a wave's threads.

use core::panic::Location;

use super::meeting::ANYONE;
use super::scheduler::Scheduler;
use super::{thread_rank, wave_size};
use crate::platform::{Purpose, Shuffle, Step};

/// What one shuffle moves. It is wider than a GPU's, since each costs every lane a switch of stacks.
pub type LaneWord = u128;

#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & (wave_size() - 1)
}

/// Says that the caller's next meeting needs the values of these lanes, and that all at it must have the same `purpose`.
#[inline]
pub fn expect_lanes(_width: u32, _members: u64, needed: u64, purpose: Purpose) {
    Scheduler::with(|scheduler| scheduler.expected.set((needed, purpose)));
}

#[track_caller]
pub fn shuffle(kind: Shuffle, bits: LaneWord, amount: u32, width: u32, members: u64) -> LaneWord {
    let (site, source) = (Location::caller(), kind.source(lane(), amount, width));
    // What comes from past the end of a short wave is never used.
    Scheduler::with(|scheduler| scheduler.meet(site, members, bits).offer(source)).flatten().unwrap_or(bits)
}

#[track_caller]
pub fn ballot(vote: bool, members: u64) -> u64 {
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.meet(site, members, vote.into()).nonzero).unwrap_or(u64::from(vote) << lane())
}

#[track_caller]
pub fn active_lanes() -> u64 {
    expect_lanes(wave_size(), ANYONE, 0, Purpose::of::<()>(Step::Vote));
    ballot(true, ANYONE)
}

#[track_caller]
pub fn sync_lanes(members: u64) {
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.sync_lanes(site, members));
}
