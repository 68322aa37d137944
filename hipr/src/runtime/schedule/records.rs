//! The memory in which a stream's launches report their panics and leave what they print.

use std::mem::offset_of;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hipr_kernels::abi::{self, Ancestors, Output, OutputCounters, PANIC_RECORDS, PanicKind, PanicRecord};

use super::output;
use super::ticket::{TICKET_PERIOD, Ticket};
use crate::runtime::backend::{Address, Backend, Hidden, Pattern, Place, Transfer, pointer};
use crate::runtime::common::{Error, Result, log_failure};
use crate::runtime::kernel::Kernel;

const RING_BYTES: usize = PANIC_RECORDS * size_of::<PanicRecord>();
const STATE_BYTES: usize = size_of::<abi::Context>();
const ANCESTORS_BYTES: usize = PANIC_RECORDS * size_of::<Ancestors>();
const PINNED_BYTES: usize = RING_BYTES + ANCESTORS_BYTES + size_of::<Output>();
const DEVICE_BYTES: usize = STATE_BYTES + size_of::<OutputCounters>();

/// The addresses of one stream's panic records, and of the state that goes with them.
///
/// There are two allocations, one that the host reads without a copy and one for the device's atomics.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Records {
    /// Pinned memory: a ring of [`PanicRecord`]s, then a ring of [`Ancestors`], then the stream's [`Output`].
    ring: Address,
    /// Device memory: the [`abi::Context`], which points at the ring, and then the [`OutputCounters`].
    state: Address,
}

impl Records {
    /// Allocates one stream's records by calling `allocate`, which must take the memory from `backend`. The records
    /// must be [cleared](Self::clear) before use.
    pub fn allocate(backend: &dyn Backend, allocate: impl Fn(Place, usize) -> Result<Address>) -> Result<Self> {
        let ring = allocate(Place::Pinned, PINNED_BYTES)?;
        let state = allocate(Place::Device, DEVICE_BYTES).inspect_err(|_| {
            // SAFETY: nothing has used the ring.
            log_failure(unsafe { backend.free(Place::Pinned, ring, PINNED_BYTES) });
        })?;
        Ok(Self { ring, state })
    }

    /// Zeroes the pinned memory, and points each record at the stream's output. The state in device memory is garbage
    /// until the fills from [`reset`](Self::reset) have run.
    ///
    /// # Safety
    ///
    /// No launch may be using the records.
    pub unsafe fn clear(self) {
        // SAFETY: the ring was allocated with `PINNED_BYTES`, and the caller guarantees that no launch is using it.
        unsafe {
            pointer::<u8>(self.ring).write_bytes(0, PINNED_BYTES);
            (*self.output()).counters = pointer(self.state + STATE_BYTES);
            self.attach(self.ring, PANIC_RECORDS);
        }
    }

    /// Frees both allocations.
    ///
    /// # Safety
    ///
    /// Nothing may use the records any more.
    pub unsafe fn free(self, backend: &dyn Backend) {
        // SAFETY: `allocate` made both with these sizes, and the caller guarantees that nothing uses them.
        unsafe {
            log_failure(backend.free(Place::Pinned, self.ring, PINNED_BYTES));
            log_failure(backend.free(Place::Device, self.state, DEVICE_BYTES));
        }
    }

    /// Returns the fills that bring the stream's [`abi::Context`] to its initial state.
    pub fn reset(self) -> [Transfer; 3] {
        reset(self.state, self.ring)
    }

    /// Returns the fill that zeroes the [`OutputCounters`]. Only a new stream may run it.
    pub fn reset_output(self) -> Transfer {
        Transfer::Fill {
            to: self.state + STATE_BYTES,
            pattern: Pattern::U32(0),
            count: size_of::<OutputCounters>() / 4,
        }
    }

    fn output(self) -> *mut Output {
        pointer(self.ring + RING_BYTES + ANCESTORS_BYTES)
    }

    /// Points the `count` panic records at `address` at this stream's [`Output`], so that their launches print there.
    ///
    /// # Safety
    ///
    /// The records must be in host memory, and not in use.
    pub unsafe fn attach(self, address: Address, count: usize) {
        // SAFETY: the caller guarantees that there are `count` records in host memory, and that they are not in use.
        (0..count).for_each(|index| unsafe { (*pointer::<PanicRecord>(address).add(index)).output = self.output() });
    }

    /// Returns the hidden words of the launch `ticket`. `reach` is how many tickets back its guard must look for a
    /// panic.
    ///
    /// The kernel sees the ticket modulo [`TICKET_PERIOD`], with the top bit set so that it is never 0.
    pub fn hidden(self, ticket: Ticket, reach: u32) -> Hidden {
        hidden(self.state, (TICKET_PERIOD + ticket % TICKET_PERIOD) as u32, reach)
    }

    /// Returns the slot that holds the [`Ancestors`] of the operation `ticket`.
    pub fn ancestors(self, ticket: Ticket) -> *mut Ancestors {
        pointer::<Ancestors>(self.ring + RING_BYTES).wrapping_add(ticket as usize % PANIC_RECORDS)
    }

    /// Returns the address of the panic record of the launch `ticket`.
    pub fn record(self, ticket: Ticket) -> Address {
        self.ring + ticket as usize % PANIC_RECORDS * size_of::<PanicRecord>()
    }
}

/// Packs the hidden words of a launch whose [`abi::Context`] is at `state`.
pub(crate) fn hidden(state: Address, ticket: u32, reach: u32) -> Hidden {
    [state as u64, u64::from(reach) << 32 | u64::from(ticket)]
}

/// Whether the panic record at `address` shows neither a panic nor any printing.
///
/// # Safety
///
/// The launch that could write the record must have ended, and no later launch may have been given it.
#[inline]
pub(crate) unsafe fn is_empty(address: Address) -> bool {
    // SAFETY: any bytes make a valid record, and the caller guarantees that no launch is writing this one.
    let record = unsafe { &*pointer::<PanicRecord>(address) };
    record.kind | record.printed | record.dropped == 0
}

/// Reads and clears the panic records at `address`, one for each of `kernels`, and collects what their launches
/// printed. Returns the first panic among them, with a count of the others in its message.
///
/// # Safety
///
/// The launches that could write the records must have ended, and no later launch may have been given them. A stream's
/// operations must be passed to this in order.
pub(crate) unsafe fn take(address: Address, kernels: &[&Kernel]) -> Option<Error> {
    // SAFETY: any bytes make a valid record, and the caller guarantees that nothing else is using these.
    let records = unsafe { std::slice::from_raw_parts_mut(pointer::<PanicRecord>(address), kernels.len()) };
    // SAFETY: a stream's operations are retired in order, so this is the oldest whose output is uncollected.
    unsafe { output::collect(records, kernels) };
    let mut panicked = records.iter().zip(kernels).filter(|(record, _)| record.kind != 0);
    let mut panic = panicked.next().map(|(record, kernel)| describe(record, kernel))?;
    if let Some((record, kernel)) = panicked.next() {
        panic = panic.with_others(1 + panicked.count() as u64, &describe(record, kernel));
    }
    records.iter_mut().for_each(|record| record.kind = 0);
    Some(panic)
}

/// Returns the first panic so far in the records at `address`, one for each of `kernels`, and leaves them unchanged.
/// Their launches may still be running.
///
/// # Safety
///
/// The records must be live.
pub(crate) unsafe fn peek(address: Address, kernels: &[&Kernel]) -> Option<Error> {
    kernels.iter().enumerate().find_map(|(index, kernel)| {
        // SAFETY: any bytes make a valid record, so one that a device has half written only gives a poor message.
        let record = unsafe { pointer::<PanicRecord>(address).add(index).read_volatile() };
        (record.kind != 0).then(|| describe(&record, kernel))
    })
}

/// Returns the copy that sets the panic flag of the [`abi::Context`] at `to` to that of the one at `from`.
pub(crate) fn copy_flag(from: Address, to: Address) -> Transfer {
    let at = offset_of!(abi::Context, panicked);
    Transfer::Copy { to: to + at, from: from + at, bytes: size_of::<u32>() }
}

/// Returns the fills that zero the [`abi::Context`] at `state` and point it at `records`. They are fills because a copy
/// would need source memory that stays alive until it has run.
pub(crate) fn reset(state: Address, records: Address) -> [Transfer; 3] {
    let fill = |offset, word, count| Transfer::Fill { to: state + offset, pattern: Pattern::U32(word), count };
    let at = offset_of!(abi::Context, records);
    let records = records as u64;
    [fill(0, 0, STATE_BYTES / 4), fill(at, records as u32, 1), fill(at + 4, (records >> 32) as u32, 1)]
}

/// The panic records of one executable copy of a graph. There is one for each launch, or one for each distinct kernel
/// if the graph has too many launches for that.
pub(crate) struct GraphRecords {
    pub address: Address,
    pub kernels: Vec<&'static Kernel>,
    /// Whether some launch of the graph has no output, and so only checks its input.
    pub has_check: bool,
    /// Whether a replay has been retired with a panic, which left the panic flag of its [`abi::Context`] set.
    pub has_panicked: AtomicBool,
}

impl GraphRecords {
    /// Reads and clears the graph's records with [`take`], and notes whether the replay panicked.
    ///
    /// # Safety
    ///
    /// The replay that wrote the records must have ended, and no later replay may have been given them.
    pub unsafe fn take(&self) -> Option<Error> {
        // SAFETY: the caller guarantees that the replay has ended, and that no later one has the records.
        let panic = unsafe { take(self.address, &self.kernels) };
        self.has_panicked.fetch_or(panic.is_some(), Relaxed);
        panic
    }
}

/// Turns a panic record that a launch of `kernel` filled in into an error.
#[cold]
fn describe(record: &PanicRecord, kernel: &Kernel) -> Error {
    let text = |bytes: &[u8], len: u32| {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(len as usize)]);
        text.trim_matches(char::REPLACEMENT_CHARACTER).to_owned()
    };
    // The messages are worded as `core` words them, so that a GPU and the CPU device report a panic alike.
    let message = match record.values {
        [index, len, _] if record.kind == PanicKind::Index as u32 => {
            format!("index out of bounds: the len is {len} but the index is {index}")
        }
        [start, end, len] if record.kind == PanicKind::Range as u32 => match () {
            () if start > len => format!("range start index {start} out of range for slice of length {len}"),
            () if start > end && end <= len => format!("slice index starts at {start} but ends at {end}"),
            () => format!("range end index {end} out of range for slice of length {len}"),
        },
        _ => text(&record.message, record.message_len),
    };
    let &PanicRecord { line, block, thread, .. } = record;
    let file = text(&record.file, record.file_len);
    let is_whole = (record.file_len as usize) < record.file.len();
    let line = line.saturating_add(kernel.line_offset(&file, is_whole));
    let kernel = kernel.signature.name.to_owned();
    if record.kind == PanicKind::Divergence as u32 {
        let message = format!(
            "divergent barrier or collective at {file}:{line}, in block {block:?}, thread {thread:?}; \
             every thread of a group must reach the same call, with the same rank to broadcast from or sizes for a pipeline"
        );
        return Error::KernelMisuse { kernel, message };
    }
    Error::KernelPanic { kernel, file, line, block, thread, message }
}
