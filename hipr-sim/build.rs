//! Records the path of the toolchain's sysroot, since the simulator uses the disassembler in its libLLVM.

use std::process::Command;

fn main() {
    let rustc = std::env::var_os("RUSTC").expect("cargo sets RUSTC");
    let output = Command::new(rustc).args(["--print", "sysroot"]).output().expect("cargo has just run rustc");
    println!("cargo::rustc-env=HIPR_SIM_SYSROOT={}", String::from_utf8_lossy(&output.stdout).trim());
    println!("cargo::rerun-if-changed=build.rs");
}
