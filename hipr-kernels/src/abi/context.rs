//! What the runtime gives every launch besides its arguments, and how a panic comes back.

use super::Output;

/// Words before the first parameter: the stream's [`Context`] pointer, then the launch's ticket and its reach.
///
/// A ticket is the word's low `u32`. It is never 0, and differs among the launches a stream has in flight. The reach is
/// the high `u32`: how many tickets back the launch's [`Ancestors`] may lie, or [`ANY_EARLIER`].
pub const HIDDEN_WORDS: usize = 2;

/// The reach of a launch in a graph, which has no [`Ancestors`] and takes any panic in its [`Context`] for theirs.
pub const ANY_EARLIER: u32 = u32::MAX;

/// Records in a stream's ring, and so the most launches it can have in flight.
pub const PANIC_RECORDS: usize = 1024;

/// A stream's state in device memory.
///
/// The flag and the records are apart because claiming the flag takes an atomic, which PCIe may not
/// carry, while the host must be able to read a record without a copy.
#[repr(C)]
pub struct Context {
    /// The ticket of the latest launch that panicked. The thread that swaps its ticket in first
    /// writes the record, and threads that wait give up once they see their own ticket here.
    pub panicked: u32,
    /// [`PANIC_RECORDS`] records in mapped host memory, indexed by ticket modulo their number. A stream
    /// has as many [`Ancestors`] straight after them.
    pub records: *mut PanicRecord,
    /// For each launch that panicked, what `panicked` was before, indexed as the records are. It links the panics in a
    /// list.
    pub earlier_panics: [u32; PANIC_RECORDS],
}

/// The launches in flight on a stream from which an operation's input comes, directly or through other work.
///
/// It has one bit for each ticket, and the bits of a ticket that is a multiple of 64 start a word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ancestors {
    /// The bit of the operation itself. The ticket before it has the bit before.
    pub own_bit: u32,
    /// The bits, from the lowest of the first word.
    pub words: [u64; PANIC_RECORDS / 64 + 1],
}

impl Ancestors {
    /// Empties the set for the operation `ticket`, with room for those from `oldest`, which is fewer than
    /// [`PANIC_RECORDS`] before it.
    #[inline]
    pub fn clear(&mut self, ticket: u64, oldest: u64) {
        self.own_bit = (ticket - oldest / 64 * 64) as u32;
        self.words = [0; _];
    }

    /// Adds the operation itself, for those that depend on it.
    #[inline]
    pub fn include_own(&mut self) {
        self.words[self.own_bit as usize / 64] |= 1 << (self.own_bit % 64);
    }

    /// Adds the set of an operation in flight that is `age` tickets older.
    #[inline]
    pub fn include(&mut self, older: &Self, age: u32) {
        let retired_words = (older.own_bit + age - self.own_bit) as usize / 64;
        let mut join = |older: &[u64]| self.words.iter_mut().zip(older).for_each(|(word, older)| *word |= older);
        // The usual case has a known length, and so needs no loop.
        if retired_words == 0 { join(&older.words) } else { join(&older.words[retired_words..]) }
    }
}

/// The first panic of one launch, and where it prints. The host reads it only once the launch has ended.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct PanicRecord {
    /// A [`PanicKind`], or 0 if the launch did not panic. The host clears it after reading.
    pub kind: u32,
    /// The line of the panic, from 1.
    pub line: u32,
    /// The index of the block.
    pub block: [u32; 3],
    /// The index of the thread in its block.
    pub thread: [u32; 3],
    /// The numbers that `kind` speaks of.
    pub values: [u64; 3],
    /// The stream's ring, which the host sets before the launch.
    pub output: *mut Output,
    /// 1 if the launch put a line there. The host clears it after reading.
    pub printed: u32,
    /// The same, if a line did not fit.
    pub dropped: u32,
    /// The bytes of `file` in use.
    pub file_len: u32,
    /// The bytes of `message` in use.
    pub message_len: u32,
    /// The end of the source file's path, as UTF-8 that may start inside a character.
    pub file: [u8; 176],
    /// The start of the message, as UTF-8 that may end inside a character.
    pub message: [u8; 256],
}

/// How to read a [`PanicRecord`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum PanicKind {
    /// `message` is the literal text, with `{}` for each value that was left out.
    Message = 1,
    /// `values` starts with an index and the length it was not below.
    Index = 2,
    /// `values` holds the start and end of a range, and the length of the slice it did not fit.
    Range = 3,
    /// Not all the threads of a group came to one barrier or collective.
    Divergence = 4,
}
