//! The steps of a device build that both vendors share. [`pipeline`](crate::pipeline) runs them in order.

pub mod address;
pub mod alignment;
pub mod analysis;
pub mod bounds;
pub mod check;
pub mod collectives;
pub mod divergence;
pub mod entry;
pub mod fuse;
pub mod guard;
pub mod half;
pub mod latches;
pub mod link;
pub mod marker;
pub mod matrix;
pub mod observe;
pub mod panic;
pub mod platform;
pub mod polls;
pub mod refusal;
pub mod shared_fill;
