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
