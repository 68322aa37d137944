//! Tests of device dependencies: a GPU must get the same version and features of a crate as the host does.

use std::path::Path;

use crate::errors::assert_says;
use crate::project::{Project, Run, hipr, package, printing, storing};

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

/// The source of a `physics` crate. Its `moon` feature changes a constant, and its `files` feature needs `std`.
const GRAVITY: &str = r#"#![no_std]
#[cfg(feature = "files")]
extern crate std;
#[cfg(feature = "files")]
pub use std::fs::read;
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
fn a_feature_that_another_crate_turns_on_reaches_the_gpu_under_both_of_cargos_layouts() {
    let project = with_feature_from_another_crate("unified", "\"moon\"");
    assert_eq!(project.cargo("run").succeeds(), "162");
    let mut cargo = project.cargo("run");
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-layout"));
    assert_eq!(
        cargo.envs([("RUSTC_BOOTSTRAP", "1"), ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")]).succeeds(),
        "162"
    );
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
