//! What passes learn about a function without changing it.

pub mod counted;
pub mod evaluate;
pub mod flow;
mod step;
pub mod uniformity;
