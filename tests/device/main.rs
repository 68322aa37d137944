//! Tests that run on a device: whichever `HIPR_DEVICE` names, or else the best one.

mod cooperative;
mod groups;
mod language;
mod parameters;
mod runtime;
mod surfaces;
mod twins;
mod views;
mod waves;
