//! The device clock.

use std::sync::LazyLock;
use std::time::Instant;

/// The nanoseconds since the process first called this function.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}
