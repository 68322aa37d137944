//! Tests of set-ups that each build hipr anew: other toolchains and Cargo layouts, vendored sources, popular crates, a
//! damaged cache and an added processor.
//!
//! They take minutes and download crates, so they have a task of their own, `cargo xtask setups`.

mod crates;
mod damage;
mod new_processor;
#[path = "../build/project.rs"]
#[allow(dead_code, reason = "the build tests use the rest")]
mod project;
mod toolchains;
mod vendored;
