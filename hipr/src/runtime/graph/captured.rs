//! A graph in the driver's own form.
//!
//! Its launches' hidden words are fixed, so they cannot use a stream's panic records. The graph has a ring of its own,
//! with a row for each replay in flight and a record in it for each kernel. A replay first points the graph's
//! [`abi::Context`] at its row.

use std::ptr;
use std::sync::Arc;

use hipr_kernels::abi::{self, PANIC_RECORDS, PanicRecord};

use super::Step;
use crate::runtime::backend::{Address, Dispatch, Handle, Place};
use crate::runtime::kernel::Kernel;
use crate::runtime::queue::{self, Channel};
use crate::runtime::tracker::{Access, Mode, Operation};
use crate::runtime::work::Work;
use crate::runtime::{Buffer, Pinned, Result, Stream, log_failure, panics};

/// The most replays of one graph that are in flight.
const ROWS: usize = 128;

pub(super) struct Captured {
    executable: Handle,
    kernels: Arc<[&'static Kernel]>,
    state: Buffer<u8>,
    ring: Pinned<u8>,
    /// What the steps use, then the state, which keeps replays from overlapping, then the last replay's row.
    accesses: Vec<Access>,
    /// The row that the state points at, if that is known.
    row: Option<Address>,
    replays: usize,
}

impl Captured {
    /// Gives `None` if the steps are better queued one by one.
    pub fn new(home: &Stream, steps: &[Step], accesses: impl Iterator<Item = Access>) -> Result<Option<Self>> {
        let mut kernels: Vec<&Kernel> = Vec::new();
        let mut column = |kernel: &'static Kernel| {
            kernels.iter().position(|&known| ptr::eq(known, kernel)).unwrap_or_else(|| {
                kernels.push(kernel);
                kernels.len() - 1
            })
        };
        let columns: Vec<_> = steps.iter().map(|step| step.work.kernel().map_or(0, &mut column)).collect();
        // HIP runs a cooperative launch instead of capturing it.
        let is_cooperative = |step: &Step| matches!(step.work, Work::Launch(Dispatch { cooperative: true, .. }));
        let suitable = steps.len() > 1 && kernels.len() <= PANIC_RECORDS && !steps.iter().any(is_cooperative);
        let backend = &*home.context().backend;
        let Some(graphs) = backend.graphs().filter(|_| suitable) else { return Ok(None) };

        // SAFETY: the first replay clears it, and only kernels read it.
        let state = unsafe { Buffer::uninit(home, Place::Device, size_of::<abi::Context>()) }?;
        let ring = home.pinned_zeros(ROWS * kernels.len().max(1) * size_of::<PanicRecord>())?;
        let (address, channel) = (state.view().span.address(), Channel::new(home.context())?);
        // SAFETY: the stream is new, nothing runs during a capture, and the steps were checked for this device.
        let executable = unsafe {
            graphs.begin_capture(channel.raw)?;
            let sent = backend.transfer(channel.raw, panics::lower_flag(address)).and_then(|()| {
                let hidden = |column| [address as u64, (PANIC_RECORDS + column) as u64];
                steps.iter().zip(columns).try_for_each(|(step, c)| step.work.send(backend, channel.raw, &hidden(c)))
            });
            let executable = graphs.end_capture(channel.raw);
            if let (Err(_), Ok(unfinished)) = (&sent, &executable) {
                log_failure(graphs.destroy_graph(*unfinished));
            }
            sent.and(executable)?
        };
        let own = [state.view().span, ring.view().span].map(|span| span.access(Mode::Overwrite));
        let accesses = accesses.chain(own.into_iter().flatten()).collect();
        Ok(Some(Self { executable, kernels: kernels.into(), state, ring, accesses, row: None, replays: 0 }))
    }

    pub fn replay(&mut self, stream: &Stream) -> Result<()> {
        let row_bytes = self.ring.len() / ROWS;
        let start = self.replays % ROWS * row_bytes;
        if let Some(row) = self.accesses.last_mut() {
            row.bytes = start..start + row_bytes;
            queue::settle(row)?;
        }
        self.replays += 1;

        let (state, row) = (self.state.view().span.address(), self.ring.view().span.address() + start);
        let (queue, backend) = (stream.queue(), stream.queue().backend());
        // SAFETY: the row is pinned, and the replay that last used it has ended.
        unsafe { queue.records.attach(row, self.kernels.len()) };
        queue.submit(Operation::Replay(row, self.kernels.clone()), &self.accesses, false, |_| {
            let [low, high] = panics::point(state, row);
            let fills = match self.row.take() {
                None => &[panics::clear(state), low, high][..],
                Some(last) if last as u64 >> 32 != row as u64 >> 32 => &[low, high],
                Some(_) => &[low],
            };
            // SAFETY: the tracker orders the accesses, which cover the state and all that the steps touch.
            unsafe {
                fills.iter().try_for_each(|&fill| backend.transfer(queue.channel.raw, fill))?;
                self.row = Some(row);
                backend.graphs().map_or(Ok(()), |graphs| graphs.launch_graph(queue.channel.raw, self.executable))
            }
        })
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        self.ring.view().span.access(Mode::Overwrite).iter().for_each(queue::outlast);
        if let Some(graphs) = self.state.device().context().backend.graphs() {
            // SAFETY: the graph is ours, and its replays have ended.
            log_failure(unsafe { graphs.destroy_graph(self.executable) });
        }
    }
}
