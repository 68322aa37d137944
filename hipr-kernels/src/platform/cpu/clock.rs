//! The device clock.

use std::sync::LazyLock;
use std::time::Instant;

pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}
