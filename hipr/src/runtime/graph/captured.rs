//! A graph in the driver's own form.
//!
//! Its launches' hidden words are fixed, so they cannot use a stream's panic records, and two replays in flight could
//! not tell their panics apart. Changing where the records lie before each replay costs a tenth of a hundred small
//! kernels. So the graph is captured a few times over, each with records of its own, and the instances take turns.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hipr_kernels::abi::{self, PANIC_RECORDS, PanicRecord};

use super::Step;
use crate::runtime::backend::{Dispatch, Graphs, Handle, Place};
use crate::runtime::kernel::Kernel;
use crate::runtime::panics::{self, GraphRecords};
use crate::runtime::queue::{self, Channel};
use crate::runtime::tracker::{Access, Accesses, Mode, Operation};
use crate::runtime::work::Work;
use crate::runtime::{Buffer, Pinned, Result, Stream, log_failure};

/// The most replays of one graph that are in flight: enough to keep the device busy.
const INSTANCES: usize = 3;

/// The instances, starting with the one whose turn is next.
pub(super) struct Captured(Vec<Instance>);

struct Instance {
    executable: Handle,
    /// An [`abi::Context`].
    state: Buffer<u8>,
    /// The memory of `records`.
    ring: Pinned<u8>,
    records: Arc<GraphRecords>,
}

impl Captured {
    /// Gives `None` if the steps are better queued one by one.
    pub fn new(home: &Stream, steps: &[Step]) -> Result<Option<Self>> {
        let mut kernels: Vec<&Kernel> = Vec::new();
        for kernel in steps.iter().filter_map(|step| step.work.kernel()) {
            if position(&kernels, kernel).is_none() {
                kernels.push(kernel);
            }
        }
        // HIP runs a cooperative launch instead of capturing it.
        let is_cooperative = |step: &Step| matches!(step.work, Work::Launch(Dispatch { cooperative: true, .. }));
        let needs_host =
            |step: &Step| is_cooperative(step) || step.work.must_await_input(step.accesses.iter().cloned());
        let suitable = steps.len() > 1 && kernels.len() <= PANIC_RECORDS && !steps.iter().any(needs_host);
        let Some(graphs) = home.context().backend.graphs().filter(|_| suitable) else { return Ok(None) };
        let instances = (0..INSTANCES).map(|_| Instance::new(home, graphs, steps, &kernels));
        Ok(Some(Self(instances.collect::<Result<_>>()?)))
    }

    /// Queues the next instance, once its last replay has ended.
    ///
    /// # Safety
    ///
    /// `stream` must be of the graph's device, and `accesses` must cover all that its steps touch.
    pub unsafe fn replay(&mut self, stream: &Stream, accesses: impl Accesses) -> Result<()> {
        self.0.rotate_left(1);
        let instance = &self.0[INSTANCES - 1];
        instance.own_accesses().try_for_each(|access| queue::settle(&access))?;
        let clean = instance.records.clean.swap(false, Relaxed);
        let (queue, backend) = (stream.queue(), stream.queue().backend());
        // SAFETY: the records are pinned, and the replay that last used them has ended.
        unsafe { queue.records.attach(instance.records.address, instance.records.kernels.len()) };
        let operation = Operation::Replay(instance.records.clone());
        // SAFETY: the tracker orders the accesses, which cover the instance's own memory too.
        queue.submit(operation, accesses.chain(instance.own_accesses()), true, |_| unsafe {
            if !clean {
                let reset = panics::reset(instance.state.view().span.address(), instance.records.address);
                reset.into_iter().try_for_each(|fill| backend.transfer(queue.channel.raw, fill))?;
            }
            backend.graphs().map_or(Ok(()), |graphs| graphs.launch_graph(queue.channel.raw, instance.executable))
        })
    }
}

fn position(kernels: &[&Kernel], kernel: &Kernel) -> Option<usize> {
    kernels.iter().position(|&known| ptr::eq(known, kernel))
}

impl Instance {
    fn new(home: &Stream, graphs: &dyn Graphs, steps: &[Step], kernels: &[&'static Kernel]) -> Result<Self> {
        // SAFETY: the first replay resets it, and only kernels read it.
        let state = unsafe { Buffer::uninit(home, Place::Device, size_of::<abi::Context>()) }?;
        let ring = home.pinned_zeros(kernels.len() * size_of::<PanicRecord>())?;
        let address = ring.view().span.address();
        let records = Arc::new(GraphRecords { address, kernels: kernels.to_vec(), clean: false.into() });
        let (backend, channel) = (&*home.context().backend, Channel::new(home.context())?);
        // A ticket is not 0, and picks a record by its remainder.
        let hidden = |step: &Step| {
            let record = step.work.kernel().and_then(|kernel| position(kernels, kernel)).unwrap_or(0);
            [state.view().span.address() as u64, (PANIC_RECORDS + record) as u64]
        };
        // SAFETY: the stream is new, nothing runs during a capture, and the steps were checked for this device.
        let executable = unsafe {
            graphs.begin_capture(channel.raw)?;
            let sent = steps.iter().try_for_each(|step| step.work.send(backend, channel.raw, &hidden(step)));
            let executable = graphs.end_capture(channel.raw);
            if let (Err(_), Ok(unfinished)) = (&sent, &executable) {
                log_failure(graphs.destroy_graph(*unfinished));
            }
            sent.and(executable)?
        };
        Ok(Self { executable, state, ring, records })
    }

    fn own_accesses(&self) -> impl Iterator<Item = Access> + Clone {
        [self.state.view(), self.ring.view()].into_iter().filter_map(|view| view.span.access(Mode::Overwrite))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.own_accesses().for_each(|access| queue::outlast(&access));
        if let Some(graphs) = self.state.device().context().backend.graphs() {
            // SAFETY: the graph is ours, and its replays have ended.
            log_failure(unsafe { graphs.destroy_graph(self.executable) });
        }
    }
}
