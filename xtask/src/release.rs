//! Rehearses a release: gets hipr as a new user would, outside the checkout, and runs a first program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Metadata;
use toml::{Table, toml};

use crate::shell::{Run, cargo, metadata, published, root};

/// The targets to build for. Each one adds a device build, and one for each vendor is enough to show that the packages
/// hold all that device builds need.
const TARGETS: [&str; 2] = ["gfx942", "sm_70"];

pub fn run() -> Result<()> {
    let metadata = metadata()?;
    let folder = tempfile::tempdir()?;
    let user = NewUser { home: folder.path(), target: metadata.target_directory.join("tmp/projects").into() };
    let patches = unpack(&metadata, user.home)?;

    let mut install = user.cargo(["install", "--debug", "--offline", "--root", ".", "--config"], "");
    let cli = format!("hipr-cli-{}", published(&metadata).next().context("nothing is published")?.version);
    install.arg(&patches).args(["--path", &cli]).env("HIPR_TARGETS", TARGETS[0]).run()?;
    user.hipr(["devices"]).run()?;

    user.start("packaged", [])?;
    let run = || {
        let mut run = user.cargo(["run", "--offline", "--features=sim", "--config"], "packaged");
        run.arg(&patches).env("HIPR_DEVICE", format!("sim:{}", TARGETS[0])).run()
    };
    run()?;
    user.write_first_program("packaged")?;
    run()?;
    user.check_images("packaged")?;

    let url = format!("file://{}", snapshot(&user.home.join("repository"))?.display());
    user.start("cloned", ["--git", &url])?;
    user.write_first_program("cloned")?;
    user.cargo(["run"], "cloned").run()?;
    user.check_images("cloned")
}

/// Packages each published crate, unpacks it in `folder` and checks its metadata. Returns the path of a Cargo
/// configuration that uses the unpacked crates in place of crates.io's.
fn unpack(metadata: &Metadata, folder: &Path) -> Result<PathBuf> {
    let packages = published(metadata).map(|package| format!("--package={}", package.name));
    cargo(["package", "--quiet", "--no-verify", "--allow-dirty"]).args(packages).run()?;
    let mut patches = Table::new();
    for package in published(metadata) {
        let name = format!("{}-{}", package.name, package.version);
        let archive = metadata.target_directory.join(format!("package/{name}.crate"));
        Command::new("tar").arg("-xzf").arg(archive).current_dir(folder).run()?;
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            let is_there = fs::read(folder.join(&name).join(file)).ok() == Some(fs::read(root().join(file))?);
            ensure!(is_there, "the package {name} lacks the workspace's {file}");
        }
        let is_described = package.description.is_some() && package.license.is_some() && package.rust_version.is_some();
        ensure!(is_described, "the package {name} needs a description, a license and a rust-version");
        if package.targets.iter().any(|target| target.is_lib() || target.is_proc_macro()) {
            patches.insert(package.name.to_string(), toml! { path = name }.into());
        }
    }
    // Cargo resolves the paths in a configuration file from the parent of the file's folder.
    let file = folder.join("patches/config.toml");
    fs::create_dir(folder.join("patches"))?;
    fs::write(&file, toml! { [patch] crates-io = patches }.to_string())?;
    Ok(file)
}

/// Commits the working tree, with its uncommitted changes, to a new repository.
fn snapshot(repository: &Path) -> Result<&Path> {
    Command::new("git").args(["init", "--quiet"]).arg(repository).run()?;
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(root()).arg("--git-dir").arg(repository.join(".git")).arg("--work-tree=.");
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost", "-c", "commit.gpgsign=false"]);
        git
    };
    git().args(["add", "--all"]).run()?;
    git().args(["commit", "--quiet", "--message=Snapshot"]).run()?;
    Ok(repository)
}

/// A simulated new user, with a folder of their own. They share only the target folder of the build tests' projects, so
/// that third-party crates are built once.
struct NewUser<'a> {
    home: &'a Path,
    target: PathBuf,
}

impl NewUser<'_> {
    fn cargo<const N: usize>(&self, arguments: [&str; N], project: &str) -> Command {
        let mut cargo = cargo(arguments);
        cargo.current_dir(self.home.join(project)).env("CARGO_TARGET_DIR", &self.target);
        cargo.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_INCREMENTAL", "0"), ("HIPR_DEVICE", "cpu")]);
        cargo.env("HIPR_TARGETS", TARGETS.join(","));
        cargo
    }

    /// Makes a command that runs the installed `hipr`.
    fn hipr<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut hipr = Command::new(self.home.join("bin/hipr"));
        hipr.args(arguments).current_dir(self.home).env("HIPR_DEVICE", "cpu");
        hipr
    }

    /// Creates a project with `hipr new`.
    fn start<const N: usize>(&self, project: &str, options: [&str; N]) -> Result<()> {
        self.hipr(["new", project]).args(options).run()?;
        // Use the workspace's lock file, so that the result does not depend on versions that were published since.
        fs::copy(root().join("Cargo.lock"), self.home.join(project).join("Cargo.lock"))?;
        Ok(())
    }

    /// Replaces the project's `main.rs` with the README's first program, which asserts its own result.
    fn write_first_program(&self, project: &str) -> Result<()> {
        Ok(fs::write(self.home.join(project).join("src/main.rs"), fs::read(root().join("examples/saxpy.rs"))?)?)
    }

    /// Checks that the project's executable holds the `saxpy` kernel for each of [`TARGETS`].
    fn check_images(&self, project: &str) -> Result<()> {
        let program = self.target.join("debug").join(project);
        TARGETS
            .iter()
            .try_for_each(|target| self.hipr(["inspect", "--kernel=saxpy", "--target", target]).arg(&program).run())
    }
}
