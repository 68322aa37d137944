//! Tests of the device build that is nested in the host's: the host's flags and wrappers do not reach it, and tools
//! that need no images do not start it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::project::{Project, Run, TARGET, package, storing};

/// Creates a library whose kernel uses a crate that is new to the cache, so that the nested Cargo has work to do.
fn with_new_dependency(name: &str) -> Project {
    let project =
        Project::new(name, "new = { path = \"new\" }\n[package.metadata.hipr]\ndevice-dependencies = [\"new\"]");
    project.write("new/Cargo.toml", &package("new"));
    project
        .write("new/src/lib.rs", "#![no_std] pub fn mix(x: u32) -> u32 { if x > 9 { x.count_ones() } else { x ^ 5 } }");
    project.write("src/lib.rs", &storing("new::mix(out.get(1))"));
    project
}

#[test]
fn the_hosts_rustflags_leave_the_image_alone() {
    let plain = with_new_dependency("plain-flags").cargo("build").images();
    let flags = ["-Cinstrument-coverage", "-Ctarget-cpu=native"];
    for (index, (variable, value)) in
        [("RUSTFLAGS", flags.join(" ")), ("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")), ("UNUSED", String::new())]
            .into_iter()
            .enumerate()
    {
        let project = with_new_dependency(&format!("flags-{index}"));
        if value.is_empty() {
            project.write(".cargo/config.toml", &format!("[build]\nrustflags = {flags:?}"));
        }
        // With `--target`, Cargo does not apply the flags to procedural macros, which then need no rebuild.
        let mut cargo = project.cargo("build --target host-tuple");
        assert!(cargo.env(variable, value).images() == plain, "{variable}");
    }
}

#[test]
fn no_device_build_goes_through_the_hosts_wrappers() {
    let project = with_new_dependency("wrapped");
    project.write("wrapper", "#!/bin/sh\necho \"$@\" >> \"$(dirname \"$0\")/log\"\nexec \"$@\"\n");
    fs::set_permissions(project.path("wrapper"), Permissions::from_mode(0o755)).unwrap();
    let wrappers = ["RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"].map(|name| (name, project.path("wrapper")));
    project.cargo("clippy -- --deny=warnings").envs(wrappers.clone()).succeeds();
    assert_eq!(project.cargo("build").envs(wrappers).images().len(), 1);
    let log = fs::read_to_string(project.path("log")).unwrap();
    assert!(log.contains("--crate-name wrapped") && !log.contains("amdgcn"), "{log}");
}

/// Environment variables that make any device build fail. A command that succeeds with them has started none.
const NO_DEVICE_BUILD: [(&str, &str); 2] = [("HIPR_RUST_SRC", "/dev/null"), ("HIPR_CACHE", "/dev/null/cache")];

/// Returns the files at any depth under `folder`, sorted.
fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    all.sort();
    all
}

#[test]
fn check_clippy_and_rustdoc_do_no_device_build_and_write_nothing_beside_the_sources() {
    let project = with_new_dependency("documented");
    let before = files(&project.path(""));
    for command in ["check", "clippy", "doc --no-deps"] {
        project
            .cargo(command)
            .envs(NO_DEVICE_BUILD)
            .env("DOCS_RS", "1")
            .env("XDG_CACHE_HOME", project.path(""))
            .succeeds();
    }
    assert_eq!(files(&project.path("")), before);
    let page = Path::new(TARGET).join("doc/documented/fn.store.html");
    assert!(fs::read_to_string(page).unwrap().contains("Launch"));
    // A build after those commands must still embed an image.
    assert_eq!(project.cargo("build").images().len(), 1);
}

#[test]
fn a_kernel_with_no_source_path_or_package_still_gets_its_typed_launcher() {
    let project = Project::new("edited", "");
    let source = storing("1")
        + "pub fn host(out: &mut Buffer<u32>, gpu: &Device) -> hipr::Result<()> { store(out).blocks(1).launch(gpu) }";
    project.write("src/lib.rs", &source);
    let artifacts = project.cargo("check").artifacts();
    let hipr = artifacts.iter().find(|artifact| artifact["target"]["name"] == "hipr").unwrap();
    let hipr = Path::new(hipr["filenames"][0].as_str().unwrap());
    let elsewhere = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    rustc.current_dir(&elsewhere).env_remove("CARGO_MANIFEST_DIR").envs(NO_DEVICE_BUILD);
    rustc.args(["-", "--edition=2024", "--crate-type=lib", "--emit=metadata"]);
    rustc.arg(format!("--extern=hipr={}", hipr.display())).arg("-L").arg(hipr.parent().unwrap());
    rustc.stdin(Stdio::from(fs::File::open(project.path("src/lib.rs")).unwrap())).succeeds();
}
