//! What the runtime gives every launch besides its arguments, and how a panic comes back.

use super::Output;

/// Words before the first parameter: the stream's [`Context`] pointer, then the launch's ticket.
///
/// A ticket is a `u32` that is never 0 and differs among the launches a stream has in flight.
pub const HIDDEN_WORDS: usize = 2;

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
    /// [`PANIC_RECORDS`] records in mapped host memory, indexed by ticket modulo their number.
    pub records: *mut PanicRecord,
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
}
