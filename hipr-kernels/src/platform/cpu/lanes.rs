//! Shuffles and votes, as meetings of a wave's threads.

use core::panic::Location;

use super::scheduler::Scheduler;
use super::{thread_rank, wave_size};
use crate::platform::Shuffle;

#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & (wave_size() - 1)
}

#[track_caller]
pub fn shuffle(kind: Shuffle, bits: u32, amount: u32, width: u32, members: u64) -> u32 {
    let source = kind.source(lane(), amount, width);
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.meet(site, members, bits).offer(source)).flatten().unwrap_or(bits)
}

#[track_caller]
pub fn ballot(vote: bool, members: u64) -> u64 {
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.meet(site, members, vote.into()).nonzero).unwrap_or(u64::from(vote) << lane())
}

#[track_caller]
pub fn sync_lanes(members: u64) {
    ballot(false, members);
}
