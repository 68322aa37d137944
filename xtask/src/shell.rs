//! Running other programs.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread::ScopedJoinHandle;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, Metadata, MetadataCommand, Package};

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Makes a Cargo command that runs in the workspace's folder.
pub fn cargo<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Command {
    in_workspace(Command::new(cargo_program()), arguments)
}

/// Like [`cargo`], for a command that takes only the processor time that others leave.
pub fn nice_cargo<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Command {
    let mut nice = Command::new("nice");
    nice.arg(cargo_program());
    in_workspace(nice, arguments)
}

fn cargo_program() -> OsString {
    env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

fn in_workspace<'a>(mut cargo: Command, arguments: impl IntoIterator<Item = &'a str>) -> Command {
    // `cargo run` sets these variables to describe xtask. If they were passed on, the build scripts that watch them
    // would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo.args(arguments).current_dir(root());
    cargo
}

/// Returns Cargo's metadata for the workspace's own packages, without their dependencies.
pub fn metadata() -> Result<Metadata> {
    Ok(MetadataCommand::new().current_dir(root()).no_deps().exec()?)
}

/// Returns the packages that are published in a release.
pub fn published(metadata: &Metadata) -> impl Iterator<Item = &Package> {
    metadata.packages.iter().filter(|package| package.publish.is_none())
}

/// Waits for a thread and returns its result. If the thread panicked, the panic resumes in the caller.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Ways to run a [`Command`] that print it, and that turn its failure into an error.
pub trait Run {
    /// Prints the command and runs it. Fails if the command does.
    fn run(&mut self) -> Result<()>;

    /// Runs a command while others may be running. The command and all its output are printed in one piece once it has
    /// ended.
    fn run_aside(&mut self) -> Result<()>;

    /// Runs a Cargo command, and returns every artifact that it built.
    fn artifacts(&mut self) -> Result<Vec<Artifact>>;

    /// Runs a Cargo command, and returns each executable that it built, with its path.
    fn executables(&mut self) -> Result<Vec<(Artifact, PathBuf)>>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let text = announce(self);
        let start = Instant::now();
        let status = self.status().with_context(|| format!("cannot run `{text}`"))?;
        ensure!(status.success(), "`{text}` failed with {status}");
        if start.elapsed().as_secs() >= 10 {
            eprintln!("({:.0?})", start.elapsed());
        }
        Ok(())
    }

    fn run_aside(&mut self) -> Result<()> {
        let text = describe(self);
        let Output { status, stdout, stderr } = self.output().with_context(|| format!("cannot run `{text}`"))?;
        let printed = [stdout, stderr].concat();
        io::stderr().write_all(&[format!("$ {text}\n").as_bytes(), &printed].concat())?;
        // Other commands may print a great deal before this error is shown, so the error repeats the failures.
        let printed = String::from_utf8_lossy(&printed);
        let failures = printed.split_once("\nfailures:\n").map_or(&*printed, |(_, failures)| failures);
        ensure!(status.success(), "`{text}` failed with {status}:\n{failures}");
        Ok(())
    }

    fn executables(&mut self) -> Result<Vec<(Artifact, PathBuf)>> {
        let with_path = |artifact: Artifact| artifact.executable.clone().map(|path| (artifact, path.into()));
        Ok(self.artifacts()?.into_iter().filter_map(with_path).collect())
    }

    fn artifacts(&mut self) -> Result<Vec<Artifact>> {
        let text = announce(self);
        let mut child = self.arg("--message-format=json-render-diagnostics").stdout(Stdio::piped()).spawn()?;
        let mut built = Vec::new();
        for message in Message::parse_stream(BufReader::new(child.stdout.take().context("cargo has no output")?)) {
            if let Message::CompilerArtifact(artifact) = message? {
                built.push(artifact);
            }
        }
        let status = child.wait()?;
        ensure!(status.success(), "`{text}` failed with {status}");
        Ok(built)
    }
}

/// Prints a command, and returns the text that describes it.
fn announce(command: &Command) -> String {
    let text = describe(command);
    eprintln!("$ {text}");
    text
}

/// Formats a command as one line: the variables that it sets, its program's name and its arguments.
fn describe(command: &Command) -> String {
    let variables =
        command.get_envs().filter_map(|(name, value)| Some(format!("{}={}", name.display(), value?.display())));
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = std::iter::once(program).chain(command.get_args()).map(|word| word.display().to_string());
    variables.chain(words).collect::<Vec<_>>().join(" ")
}

/// Makes a command that installs conda-forge's `packages` in the folder `prefix`, with micromamba.
pub fn conda(packages: &[&str], prefix: &Path) -> Command {
    let mut conda = Command::new("micromamba");
    conda.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]).args(packages);
    conda.arg("--prefix").arg(prefix);
    conda
}
