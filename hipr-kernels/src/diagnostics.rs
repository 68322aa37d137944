//! Stopping a kernel, and timing one from inside.

/// Stops the launch as a panic does, with the message "kernel aborted".
#[inline]
#[track_caller]
pub fn abort() -> ! {
    panic!("kernel aborted")
}

/// A count that only rises, for timing a stretch of one thread's work.
///
/// It counts the multiprocessor's cycles on NVIDIA and on AMD before gfx11, ticks of a fixed rate on later
/// AMD GPUs, whose cycle counter soon wraps, and nanoseconds on the CPU. Only the difference of two
/// readings in one block means anything.
#[doc(alias = "clock64")]
#[inline]
pub fn clock() -> u64 {
    crate::platform::clock::now()
}

/// Runs `accesses` without the checker's eye on them, for a race that is meant. It changes nothing else.
///
/// In a kernel marked `uninit_shared` they may also read shared memory that nothing wrote. Only one of the two sides of a
/// race needs the mark.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Any of the matches will do.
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
