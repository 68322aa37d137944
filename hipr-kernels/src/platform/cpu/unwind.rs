//! Panics, which unwind on the CPU device where a GPU's thread would just end.

use core::panic::Location;
use core::sync::atomic::AtomicU64;

use bytemuck::Pod;

use crate::abi::executor;

/// Panics with `message`, and reports `site` as the location.
#[cold]
pub fn panic_at(message: &'static str, site: &Location<'_>) -> ! {
    if cfg!(panic = "unwind") {
        executor::with(|executor| executor.panic_at(message, site));
    }
    panic!("{message} at {site}")
}

/// Whether the caller is a kernel thread that is unwinding after a failure.
///
/// On a GPU the thread would have ended at once, without running destructors. On the CPU device, a destructor that
/// panics too would abort the process.
#[inline]
pub fn is_abandoned() -> bool {
    executor::with(|executor| !executor.can_wait()).unwrap_or(false)
}

/// Returns a dummy element to use in place of one out of bounds, if the thread [`is_abandoned`] and so must not panic.
/// Returns `None` for any other thread, or if `T` is too large.
#[cold]
pub fn spare_element<T: Pod>() -> Option<*mut T> {
    #[repr(align(128))]
    struct Spare([AtomicU64; 512]);
    static SPARE: Spare = Spare([const { AtomicU64::new(0) }; _]);
    let fits = size_of::<T>() <= size_of::<Spare>() && align_of::<T>() <= align_of::<Spare>();
    (fits && is_abandoned()).then(|| SPARE.0.as_ptr().cast_mut().cast())
}
