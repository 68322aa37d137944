//! `println!`, which needs no help here.

use core::fmt::Arguments;

use crate::print::Line;

/// Where a line's words go. There is no such place.
pub enum Sink {}

impl Sink {
    pub fn store(&self, _index: u64, _word: u64) {
        match *self {}
    }
}

/// Prints a line, with `here` if the device can format and with `send` if the host must.
///
/// # Safety
///
/// Each call of `send` must put the same whole values.
#[inline]
pub unsafe fn print_line(here: impl FnOnce(), _send: impl Fn(&mut Line)) {
    here();
}

/// Prints a line on a device that can format.
pub fn print_here(line: Arguments<'_>) {
    std::println!("{line}");
}
