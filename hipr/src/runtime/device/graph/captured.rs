//! A graph in the driver's own form.
//!
//! Its launches' hidden words are fixed, so they cannot use a stream's panic records, and two replays in flight could
//! not tell their panics apart. Changing where the records lie before each replay costs a tenth of a hundred small
//! kernels. So the graph is captured a few times over, each with records of its own, and the instances take turns.
//!
//! A panic may poison all that a replay writes, so a guarded kernel is left out after any panic in its replay. A replay
//! that goes on from the last one's output starts with a copy of that one's flag.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hipr_kernels::abi::{self, ANY_EARLIER, PANIC_RECORDS, PanicRecord};

use crate::runtime::backend::{Address, Dispatch, Graphs, Handle, Place};
use crate::runtime::common::{Result, fork, log_failure};
use crate::runtime::kernel::Kernel;
use crate::runtime::memory::{Buffer, Pinned, Step, StreamCore};
use crate::runtime::schedule::{Access, Accesses, DriverStream, GraphRecords, Mode, Operation, Work, queue, records};

/// The most replays of one graph that are in flight: enough to keep the device busy.
const INSTANCES: usize = 3;

pub(super) struct Captured {
    /// The first is the one whose turn is next.
    instances: Vec<Instance>,
    /// Whether a kernel among the steps must not run on poison.
    is_guarded: bool,
}

struct Instance {
    executable: Handle,
    /// An [`abi::Context`].
    state: Buffer<u8>,
    /// The memory of `records`.
    ring: Pinned<u8>,
    records: Arc<GraphRecords>,
    /// Whether `state` has ever been reset, and so points at the records.
    is_set_up: bool,
    /// Whether the flag in `state` may be set.
    is_flagged: bool,
}

impl Captured {
    /// Gives `None` if the steps are better queued one by one.
    pub fn new(home: &StreamCore, steps: &[Step]) -> Result<Option<Self>> {
        let assignment = Assignment::of(steps);
        // HIP runs a cooperative launch instead of capturing it.
        let is_cooperative = |step: &Step| matches!(step.work, Work::Launch(Dispatch { cooperative: true, .. }));
        let needs_host =
            |step: &Step| is_cooperative(step) || step.work.must_await_input(step.accesses.iter().cloned());
        let suitable = steps.len() > 1 && assignment.kernels.len() <= PANIC_RECORDS && !steps.iter().any(needs_host);
        let Some(graphs) = home.context().backend.graphs().filter(|_| suitable) else { return Ok(None) };
        let instances = (0..INSTANCES).map(|_| Instance::new(home, graphs, steps, &assignment));
        let is_guarded = steps.iter().any(|step| step.work.is_guarded());
        Ok(Some(Self { instances: instances.collect::<Result<_>>()?, is_guarded }))
    }

    /// Queues the next instance, once its last replay has ended.
    ///
    /// # Safety
    ///
    /// `stream` must be of the graph's device, and `accesses` must cover all that its steps touch.
    pub unsafe fn replay(&mut self, stream: &StreamCore, accesses: impl Accesses) -> Result<()> {
        self.instances.rotate_left(1);
        let [.., previous, instance] = &mut self.instances[..] else { unreachable!("there are several instances") };
        instance.own_accesses().try_for_each(|access| queue::settle(&access))?;
        instance.is_flagged |= instance.records.has_panicked.swap(false, Relaxed);
        let (queue, backend) = (stream.queue(), stream.queue().backend());
        // SAFETY: the records are pinned, and the replay that last used them has ended.
        unsafe { queue.records.attach(instance.records.address, instance.records.kernels.len()) };
        let operation = Operation::Replay {
            records: instance.records.clone(),
            previous: self.is_guarded.then(|| previous.records.clone()),
        };
        // SAFETY: the tracker orders the accesses, which cover the instance's own memory too. The previous instance's
        // flag is read only by a replay that follows it, and next written by one that conflicts with this.
        queue.submit(operation, accesses.chain(instance.own_accesses()), true, |admission| unsafe {
            let transfer = |transfer| backend.transfer(queue.stream.raw, transfer);
            if !instance.is_set_up || instance.is_flagged && !admission.continues_replay {
                instance.is_set_up = false;
                records::reset(instance.state(), instance.records.address).into_iter().try_for_each(transfer)?;
            }
            (instance.is_set_up, instance.is_flagged) = (true, admission.continues_replay);
            if admission.continues_replay {
                transfer(records::copy_flag(previous.state(), instance.state()))?;
            }
            backend.graphs().map_or(Ok(()), |graphs| graphs.launch_graph(queue.stream.raw, instance.executable))
        })
    }
}

impl Drop for Captured {
    /// Waits for every replay before any instance is dropped, since one may still read the flag of another.
    fn drop(&mut self) {
        self.instances.iter().for_each(Instance::outlast_replay);
    }
}

/// Which panic record each step of a graph writes.
struct Assignment {
    /// The kernel of each record.
    kernels: Vec<&'static Kernel>,
    /// The record of each step, or 0 for a step that cannot panic.
    records: Vec<usize>,
}

impl Assignment {
    /// Gives each launch a record of its own, or each kernel if there are too few for that.
    fn of(steps: &[Step]) -> Self {
        let must_share = steps.iter().filter_map(|step| step.work.kernel()).count() > PANIC_RECORDS;
        let mut kernels = Vec::<&Kernel>::new();
        let mut record = |kernel: &'static Kernel| {
            let shared = must_share.then(|| kernels.iter().position(|&known| ptr::eq(known, kernel))).flatten();
            shared.unwrap_or_else(|| {
                kernels.push(kernel);
                kernels.len() - 1
            })
        };
        let records = steps.iter().map(|step| step.work.kernel().map_or(0, &mut record)).collect();
        Self { kernels, records }
    }
}

impl Instance {
    fn new(home: &StreamCore, graphs: &dyn Graphs, steps: &[Step], assignment: &Assignment) -> Result<Self> {
        let kernels = &assignment.kernels;
        // SAFETY: the first replay resets it, and only kernels read it.
        let state = unsafe { Buffer::uninit(home, Place::Device, size_of::<abi::Context>()) }?;
        let ring = Pinned::zeros(home, kernels.len() * size_of::<PanicRecord>())?;
        let address = ring.view().span.address();
        let is_check =
            |step: &Step| step.work.kernel().is_some() && !step.accesses.iter().any(Access::is_kernel_output);
        let has_check = steps.iter().any(is_check);
        let records =
            Arc::new(GraphRecords { address, kernels: kernels.clone(), has_check, has_panicked: false.into() });
        let (backend, capture) = (&*home.context().backend, DriverStream::new(&home.context().backend)?);
        // A ticket is not 0, and picks a record by its remainder.
        let hidden =
            |record| records::hidden(state.view().span.address(), (PANIC_RECORDS + record) as u32, ANY_EARLIER);
        let mut assigned = steps.iter().zip(&assignment.records);
        // SAFETY: the stream is new, nothing runs during a capture, and the steps were checked for this device.
        let executable = unsafe {
            graphs.begin_capture(capture.raw)?;
            let sent = assigned.try_for_each(|(step, record)| step.work.send(backend, capture.raw, &hidden(record)));
            let executable = graphs.end_capture(capture.raw);
            if let (Err(_), Ok(unfinished)) = (&sent, &executable) {
                log_failure(graphs.destroy_graph(*unfinished));
            }
            sent.and(executable)?
        };
        Ok(Self { executable, state, ring, records, is_set_up: false, is_flagged: false })
    }

    fn state(&self) -> Address {
        self.state.view().span.address()
    }

    fn outlast_replay(&self) {
        if !fork::is_child() {
            self.own_accesses().for_each(|access| queue::outlast(&access));
        }
    }

    fn own_accesses(&self) -> impl Iterator<Item = Access> + Clone + use<> {
        [self.state.view(), self.ring.view()].map(|view| view.span.access(Mode::Overwrite)).into_iter().flatten()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(graphs) = self.state.view().span.home().context().backend.graphs().filter(|_| !fork::is_child()) {
            // SAFETY: the graph is ours. It was never replayed, or else `Captured` has waited for its replays.
            log_failure(unsafe { graphs.destroy_graph(self.executable) });
        }
    }
}
