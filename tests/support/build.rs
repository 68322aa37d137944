//! The root package's build script. It writes the differential test's kernels, and builds the mock CUDA driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use hipr_fuzz::Program;

/// The seeds of the differential test. Any six in a row cover every kind of kernel. `cargo xtask fuzz` runs others.
const SEEDS: std::ops::Range<u64> = 0..18;

/// The source of the mock CUDA driver.
const MOCK_CUDA: &str = "tests/support/mock_cuda/library.rs";

fn main() {
    println!("cargo::rerun-if-changed={MOCK_CUDA}");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let programs: Vec<_> = SEEDS.map(Program::generate).collect();
    fs::write(folder.join("differential.rs"), hipr_fuzz::batch(&programs)).expect("OUT_DIR can be written");
    build_mock_cuda(&folder.join("libcuda.so.1"));
}

/// Compiles the mock CUDA driver to `library`, a shared library with the soname of NVIDIA's driver.
fn build_mock_cuda(library: &Path) {
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
    rustc.args([MOCK_CUDA, "--edition=2024", "--crate-type=cdylib", "-Copt-level=2", "-Cstrip=symbols"]);
    rustc.args(["-Clink-arg=-Wl,-soname,libcuda.so.1", "-o"]).arg(library);
    assert!(rustc.status().expect("rustc starts").success(), "{MOCK_CUDA} does not compile");
}
