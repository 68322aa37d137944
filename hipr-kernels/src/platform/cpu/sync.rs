//! Waiting.

use core::panic::Location;

use super::scheduler::{Scheduler, State};

#[track_caller]
pub fn sync_block() {
    let site = Location::caller();
    Scheduler::with(|scheduler| scheduler.wait(State::AtBarrier(site)));
}

/// One turn of a spin. It says not to go on where no other thread can run: outside a kernel, or in a
/// destructor that a panic called.
pub fn pause() -> bool {
    Scheduler::with(|scheduler| scheduler.wait(State::Spinning)).is_some()
}
