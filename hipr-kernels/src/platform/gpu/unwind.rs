//! What stands in for the CPU device's unwinding. A GPU's thread ends where it panics.

use core::panic::Location;

/// Panics as if at `site`.
#[inline(always)]
pub fn panic_at(message: &'static str, site: &Location<'_>) -> ! {
    crate::platform::panic::hipr_panic_expect(message, site)
}

/// Whether a failure is unwinding the calling thread, which here it never is.
#[inline(always)]
pub fn is_abandoned() -> bool {
    false
}
