//! Runs the random kernels of `hipr-fuzz` on a device, and compares them with the host.

#![forbid(unsafe_code)]

mod case;
mod compare;
mod panics;
mod supervise;

pub use case::{Body, Case, Launcher, Reference};
pub use supervise::main;
