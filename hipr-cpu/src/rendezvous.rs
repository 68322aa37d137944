//! The grid barrier, among the OS threads that run a cooperative launch's blocks.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use hipr_kernels::abi::executor::Call;

/// A barrier that knows where its blocks wait, and so can tell when it will never open.
#[derive(Default)]
pub struct Rendezvous {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How many times it has opened.
    opened: u64,
    arrived: usize,
    /// The greatest time brought so far, and that of the last opening.
    latest: u32,
    agreed: u32,
    /// The first block to arrive, and where.
    first: Option<([u32; 3], Call)>,
    /// A block that has ended.
    ended: Option<[u32; 3]>,
}

impl Rendezvous {
    /// Waits for all `blocks`, and gives the greatest `time` among them.
    ///
    /// # Errors
    ///
    /// Why they will never all come.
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
        state.latest = state.latest.max(time);
        if state.arrived == blocks {
            *state = State { opened: state.opened + 1, agreed: state.latest, ..State::default() };
            self.changed.notify_all();
            return Ok(state.agreed);
        }
        let turn = state.opened;
        let is_shut = |state: &mut State| state.opened == turn && state.ended.is_none();
        let state = self.changed.wait_while(state, is_shut).unwrap_or_else(PoisonError::into_inner);
        state
            .ended
            .filter(|_| state.opened == turn)
            .map_or(Ok(state.agreed), |ended| Err(divergent(ended, "has returned")))
    }

    /// Notes that `block` will come to no more barriers. If it failed, the launch must know that already.
    pub fn leave(&self, block: [u32; 3]) {
        self.lock().ended.get_or_insert(block);
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
