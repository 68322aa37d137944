//! What the build tests share: a Cargo project in a temporary folder, and ways to run commands in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

/// The root of hipr's checkout.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The target folder that all projects share, so that hipr is built once for them. It is not the workspace's own, whose
/// lock would keep them waiting while the other tests are built.
pub const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/projects");

/// The simulated GPU that programs run on, so that their results come from the device build.
pub const SIMULATED: &str = "gfx1100";

/// A profile with little debug information, which builds sooner.
pub const PROFILE: &str = r#"
[profile.dev]
debug = "line-tables-only"
incremental = false
[profile.dev.package."*"]
debug = false
"#;

/// A user's Cargo project, in a temporary folder that is deleted when this is dropped.
pub struct Project {
    folder: TempDir,
}

/// Returns the `[package]` table of a manifest.
pub fn package(name: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n")
}

/// Returns the manifest line that depends on this checkout's hipr, with the simulator.
pub fn hipr() -> String {
    format!("hipr = {{ path = {:?}, features = [\"sim\"] }}\n", Path::new(ROOT).join("hipr"))
}

impl Project {
    /// Creates a package that depends on hipr. `rest` is appended to the manifest, starting inside `[dependencies]`.
    pub fn new(name: &str, rest: &str) -> Self {
        Self::with_manifest(&format!("{}[dependencies]\n{}{rest}", package(name), hipr()))
    }

    /// Like [`new`](Self::new), for a package whose kernels are compiled as in a release build: with bounds checks and compact
    /// entries, and without overflow checks.
    pub fn unchecked(name: &str, rest: &str) -> Self {
        Self::new(
            name,
            &format!("{rest}\n[profile.dev.package.{name}]\ndebug-assertions = false\noverflow-checks = false"),
        )
    }

    /// Creates a project from a whole manifest. It also gets [`PROFILE`] and the workspace's lock file.
    pub fn with_manifest(manifest: &str) -> Self {
        // The folder's name has spaces in it, as a user's may.
        let project = Self { folder: tempfile::Builder::new().prefix("hipr user ").tempdir().unwrap() };
        project.write("Cargo.toml", &format!("{manifest}\n{PROFILE}"));
        fs::copy(Path::new(ROOT).join("Cargo.lock"), project.path("Cargo.lock")).unwrap();
        project
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// Replaces `old` with `new` in a file. Panics unless `old` occurs exactly once.
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert_eq!(text.matches(old).count(), 1, "`{old}` in {file}");
        self.write(file, &text.replace(old, new));
    }

    /// Returns a Cargo command that builds for [`SIMULATED`] alone, and runs programs on it. `arguments` is split at
    /// spaces.
    pub fn cargo(&self, arguments: &str) -> Command {
        self.cargo_of(Path::new(env!("CARGO")), arguments)
    }

    /// Like [`cargo`](Self::cargo), with the Cargo at `program`.
    pub fn cargo_of(&self, program: &Path, arguments: &str) -> Command {
        let mut cargo = Command::new(program);
        cargo.args(arguments.split(' ')).current_dir(self.folder.path());
        cargo.env("CARGO_TARGET_DIR", TARGET);
        cargo.envs([("CARGO_NET_OFFLINE", "true"), ("CARGO_TERM_COLOR", "never"), ("CARGO_INCREMENTAL", "0")]);
        cargo.env("HIPR_TARGETS", SIMULATED).env("HIPR_DEVICE", format!("sim:{SIMULATED}"));
        cargo
    }
}

/// Runs a [`Command`], and fails the test unless it ends as expected.
pub trait Run {
    /// Runs a command that must succeed, and returns its standard output.
    fn succeeds(&mut self) -> String;

    /// Runs a command that must fail, and returns its standard error.
    fn fails(&mut self) -> String;

    /// Runs a Cargo command, and returns its `compiler-artifact` message for each crate that it built or found fresh.
    /// The project's own crates come last.
    fn artifacts(&mut self) -> Vec<Value>;

    /// Runs a Cargo command, and returns the images in the last crate of [`artifacts`](Self::artifacts), by target.
    fn images(&mut self) -> BTreeMap<String, Vec<u8>> {
        let artifact = self.artifacts().pop().unwrap();
        images_in(&fs::read(artifact["filenames"][0].as_str().unwrap()).unwrap())
    }
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let Output { status, stdout, stderr } = self.output().unwrap();
        let stdout = String::from_utf8(stdout).unwrap();
        assert!(status.success(), "{self:?} failed:\n{}\n{stdout}", String::from_utf8_lossy(&stderr));
        stdout
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let Output { status, stderr, .. } = self.output().unwrap();
        assert!(!status.success(), "{self:?} succeeded");
        String::from_utf8(stderr).unwrap()
    }

    #[track_caller]
    fn artifacts(&mut self) -> Vec<Value> {
        let output = self.arg("--message-format=json-render-diagnostics").succeeds();
        let messages = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut artifacts: Vec<_> = messages.filter(|message| message["reason"] == "compiler-artifact").collect();
        // A library needs only its dependencies' metadata, so Cargo may finish it before them.
        let own = self.get_current_dir().unwrap().join("Cargo.toml");
        artifacts.sort_by_key(|artifact| Path::new(artifact["manifest_path"].as_str().unwrap()) == own);
        artifacts
    }
}

/// Returns the images in a file's bytes, by target. They are found by their headers.
pub fn images_in(file: &[u8]) -> BTreeMap<String, Vec<u8>> {
    hipr_suite::embedded_images(file).map(|image| (image.target.name.to_owned(), image.code.to_vec())).collect()
}

/// Finds a program on the `PATH`. If it is missing, reports the calling test as skipped and returns `None`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    if found.is_none() {
        hipr_suite::skip(format!("{name} is not on the PATH"));
    }
    found
}

/// Returns the source of a library with one kernel, `store`, which stores the expression `value`.
pub fn storing(value: &str) -> String {
    format!("use hipr::prelude::*;\n#[kernel]\npub fn store(out: Cells<u32>) {{\n    out.set(0, {value});\n}}\n")
}

/// Returns the source of a program that runs the kernel of [`storing`] and prints what it stored.
pub fn printing(value: &str) -> String {
    storing(value)
        + "fn main() -> hipr::Result<()> {
            let gpu = Device::best()?;
            let mut out = gpu.zeros::<u32>(1)?;
            store(&mut out).blocks(1).launch(&gpu)?;
            print!(\"{}\", out.to_vec()?[0]);
            Ok(())
        }"
}

/// Asserts that some one line of `errors` contains all of `parts`.
#[track_caller]
pub fn assert_says(errors: &str, parts: &[&str]) {
    assert!(
        errors.lines().any(|line| parts.iter().all(|part| line.contains(part))),
        "no line has {parts:?}:\n{errors}"
    );
}
