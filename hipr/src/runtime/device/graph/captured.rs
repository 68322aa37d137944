//! A graph in the driver's own form.
//!
//! A captured launch's hidden words are fixed, so it cannot use its stream's panic records, and two replays in flight
//! could not tell their panics apart. Pointing the graph at new records before each replay would add a tenth to the
//! time of a hundred small kernels. So the graph is captured a few times over. Each of these *executables* has records
//! of its own, and they take turns.
//!
//! A panic may poison all that a replay writes, so a guarded kernel is skipped after any panic in its replay. A replay
//! whose input comes from the previous replay starts with a copy of that replay's panic flag.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hipr_kernels::abi::{self, ANY_EARLIER, PANIC_RECORDS, PanicRecord};

use crate::runtime::backend::{Address, Dispatch, Graphs, Handle, Place};
use crate::runtime::common::{Result, fork, log_failure};
use crate::runtime::kernel::Kernel;
use crate::runtime::memory::{Buffer, Pinned, Step, StreamCore};
use crate::runtime::schedule::{Access, Accesses, DriverStream, GraphRecords, Mode, Operation, Work, queue, records};

/// The number of executables of each graph, and so the most replays in flight. It is enough to keep the device busy.
const EXECUTABLES: usize = 3;

/// A graph that the driver has captured and can launch as a whole.
pub(super) struct Captured {
    /// The executables, in the order in which they will next be replayed.
    executables: Vec<Executable>,
    /// Whether a kernel among the steps must not run on poison.
    is_guarded: bool,
}

/// One instantiated copy of the graph, with its own panic flag and panic records.
struct Executable {
    /// The `hipGraphExec_t` or `CUgraphExec`.
    handle: Handle,
    /// The device memory of the [`abi::Context`] that its launches use.
    state: Buffer<u8>,
    /// The pinned memory that `records` points at.
    ring: Pinned<u8>,
    records: Arc<GraphRecords>,
    /// Whether `state` has ever been reset, and so points at the records.
    is_set_up: bool,
    /// Whether the panic flag in `state` may be set.
    is_flagged: bool,
}

impl Captured {
    /// Captures `steps`. Returns `None` if the driver has no graphs, or the steps cannot be captured or are too few to
    /// be worth it. The caller must then queue them one by one.
    pub fn new(home: &StreamCore, steps: &[Step]) -> Result<Option<Self>> {
        let assignment = Assignment::of(steps);
        // HIP runs a cooperative launch instead of capturing it.
        let is_cooperative = |step: &Step| matches!(step.work, Work::Launch(Dispatch { cooperative: true, .. }));
        let needs_host =
            |step: &Step| is_cooperative(step) || step.work.must_await_input(step.accesses.iter().cloned());
        let suitable = steps.len() > 1 && assignment.kernels.len() <= PANIC_RECORDS && !steps.iter().any(needs_host);
        let Some(graphs) = home.context().backend.graphs().filter(|_| suitable) else { return Ok(None) };
        let executables = (0..EXECUTABLES).map(|_| Executable::new(home, graphs, steps, &assignment));
        let is_guarded = steps.iter().any(|step| step.work.is_guarded());
        Ok(Some(Self { executables: executables.collect::<Result<_>>()?, is_guarded }))
    }

    /// Waits until the next executable's previous replay has ended, and queues it again.
    ///
    /// # Safety
    ///
    /// `stream` must be of the graph's device, and `accesses` must cover all that its steps touch.
    pub unsafe fn replay(&mut self, stream: &StreamCore, accesses: impl Accesses) -> Result<()> {
        self.executables.rotate_left(1);
        let [.., previous, executable] = &mut self.executables[..] else {
            unreachable!("there are several executables")
        };
        executable.own_accesses().try_for_each(|access| queue::wait_for_conflicts(&access))?;
        executable.is_flagged |= executable.records.has_panicked.swap(false, Relaxed);
        let queue = stream.queue();
        let backend = stream.queue().backend();
        // SAFETY: the records are pinned, and the replay that last used them has ended.
        unsafe { queue.records.attach(executable.records.address, executable.records.kernels.len()) };
        let operation = Operation::Replay {
            records: executable.records.clone(),
            previous: self.is_guarded.then(|| previous.records.clone()),
        };
        // SAFETY: the tracker orders the accesses, which cover the executable's own memory too. The previous
        // executable's flag is read only by a replay that is ordered after it, and is next written by a replay that
        // conflicts with this one.
        queue.submit(operation, accesses.chain(executable.own_accesses()), true, |admission| unsafe {
            let transfer = |transfer| backend.transfer(queue.stream.raw, transfer);
            if !executable.is_set_up || executable.is_flagged && !admission.continues_replay {
                executable.is_set_up = false;
                records::reset(executable.state(), executable.records.address).into_iter().try_for_each(transfer)?;
            }
            (executable.is_set_up, executable.is_flagged) = (true, admission.continues_replay);
            if admission.continues_replay {
                transfer(records::copy_flag(previous.state(), executable.state()))?;
            }
            backend.graphs().map_or(Ok(()), |graphs| graphs.launch_graph(queue.stream.raw, executable.handle))
        })
    }
}

impl Drop for Captured {
    /// Waits for every replay before any executable is dropped, since one may still read the panic flag of another.
    fn drop(&mut self) {
        self.executables.iter().for_each(Executable::wait_for_replay);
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
    /// Assigns each launch a record of its own. If there are more than [`PANIC_RECORDS`] launches, those of one kernel
    /// share a record.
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

impl Executable {
    /// Allocates a context and panic records, and captures `steps` on a temporary stream with hidden words that point
    /// at them.
    fn new(home: &StreamCore, graphs: &dyn Graphs, steps: &[Step], assignment: &Assignment) -> Result<Self> {
        let kernels = &assignment.kernels;
        // SAFETY: the first replay resets the context before any kernel runs, and only kernels read it.
        let state = unsafe { Buffer::uninit(home, Place::Device, size_of::<abi::Context>()) }?;
        let ring = Pinned::zeros(home, kernels.len() * size_of::<PanicRecord>())?;
        let address = ring.view().span.address();
        let is_check =
            |step: &Step| step.work.kernel().is_some() && !step.accesses.iter().any(Access::is_kernel_output);
        let has_check = steps.iter().any(is_check);
        let records =
            Arc::new(GraphRecords { address, kernels: kernels.clone(), has_check, has_panicked: false.into() });
        let backend = &*home.context().backend;
        let capture = DriverStream::new(&home.context().backend)?;
        // A kernel finds its record at its ticket modulo `PANIC_RECORDS`, and a ticket must not be 0.
        let hidden =
            |record| records::hidden(state.view().span.address(), (PANIC_RECORDS + record) as u32, ANY_EARLIER);
        let mut assigned = steps.iter().zip(&assignment.records);
        // SAFETY: the stream is new, nothing runs during a capture, and the steps were checked for this device.
        let handle = unsafe {
            graphs.begin_capture(capture.raw)?;
            let sent = assigned.try_for_each(|(step, record)| step.work.send(backend, capture.raw, &hidden(record)));
            let handle = graphs.end_capture(capture.raw);
            if let (Err(_), Ok(unfinished)) = (&sent, &handle) {
                log_failure(graphs.destroy_graph(*unfinished));
            }
            sent.and(handle)?
        };
        Ok(Self { handle, state, ring, records, is_set_up: false, is_flagged: false })
    }

    fn state(&self) -> Address {
        self.state.view().span.address()
    }

    /// Blocks until the executable's last replay has been retired.
    fn wait_for_replay(&self) {
        if !fork::is_child() {
            self.own_accesses().for_each(|access| queue::wait_for_conflicts_or_print(&access));
        }
    }

    /// The accesses that a replay makes to the executable's context and panic records.
    fn own_accesses(&self) -> impl Iterator<Item = Access> + Clone + use<> {
        [self.state.view(), self.ring.view()].map(|view| view.span.access(Mode::Overwrite)).into_iter().flatten()
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if let Some(graphs) = self.state.view().span.home().context().backend.graphs().filter(|_| !fork::is_child()) {
            // SAFETY: `self` owns the graph. It was never replayed, or else `Captured` has waited for its replays.
            log_failure(unsafe { graphs.destroy_graph(self.handle) });
        }
    }
}
