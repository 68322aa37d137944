//! The GPU's counterparts of the CPU device's unwinding functions. A GPU's thread ends where it panics.

use core::panic::Location;

/// Panics with `message`, and reports `site` as the location.
#[inline(always)]
pub fn panic_at(message: &'static str, site: &Location<'_>) -> ! {
    crate::platform::panic::hipr_panic_expect(message, site)
}

/// Whether the calling thread is unwinding after a failure, which never happens on a GPU.
#[inline(always)]
pub fn is_abandoned() -> bool {
    false
}
