//! Analyses, which tell the passes about a function without changing it.

pub mod condition;
pub mod counted;
pub mod doomed;
pub mod effect;
pub mod evaluate;
pub mod flow;
pub mod linear;
pub mod relation;
pub mod step;
pub mod uniformity;
