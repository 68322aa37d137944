//! The grid barrier, among the OS threads that run a cooperative launch's blocks.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use hipr_kernels::abi::executor::Call;

/// The barrier of one grid. It records the call at which its blocks wait and whether any has ended, so that it can
/// report a divergent barrier and not hang.
#[derive(Default)]
pub struct GridBarrier {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How many times the barrier has opened. A waiting block may go on when this changes.
    generation: u64,
    /// The blocks that have arrived since the barrier last opened.
    arrived: usize,
    /// The greatest of the checker's logical times among the blocks that have arrived.
    max_time: u32,
    /// The value that `max_time` had when the barrier last opened, for the blocks that then wake up.
    opening_time: u32,
    /// The index of the first block to arrive, and its call, which every other block must match.
    first: Option<([u32; 3], Call)>,
    /// The index of a block that has ended, and so will never arrive.
    ended: Option<[u32; 3]>,
}

impl GridBarrier {
    /// Waits until all `blocks` of the grid have arrived at `call`, and returns the greatest `time` among them. `time`
    /// is the block's logical time in the checker, or 0 in a launch that is not checked.
    ///
    /// # Errors
    ///
    /// The message for a divergent barrier, if another block waits at a different call or has ended.
    pub fn wait(&self, block: [u32; 3], call: Call, blocks: usize, time: u32) -> Result<u32, String> {
        let divergent = |other: [u32; 3], elsewhere: &str| {
            format!(
                "divergent grid barrier: block {block:?} {call}, but block {other:?} {elsewhere}; \
                 every thread of the grid must reach the same barrier"
            )
        };
        let mut state = self.lock();
        let (first, expected) = *state.first.get_or_insert((block, call));
        if call != expected {
            return Err(divergent(first, &expected.to_string()));
        }
        state.arrived += 1;
        state.max_time = state.max_time.max(time);
        if state.arrived == blocks {
            *state = State { generation: state.generation + 1, opening_time: state.max_time, ..State::default() };
            self.changed.notify_all();
            return Ok(state.opening_time);
        }
        let own_generation = state.generation;
        let is_shut = |state: &mut State| state.generation == own_generation && state.ended.is_none();
        let state = self.changed.wait_while(state, is_shut).unwrap_or_else(PoisonError::into_inner);
        state
            .ended
            .filter(|_| state.generation == own_generation)
            .map_or(Ok(state.opening_time), |ended| Err(divergent(ended, "has returned")))
    }

    /// Records that `block` has ended, and wakes the blocks that wait for it.
    ///
    /// If it failed, the job must have that failure already, or else a divergent barrier would be reported in its
    /// place.
    pub fn leave(&self, block: [u32; 3]) {
        self.lock().ended.get_or_insert(block);
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
