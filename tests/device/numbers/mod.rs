//! Tests of arithmetic in kernels, against `rustc_apfloat`'s soft floats and `dashu`'s arbitrary precision.

mod exact;
mod half;
mod integer;
mod math;
mod random;
mod rounding;
mod samples;
mod subnormals;
