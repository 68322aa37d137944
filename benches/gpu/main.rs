//! Compares hipr with C++ and with vendors' libraries, on the GPU that `HIPR_DEVICE` names or else the best one.
//!
//! `cargo bench --bench gpu -- [FILTER] [--out FILE]`. Each case times the two sides in turns, and then
//! checks their results.

mod barrier;
mod baseline;
#[cfg(feature = "algorithms")]
mod closures;
#[cfg(feature = "random")]
mod curand;
mod grid;
mod harness;
mod math;
#[cfg(feature = "matrix")]
mod matrix;
mod natural;
#[cfg(feature = "image")]
mod npp;
#[cfg(feature = "image")]
mod npp_geometry;
#[cfg(feature = "algorithms")]
mod primitives;
mod runtime;
mod script;
mod texture;
mod twins;

use std::process::ExitCode;

fn main() -> ExitCode {
    harness::run(&[
        &natural::cases(),
        twins::CASES,
        math::CASES,
        texture::CASES,
        grid::CASES,
        runtime::CASES,
        #[cfg(feature = "image")]
        npp::CASES,
        #[cfg(feature = "image")]
        npp_geometry::CASES,
        #[cfg(feature = "random")]
        curand::CASES,
        #[cfg(feature = "algorithms")]
        primitives::CASES,
        #[cfg(feature = "matrix")]
        matrix::CASES,
        #[cfg(feature = "algorithms")]
        closures::CASES,
        #[cfg(feature = "algorithms")]
        primitives::SIZES,
        #[cfg(feature = "algorithms")]
        primitives::CEILING,
    ])
}
