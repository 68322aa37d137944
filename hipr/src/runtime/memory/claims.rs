//! The bytes of one allocation that open recordings use.
//!
//! Recorded work has not run. Other work that read what it writes, or wrote what it uses, would see or change data out
//! of the program's order, so that is an error until the recording ends.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::recorder::Recorder;
use crate::runtime::common::ranges::RangeSet;
use crate::runtime::common::{Error, Result, lock};
use crate::runtime::schedule::Mode;

/// The claims of all open recordings on one allocation.
#[derive(Default)]
pub(crate) struct Claims {
    /// Whether `claims` is not empty, so that most work takes no lock.
    is_claimed: AtomicBool,
    claims: Mutex<Vec<Claim>>,
}

/// The bytes of the allocation that one recording uses, and those among them that it writes.
struct Claim {
    /// The [`Recorder::id`].
    recorder: usize,
    used: RangeSet,
    written: RangeSet,
}

impl Claims {
    /// Fails if this use of `bytes` conflicts with an open recording. `by` is the recorder that makes the use, if any,
    /// and its own claims are ignored.
    #[inline]
    pub fn check(&self, bytes: &Range<usize>, mode: Mode, by: Option<&Recorder>) -> Result<()> {
        if self.is_claimed.load(Relaxed) && !bytes.is_empty() { self.search(bytes, mode, by) } else { Ok(()) }
    }

    /// The slow path of [`check`](Self::check), which takes the lock.
    #[cold]
    fn search(&self, bytes: &Range<usize>, mode: Mode, by: Option<&Recorder>) -> Result<()> {
        let claims = lock(&self.claims);
        let mut others = claims.iter().filter(|claim| Some(claim.recorder) != by.map(Recorder::id));
        let (verb, theirs) = match mode {
            Mode::Read if others.any(|claim| claim.written.intersects(bytes)) => ("read", "writes"),
            Mode::Modify | Mode::Overwrite if others.any(|claim| claim.used.intersects(bytes)) => ("write", "uses"),
            _ => return Ok(()),
        };
        let reason = format!(
            "cannot {verb} bytes {bytes:?} of a buffer while a graph that {theirs} them is being recorded: \
             queue the work on the stream that `record` lends, or after a replay"
        );
        Err(Error::Graph { reason })
    }

    /// Notes that `recorder` has recorded a use of `bytes`, which must not be empty.
    pub(crate) fn add(&self, recorder: &Recorder, bytes: &Range<usize>, mode: Mode) {
        let mut claims = lock(&self.claims);
        let recorder = recorder.id();
        let claim = match claims.iter().position(|claim| claim.recorder == recorder) {
            Some(index) => &mut claims[index],
            None => claims.push_mut(Claim { recorder, used: RangeSet::default(), written: RangeSet::default() }),
        };
        claim.used.insert(bytes);
        if mode != Mode::Read {
            claim.written.insert(bytes);
        }
        self.is_claimed.store(true, Relaxed);
    }

    /// Forgets the uses of a recording that has ended.
    pub(crate) fn release(&self, recorder: &Recorder) {
        let mut claims = lock(&self.claims);
        claims.retain(|claim| claim.recorder != recorder.id());
        self.is_claimed.store(!claims.is_empty(), Relaxed);
    }
}
