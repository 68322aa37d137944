//! Writes a `println!` into the stream's ring.

use core::fmt::Arguments;

use super::{atomic_load, atomic_store, atomic_update, context, pause, ticket};
use crate::abi::{LineHeader, OUTPUT_WORDS, Output, PANIC_RECORDS};
use crate::platform::Update;
use crate::print::Line;
use crate::{Ordering, Scope};

/// The part of the stream's ring that one line was granted.
pub struct Sink {
    output: *mut Output,
    start: u64,
}

impl Sink {
    /// Writes word `index` of the line.
    #[inline]
    pub fn store(&self, index: u64, word: u64) {
        // SAFETY: the ring outlives the launch. A line is as long as it was counted to be, so this word is inside the
        // part that it was granted.
        unsafe { (*self.output).words[self.start.wrapping_add(index) as usize % OUTPUT_WORDS] = word }
    }
}

/// Prints a line by calling `send` twice: once to count its words, and once to write them to the ring for the host to
/// format. Only the CPU device calls `here`.
///
/// # Safety
///
/// Each call of `send` must encode the same complete values.
#[inline(always)]
pub unsafe fn print_line(_here: impl FnOnce(), send: impl Fn(&mut Line)) {
    // End the thread if another has panicked, since it may then hold values from memory that nothing wrote.
    pause();
    let mut line = Line { words: 1, sink: None };
    send(&mut line);
    if let Some(sink) = reserve(line.words) {
        send(&mut Line { words: 1, sink: Some(sink) });
    }
}

/// Does nothing. It exists so that the closure which formats a line on the CPU device also compiles for a GPU.
#[inline]
pub fn print_here(_line: Arguments<'_>) {}

/// Allocates `words` words of the ring for a line and writes its header. If they do not fit, it records that a line was
/// dropped and returns `None`.
///
/// Room is claimed before it is granted, so that lines which do not fit leave no gap among those that do.
#[inline]
fn reserve(words: u64) -> Option<Sink> {
    // SAFETY: the runtime keeps the record, its ring and the counters alive, and all that other threads or the host
    // write meanwhile is used atomically.
    unsafe {
        let add = |counter, words| atomic_update(Update::Add, counter, words, Ordering::Relaxed, Scope::Device);
        let record = (*context()).records.add(ticket() as usize % PANIC_RECORDS);
        let output = (*record).output;
        let counters = (*output).counters;
        let consumed = atomic_load(&raw mut (*output).consumed, Ordering::Acquire, Scope::System);
        let end = add(&raw mut (*counters).claimed, words).wrapping_add(words);
        if end.wrapping_sub(consumed) > OUTPUT_WORDS as u64 {
            add(&raw mut (*counters).claimed, words.wrapping_neg());
            atomic_store(&raw mut (*record).dropped, 1, Ordering::Relaxed, Scope::System);
            return None;
        }
        atomic_store(&raw mut (*record).printed, 1, Ordering::Relaxed, Scope::System);
        let sink = Sink { output, start: add(&raw mut (*counters).granted, words) };
        sink.store(0, LineHeader::new(record.addr(), words).0);
        Some(sink)
    }
}
