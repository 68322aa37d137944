//! Random kernels for differential testing: their source, their inputs, and the reduction of those that fail.
//!
//! A kernel uses only operations whose results Rust and hipr define exactly, so any difference between a device and the
//! host is a bug. This crate only writes text. `hipr-fuzz-runner` runs the kernels, and `cargo xtask fuzz` builds them.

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
