//! The workspace's build script, which writes the differential test's kernels.

use std::path::Path;
use std::{env, fs};

use hipr_fuzz::Program;

/// Any six seeds in a row give every sort of kernel. `cargo xtask fuzz` runs others.
const SEEDS: std::ops::Range<u64> = 0..18;

fn main() {
    println!("cargo::rerun-if-changed=tests/device/differential/generate.rs");
    let programs: Vec<_> = SEEDS.map(Program::generate).collect();
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("differential.rs"), hipr_fuzz::batch(&programs)).expect("OUT_DIR can be written");
}
