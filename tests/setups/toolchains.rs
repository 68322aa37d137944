//! Tests of other toolchains, and of changes to this one that have been made in newer ones or could be.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use hipr_compiler::Toolchain;

use crate::project::{Project, Run, hipr, package, printing};

/// What the tour must print. 326592 is the sum of 0 to 63, times 162.
const EXPECTED: &str = "\
[326592.0, 8.0, 7.0]
src/main.rs:34: index out of bounds: the len is 2 but the index is 7
src/main.rs:35: range end index 9 out of range for slice of length 2
src/main.rs:36: absent
src/main.rs:37: too large
src/main.rs:38: assertion `left == right` failed: unequal
src/main.rs:39: {} and {}
325
";

/// Creates the tour. Its device dependency uses hipr and `std`, has a build script, and gets a feature from another
/// crate, which has a generic kernel.
fn tour(name: &str) -> Project {
    let dependencies = "physics = { path = \"physics\" }\nother = { path = \"other\" }";
    let project =
        Project::new(name, &format!("{dependencies}\n[package.metadata.hipr]\ndevice-dependencies = [\"physics\"]"));
    project
        .write("physics/Cargo.toml", &format!("{}[dependencies]\n{}[features]\nmoon = []", package("physics"), hipr()));
    let physics = r#"use hipr::prelude::*;
        pub const G: u32 = if cfg!(feature = "moon") { 162 } else { 981 };
        pub fn lanes() -> u32 { wave_size() as u32 }
        pub fn report() { println!("{:?}", vec![env!("PLANET").to_owned()]); }"#;
    project.write("physics/src/lib.rs", physics);
    project.write("physics/build.rs", r#"fn main() { println!("cargo::rustc-env=PLANET=Earth"); }"#);
    let physics = "[dependencies]\nphysics = { path = \"../physics\", features = [\"moon\"] }";
    project.write("other/Cargo.toml", &format!("{}{physics}\n{}", package("other"), hipr()));
    let other = "#[hipr::kernel]
        pub fn apply<T: DeviceCopy>(f: impl Fn(T) -> T, values: Disjoint<T>) {
            values.into_iter().for_each(|(_, value)| *value = f(*value));
        }";
    project.write("other/src/lib.rs", other);
    project.write("src/main.rs", include_str!("programs/tour.rs"));
    project
}

/// Builds the tour for both vendors with the command that `cargo` returns, and runs it at both wave sizes.
fn assert_passes(cargo: impl Fn() -> Command) {
    for device in ["sim:gfx942", "sim:gfx1103"] {
        assert_eq!(
            cargo().env("HIPR_TARGETS", "gfx942,gfx11-generic,sm_70").env("HIPR_DEVICE", device).succeeds(),
            EXPECTED
        );
    }
}

/// A folder of the given name that is kept between runs.
fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
fn the_tour_passes_under_cargos_new_layout_with_separate_metadata() {
    let project = tour("new-layout");
    // The nested Cargo reads this file too.
    project.write(".cargo/config.toml", "[unstable]\nbuild-dir-new-layout = true\nno-embed-metadata = true");
    assert_passes(|| {
        let mut cargo = project.cargo("run");
        cargo.env("CARGO_TARGET_DIR", kept("new-layout")).env("RUSTC_BOOTSTRAP", "1");
        cargo
    });
    assert!(kept("new-layout/debug/build/hipr").is_dir(), "Cargo used its old layout");
}

#[test]
fn the_tour_passes_on_another_toolchain() {
    let Some(toolchain) = env::var_os("HIPR_TEST_TOOLCHAIN").filter(|path| !path.is_empty()).map(PathBuf::from) else {
        return hipr_suite::skip("HIPR_TEST_TOOLCHAIN is not set");
    };
    let project = tour("other-toolchain");
    assert_passes(|| {
        let mut cargo = project.cargo_of(&toolchain.join("bin/cargo"), "run");
        cargo.env("RUSTC", toolchain.join("bin/rustc")).env("CARGO_TARGET_DIR", kept("other-toolchain"));
        cargo.env_remove("LD_LIBRARY_PATH").env_remove("HIPR_RUST_SRC");
        cargo
    });
}

/// Copies the standard library's source into `project`, with each pair's first text replaced by its second throughout
/// `core`. Returns the copy's folder.
fn altered_library(project: &Project, changes: &[(&str, &str)]) -> PathBuf {
    let copy = project.path("library");
    fs::create_dir(&copy).unwrap();
    for original in Toolchain::find().unwrap().rust_src().unwrap().read_dir().unwrap().map(|it| it.unwrap().path()) {
        match original.file_name().unwrap() {
            name if name == "core" => drop(Command::new("cp").arg("-R").args([&original, &copy]).succeeds()),
            name => symlink(&original, copy.join(name)).unwrap(),
        }
    }
    for file in ["result.rs", "panicking.rs"].map(|name| copy.join("core/src").join(name)) {
        let text = changes.iter().fold(fs::read_to_string(&file).unwrap(), |text, (old, new)| text.replace(old, new));
        fs::write(file, text).unwrap();
    }
    copy
}

/// Returns a command that runs `project` with an altered `library` and a cache of its own.
fn run_with(project: &Project, library: &Path) -> Command {
    let mut cargo = project.cargo("run");
    cargo.env("HIPR_RUST_SRC", library).env("HIPR_CACHE", project.path("cache"));
    cargo
}

#[test]
fn a_results_message_is_kept_where_its_panic_is_generic_and_a_long_build_says_what_it_is_doing() {
    let project = Project::new("generic-unwrap", "");
    let generic = "fn unwrap_failed<E: fmt::Debug>(msg: &str, error: &E)";
    let library = altered_library(&project, &[("fn unwrap_failed(msg: &str, error: &dyn fmt::Debug)", generic)]);
    assert!(fs::read_to_string(library.join("core/src/result.rs")).unwrap().contains("fn unwrap_failed<"));
    project.write("src/main.rs", &printing("u8::try_from(out.get(0) + 300).expect(\"too large\").into()"));
    let errors = run_with(&project, &library).fails();
    assert!(errors.contains("src/main.rs:4") && errors.trim_end().ends_with("too large"), "{errors}");
    assert!(errors.contains("   Compiling `core` for AMD GPUs"), "{errors}");
    assert!(!run_with(&project, &library).fails().contains("Compiling `core`"), "Cargo kept the line");
}

#[test]
fn a_change_to_core_that_hipr_does_not_know_is_an_error() {
    let project = Project::new("changed-core", "");
    let library = altered_library(&project, &[("fn panic_bounds_check(", "fn panic_out_of_bounds(")]);
    project.write("src/main.rs", &printing("1"));
    let errors = run_with(&project, &library).fails();
    assert!(errors.contains("update hipr") && errors.contains("compiles an index out of bounds in a way"), "{errors}");
}
