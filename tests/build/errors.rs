//! Tests of the errors that only a device build finds: code that a GPU cannot run, and wrong settings.

use crate::project::{Project, Run, assert_says, package, storing};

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
        ("choose", "calls through a function pointer or a `dyn` trait"),
        ("second", "instance 2 of kernel `second` needs a heap"),
        ("pid", "uses `getpid`, which no device code defines"),
        ("balance", "parameter `ledger` of kernel `balance` is laid out differently on AMD"),
        ("enormous", "cannot be compiled: LLVM failed for gfx1100"),
    ] {
        let line = 1 + source.lines().position(|line| line.contains(&format!("pub fn {kernel}"))).unwrap();
        assert_says(&errors, &[&format!("src/lib.rs:{line}:"), kernel, fault]);
    }
}

#[test]
fn reaching_a_heap_or_an_operating_system_is_an_error_with_the_chain_of_calls() {
    let project = Project::new("reaching", "");
    let errors = project.write("src/lib.rs", include_str!("programs/reaching.rs")).cargo("build").fails();
    for (kernel, fault, last) in [
        ("heap", "needs a heap", "alloc::vec::from_elem"),
        ("file", "needs an operating system", "<std::path::Path>::exists"),
        ("clock", "needs an operating system", "<std::time::Instant>::"),
        ("system", "needs an operating system", "std::env::consts::OS"),
        ("cores", "needs an operating system", "available_parallelism"),
        ("variable", "needs an operating system", "std::env::var_os"),
        ("local", "needs an operating system", "LocalKey"),
        ("complaint", "needs an operating system to print that way", "_eprint"),
        ("print", "prints a `&print::Mesh`", "inner"),
    ] {
        let message =
            errors.split("error: ").find(|message| message.starts_with(&format!("kernel `{kernel}` {fault}")));
        let calls: Vec<_> = message.expect(&errors).lines().filter(|line| line.contains(" calls `")).collect();
        assert!(calls[0].ends_with(&format!("It calls `<{kernel}::Mesh>::outer`")), "{calls:?}");
        assert!(calls[1].ends_with(&format!("which calls `<{kernel}::Mesh>::inner`")), "{calls:?}");
        assert!(calls.len() <= 4 && calls[calls.len() - 1].contains(last), "{calls:?}");
    }
    assert_says(&errors, &["which uses a vtable or a constant that holds `table::NAMES::{closure#"]);
}

#[test]
fn one_mistake_in_a_bare_kernel_is_one_error_that_names_it() {
    for (kernel, parts) in [
        ("(out: Cells<u32>) { let total = 1; out.set(0, totl); }", ["error[E0425]", "cannot find value `totl`"]),
        ("(_: Vec<u32>) {}", ["cannot take a parameter", "`Vec<u32>`"]),
    ] {
        let project = Project::new("bare-mistake", "");
        let source = format!("use hipr::prelude::*;\n#[kernel]\npub fn wrong{kernel}");
        let errors = project.write("src/lib.rs", &source).cargo("build").fails();
        assert_says(&errors, &parts);
        assert!(errors.contains("due to 1 previous error"), "{errors}");
    }
}

/// Cargo drops a message that ends as rustc's count of warnings does, and "thiserror" holds the word "error".
#[test]
fn a_failure_shows_whatever_its_log_ends_with() {
    let rest =
        "thiserror-like = { path = \"like\" }\n[package.metadata.hipr]\ndevice-dependencies = [\"thiserror-like\"]";
    let project = Project::new("never-silent", rest);
    project.write("src/lib.rs", &storing("1")).write("like/Cargo.toml", &package("thiserror-like"));
    let script = r#"fn main() {
        if std::env::var_os("CARGO_CFG_HIPR_DEVICE").is_some() {
            eprint!("no such compiler; 1 warning emitted");
            std::process::exit(1);
        }
    }"#;
    let errors = project.write("like/src/lib.rs", "").write("like/build.rs", script).cargo("build").fails();
    assert_says(&errors, &["error: `thiserror_like` does not build for AMD GPUs"]);
    assert_says(&errors, &["no such compiler; 1 warning emitted"]);
}

#[test]
fn a_vector_of_glams_without_its_bytemuck_feature_is_one_error_that_names_the_feature() {
    let project =
        Project::new("no-bytemuck", "glam = \"*\"\n[package.metadata.hipr]\ndevice-dependencies = [\"glam\"]");
    let source = "use hipr::prelude::*;
        #[kernel]
        pub fn push(by: glam::Vec3, out: Cells<f32>) { out.set(0, by.x); }
        pub fn launch(gpu: &Device, out: &mut Buffer<f32>) { push(glam::Vec3::X, out).blocks(1).launch(gpu).unwrap() }";
    let errors = project.write("src/lib.rs", source).cargo("build").fails();
    assert_says(&errors, &["a kernel cannot take a parameter of type `Vec3`"]);
    assert_says(&errors, &["glam = {", "features = [\"bytemuck\"]"]);
    assert!(errors.contains("due to 1 previous error") && !errors.contains("__abi"), "{errors}");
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
fn a_device_dependency_must_be_a_dependency_and_build_for_a_gpu() {
    let project = Project::new("unlisted", "#\n[package.metadata.hipr]\ndevice-dependencies = [\"files\"]");
    project.write("src/lib.rs", &storing("1")).write("files/Cargo.toml", &package("files"));
    project.write("files/src/lib.rs", "pub use std::os::unix::fs::symlink;");
    assert_says(&project.cargo("build").fails(), &["`files` is in `device-dependencies`", "add it to [dependencies]"]);

    project.edit("Cargo.toml", "#\n", "files = { path = \"files\" }\n");
    let errors = project.cargo("build").fails();
    assert_says(&errors, &["error: `files` does not build for AMD GPUs", "take it out of `device-dependencies`"]);
    assert_says(&errors, &["could not find `unix` in `os`"]);

    project.edit("Cargo.toml", "[\"files\"]", "\"files\"");
    assert_says(&project.cargo("build").fails(), &["`device-dependencies`", "must be a list of names"]);
}
