//! Random kernels for differential testing: their source, their inputs, and the reduction of those that fail.
//!
//! A kernel uses only what Rust and hipr define to the bit, so any difference between a device and the host is a fault.
//! This crate only writes text. `hipr-fuzz-runner` runs the kernels, and `cargo xtask fuzz` builds them.

#![forbid(unsafe_code)]

mod finding;
mod generate;
mod inputs;
mod program;
mod reduce;
mod source;
mod types;

pub use finding::{Failure, Finding, Outcome};
pub use inputs::{Inputs, ROW_WORDS, first_difference};
pub use program::Program;
pub use reduce::reduce;
pub use source::{batch, standalone};
