//! The algorithms against std, on whichever device `HIPR_DEVICE` names, or else the best one.

mod cases;
mod custom;
mod histogram;
mod huge;
#[cfg(feature = "image")]
mod image;
mod matmul;
mod reduce;
mod scan;
mod select;
mod sort;
