//! Finds the LLVM of a Rust toolchain, which generates code for the compiler and disassembles it for the simulator.

use std::path::{Path, PathBuf};

/// The shared LLVM library of the toolchain that is installed in `sysroot`, if it has one.
///
/// ```
/// assert_eq!(hipr_target::llvm_library("/no/toolchain".as_ref()), None);
/// ```
pub fn llvm_library(sysroot: &Path) -> Option<PathBuf> {
    // A linker script of a few bytes has a name much like the library's.
    let is_library = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libLLVM"))
            && path.metadata().is_ok_and(|file| file.len() > 1 << 20)
    };
    sysroot.join("lib").read_dir().ok()?.flatten().map(|entry| entry.path()).find(is_library)
}
