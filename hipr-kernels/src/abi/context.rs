//! What the runtime gives every launch besides its arguments, and how a panic is reported to the host.

use super::Output;

/// The number of words before the first parameter. The first is a pointer to the stream's [`Context`], and the second
/// holds the launch's ticket and its reach.
///
/// The ticket is the low `u32`. It is never 0, and differs among the launches that a stream has in flight. The reach is
/// the high `u32`: how many tickets back the launch's [`Ancestors`] may lie, or [`ANY_EARLIER`].
pub const HIDDEN_WORDS: usize = 2;

/// The reach of a launch in a graph. Such a launch has no [`Ancestors`], so its guard treats any panic in its
/// [`Context`] as an ancestor's.
pub const ANY_EARLIER: u32 = u32::MAX;

/// The number of panic records in a stream's ring, and so the most launches that it can have in flight.
pub const PANIC_RECORDS: usize = 1024;

/// A stream's state in device memory.
///
/// `panicked` is here and the records are in host memory because claiming `panicked` takes an atomic, which PCIe may
/// not support, while the host must be able to read a record without a copy.
#[repr(C)]
pub struct Context {
    /// The ticket of the latest launch that panicked. The first thread of a launch to swap its ticket in writes the
    /// record, and the launch's spinning threads end once they see their ticket here.
    pub panicked: u32,
    /// [`PANIC_RECORDS`] records in mapped host memory, indexed by the ticket modulo their number. In a stream's
    /// context, the same number of [`Ancestors`] follow them directly.
    pub records: *mut PanicRecord,
    /// For each launch that panicked, the previous value of `panicked`, indexed as the records are. This links the
    /// panics in a list, from the latest back.
    pub earlier_panics: [u32; PANIC_RECORDS],
}

/// The launches in flight on a stream from which an operation's input comes, directly or through other work.
///
/// It is a bit set with one bit for each ticket. A ticket that is a multiple of 64 is at bit 0 of one of the `words`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ancestors {
    /// The index of the operation's own bit. The ticket that is `n` older has the index `own_bit - n`.
    pub own_bit: u32,
    /// The bits, numbered from the lowest bit of the first `u64`.
    pub words: [u64; PANIC_RECORDS / 64 + 1],
}

impl Ancestors {
    /// Empties the set and makes it that of the operation `ticket`, with room for the tickets from `oldest` on.
    /// `oldest` must be fewer than [`PANIC_RECORDS`] tickets before `ticket`.
    #[inline]
    pub fn clear(&mut self, ticket: u64, oldest: u64) {
        self.own_bit = (ticket - oldest / 64 * 64) as u32;
        self.words = [0; _];
    }

    /// Adds the operation itself to the set, so that the operations which depend on it inherit its bit.
    #[inline]
    pub fn include_own(&mut self) {
        self.words[self.own_bit as usize / 64] |= 1 << (self.own_bit % 64);
    }

    /// Adds all the members of `older`, the set of an operation in flight that is `age` tickets older than this one.
    #[inline]
    pub fn include(&mut self, older: &Self, age: u32) {
        let retired_words = (older.own_bit + age - self.own_bit) as usize / 64;
        let mut join = |older: &[u64]| self.words.iter_mut().zip(older).for_each(|(word, older)| *word |= older);
        // In the usual case both arrays have the same constant length, so the compiler unrolls the loop.
        if retired_words == 0 { join(&older.words) } else { join(&older.words[retired_words..]) }
    }
}

/// The first panic of one launch, and the state of its `println!` output. The host reads it only once the launch has
/// ended.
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
    /// The numbers that belong to the panic. [`PanicKind`] says what they are.
    pub values: [u64; 3],
    /// The stream's `println!` ring. The host sets this pointer before the launch.
    pub output: *mut Output,
    /// 1 if the launch wrote a line to `output`. The host clears it after reading.
    pub printed: u32,
    /// 1 if the launch dropped a line that did not fit in `output`. The host clears it after reading.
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

/// What kind of panic a [`PanicRecord`] holds, and so which of its fields are meaningful.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum PanicKind {
    /// `message` is the literal text, with `{}` for each value that was left out.
    Message = 1,
    /// An index was out of bounds. `values` starts with the index and the length.
    Index = 2,
    /// `values` holds the start and end of a range, and the length of the slice it did not fit.
    Range = 3,
    /// Not all the threads of a group reached the same barrier or collective.
    Divergence = 4,
}
