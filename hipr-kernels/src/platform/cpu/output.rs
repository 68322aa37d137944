//! `println!` on the CPU device, which formats and prints each line directly.

use core::fmt::Arguments;

use crate::print::Line;

/// The destination of a line's words on a GPU. The CPU device never encodes a line, so this type has no values.
pub enum Sink {}

impl Sink {
    pub fn store(&self, _index: u64, _word: u64) {
        match *self {}
    }
}

/// Prints a line by calling `here`, which formats it. Only a GPU calls `send`, to encode the line for the host.
///
/// # Safety
///
/// Each call of `send` must encode the same complete values.
#[inline]
pub unsafe fn print_line(here: impl FnOnce(), _send: impl Fn(&mut Line)) {
    here();
}

/// Prints a formatted line to standard output.
pub fn print_here(line: Arguments<'_>) {
    std::println!("{line}");
}
