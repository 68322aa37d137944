//! Where a stream's launches report their panics, and print.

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

/// A ring of records in pinned memory, and the [`abi::Context`] in device memory that points at it.
///
/// The operations' [`Ancestors`] follow the ring, and then the stream's [`Output`], whose counters follow the state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Records {
    ring: Address,
    state: Address,
}

impl Records {
    /// Gets the memory for some records from `allocate`, which takes it from `backend`. They are not yet cleared.
    pub fn allocate(backend: &dyn Backend, allocate: impl Fn(Place, usize) -> Result<Address>) -> Result<Self> {
        let ring = allocate(Place::Pinned, PINNED_BYTES)?;
        let state = allocate(Place::Device, DEVICE_BYTES).inspect_err(|_| {
            // SAFETY: nothing has used the ring.
            log_failure(unsafe { backend.free(Place::Pinned, ring, PINNED_BYTES) });
        })?;
        Ok(Self { ring, state })
    }

    /// Empties the ring. The state in device memory is garbage until the fills of [`reset`](Self::reset) have run.
    ///
    /// # Safety
    ///
    /// No launch may be using the records.
    pub unsafe fn clear(self) {
        // SAFETY: the memory has those sizes, and the caller says that it is idle.
        unsafe {
            pointer::<u8>(self.ring).write_bytes(0, PINNED_BYTES);
            (*self.output()).counters = pointer(self.state + STATE_BYTES);
            self.attach(self.ring, PANIC_RECORDS);
        }
    }

    /// Gives the memory back to the driver.
    ///
    /// # Safety
    ///
    /// Nothing may use the records any more.
    pub unsafe fn free(self, backend: &dyn Backend) {
        // SAFETY: `allocate` made both, and the caller says that they are idle.
        unsafe {
            log_failure(backend.free(Place::Pinned, self.ring, PINNED_BYTES));
            log_failure(backend.free(Place::Device, self.state, DEVICE_BYTES));
        }
    }

    /// The fills that bring the state to how it starts.
    pub fn reset(self) -> [Transfer; 3] {
        reset(self.state, self.ring)
    }

    /// The fill that makes the output empty, which is only for a new stream.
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

    /// Has the launches of the `count` records at `address` print to this stream.
    ///
    /// # Safety
    ///
    /// The records must be in host memory, and not in use.
    pub unsafe fn attach(self, address: Address, count: usize) {
        // SAFETY: the caller's promise.
        (0..count).for_each(|index| unsafe { (*pointer::<PanicRecord>(address).add(index)).output = self.output() });
    }

    /// The hidden words of a launch.
    pub fn hidden(self, ticket: Ticket, reach: u32) -> Hidden {
        hidden(self.state, (TICKET_PERIOD + ticket % TICKET_PERIOD) as u32, reach)
    }

    /// The place for an operation's ancestors.
    pub fn ancestors(self, ticket: Ticket) -> *mut Ancestors {
        pointer::<Ancestors>(self.ring + RING_BYTES).wrapping_add(ticket as usize % PANIC_RECORDS)
    }

    /// The address of a launch's record.
    pub fn record(self, ticket: Ticket) -> Address {
        self.ring + ticket as usize % PANIC_RECORDS * size_of::<PanicRecord>()
    }
}

/// The hidden words of a launch that has the [`abi::Context`] at `state`.
pub(crate) fn hidden(state: Address, ticket: u32, reach: u32) -> Hidden {
    [state as u64, u64::from(reach) << 32 | u64::from(ticket)]
}

/// Whether a launch left the record at `address` alone.
///
/// # Safety
///
/// As for [`take`].
#[inline]
pub(crate) unsafe fn is_empty(address: Address) -> bool {
    // SAFETY: the caller says that nothing writes it.
    let record = unsafe { &*pointer::<PanicRecord>(address) };
    record.kind | record.printed | record.dropped == 0
}

/// Empties the records at `address`, one for each of `kernels`, and gives the first panic among them, which
/// counts the others.
///
/// # Safety
///
/// The launches that could write them must have ended, and no later one may have them yet.
pub(crate) unsafe fn take(address: Address, kernels: &[&Kernel]) -> Option<Error> {
    // SAFETY: any bytes make a valid record, and the caller says that these are ours alone.
    let records = unsafe { std::slice::from_raw_parts_mut(pointer::<PanicRecord>(address), kernels.len()) };
    // SAFETY: a stream's operations are retired in order.
    unsafe { output::collect(records, kernels) };
    let mut panicked = records.iter().zip(kernels).filter(|(record, _)| record.kind != 0);
    let mut panic = panicked.next().map(|(record, kernel)| describe(record, kernel))?;
    if let Some((record, kernel)) = panicked.next() {
        panic = panic.with_others(1 + panicked.count() as u64, &describe(record, kernel));
    }
    records.iter_mut().for_each(|record| record.kind = 0);
    Some(panic)
}

/// Gives the first panic so far in the records at `address`, one for each of `kernels`, whose launches may still be
/// running.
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

/// The copy that gives the [`abi::Context`] at `to` the flag of the one at `from`.
pub(crate) fn copy_flag(from: Address, to: Address) -> Transfer {
    let at = offset_of!(abi::Context, panicked);
    Transfer::Copy { to: to + at, from: from + at, bytes: size_of::<u32>() }
}

/// The fills that zero the [`abi::Context`] at `state` and point it at `records`. A copy would need a source that
/// lasts.
pub(crate) fn reset(state: Address, records: Address) -> [Transfer; 3] {
    let fill = |offset, word, count| Transfer::Fill { to: state + offset, pattern: Pattern::U32(word), count };
    let (at, records) = (offset_of!(abi::Context, records), records as u64);
    [fill(0, 0, STATE_BYTES / 4), fill(at, records as u32, 1), fill(at + 4, (records >> 32) as u32, 1)]
}

/// The records of one copy of a graph, one for each of its launches or, in a long graph, of its kernels.
pub(crate) struct GraphRecords {
    pub address: Address,
    pub kernels: Vec<&'static Kernel>,
    /// Whether some launch of the graph has no output, and so only checks its input.
    pub has_check: bool,
    /// Whether a replay has been retired with a panic, which left its context's flag set.
    pub has_panicked: AtomicBool,
}

impl GraphRecords {
    /// # Safety
    ///
    /// As for [`take`].
    pub unsafe fn take(&self) -> Option<Error> {
        // SAFETY: the caller's promise.
        let panic = unsafe { take(self.address, &self.kernels) };
        self.has_panicked.fetch_or(panic.is_some(), Relaxed);
        panic
    }
}

#[cold]
fn describe(record: &PanicRecord, kernel: &Kernel) -> Error {
    let text = |bytes: &[u8], len: u32| {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(len as usize)]);
        text.trim_matches(char::REPLACEMENT_CHARACTER).to_owned()
    };
    // The words are those of `core`, so that every device says the same.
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
             every thread of a group must reach the same call, and name the same rank to broadcast from"
        );
        return Error::KernelMisuse { kernel, message };
    }
    Error::KernelPanic { kernel, file, line, block, thread, message }
}
