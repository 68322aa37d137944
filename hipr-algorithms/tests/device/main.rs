//! The algorithms against std, on whichever device `HIPR_DEVICE` names, or else the best one.

mod cases;
mod custom;
mod histogram;
#[cfg(feature = "image")]
mod image;
mod huge;
mod matmul;
mod reduce;
mod scan;
mod select;
mod sort;
