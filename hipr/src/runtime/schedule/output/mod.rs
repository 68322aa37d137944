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

/// Text is gathered under the tracker's lock, where a full pipe or a locked stdout must not hold up every stream.
static PENDING: Mutex<Pending> = Mutex::new(Pending { lines: String::new(), warnings: String::new() });
static IS_PENDING: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Pending {
    lines: String,
    warnings: String,
}

/// Takes what the launches of these records printed, for the next [`flush`].
///
/// # Safety
///
/// The records must be those of the stream's oldest operation that has not been collected, which must have ended.
#[inline]
pub(crate) unsafe fn collect(records: &mut [PanicRecord], kernels: &[&Kernel]) {
    if records.iter().any(|record| record.printed | record.dropped != 0) {
        // SAFETY: the caller's promise.
        unsafe { drain(records, kernels) }
    }
}

/// # Safety
///
/// As for [`collect`].
#[cold]
unsafe fn drain(records: &mut [PanicRecord], kernels: &[&Kernel]) {
    let output: *mut Output = records[0].output;
    // SAFETY: the ring lives as long as its stream. Later launches may be using it, so every access is atomic.
    let (consumed, ring) = unsafe {
        let ring = &*(&raw const (*output).words).cast::<[AtomicU64; OUTPUT_WORDS]>();
        (AtomicU64::from_ptr(&raw mut (*output).consumed), ring)
    };
    let slot = |position: u64| &ring[position as usize % OUTPUT_WORDS];
    let (own, mut position, mut pending) = (records.as_ptr_range(), consumed.load(Relaxed), lock(&PENDING));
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
        // Only the macros reach a test's captured output, and they panic on a closed pipe, which a `Drop` must not.
        _ = catch_unwind(|| {
            print!("{lines}");
            eprint!("{warnings}");
        });
    }
}

/// Prints a failure that no call is left to return, on standard error. The caller must not hold the tracker's lock.
pub(crate) fn print_unreported(error: &Error) {
    // Only the macro reaches a test's captured output, and it panics on a closed pipe, which a `Drop` must not.
    _ = catch_unwind(|| eprintln!("hipr: nothing waited for work that failed: {error}"));
}
