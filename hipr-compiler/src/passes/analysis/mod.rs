//! Analyses, which tell the passes about a function without changing it.

pub mod counted;
pub mod evaluate;
pub mod flow;
mod relation;
mod step;
pub mod uniformity;
