//! The steps of a device build that both vendors share.

pub mod address;
pub mod check;
pub mod entry;
pub mod guard;
pub mod half;
pub mod link;
pub mod panic;
pub mod platform;
