//! What kernels print, from a stream's ring to standard output.

mod render;

use std::mem;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use hipr_kernels::abi::{LineHeader, OUTPUT_WORDS, Output, PanicRecord};

use crate::runtime::common::{Error, lock};
use crate::runtime::kernel::Kernel;

/// Text that has been collected and not yet printed. It is collected under the tracker's lock, and printed only after
/// that is released, so that a full pipe or a locked standard output cannot hold up every stream.
static PENDING: Mutex<Pending> = Mutex::new(Pending { lines: String::new(), warnings: String::new() });
/// Whether [`PENDING`] has any text, so that most waits need not lock it.
static IS_PENDING: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Pending {
    lines: String,
    warnings: String,
}

/// Moves what the launches of these records printed from the stream's ring to the text that the next [`flush`] prints.
///
/// # Safety
///
/// The records must be those of the stream's oldest operation that has not been collected, which must have ended.
#[inline]
pub(crate) unsafe fn collect(records: &mut [PanicRecord], kernels: &[&Kernel]) {
    if records.iter().any(|record| record.printed | record.dropped != 0) {
        // SAFETY: the caller guarantees that the operation has ended, and is the oldest that is uncollected.
        unsafe { drain(records, kernels) }
    }
}

/// The slow path of [`collect`]. Formats the lines at the front of the ring that belong to `records`, frees their
/// space, and adds a warning for each launch that lost lines.
///
/// # Safety
///
/// The records must be those of the stream's oldest operation that has not been collected, which must have ended.
#[cold]
unsafe fn drain(records: &mut [PanicRecord], kernels: &[&Kernel]) {
    let output: *mut Output = records[0].output;
    // SAFETY: the ring lives as long as its stream. Later launches may be using it, so every access is atomic.
    let (consumed, ring) = unsafe {
        let ring = &*(&raw const (*output).words).cast::<[AtomicU64; OUTPUT_WORDS]>();
        (AtomicU64::from_ptr(&raw mut (*output).consumed), ring)
    };
    let slot = |position: u64| &ring[position as usize % OUTPUT_WORDS];
    let own = records.as_ptr_range();
    let mut position = consumed.load(Relaxed);
    let mut pending = lock(&PENDING);
    loop {
        let header = LineHeader(slot(position).load(Relaxed));
        if !(own.start.addr()..own.end.addr()).contains(&header.record()) || header.words() == 0 {
            break;
        }
        let words: Vec<_> = (position..position + header.words()).map(|at| slot(at).swap(0, Relaxed)).collect();
        if render::render(&words[1..], &mut pending.lines).is_err() {
            pending.lines.push_str("<garbled>\n");
        }
        position += header.words();
    }
    consumed.store(position, Release);

    for (record, kernel) in records.iter_mut().zip(kernels) {
        record.printed = 0;
        if mem::take(&mut record.dropped) != 0 {
            pending.warnings += &format!(
                "hipr: some of what `{}` printed was dropped: a stream holds {} KiB of output between waits\n",
                kernel.signature.name,
                OUTPUT_WORDS * size_of::<u64>() / 1024
            );
        }
    }
    IS_PENDING.store(true, Relaxed);
}

/// Prints all that has been collected. The caller must not hold the tracker's lock.
#[inline]
pub(crate) fn flush() {
    if IS_PENDING.load(Relaxed) {
        // Holding standard output keeps two threads' batches in order.
        let _turn = std::io::stdout().lock();
        let mut pending = lock(&PENDING);
        IS_PENDING.store(false, Relaxed);
        let Pending { lines, warnings } = mem::take(&mut *pending);
        drop(pending);
        // A test harness captures only what the `print!` macros write. They panic on a closed pipe, and this may run in
        // a `Drop`, so the panic is caught.
        _ = catch_unwind(|| {
            print!("{lines}");
            eprint!("{warnings}");
        });
    }
}

/// Prints a failure that no call is left to return, on standard error. The caller must not hold the tracker's lock.
pub(crate) fn print_unreported(error: &Error) {
    // A test harness captures only what the `print!` macros write. They panic on a closed pipe, and this may run in a
    // `Drop`, so the panic is caught.
    _ = catch_unwind(|| eprintln!("hipr: nothing waited for work that failed: {error}"));
}
