//! Several processes, each with a device, joined by MPI.

use std::{fmt, mem};

use bytemuck::Pod;
use hipr_kernels::DeviceCopy;
use mpi::topology::{Communicator, Process, SimpleCommunicator};
use mpi::traits::{Destination, Source};
use mpi::{Count, Rank};

use crate::runtime::common::{Error, Result};
use crate::runtime::device::{Device, Download, Stream, choice};
use crate::runtime::memory::{View, ViewMut};
use crate::runtime::schedule::output;

impl Device {
    /// Opens a device for this MPI rank, so that the ranks on one machine share out its GPUs. All ranks must call it.
    ///
    /// The ranks on a machine are assigned, round robin, to the GPUs of the driver and kind that [`best`](Self::best)
    /// would choose. If `HIPR_DEVICE` ends in a device's number, that device is opened instead.
    ///
    /// # Errors
    ///
    /// If the device cannot be opened.
    pub fn for_rank(ranks: &impl Communicator) -> Result<Self> {
        let turn = ranks.split_shared(ranks.rank()).rank().unsigned_abs() as usize;
        let (driver, named) = choice::chosen()?;
        driver.open(named.or_else(|| choice::best_devices(&driver).into_iter().cycle().nth(turn)).unwrap_or(0))
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "ranks exchange elements as bytes, so all must be little-endian");

/// Exchanges parts of buffers with other MPI ranks while the device goes on computing, as in a stencil's halo exchange.
///
/// In each round a rank [`send`](Self::send)s, launches the work that needs nothing from the others, and then
/// [`receive`](Self::receive)s. The elements go through the host on a stream of their own, so any MPI library will do.
///
/// ```no_run
/// use hipr::{Device, Exchange};
/// use mpi::traits::Communicator;
///
/// # fn main() -> hipr::Result<()> {
/// let universe = mpi::initialize().expect("nothing else starts MPI");
/// let world = universe.world();
/// let (me, ranks) = (world.rank(), world.size());
/// let gpu = Device::for_rank(&world)?;
/// let (mine, mut theirs) = (gpu.filled(100, me)?, gpu.zeros(100)?);
///
/// let mut exchange = Exchange::new(&gpu, &world)?;
/// exchange.send((me + 1) % ranks, &mine)?;
/// // Kernels launched here run while the elements travel.
/// exchange.receive([((me + ranks - 1) % ranks, theirs.view_mut())])?;
/// # Ok(()) }
/// ```
///
/// Like any communicator, it must be dropped before MPI is finalised.
pub struct Exchange<T> {
    /// A duplicate of the user's communicator, so that the user's messages are never mistaken for the exchange's.
    ranks: SimpleCommunicator,
    stream: Stream,
    /// The downloads that `send` has started, each with the MPI rank that `receive` will pass it to.
    outgoing: Vec<(Rank, Download<T>)>,
}

impl<T: DeviceCopy + Pod> Exchange<T> {
    /// Creates an exchange among the MPI ranks of a communicator, for buffers of `device`. All ranks must call it.
    ///
    /// # Errors
    ///
    /// If the driver will not make a stream.
    pub fn new(device: &Device, ranks: &impl Communicator) -> Result<Self> {
        Ok(Self { ranks: ranks.duplicate(), stream: device.stream()?, outgoing: Vec::new() })
    }

    /// Starts to send elements to an MPI rank, as they are after the work queued so far, and returns at once.
    ///
    /// The elements leave this process only in the next [`receive`](Self::receive), so a rank that expects no message
    /// must still call `receive`.
    ///
    /// # Errors
    ///
    /// If there is no such rank, the elements are another device's, or they take 2 GiB or more.
    pub fn send<'a>(&mut self, to: Rank, elements: impl Into<View<'a, T>>) -> Result<()> {
        self.process(to)?;
        let elements = elements.into();
        let bytes = elements.len() * size_of::<T>();
        if Count::try_from(bytes).is_err() {
            return Err(refusal(format!("a message of {bytes} bytes is over MPI's limit of {}", Count::MAX)));
        }
        self.outgoing.push((to, self.stream.download(elements)?));
        Ok(())
    }

    /// Ends a round: passes on all that was sent, and fills each view with the next message from its rank.
    ///
    /// It waits for the messages and for the work that the sent elements come from, and for no other work. Two messages
    /// from one rank arrive in the order that they were sent. No order of ranks can deadlock.
    ///
    /// # Errors
    ///
    /// If there is no such rank, a message is not as long as its view, or sent elements come from a launch that
    /// panicked. Such elements are replaced by an empty message, so that their receiver fails too and does not wait for
    /// ever.
    pub fn receive<'a>(&mut self, incoming: impl IntoIterator<Item = (Rank, ViewMut<'a, T>)>) -> Result<()> {
        let outgoing = mem::take(&mut self.outgoing).into_iter().map(|(to, download)| (to, download.wait()));
        let outgoing: Vec<_> = outgoing.collect();
        let arrived = mpi::request::scope(|scope| {
            let sends = outgoing.iter().map(|(to, elements)| {
                let bytes: &[u8] = bytemuck::cast_slice(elements.as_deref().unwrap_or_default());
                mpi::request::WaitGuard::from(self.ranks.process_at_rank(*to).immediate_send(scope, bytes))
            });
            let _sends: Vec<_> = sends.collect();
            // Every message is taken even after a failure, or its sender might never return.
            incoming.into_iter().map(|(from, view)| self.take(from, view)).collect::<Vec<_>>()
        });
        outgoing.into_iter().map(|(_, elements)| elements.map(drop)).chain(arrived).collect()
    }

    /// Receives the next message from the MPI rank `from`, and queues its copy to `to`.
    fn take(&self, from: Rank, to: ViewMut<'_, T>) -> Result<()> {
        let (bytes, _) = self.process(from)?.receive_vec::<u8>();
        let (sent, expected) = (bytes.len(), to.len() * size_of::<T>());
        if sent != expected {
            let cause = if sent == 0 { ": its own work may have failed" } else { "" };
            return Err(refusal(format!("rank {from} sent {sent} bytes for a view of {expected}{cause}")));
        }
        let mut staging = self.stream.pinned_zeros::<T>(to.len())?;
        bytemuck::cast_slice_mut(staging.as_mut_slice()?).copy_from_slice(&bytes);
        self.stream.copy(&staging, to)
    }

    fn process(&self, rank: Rank) -> Result<Process<'_>> {
        match self.ranks.size() {
            size if (0..size).contains(&rank) => Ok(self.ranks.process_at_rank(rank)),
            size => Err(refusal(format!("there is no rank {rank} among {size}"))),
        }
    }
}

fn refusal(reason: String) -> Error {
    Error::InvalidArgument { action: "exchange elements", reason }
}

impl<T> Drop for Exchange<T> {
    /// Prints a warning for each message that [`receive`](Self::receive) has not passed on. Sending one here could wait
    /// for ever, if its receiver has given up too.
    fn drop(&mut self) {
        for (to, _) in &self.outgoing {
            output::print_unreported(&refusal(format!(
                "an `Exchange` was dropped before `receive` passed on a message to rank {to}"
            )));
        }
    }
}

impl<T> fmt::Debug for Exchange<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("stream", &self.stream).field("unsent", &self.outgoing.len()).finish()
    }
}
