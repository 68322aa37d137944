//! Gets hipr as a stranger would, outside the checkout, and runs a first program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Metadata;
use toml::{Table, toml};

use crate::shell::{Run, cargo, metadata, published, root};

/// Each target adds a device build, and one of each vendor shows that the packages hold all that those need.
const TARGETS: [&str; 2] = ["gfx942", "sm_75"];

pub fn run() -> Result<()> {
    let (metadata, folder) = (metadata()?, tempfile::tempdir()?);
    let stranger = Stranger { home: folder.path(), target: metadata.target_directory.clone().into() };
    let patches = unpack(&metadata, stranger.home)?;

    let mut install = stranger.cargo(["install", "--debug", "--offline", "--root", ".", "--config"], "");
    let cli = format!("hipr-cli-{}", published(&metadata).next().context("nothing is published")?.version);
    install.arg(&patches).args(["--path", &cli]).env("HIPR_TARGETS", TARGETS[0]).run()?;
    stranger.hipr(["devices"]).run()?;

    stranger.start("packaged", [])?;
    let run = || {
        let mut run = stranger.cargo(["run", "--offline", "--features=hipr/sim", "--config"], "packaged");
        run.arg(&patches).env("HIPR_DEVICE", format!("sim:{}", TARGETS[0])).run()
    };
    run()?;
    stranger.write_first_program("packaged")?;
    run()?;
    stranger.check_images("packaged")?;

    let url = format!("file://{}", snapshot(&stranger.home.join("repository"))?.display());
    stranger.start("cloned", ["--git", &url])?;
    stranger.write_first_program("cloned")?;
    stranger.cargo(["run"], "cloned").run()?;
    stranger.check_images("cloned")
}

/// Packages and unpacks each crate, and gives a Cargo configuration in which those stand in for crates.io.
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
    // Its paths start from the folder above its own.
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

/// Someone with a folder of their own. They share only the target folder, so that other people's crates build once.
struct Stranger<'a> {
    home: &'a Path,
    target: PathBuf,
}

impl Stranger<'_> {
    fn cargo<const N: usize>(&self, arguments: [&str; N], project: &str) -> Command {
        let mut cargo = cargo(arguments);
        cargo.current_dir(self.home.join(project)).env("CARGO_TARGET_DIR", &self.target);
        cargo.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_INCREMENTAL", "0"), ("HIPR_DEVICE", "cpu")]);
        cargo.env("HIPR_TARGETS", TARGETS.join(","));
        cargo
    }

    /// The installed command.
    fn hipr<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut hipr = Command::new(self.home.join("bin/hipr"));
        hipr.args(arguments).current_dir(self.home).env("HIPR_DEVICE", "cpu");
        hipr
    }

    fn start<const N: usize>(&self, project: &str, options: [&str; N]) -> Result<()> {
        self.hipr(["new", project]).args(options).run()?;
        // The result should not depend on what the registry gained today.
        fs::copy(root().join("Cargo.lock"), self.home.join(project).join("Cargo.lock"))?;
        Ok(())
    }

    /// The program that the README starts with, which asserts its own result.
    fn write_first_program(&self, project: &str) -> Result<()> {
        Ok(fs::write(self.home.join(project).join("src/main.rs"), fs::read(root().join("examples/saxpy.rs"))?)?)
    }

    fn check_images(&self, project: &str) -> Result<()> {
        let program = self.target.join("debug").join(project);
        TARGETS
            .iter()
            .try_for_each(|target| self.hipr(["inspect", "--kernel=saxpy", "--target", target]).arg(&program).run())
    }
}
