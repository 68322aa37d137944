//! What the examples, tests and benchmarks share.

pub mod mock_cuda;
mod random;
pub mod twins;

pub use random::Random;
