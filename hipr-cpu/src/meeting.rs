//! How the lanes of a wave meet to shuffle, vote and synchronise.

use std::cell::Cell;

use hipr_kernels::abi::executor::{ANYONE, Call, LaneWord};

use crate::scheduler::{State, Thread};

/// One thread's part in its meetings.
#[derive(Default)]
pub struct Seat {
    /// What it brings to its next meeting.
    pub offer: Cell<LaneWord>,
    /// Whether that meeting is a barrier, which orders memory.
    pub is_barrier: Cell<bool>,
    /// What it brought to its last, which the others may not have read yet.
    offered: Cell<LaneWord>,
    /// The lanes at its last meeting, and those of them that offered other than 0.
    met: Cell<(u64, u64)>,
}

/// What a thread learns when the lanes of its wave meet.
pub struct Meeting<'a> {
    /// The wave's threads.
    pub wave: &'a [Thread],
    /// The lanes that came.
    pub present: u64,
    /// The lanes that offered other than 0.
    pub nonzero: u64,
}

impl<'a> Meeting<'a> {
    /// The last meeting of `lane`.
    pub fn of(wave: &'a [Thread], lane: usize) -> Self {
        let (present, nonzero) = wave[lane].seat.met.get();
        Self { wave, present, nonzero }
    }

    /// What `lane` offered, if it came.
    pub fn offer(&self, lane: u32) -> Option<LaneWord> {
        (self.present >> lane & 1 == 1).then(|| self.wave[lane as usize].seat.offered.get())
    }
}

/// The lanes in a set, from the lowest.
pub fn lanes(mut set: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lane)
    })
}

/// Holds each meeting at which every member that has not returned is present. Says whether there was one.
pub fn hold_full(wave: &[Thread], mut held: impl FnMut(u64)) -> bool {
    let (mut any, mut seen) = (false, 0u64);
    for (lane, thread) in wave.iter().enumerate() {
        if let (State::AtMeeting(call, members), 0) = (thread.state.get(), seen >> lane & 1)
            && members != ANYONE
        {
            let present = lanes_at(wave, call, members);
            seen |= present;
            if absent(wave, members & !present).is_none() {
                hold(wave, present);
                held(present);
                any = true;
            }
        }
    }
    any
}

/// Holds one meeting for [`ANYONE`]. It takes the earliest place in the source, since branches mostly join further down.
pub fn hold_open(wave: &[Thread]) -> bool {
    let call = |thread: &Thread| match thread.state.get() {
        State::AtMeeting(call, ANYONE) => Some(call),
        _ => None,
    };
    let earliest = wave.iter().filter_map(call).min_by_key(|call| call.site);
    earliest.map(|call| hold(wave, lanes_at(wave, call, ANYONE))).is_some()
}

/// A lane that is at a meeting, and a member that it waits for.
pub fn stalled(wave: &[Thread]) -> Option<(usize, usize)> {
    wave.iter().enumerate().find_map(|(lane, thread)| match thread.state.get() {
        State::AtMeeting(call, members) => Some((lane, absent(wave, members & !lanes_at(wave, call, members))?)),
        _ => None,
    })
}

/// The first of `missing` that exists and has not returned.
fn absent(wave: &[Thread], missing: u64) -> Option<usize> {
    lanes(missing).take_while(|&lane| lane < wave.len()).find(|&lane| wave[lane].state.get() != State::Done)
}

fn lanes_at(wave: &[Thread], call: Call, members: u64) -> u64 {
    let mut present = 0;
    for (lane, thread) in wave.iter().enumerate() {
        if thread.state.get() == State::AtMeeting(call, members) {
            present |= 1 << lane;
        }
    }
    present
}

fn hold(wave: &[Thread], present: u64) {
    let nonzero = lanes(present).fold(0, |set, lane| set | u64::from(wave[lane].seat.offer.get() != 0) << lane);
    for lane in lanes(present) {
        let Thread { seat, state, .. } = &wave[lane];
        seat.offered.set(seat.offer.get());
        seat.met.set((present, nonzero));
        state.set(State::Ready);
    }
}
