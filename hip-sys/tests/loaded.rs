//! Tests that a HIP which the process has already loaded is the one that is used. It needs a process of its own.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Command;

use hip_sys::{Api, LoadError};

/// Builds `folder/lib/NAME`, a runtime that has nothing but its `version`.
fn build_runtime(folder: &Path, name: &str, version: u32) {
    let source = folder.join("runtime.c");
    fs::create_dir_all(folder.join("lib")).unwrap();
    fs::write(&source, format!("int hipRuntimeGetVersion(int *version) {{ *version = {version}; return 0; }}"))
        .unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", &format!("-Wl,-soname,{name}"), "-o"]).arg(folder.join("lib").join(name)).arg(source);
    assert!(compiler.status().unwrap().success());
}

#[test]
fn a_loaded_runtime_is_used_in_place_of_the_one_in_rocm_path() {
    let (installed, bundled) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    build_runtime(installed.path(), "libamdhip64.so.7", 50_100_000);
    build_runtime(bundled.path(), "libamdhip64.so.6", 50_200_000);
    // SAFETY: this program has one test, so no other thread reads the environment. The library runs no code when loaded.
    let _loaded = unsafe {
        std::env::set_var("ROCM_PATH", installed.path());
        std::env::remove_var("HIPR_HIP_LIBRARY");
        libloading::Library::new(bundled.path().join("lib/libamdhip64.so.6")).unwrap()
    };
    let error = Api::open().unwrap_err();
    assert!(matches!(error, LoadError::TooOld { found } if found.minor == 2), "{error}");
}
