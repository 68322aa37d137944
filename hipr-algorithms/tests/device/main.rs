//! Tests the algorithms against std, on the device that `HIPR_DEVICE` names, or else on the best one.

mod attention;
mod cases;
mod closures;
mod custom;
mod elements;
#[cfg(feature = "image")]
mod filters;
mod histogram;
mod huge;
#[cfg(feature = "image")]
mod image;
mod indexed;
mod matmul;
mod products;
mod random;
mod reduce;
mod scan;
mod scratch;
mod select;
mod sort;
mod stacks;
mod zipped;
