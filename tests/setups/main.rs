//! Tests of the set-ups that users have: other toolchains and Cargo layouts, vendored sources, and popular crates.
//!
//! They take minutes and download crates, so they have a task of their own, `cargo xtask setups`.

mod crates;
#[path = "../build/project.rs"]
#[allow(dead_code, reason = "the build tests use the rest")]
mod project;
mod toolchains;
mod vendored;
