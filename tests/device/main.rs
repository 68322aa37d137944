//! Tests that run on a device: whichever `HIPR_DEVICE` names, or else the best one.

mod checker;
mod cooperative;
mod diagnostics;
mod differential;
mod groups;
mod language;
mod miscompiles;
mod multi_grid;
mod numbers;
mod parameters;
mod runtime;
#[cfg(feature = "sim")]
mod simulator;
mod solvers;
mod surfaces;
mod twins;
mod views;
mod waits;
mod waves;
