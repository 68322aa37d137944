//! What the examples, tests and benchmarks share.
