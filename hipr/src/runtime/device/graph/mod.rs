//! Work that is recorded once and replayed many times.
//!
//! Recording only lists the work. If the driver has graphs, the list is then captured into one, whose replay is a
//! single operation to the tracker. Otherwise a replay queues each step again.

mod captured;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use captured::Captured;

use super::Device;
use super::stream::Stream;
use crate::runtime::common::ranges::RangeSet;
use crate::runtime::common::{Error, Result, fork};
use crate::runtime::memory::{Borrows, Held, Loans, Recorder, Step, StreamCore, Use};
use crate::runtime::schedule::{Access, MemoryId, Mode};

/// Launches, copies and fills, ready to be queued again at less cost than one by one.
///
/// A graph fixes everything about its work: the memory, the values and the grids. It keeps that memory alive, and each
/// replay borrows it again.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (mut a, mut b) = (gpu.upload(&[1, 2])?, gpu.upload(&[3, 4])?);
/// let mut swap = gpu.record(|stream| {
///     let old_a = stream.duplicate(&a)?;
///     stream.copy(&b, &mut a)?;
///     stream.copy(&old_a, &mut b)
/// })?;
/// for _ in 0..3 {
///     swap.replay(&gpu, (&mut a, &mut b))?;
/// }
/// assert_eq!(a.to_vec()?, [3, 4]);
/// # Ok(()) }
/// ```
#[doc(alias = "hipGraph_t", alias = "hipGraphExec_t")]
pub struct Graph {
    /// The driver's form of the graph, or `None` if a replay queues the steps one by one.
    captured: Option<Captured>,
    steps: Vec<Step>,
    /// The accesses of a whole replay, taken as one operation. They also keep the memory alive.
    summary: Vec<Held>,
    home: StreamCore,
}

/// Ends a recording even if the user's code fails or panics.
struct Recording(Arc<Recorder>);

impl Drop for Recording {
    fn drop(&mut self) {
        if !fork::is_child() {
            self.0.close();
        }
    }
}

/// Combines the accesses of a graph's steps into those of one operation, by dropping each part that an earlier access
/// already covers in the same or a stronger mode. For example, bytes that the graph overwrites and then reads are not
/// an input.
fn summarize(held: Vec<Held>) -> Vec<Held> {
    // For each mode, the bytes that have been used in that mode or a stronger one.
    let mut seen = BTreeMap::<MemoryId, [RangeSet; 3]>::new();
    let mut summary = Vec::new();
    for Held { allocation, access } in held {
        let seen = seen.entry(access.memory).or_default();
        let mode = access.mode as usize;
        let new = seen[mode].gaps(&access.bytes).map(|bytes| Access { bytes, ..access });
        summary.extend(new.map(|access| Held { allocation: allocation.clone(), access }));
        seen[..=mode].iter_mut().for_each(|set| set.insert(&access.bytes));
    }
    summary
}

/// The bytes of each chunk that the caller of a replay lent. The key's flag is false for those that may be read, and
/// true for those that may be written.
struct Lent(BTreeMap<(MemoryId, bool), RangeSet>);

impl Lent {
    fn new(uses: &[Use<'_>]) -> Self {
        let mut sets = BTreeMap::<_, RangeSet>::new();
        for Access { memory, bytes, mode, .. } in uses.iter().filter_map(Use::access) {
            sets.entry((memory, false)).or_default().insert(&bytes);
            if mode != Mode::Read {
                sets.entry((memory, true)).or_default().insert(&bytes);
            }
        }
        Self(sets)
    }

    /// Fails unless a replay may make this access: its bytes must have been lent in that mode, or their buffer dropped,
    /// and no open recording may conflict with it.
    fn require(&self, Held { allocation, access }: &Held) -> Result<()> {
        let bytes = &(access.bytes.start..access.bytes.end.min(allocation.bytes));
        let writes = access.mode != Mode::Read;
        allocation.claims.check(bytes, access.mode, None)?;
        if self.0.get(&(access.memory, writes)).is_some_and(|lent| lent.covers(bytes))
            || allocation.orphaned.load(Acquire)
        {
            return Ok(());
        }
        let (verb, borrow) = if writes { ("writes", "&mut") } else { ("reads", "&") };
        let reason =
            format!("the graph {verb} bytes {bytes:?} of a buffer, which `replay` must be given by `{borrow}`");
        Err(Error::Graph { reason })
    }
}

impl Graph {
    /// Calls `work` with a recording handle to `stream`, and makes a graph of what it queues there.
    pub(crate) fn record(stream: &StreamCore, work: impl FnOnce(StreamCore) -> Result<()>) -> Result<Self> {
        fork::check()?;
        let recording = Recording(Arc::new(Recorder::open()));
        work(stream.with_recorder(recording.0.clone()))?;
        fork::check()?;
        let (steps, held) = recording.0.close();
        let home = stream.direct();
        let captured = Captured::new(&home, &steps)?;
        Ok(Self { captured, steps, summary: summarize(held), home })
    }

    /// Queues the graph's work on a stream of its device, and returns. With three replays in flight it first waits
    /// for the oldest.
    ///
    /// `memory` must lend all that the graph uses, mutably where it writes: `(&x, &mut y)`. Leave out buffers that have
    /// been dropped, which belong to the graph. A panic in one of the graph's kernels may poison all that the graph
    /// writes.
    ///
    /// # Errors
    ///
    /// If `memory` lacks something that the graph uses, or the stream is another device's.
    #[doc(alias = "hipGraphLaunch")]
    pub fn replay<'a>(&mut self, stream: &Stream, memory: impl Borrows<'a>) -> Result<()> {
        let _span = tracing::trace_span!("replay", steps = self.steps.len()).entered();
        let stream = stream.core();
        stream.require_running("a replay")?;
        if !Arc::ptr_eq(stream.context(), self.home.context()) {
            return Err(stream.context().unsupported(format!("a graph of {}", self.home.context().id())));
        }
        let mut borrows = Loans::default();
        memory.lend(&mut borrows);
        let lent = Lent::new(&borrows.uses);
        self.summary.iter().try_for_each(|held| lent.require(held))?;
        // SAFETY: each step was checked for this device when it was recorded, and its memory is held and borrowed.
        unsafe {
            match &mut self.captured {
                Some(captured) => captured.replay(stream, self.summary.iter().map(|held| held.access.clone())),
                None => self
                    .steps
                    .iter()
                    .try_for_each(|step| step.work.submit(stream.queue(), step.accesses.iter().cloned())),
            }
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", Device::of(&self.home)).field("steps", &self.steps.len()).finish()
    }
}
