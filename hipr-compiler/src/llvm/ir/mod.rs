//! Rust methods on the handles of [`api`], in one file for each kind of LLVM object.
//!
//! The helper process is short-lived, so nothing here frees what LLVM allocates.

mod attributes;
mod basic_block;
mod builder;
mod constant;
mod context;
mod duplicate;
mod enums;
mod global;
mod instruction;
mod metadata;
mod module;
mod target_machine;
mod types;
mod value;

use std::ffi::{CStr, CString};
use std::{process, slice, thread};

pub use self::duplicate::Duplicate;
pub use self::enums::{Linkage, opcode, ordering, predicate};
use super::api::{self, MemoryBuffer, Text};

/// The empty name, for a new value or basic block that needs no name.
pub const UNNAMED: Text = c"".as_ptr();

/// The `instcombine` pass. By default it fails unless it reaches a fixed point in one iteration, a check that is meant
/// for LLVM's own tests.
pub const INSTCOMBINE: &str = "instcombine<no-verify-fixpoint>";

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names hold no NUL")
}

/// Copies a C string that LLVM returned.
fn string(text: Text) -> String {
    // SAFETY: `text` is a string from LLVM, which ends it in a NUL, and it is copied at once.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Copies `len` bytes that LLVM returned.
fn bytes(start: Text, len: usize) -> Vec<u8> {
    // SAFETY: LLVM returned `start` and `len` together, so they describe one live buffer, which is copied at once.
    if len == 0 { Vec::new() } else { unsafe { slice::from_raw_parts(start.cast(), len) }.to_vec() }
}

/// Prints a fatal error from LLVM and ends the helper. The parent process reports the printed text as the error.
pub extern "C" fn fail(message: Text) {
    eprintln!("LLVM failed for {}: {}", thread::current().name().unwrap_or_default(), string(message).trim());
    process::exit(1)
}

impl MemoryBuffer {
    /// Creates a buffer that holds a copy of `bytes`.
    fn new(bytes: &[u8]) -> Self {
        api::CreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr())
    }

    fn to_vec(self) -> Vec<u8> {
        bytes(api::GetBufferStart(self), api::GetBufferSize(self))
    }
}
