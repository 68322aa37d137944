//! Tests of device dependencies: a GPU must get the same version and features of a crate as the host does.

use crate::project::{Project, Run, assert_says, hipr, package, printing, storing};

const TRIPLE: &str = "#![no_std]\npub fn triple(x: u32) -> u32 { 3 * x }";

#[test]
fn a_sibling_works_by_path_by_inheritance_and_renamed_and_its_edits_show() {
    let project = Project::with_manifest(
        "[workspace]\nmembers = [\"app\"]\nresolver = \"3\"\n[workspace.dependencies]\nsibling = { path = \"sibling\" }",
    );
    project.write("sibling/Cargo.toml", &package("sibling")).write("sibling/src/lib.rs", TRIPLE);
    for (name, source) in [
        ("sibling", r#"{ path = "../sibling" }"#),
        ("sibling", "{ workspace = true }"),
        ("other-name", r#"{ path = "../sibling", package = "sibling" }"#),
    ] {
        let dependencies = format!("[dependencies]\n{}{name} = {source}\n", hipr());
        let metadata = format!("[package.metadata.hipr]\ndevice-dependencies = [\"{name}\"]");
        project.write("app/Cargo.toml", &(package("sibling-app") + &dependencies + &metadata));
        project.write("app/src/main.rs", &printing(&format!("{}::triple(4)", name.replace('-', "_"))));
        assert_eq!(project.cargo("run -p sibling-app").succeeds(), "12", "{source}");
    }
    project.edit("sibling/src/lib.rs", "3 * x", "5 * x");
    assert_eq!(project.cargo("run -p sibling-app").succeeds(), "20");
}

#[test]
fn glam_and_a_crate_that_uses_hipr_work_with_the_hosts_features_and_checks() {
    let project = Project::new(
        "simulation",
        r#"glam = "*"
        physics = { path = "physics" }
        [features]
        heavy = ["physics/heavy"]
        [package.metadata.hipr]
        device-dependencies = ["glam", "physics"]
        [workspace]"#,
    );
    let manifest = format!("{}[dependencies]\n{}[features]\nheavy = []\nwindy = []", package("physics"), hipr());
    project.write("physics/Cargo.toml", &manifest).write("physics/src/lib.rs", include_str!("programs/physics.rs"));
    project.write("physics/build.rs", r#"fn main() { println!("cargo::rustc-env=PLANET=Neptune"); }"#);
    project.write("src/main.rs", include_str!("programs/simulation.rs"));

    let overflow = "physics/src/lib.rs:31: attempt to add with overflow";
    assert_eq!(project.cargo("run").succeeds(), format!("13 [1, 77, 3] 7 6 3\n{overflow}\n"));
    assert_eq!(project.cargo("run --features heavy").succeeds(), format!("13 [1, 77, 3] 70 6 3\n{overflow}\n"));
    // The host crate's manifest does not show this feature.
    assert_eq!(project.cargo("run --features physics/windy").succeeds(), format!("13 [1, 77, 3] 8 6 3\n{overflow}\n"));
}

/// `cargo install` does not update the lock file, so it may build other versions than the file lists.
#[test]
fn the_device_gets_the_hosts_copy_of_a_crate_whatever_the_lock_file_says() {
    let project = Project::new(
        "versions",
        "outer = { path = \"outer\" }\n[package.metadata.hipr]\ndevice-dependencies = [\"outer\"]",
    );
    project.write("outer/Cargo.toml", &(package("outer") + "[dependencies]\nglam = \"*\""));
    project.write("outer/src/lib.rs", "#![no_std] pub use glam::triple;");
    project.write("glam/Cargo.toml", &package("glam").replace("0.1.0", "99.0.0")).write("glam/src/lib.rs", TRIPLE);
    project.write("src/main.rs", &printing("outer::triple(7)"));
    let mut install =
        project.cargo("install --debug --path . --root installed --config patch.crates-io.glam.path='glam'");
    install.succeeds();
    let mut program = std::process::Command::new(project.path("installed/bin/versions"));
    assert_eq!(program.env("HIPR_DEVICE", format!("sim:{}", crate::project::SIMULATED)).succeeds(), "21");
}

#[test]
fn a_packages_own_library_can_be_a_device_dependency() {
    let project = Project::new("own-library", "[package.metadata.hipr]\ndevice-dependencies = [\"own-library\"]");
    project.write("src/lib.rs", &format!("{TRIPLE}\n{}", storing("1")));
    project.write("src/main.rs", &printing("own_library::triple(5)"));
    assert_eq!(project.cargo("run").succeeds(), "15");
}

/// The source of a `physics` crate. Its `moon` feature changes a constant, and its `files` feature needs Unix.
const GRAVITY: &str = r#"#![no_std]
#[cfg(feature = "files")]
extern crate std;
#[cfg(feature = "files")]
pub use std::os::unix::fs::symlink;
pub const G: u32 = if cfg!(feature = "moon") { 162 } else { 981 };"#;

/// Creates a program whose kernel reads `physics::G` through the device dependency `outer`. A host-only dependency,
/// `other`, turns on the features of `physics` that `feature` lists, in TOML's syntax.
fn with_feature_from_another_crate(name: &str, feature: &str) -> Project {
    let dependencies = "outer = { path = \"outer\" }\nother = { path = \"other\" }";
    let project =
        Project::new(name, &format!("{dependencies}\n[package.metadata.hipr]\ndevice-dependencies = [\"outer\"]"));
    project.write("physics/Cargo.toml", &(package("physics") + "[features]\nmoon = []\nfiles = []"));
    // Cargo leaves this file in each package that it downloads.
    project.write("physics/src/lib.rs", GRAVITY).write("physics/.cargo-ok", "");
    for (user, features) in [("outer", ""), ("other", feature)] {
        let physics = format!("[dependencies]\nphysics = {{ path = \"../physics\", features = [{features}] }}");
        project.write(&format!("{user}/Cargo.toml"), &(package(user) + &physics));
        project.write(&format!("{user}/src/lib.rs"), "#![no_std] pub use physics::G;");
    }
    project.write("src/main.rs", &printing("outer::G"));
    project
}

#[test]
fn a_feature_that_another_crate_turns_on_reaches_the_gpu() {
    let project = with_feature_from_another_crate("unified", "\"moon\"");
    assert_eq!(project.cargo("run").succeeds(), "162");
}

#[test]
fn a_feature_that_a_gpu_cannot_have_is_an_error_until_it_is_named_as_the_hosts() {
    let project = with_feature_from_another_crate("host-only", "\"files\", \"moon\"");
    assert_says(&project.cargo("run").fails(), &[r#"host-only-features = ["physics/files", "physics/moon"]"#]);
    assert_eq!(project.cargo("run").env("HIPR_HOST_ONLY_FEATURES", "physics/files").succeeds(), "162");
    project.edit("Cargo.toml", "device-dependencies", "host-only-features = [\"physics/files\"]\ndevice-dependencies");
    assert_eq!(project.cargo("run").succeeds(), "162");
}

#[test]
fn a_crate_that_the_user_never_named_is_traced_to_the_features_that_bring_it_in() {
    let project =
        Project::new("traced", "dice = { path = \"dice\" }\n[package.metadata.hipr]\ndevice-dependencies = [\"dice\"]");
    let features = "[features]\ndefault = [\"seeded\", \"system\"]\nseeded = []\nsystem = [\"dep:entropy\"]";
    let entropy = "[dependencies]\nentropy = { path = \"../entropy\", optional = true }\n";
    project.write("dice/Cargo.toml", &(package("dice") + entropy + features));
    project.write("dice/src/lib.rs", "#[cfg(feature = \"seeded\")] pub const ROLL: u32 = 4;");
    project.write("entropy/Cargo.toml", &package("entropy"));
    project.write("entropy/src/lib.rs", "#[cfg(not(unix))] compile_error!(\"this system is not supported\");");
    project.write("src/main.rs", &printing("dice::ROLL"));
    let errors = project.cargo("build").fails();
    let lines: Vec<_> = errors.lines().skip_while(|line| !line.starts_with("error")).map(str::trim).collect();
    assert!(lines[0].starts_with("error: `dice` does not build for AMD GPUs, because it needs `entropy`"), "{errors}");
    assert_eq!(lines[2..4], ["[package.metadata.hipr]", r#"host-only-features = ["dice/default", "dice/system"]"#]);
    project.edit("Cargo.toml", "device-dependencies", &format!("{}\ndevice-dependencies", lines[3]));
    assert_eq!(project.cargo("run").succeeds(), "4");
}

/// Cargo leaves the hash out of such a library's name, so two projects could mix theirs up.
#[test]
fn a_dependency_may_also_be_a_shared_library_and_deny_warnings() {
    for (factor, expected) in [("3 * x", "12"), ("5 * x", "20")] {
        let rest = "shared = { path = \"shared\" }\n[package.metadata.hipr]\ndevice-dependencies = [\"shared\"]";
        let project = Project::new("also-cdylib", rest);
        project.write(
            "shared/Cargo.toml",
            &(package("shared") + "[lib]\ncrate-type = [\"rlib\", \"cdylib\", \"staticlib\"]"),
        );
        let unused = "#![deny(warnings)] fn help() {} #[cfg(unix)] pub fn on_unix() { help() }";
        project.write("shared/src/lib.rs", &format!("{unused} pub fn times(x: u32) -> u32 {{ {factor} }}"));
        project.write("src/main.rs", &printing("shared::times(4)"));
        assert_eq!(project.cargo("run").succeeds(), expected);
    }
}

#[test]
fn a_feature_that_only_a_gpu_would_have_is_an_error() {
    let project = with_feature_from_another_crate("gpu-only", "");
    let table = "[target.'cfg(hipr_device)'.dependencies]\nphysics = { path = \"../physics\", features = [\"moon\"] }";
    project.edit("outer/Cargo.toml", "[dependencies]", &format!("{table}\n[dependencies]"));
    assert_says(&project.cargo("build").fails(), &["`physics/moon` would be on for a GPU and is off for the host"]);
}

#[test]
fn the_features_of_a_library_with_no_hash_in_its_name_are_found() {
    let project = with_feature_from_another_crate("unhashed", "\"moon\"");
    project.edit("physics/Cargo.toml", "[features]", "[lib]\ncrate-type = [\"rlib\", \"dylib\"]\n[features]");
    project.edit("physics/src/lib.rs", "#![no_std]", "");
    assert_eq!(project.cargo("run").succeeds(), "162");
}
