//! Asking for memory before it is needed.

use crate::platform;

/// Starts to bring the memory at `element` into the device's last cache, and does not wait for it.
///
/// It is a hint, which only NVIDIA GPUs take. Unlike an early load it holds no register, and another block may be the
/// one that gains.
#[inline(always)]
pub fn prefetch<T>(element: &T) {
    platform::prefetch(core::ptr::from_ref(element).cast());
}
