//! Work that is recorded once and replayed many times.
//!
//! Recording only lists the work. If the driver has graphs, the list is then captured into one, whose replay is a
//! single operation to the tracker. Otherwise a replay queues each step again.

mod captured;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex};

use captured::Captured;

use super::argument::Arguments;
use super::memory::{Allocation, Use};
use super::tracker::{Access, MemoryId, Mode, contains};
use super::work::Work;
use super::{Borrows, Error, Result, Stream, lock};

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
    captured: Option<Captured>,
    steps: Vec<Step>,
    /// What a replay does to memory, taken as one operation.
    summary: Vec<Held>,
    home: Stream,
}

struct Step {
    work: Work<'static>,
    accesses: Vec<Access>,
}

/// An access that keeps its memory alive.
struct Held {
    allocation: Arc<Allocation>,
    access: Access,
}

/// What a stream that is recording has been given, until that ends.
pub(super) struct Recorder(Mutex<Option<(Vec<Step>, Vec<Held>)>>);

impl Recorder {
    pub fn is_open(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// Adds a step, unless the recording has ended.
    pub fn add(&self, work: &Work<'_>, uses: &[Use<'_>]) -> bool {
        let Some((steps, held)) = &mut *lock(&self.0) else { return false };
        steps.push(Step { work: work.to_owned(), accesses: uses.iter().filter_map(Use::access).collect() });
        for (usage, access) in uses.iter().filter_map(|usage| Some((usage, usage.access()?))) {
            held.push_mut(Held { allocation: usage.span.allocation.clone(), access }).counter().fetch_add(1, Relaxed);
        }
        true
    }

    fn close(&self) -> (Vec<Step>, Vec<Held>) {
        let (steps, held) = lock(&self.0).take().unwrap_or_default();
        held.iter().for_each(|held| _ = held.counter().fetch_sub(1, Relaxed));
        (steps, held)
    }
}

/// Ends a recording even if the user's code fails or panics.
struct Recording(Arc<Recorder>);

impl Drop for Recording {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Stream {
    /// Makes a graph of what `work` queues on the stream that it is given. None of that runs until it is replayed.
    ///
    /// A buffer that `work` makes is set to its first contents again by each replay. Until `work` returns, the host
    /// cannot wait on that stream, read memory that the graph writes, or write memory that it uses.
    ///
    /// # Errors
    ///
    /// Those of `work`, and if the driver refuses.
    #[doc(alias = "hipStreamBeginCapture", alias = "hipGraphInstantiate")]
    pub fn record(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        let recording = Recording(Arc::new(Recorder(Mutex::new(Some(Default::default())))));
        work(&self.with_recorder(Some(recording.0.clone())))?;
        let (steps, held) = recording.0.close();
        let (home, summary) = (self.direct(), summarize(held));
        let captured = Captured::new(&home, &steps)?;
        Ok(Graph { captured, steps, summary, home })
    }
}

/// Drops the accesses that add nothing to earlier ones. Reading what the graph itself has overwritten is no input.
fn summarize(held: Vec<Held>) -> Vec<Held> {
    let mut kept = BTreeMap::<MemoryId, Vec<Held>>::new();
    for next in held {
        let earlier = kept.entry(next.access.memory).or_default();
        let Access { bytes, mode, .. } = &next.access;
        if !earlier.iter().any(|Held { access, .. }| access.mode >= *mode && contains(&access.bytes, bytes)) {
            earlier.push(next);
        }
    }
    kept.into_values().flatten().collect()
}

impl Graph {
    /// Queues the graph's work on a stream of its device, and returns. With three replays in flight it first waits
    /// for the oldest.
    ///
    /// `memory` lends all that the graph uses, mutably where it writes: `(&x, &mut y)`. Buffers that have been dropped
    /// belong to the graph and are left out. A panic in one of its kernels may poison all that the graph writes.
    ///
    /// # Errors
    ///
    /// If something is not lent, or the stream is another device's.
    #[doc(alias = "hipGraphLaunch")]
    pub fn replay<'a>(&mut self, stream: &Stream, memory: impl Borrows<'a>) -> Result<()> {
        let _span = tracing::trace_span!("replay", steps = self.steps.len()).entered();
        stream.refuse_while_recording("a replay")?;
        if stream.device() != self.home.device() {
            return Err(stream.context().unsupported(format!("a graph of {}", self.home.context().id())));
        }
        let mut lent = Arguments::new();
        memory.lend(&mut lent);
        self.summary.iter().try_for_each(|held| held.require(&lent.uses))?;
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

impl Held {
    fn counter(&self) -> &AtomicUsize {
        &self.allocation.recorded_uses[usize::from(self.access.mode != Mode::Read)]
    }

    fn require(&self, lent: &[Use<'_>]) -> Result<()> {
        let (Access { bytes, mode, .. }, writes) = (&self.access, self.access.mode != Mode::Read);
        let lends = |usage: &Use<'_>| {
            Arc::ptr_eq(usage.span.allocation, &self.allocation)
                && contains(&usage.span.range(), bytes)
                && usage.mode >= Mode::Modify.min(*mode)
        };
        if lent.iter().any(lends) || self.allocation.orphaned.load(Acquire) {
            return Ok(());
        }
        let (verb, borrow) = if writes { ("writes", "&mut") } else { ("reads", "&") };
        let reason =
            format!("the graph {verb} bytes {bytes:?} of a buffer, which `replay` must be given by `{borrow}`");
        Err(Error::Graph { reason })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", self.home.device()).field("steps", &self.steps.len()).finish()
    }
}
