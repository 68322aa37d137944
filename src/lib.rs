//! What the examples, tests and benchmarks share.

mod random;
pub mod twins;

pub use random::Random;
