//! A CUDA driver that accepts work and does none of it, so that the host's side can be tested and timed alone.
//!
//! The mock is a shared library with the soname of NVIDIA's driver. Once a process has loaded it, the dynamic linker
//! hands it to hipr in place of the real one. So a test that uses it needs a process of its own.

// The build script compiles `library.rs` on its own. It is declared here only so that rustfmt and Clippy see it.
#[cfg(clippy)]
mod library;

use std::{fs, mem};

use hipr::{Device, Driver, Result};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so.1"));

/// Loads the mock driver. `MOCK_CUDA_GPUS` lists its GPUs' compute capabilities, and `MOCK_CUDA_VERSION` is its version.
/// If `MOCK_CUDA_SHOW_TARGETS` is set, it prints the `.target` line of each module that it loads to standard error.
///
/// # Panics
///
/// If the library cannot be written to a temporary file and loaded from there.
pub fn load() {
    let file = tempfile::NamedTempFile::new().expect("a temporary file can be made");
    fs::write(&file, LIBRARY).expect("a temporary file can be written");
    // SAFETY: the library is the one that the build script made, and runs no code when it is loaded.
    mem::forget(unsafe { libloading::Library::new(file.path()) }.expect("the mock driver loads"));
}

/// Opens the mock GPU of the architecture `target`, which is `sm_90` or `sm_61`. Copies and fills on it do nothing.
///
/// # Errors
///
/// If hipr refuses the driver.
///
/// # Panics
///
/// If the process has already loaded NVIDIA's driver, or there is no such mock GPU.
pub fn open(target: &str) -> Result<Device> {
    load();
    let driver = Driver::cuda()?;
    let index = driver.devices().iter().position(|gpu| gpu.name == "Mock GPU" && gpu.target == target);
    driver.open(index.expect("the mock driver is the one in use, and has this GPU"))
}

/// Takes the last tensor that the mock was asked to map: its sides, its strides in bytes, and the width of its box.
///
/// # Panics
///
/// If the mock driver is not the one in use.
pub fn take_tensor() -> Option<[u64; 6]> {
    let mut tensor = [0; 6];
    // SAFETY: the name is that of the mock once it is loaded, and the mock defines the function with this signature.
    let is_taken = unsafe {
        let library = libloading::Library::new("libcuda.so.1").expect("the mock driver is loaded");
        library.get::<extern "C" fn(&mut [u64; 6]) -> bool>(b"mock_take_tensor").expect("it is the mock")(&mut tensor)
    };
    is_taken.then_some(tensor)
}
