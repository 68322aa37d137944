//! Tests that run on a device: whichever `HIPR_DEVICE` names, or else the best one.

mod bounds;
mod checker;
mod cooperative;
mod cpu_crashes;
mod diagnostics;
mod differential;
mod divergence;
mod groups;
mod hangs;
mod language;
mod matrix;
mod miscompiles;
mod multi_grid;
mod numbers;
mod parameters;
mod runtime;
mod shapes;
mod shared_fill;
#[cfg(feature = "sim")]
mod simulator;
mod solvers;
mod surfaces;
mod textures;
mod twins;
mod views;
mod waits;
mod waves;
mod zips;
