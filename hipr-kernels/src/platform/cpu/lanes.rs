//! Shuffles and votes, at each of which the executor makes a wave's threads wait for each other.

use core::panic::Location;

use super::{thread_rank, wave_size};
pub use crate::abi::executor::LaneWord;
use crate::abi::executor::{self, ANYONE};
use crate::platform::{Purpose, Shuffle, Step};

#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & (wave_size() - 1)
}

/// Declares that the caller's next shuffle, vote or barrier needs the values of the `needed` lanes, and that all the
/// lanes at it must have the same `purpose`.
#[inline]
pub fn expect_lanes(_width: u32, _members: u64, needed: u64, purpose: Purpose) {
    executor::with(|executor| executor.expect_lanes(needed, purpose));
}

#[track_caller]
pub fn shuffle(kind: Shuffle, bits: LaneWord, amount: u32, width: u32, members: u64) -> LaneWord {
    let site = Location::caller();
    let source = kind.source(lane(), amount, width);
    // A source past the end of a partial wave offers nothing, and the caller never uses that result.
    executor::with(|executor| executor.shuffle(site, members, bits, source)).flatten().unwrap_or(bits)
}

#[track_caller]
pub fn ballot(vote: bool, members: u64) -> u64 {
    let site = Location::caller();
    executor::with(|executor| executor.ballot(site, members, vote)).flatten().unwrap_or(u64::from(vote) << lane())
}

#[track_caller]
pub fn active_lanes() -> u64 {
    expect_lanes(wave_size(), ANYONE, 0, Purpose::of::<()>(Step::Vote));
    ballot(true, ANYONE)
}

#[track_caller]
pub fn sync_lanes(members: u64) {
    let site = Location::caller();
    executor::with(|executor| executor.sync_lanes(site, members));
}
