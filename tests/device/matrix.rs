//! Tests of matrix fragments and pipelines, against products that the host works out in `f64`.

mod abandoned;
mod fragments;
mod loops;
mod partial;
mod pipelines;
mod reference;
