//! Where a stream's launches report their panics, and print.

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hipr_kernels::abi::{self, Ancestors, Output, OutputCounters, PANIC_RECORDS, PanicKind, PanicRecord};

use super::backend::{Address, Backend, Hidden, Pattern, Place, Transfer, pointer};
use super::context::Context;
use super::kernel::Kernel;
use super::tracker::{Admission, Ticket};
use super::{Error, Result, lock, log_failure, output};

const RING_BYTES: usize = PANIC_RECORDS * size_of::<PanicRecord>();
const STATE_BYTES: usize = size_of::<abi::Context>();
const ANCESTORS_BYTES: usize = PANIC_RECORDS * size_of::<Ancestors>();
const PINNED_BYTES: usize = RING_BYTES + ANCESTORS_BYTES + size_of::<Output>();
const DEVICE_BYTES: usize = STATE_BYTES + size_of::<OutputCounters>();

/// The most records of dropped streams that a device keeps for new ones, since freeing them waits for the whole device.
const SPARE_RECORDS: usize = 8;

/// Kernels see a ticket in 32 bits, so the numbers come round again. A stream clears its flag this often, or a launch
/// could take a panic of long ago for its own.
pub(super) const TICKET_PERIOD: Ticket = 1 << 31;

/// A ring of records in pinned memory, and the [`abi::Context`] in device memory that points at it.
///
/// The operations' [`Ancestors`] follow the ring, and then the stream's [`Output`], whose counters follow the state.
#[derive(Clone, Copy, Debug)]
pub(super) struct Records {
    ring: Address,
    state: Address,
}

impl Records {
    /// Finds an empty ring. Its state is garbage until the [`reset`](Self::reset) has run.
    pub fn new(context: &Context) -> Result<Self> {
        let spare = lock(&context.spare_records).pop();
        let records = spare.map_or_else(|| Self::allocate(context), Ok)?;
        // SAFETY: the memory has those sizes, and no launch is using it.
        unsafe {
            pointer::<u8>(records.ring).write_bytes(0, PINNED_BYTES);
            (*records.output()).counters = pointer(records.state + STATE_BYTES);
            records.attach(records.ring, PANIC_RECORDS);
        }
        Ok(records)
    }

    fn allocate(context: &Context) -> Result<Self> {
        let ring = context.allocate_uncached(Place::Pinned, PINNED_BYTES)?;
        let state = context.allocate_uncached(Place::Device, DEVICE_BYTES).inspect_err(|_| {
            // SAFETY: nothing has used the ring.
            log_failure(unsafe { context.backend.free(Place::Pinned, ring, PINNED_BYTES) });
        })?;
        Ok(Self { ring, state })
    }

    /// Keeps the records for the device's next stream, or frees them if it has enough.
    ///
    /// # Safety
    ///
    /// Nothing may use the records any more.
    pub unsafe fn recycle(self, context: &Context) {
        let mut spare = lock(&context.spare_records);
        if spare.len() < SPARE_RECORDS {
            return spare.push(self);
        }
        drop(spare);
        // SAFETY: the caller's promise.
        unsafe { self.free(&*context.backend) }
    }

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
    pub fn hidden(self, &Admission { ticket, reach, .. }: &Admission) -> Hidden {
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
pub(super) fn hidden(state: Address, ticket: u32, reach: u32) -> Hidden {
    [state as u64, u64::from(reach) << 32 | u64::from(ticket)]
}

/// Whether a launch left the record at `address` alone.
///
/// # Safety
///
/// As for [`take`].
#[inline]
pub(super) unsafe fn is_empty(address: Address) -> bool {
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
pub(super) unsafe fn take(address: Address, kernels: &[&Kernel]) -> Option<Error> {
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
pub(super) unsafe fn peek(address: Address, kernels: &[&Kernel]) -> Option<Error> {
    kernels.iter().enumerate().find_map(|(index, kernel)| {
        // SAFETY: any bytes make a valid record, so one that a device has half written only gives a poor message.
        let record = unsafe { pointer::<PanicRecord>(address).add(index).read_volatile() };
        (record.kind != 0).then(|| describe(&record, kernel))
    })
}

/// The copy that gives the [`abi::Context`] at `to` the flag of the one at `from`.
pub(super) fn copy_flag(from: Address, to: Address) -> Transfer {
    let at = offset_of!(abi::Context, panicked);
    Transfer::Copy { to: to + at, from: from + at, bytes: size_of::<u32>() }
}

/// The fills that zero the [`abi::Context`] at `state` and point it at `records`. A copy would need a source that
/// lasts.
pub(super) fn reset(state: Address, records: Address) -> [Transfer; 3] {
    let fill = |offset, word, count| Transfer::Fill { to: state + offset, pattern: Pattern::U32(word), count };
    let (at, records) = (offset_of!(abi::Context, records), records as u64);
    [fill(0, 0, STATE_BYTES / 4), fill(at, records as u32, 1), fill(at + 4, (records >> 32) as u32, 1)]
}

/// The records of one copy of a graph, one for each of its launches or, in a long graph, of its kernels.
pub(super) struct GraphRecords {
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
