//! Matrix products on a GPU's matrix units.

mod matrices;
mod pipeline;

pub use matrices::Matrices;
pub use pipeline::Pipeline;
