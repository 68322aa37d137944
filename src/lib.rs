//! What the examples, tests and benchmarks share.

mod random;

pub use random::Random;
