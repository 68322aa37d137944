//! Prefetching memory into the cache before it is needed.

use crate::platform;

/// Starts to bring the memory at `element` into the device's last-level (L2) cache, and does not wait for it.
///
/// It is a hint, which only NVIDIA GPUs act on. Unlike an early load it occupies no register, and it can benefit
/// another block that reads the memory later.
#[inline(always)]
pub fn prefetch<T>(element: &T) {
    platform::prefetch(core::ptr::from_ref(element).cast());
}
