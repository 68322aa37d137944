//! Lists the work that a stream is given while it records a graph.

use std::ptr;
use std::sync::{Arc, Mutex};

use super::allocation::{Allocation, Use};
use crate::runtime::common::{Result, lock};
use crate::runtime::schedule::{Access, Work};

/// One piece of recorded work.
pub(crate) struct Step {
    pub work: Work<'static>,
    pub accesses: Vec<Access>,
}

/// An access that keeps its memory alive.
pub(crate) struct Held {
    pub allocation: Arc<Allocation>,
    pub access: Access,
}

/// The steps that a recording stream has been given, and the memory that they use. It holds `None` once the recording
/// has ended.
pub(crate) struct Recorder(Mutex<Option<(Vec<Step>, Vec<Held>)>>);

impl Recorder {
    /// Starts a recording.
    pub fn open() -> Self {
        Self(Mutex::new(Some(Default::default())))
    }

    pub fn is_open(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// A number that no other open recorder has.
    pub fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Adds a step and returns true, or returns false if the recording has ended. Fails if the step conflicts with
    /// another recording.
    pub fn add(&self, work: &Work<'_>, uses: &[Use<'_>]) -> Result<bool> {
        let Some((steps, held)) = &mut *lock(&self.0) else { return Ok(false) };
        uses.iter().try_for_each(|usage| usage.refuse_if_recorded(Some(self)))?;
        steps.push(Step { work: work.to_owned(), accesses: uses.iter().filter_map(Use::access).collect() });
        for (allocation, access) in uses.iter().filter_map(|usage| Some((usage.span.allocation, usage.access()?))) {
            allocation.claims.add(self, &access.bytes, access.mode);
            held.push(Held { allocation: allocation.clone(), access });
        }
        Ok(true)
    }

    /// Ends the recording, releases its claims, and returns its steps and the memory that they use.
    pub fn close(&self) -> (Vec<Step>, Vec<Held>) {
        let (steps, held) = lock(&self.0).take().unwrap_or_default();
        held.iter().for_each(|held| held.allocation.claims.release(self));
        (steps, held)
    }
}
