//! Tests of the errors that only a device build finds: code that a GPU cannot run, and wrong settings.

use crate::project::{Project, Run, package, storing};

/// Asserts that some one line of `errors` contains all of `parts`.
#[track_caller]
pub fn assert_says(errors: &str, parts: &[&str]) {
    assert!(
        errors.lines().any(|line| parts.iter().all(|part| line.contains(part))),
        "no line has {parts:?}:\n{errors}"
    );
}

#[test]
fn what_a_gpu_cannot_run_is_an_error_at_its_kernel() {
    let source = include_str!("programs/refused.rs");
    let project = Project::new("refused", "");
    let errors = project.write("src/lib.rs", source).cargo("build --message-format=short").fails();
    for (kernel, fault) in [
        ("count", "COUNT`, a static that can be written"),
        ("tally", "uses `core::sync::atomic`"),
        ("recurse", "fibonacci`, which is recursive"),
        ("dispatch", "calls through a function pointer or a `dyn` trait"),
        ("pid", "uses `getpid`, which no device code defines"),
        ("balance", "parameter `ledger` of kernel `balance` is laid out differently on AMD"),
        ("enormous", "cannot be compiled: LLVM failed for gfx1100"),
    ] {
        let line = 1 + source.lines().position(|line| line.contains(&format!("fn {kernel}("))).unwrap();
        assert_says(&errors, &[&format!("src/lib.rs:{line}:"), kernel, fault]);
    }
}

#[test]
fn a_wrong_setting_says_what_to_do() {
    let project = Project::new("misconfigured", "");
    project.write("src/lib.rs", &storing("1"));
    let errors = |variable, value| project.cargo("build").env(variable, value).fails();
    assert_says(&errors("HIPR_TARGETS", "gfx942,gfx9000"), &["`gfx9000` in HIPR_TARGETS is not a target", "gfx90a, "]);
    assert_says(&errors("HIPR_RUST_SRC", "/dev/null"), &["has no core/src/lib.rs", "rustup component add rust-src"]);
    assert_says(&errors("HIPR_CACHE", "/dev/null/cache"), &["HIPR_CACHE", "/dev/null/cache"]);
}

#[test]
fn a_device_dependency_must_be_a_dependency_and_build_without_an_operating_system() {
    let project = Project::new("unlisted", "#\n[package.metadata.hipr]\ndevice-dependencies = [\"files\"]");
    project.write("src/lib.rs", &storing("1")).write("files/Cargo.toml", &package("files"));
    project.write("files/src/lib.rs", "pub use std::fs::read;");
    assert_says(&project.cargo("build").fails(), &["`files` is in `device-dependencies`", "add it to [dependencies]"]);

    project.edit("Cargo.toml", "#\n", "files = { path = \"files\" }\n");
    let errors = project.cargo("build").fails();
    assert_says(&errors, &["cannot build the device dependencies for AMD GPUs"]);
    assert_says(&errors, &["unresolved import `std::fs`"]);

    project.edit("Cargo.toml", "[\"files\"]", "\"files\"");
    assert_says(&project.cargo("build").fails(), &["`device-dependencies`", "must be a list of names"]);
}
