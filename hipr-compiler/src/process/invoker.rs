//! Finds the Cargo that the user started, which is an ancestor of this process.
//!
//! Cargo tells rustc nothing of where it gets packages from. That depends on its working folder and its `--config`
//! options, so a nested Cargo needs both, wherever the crate that holds the kernels lies.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, iter};

use toml::{Table, Value};

use super::path_variable;
use crate::error::{Context, Result};

/// The prefixes of Cargo's variables that say where packages come from, which a nested Cargo keeps. Cargo's other
/// variables describe the host build, and are removed.
const KEPT_VARIABLES: [&str; 3] = ["CARGO_HOME", "CARGO_REGISTR", "CARGO_SOURCE"];

/// The Cargo that the user started.
pub(crate) struct Invoker {
    /// Its folder in `/proc`. There is none if a server such as sccache's started this process.
    process: Option<PathBuf>,
    /// Its arguments, up to any `--`.
    arguments: Vec<String>,
    /// Its working folder, as far as that is known.
    working_folder: PathBuf,
}

impl Invoker {
    pub fn current() -> &'static Self {
        static CURRENT: LazyLock<Invoker> = LazyLock::new(|| {
            let cargo = path_variable("CARGO").and_then(|cargo| cargo.canonicalize().ok());
            let mut ancestors = iter::successors(Some(PathBuf::from("/proc/self")), |process| parent(process));
            let process = ancestors.find(|process| cargo.is_some() && process.join("exe").read_link().ok() == cargo);
            let line = process.as_ref().and_then(|process| fs::read(process.join("cmdline")).ok()).unwrap_or_default();
            let line = String::from_utf8_lossy(&line);
            let arguments = line.split_terminator('\0').take_while(|word| *word != "--").map(str::to_owned).collect();
            let working_folder = process.as_ref().and_then(|process| process.join("cwd").read_link().ok());
            let working_folder = working_folder.or_else(|| path_variable("PWD")).filter(|folder| folder.is_dir());
            Invoker { process, arguments, working_folder: working_folder.unwrap_or_else(|| ".".into()) }
        });
        &CURRENT
    }

    /// The values given to one of Cargo's long options.
    fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.arguments.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(option)? {
            "" => self.arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }

    /// Returns the folder from which Cargo searched upwards for its configuration.
    pub fn folder(&self) -> PathBuf {
        let mut words = self.arguments.iter().map(String::as_str);
        if words.find(|word| ["bench", "build", "install", "run", "test"].contains(word)) != Some("install") {
            return self.working_folder.clone();
        }
        // `cargo install` ignores its working folder. What it downloads lies under Cargo's home.
        let path = self.values("--path").next().map(|path| self.working_folder.join(path));
        path.or_else(|| path_variable("CARGO_MANIFEST_DIR")).unwrap_or_else(|| self.working_folder.clone())
    }

    /// Returns a path of the file that Cargo prints its progress to, unless it was told to be quiet.
    pub fn standard_error(&self) -> Option<PathBuf> {
        let is_quiet = self.arguments.iter().any(|word| word == "-q" || word == "--quiet")
            || env::var_os("CARGO_TERM_QUIET").is_some_and(|value| value == "true");
        self.process.as_ref().filter(|_| !is_quiet).map(|process| process.join("fd/2"))
    }

    /// Returns a command that runs `subcommand` of the Cargo `program` offline, with the same sources of packages as the
    /// user's Cargo has and none of its other settings. The command needs some files, which are written to `folder`.
    pub fn cargo(&self, program: PathBuf, subcommand: &str, folder: &Path) -> Result<Command> {
        let mut cargo = Command::new(program);
        let is_hosts = |name: &str| is_cargos(name) && !KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept));
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_hosts)) {
            cargo.env_remove(name);
        }
        // Unlike unset variables, empty ones override Cargo's configuration files.
        cargo.env("RUSTC_WRAPPER", "").env("RUSTC_WORKSPACE_WRAPPER", "").env_remove("MAKEFLAGS");
        cargo.current_dir(self.folder()).args([subcommand, "--offline"]);
        for (index, option) in self.values("--config").enumerate() {
            let file = folder.join(format!("config-{index}.toml"));
            fs::create_dir_all(folder).context("create", folder)?;
            fs::write(&file, sources(option, &self.working_folder).to_string()).context("write", &file)?;
            cargo.args([OsString::from("--config"), file.into()]);
        }
        Ok(cargo)
    }
}

/// Whether an environment variable is one that Cargo reads or sets.
pub(crate) fn is_cargos(variable: &str) -> bool {
    variable.starts_with("CARGO") || variable == "OUT_DIR"
}

/// Returns the folder in `/proc` of the parent of the process whose folder is `process`.
fn parent(process: &Path) -> Option<PathBuf> {
    let status = fs::read(process.join("status")).ok()?;
    let id = String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
    id.filter(|id: &u32| *id != 0).map(|id| PathBuf::from(format!("/proc/{id}")))
}

/// Returns the settings of one `--config` option that say where packages come from, with absolute paths. The option is
/// TOML, or the path of a file of it.
fn sources(option: &str, working_folder: &Path) -> Table {
    let file = working_folder.join(option);
    let (text, base) = match fs::read_to_string(&file) {
        // The paths in a file start from the parent of the file's folder.
        Ok(text) => (text, file.ancestors().nth(2).unwrap_or(working_folder)),
        Err(_) => (option.to_owned(), working_folder),
    };
    let mut settings: Table = text.parse().unwrap_or_default();
    settings.retain(|key, _| ["source", "registry", "registries"].contains(&key));
    let sources = settings.get_mut("source").and_then(Value::as_table_mut).into_iter().flatten();
    for (key, value) in sources.filter_map(|(_, source)| source.as_table_mut()).flatten() {
        if let ("directory" | "local-registry", Value::String(path)) = (key.as_str(), value) {
            *path = base.join(&*path).display().to_string();
        }
    }
    settings
}
