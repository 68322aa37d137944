//! Wave collectives: the shuffles, votes and barriers in which the lanes of a wave, or some of them, take part
//! together.
//!
//! A lane that calls one puts its input in its [`LaneSlot`] and waits in [`State::AtCollective`]. After each pass over
//! the block's threads, the scheduler *completes* the collectives whose members have all arrived: it publishes their
//! inputs and makes them ready to run. Sets of lanes are masks, with one bit for each lane.

use std::cell::Cell;

use hipr_kernels::abi::executor::{ANYONE, Call, LaneWord};

use crate::scheduler::{State, Thread};

/// The place through which one lane exchanges values with the others in a collective.
#[derive(Default)]
pub struct LaneSlot {
    /// The value that the lane brings to its next collective.
    pub input: Cell<LaneWord>,
    /// Whether the lane's next collective is a barrier, which orders memory. Shuffles and votes do not.
    pub is_barrier: Cell<bool>,
    /// The lane's input to its last collective. It is kept apart from `input`, because the lane may go on to its next
    /// collective before the others have read this value.
    published: Cell<LaneWord>,
    /// The lanes that took part in the lane's last collective, and those of them whose input was not 0.
    last_masks: Cell<(u64, u64)>,
}

/// The result of a completed collective, as one of its lanes reads it.
pub struct Collective<'a> {
    /// The wave's threads.
    pub wave: &'a [Thread],
    /// The lanes that took part.
    pub present: u64,
    /// The lanes whose input was not 0. This is the result of a ballot.
    pub nonzero: u64,
}

impl<'a> Collective<'a> {
    /// Returns the result of the last collective that `lane` took part in.
    pub fn of(wave: &'a [Thread], lane: usize) -> Self {
        let (present, nonzero) = wave[lane].slot.last_masks.get();
        Self { wave, present, nonzero }
    }

    /// Returns the input of `lane`, or `None` if that lane did not take part.
    pub fn value_of(&self, lane: u32) -> Option<LaneWord> {
        (self.present >> lane & 1 == 1).then(|| self.wave[lane as usize].slot.published.get())
    }
}

/// Iterates over the lanes in the mask `set`, from the lowest.
pub fn lanes(mut set: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lane)
    })
}

/// Completes each collective of `wave` whose members have all arrived or returned, and calls `on_complete` with the
/// lanes that took part. Returns whether any was completed.
///
/// Collectives for [`ANYONE`] are left to [`complete_for_anyone`].
pub fn complete_arrived(wave: &[Thread], mut on_complete: impl FnMut(u64)) -> bool {
    let mut any = false;
    let mut seen = 0u64;
    for (lane, thread) in wave.iter().enumerate() {
        if let (State::AtCollective(call, members), 0) = (thread.state.get(), seen >> lane & 1)
            && members != ANYONE
        {
            let present = lanes_at(wave, call, members);
            seen |= present;
            if absent(wave, members & !present).is_none() {
                complete(wave, present);
                on_complete(present);
                any = true;
            }
        }
    }
    any
}

/// Completes one collective whose members are [`ANYONE`], with whichever lanes wait at it. Returns whether there was
/// one.
///
/// It chooses the call that is earliest in the source, since divergent branches mostly reconverge further down.
pub fn complete_for_anyone(wave: &[Thread]) -> bool {
    let call = |thread: &Thread| match thread.state.get() {
        State::AtCollective(call, ANYONE) => Some(call),
        _ => None,
    };
    let earliest = wave.iter().filter_map(call).min_by_key(|call| call.site);
    earliest.map(|call| complete(wave, lanes_at(wave, call, ANYONE))).is_some()
}

/// Finds a lane that waits at a collective, and a member of that collective that has neither arrived nor returned.
pub fn stalled(wave: &[Thread]) -> Option<(usize, usize)> {
    wave.iter().enumerate().find_map(|(lane, thread)| match thread.state.get() {
        State::AtCollective(call, members) => Some((lane, absent(wave, members & !lanes_at(wave, call, members))?)),
        _ => None,
    })
}

/// Returns the first lane in `missing` that exists and has not returned. A block's last wave may be short.
fn absent(wave: &[Thread], missing: u64) -> Option<usize> {
    lanes(missing).take_while(|&lane| lane < wave.len()).find(|&lane| wave[lane].state.get() != State::Done)
}

/// Returns the lanes that wait at the collective `call` with exactly these `members`.
fn lanes_at(wave: &[Thread], call: Call, members: u64) -> u64 {
    let mut present = 0;
    for (lane, thread) in wave.iter().enumerate() {
        if thread.state.get() == State::AtCollective(call, members) {
            present |= 1 << lane;
        }
    }
    present
}

/// Completes a collective: publishes the inputs of the lanes in `present`, and makes those lanes ready to run.
fn complete(wave: &[Thread], present: u64) {
    let nonzero = lanes(present).fold(0, |set, lane| set | u64::from(wave[lane].slot.input.get() != 0) << lane);
    for lane in lanes(present) {
        let Thread { slot, state, .. } = &wave[lane];
        slot.published.set(slot.input.get());
        slot.last_masks.set((present, nonzero));
        state.set(State::Ready);
    }
}
