//! Stopping a kernel, and timing one from inside.

/// Stops the launch as a panic does, with the message "kernel aborted".
#[inline]
#[track_caller]
pub fn abort() -> ! {
    panic!("kernel aborted")
}

/// Reads a counter that never decreases, for timing part of one thread's work.
///
/// It counts the multiprocessor's cycles on NVIDIA and on AMD before gfx11. On later AMD GPUs, whose cycle counter soon
/// wraps, it counts ticks at a fixed rate. On the CPU device it counts nanoseconds. Only the difference between two
/// readings in one block is meaningful.
#[doc(alias = "clock64")]
#[inline]
pub fn clock() -> u64 {
    crate::platform::clock::now()
}

/// Runs `accesses` with the CPU device's race checker turned off for them, to allow a race that is intended.
///
/// Only one of the two accesses that race has to be inside such a call. In a kernel marked `uninit_shared`, the closure
/// may also read shared memory that nothing has written. The call has no other effect.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Stores the index of a match. If there are several, any of them will do.
/// fn find(haystack: &[u32], needle: u32, place: Cells<usize>) {
///     for i in grid_stride(haystack.len()).filter(|&i| haystack[i] == needle) {
///         hipr_kernels::allow_races(|| place.set(0, i));
///     }
/// }
/// ```
#[inline(always)]
pub fn allow_races<R>(accesses: impl FnOnce() -> R) -> R {
    crate::platform::allow_races(accesses)
}
