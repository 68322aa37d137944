//! Learns how the host crate is being built, from the command line of the process that loaded the macros.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::Mode;

/// The options of rustc that take a value and that a device build needs to know.
const OPTIONS: [&str; 12] = [
    "--cfg",
    "--crate-name",
    "--crate-type",
    "--edition",
    "--emit",
    "--extern",
    "--remap-path-prefix",
    "--sysroot",
    "--target",
    "-C",
    "-L",
    "-Z",
];

/// The options that say what rustc writes, and where.
const OUTPUT_OPTIONS: [&str; 7] = ["--cap-lints", "--color", "--emit", "--error-format", "--json", "--out-dir", "-o"];

/// The `-C` options that set a `cfg`, besides those in [`Checks`].
const TARGET_OPTIONS: [&str; 4] = ["panic", "relocation-model", "target-cpu", "target-feature"];

/// The command line of one run of rustc, or of another tool that loads macros, such as Clippy or rustdoc.
pub(crate) struct Host {
    /// The name of the executable, such as `rustc`.
    program: String,
    /// All the arguments, with each `@file` replaced by that file's lines.
    arguments: Vec<String>,
    /// Each use of one of the [`OPTIONS`], with its value.
    options: Vec<(&'static str, String)>,
}

/// The run-time checks that a crate is built with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Checks {
    pub debug_assertions: bool,
    pub overflow: bool,
}

impl Checks {
    /// Returns the flags that give another run of rustc the same checks.
    pub fn flags(self) -> [String; 2] {
        [format!("-Cdebug-assertions={}", self.debug_assertions), format!("-Coverflow-checks={}", self.overflow)]
    }
}

impl Host {
    /// Returns the command line of this process.
    pub fn current() -> &'static Self {
        static CURRENT: LazyLock<Host> = LazyLock::new(|| {
            let program = env::current_exe().unwrap_or_default();
            let arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
            Host::new(&program.file_stem().unwrap_or_default().to_string_lossy(), arguments)
        });
        &CURRENT
    }

    fn new(program: &str, arguments: impl Iterator<Item = String>) -> Self {
        let arguments = arguments.flat_map(|argument| match argument.strip_prefix('@') {
            Some(file) => fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect(),
            None => vec![argument],
        });
        let all: Vec<_> = arguments.collect();
        let mut arguments = all.iter().cloned();
        let mut options = Vec::new();
        while let Some(argument) = arguments.next() {
            for option in OPTIONS {
                let value = match argument.strip_prefix(option) {
                    Some("") => arguments.next(),
                    Some(rest) if option.starts_with("--") => rest.strip_prefix('=').map(str::to_owned),
                    rest => rest.map(str::to_owned),
                };
                options.extend(value.map(|value| (option, value)));
            }
            if argument == "-O" {
                options.push(("-C", "opt-level=3".to_owned()));
            }
        }
        Self { program: program.to_owned(), arguments: all, options }
    }

    /// The values given to one option, in order.
    pub fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| *name == option).map(|(_, value)| value.as_str())
    }

    /// Works out from the command line what kind of build this is.
    pub fn mode(&self) -> Mode {
        let is_set = |name| self.values("--cfg").any(|cfg| cfg == name);
        let emits = |kind| self.values("--emit").flat_map(|kinds| kinds.split(',')).any(|emit| emit.starts_with(kind));
        if is_set("hipr_device_root") {
            Mode::DeviceRoot
        } else if is_set("hipr_device") {
            Mode::DeviceDependency
        } else if !matches!(self.program.as_str(), "rustc" | "clippy-driver") || emits("metadata") && !emits("link") {
            Mode::Check
        } else {
            // A run that emits only dep-info counts as a build too, since sccache learns from it what the real build
            // reads.
            Mode::Build
        }
    }

    /// The library of each crate in the extern prelude, by the name that the crate has there.
    pub fn externs(&self) -> BTreeMap<&str, PathBuf> {
        let mut externs: Vec<_> = self.values("--extern").filter_map(|value| value.split_once('=')).collect();
        // Where Cargo keeps a crate's metadata out of its library, it names both files. The library is the one kept.
        externs.sort_by_key(|(_, path)| !path.ends_with(".rmeta"));
        externs.into_iter().map(|(name, path)| (name.rsplit(':').next().unwrap_or(name), path.into())).collect()
    }

    /// The folders in which rustc looks for the dependencies of dependencies.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.values("-L").filter_map(|value| value.strip_prefix("dependency=")).map(PathBuf::from).collect()
    }

    /// Returns the arguments that compile the host's crate again, without those that say what to write.
    ///
    /// Returns `None` if the crate's source came through standard input, as that of some doctests does.
    pub fn rerun(&self) -> Option<Vec<&str>> {
        let mut arguments = self.arguments.iter().map(String::as_str).peekable();
        // Cargo runs Clippy as a wrapper, whose first argument is the path of rustc.
        arguments.next_if(|first| Path::new(first).file_name().is_some_and(|name| name == "rustc"));
        let mut kept = Vec::new();
        while let Some(argument) = arguments.next() {
            let name = argument.split('=').next().unwrap_or(argument);
            if argument == "-" {
                return None;
            } else if OUTPUT_OPTIONS.contains(&argument)
                || argument == "-C" && arguments.peek()?.starts_with("incremental=")
            {
                arguments.next();
            } else if !OUTPUT_OPTIONS.contains(&name) && name != "-Cincremental" {
                kept.push(argument);
            }
        }
        Some(kept)
    }

    /// The flags that give another crate the host's target and the `cfg`s that follow from it.
    pub fn target_flags(&self) -> Vec<String> {
        let is_kept = |(option, value): &&(&str, String)| match *option {
            "-C" => TARGET_OPTIONS.iter().any(|name| value.replace('_', "-").starts_with(name)),
            option => ["--sysroot", "--target", "-Z"].contains(&option),
        };
        self.options.iter().filter(is_kept).flat_map(|(option, value)| [(*option).to_owned(), value.clone()]).collect()
    }

    /// Whether `cfg(test)` is set.
    pub fn is_test(&self) -> bool {
        self.arguments.iter().any(|argument| argument == "--test") || self.values("--cfg").any(|cfg| cfg == "test")
    }

    /// Whether other Rust crates can depend on this one.
    pub fn is_library(&self) -> bool {
        self.values("--crate-type").flat_map(|types| types.split(',')).any(|it| ["lib", "rlib", "dylib"].contains(&it))
    }

    /// Whether the crate uses the monomorphisations of its dependencies, as rustc does unless it optimises for speed.
    pub fn shares_generics(&self) -> bool {
        let explicit = self.values("-Z").filter_map(|option| option.strip_prefix("share-generics")).last();
        let level = self.values("-C").filter_map(|option| option.strip_prefix("opt-level=")).last();
        explicit.map_or(!matches!(level, Some("2" | "3")), |value| !matches!(value, "=n" | "=no" | "=off" | "=false"))
    }

    /// The Cargo features that are on for the host crate.
    pub fn features(&self) -> Vec<&str> {
        self.values("--cfg").filter_map(|cfg| cfg.strip_prefix("feature=\"")?.strip_suffix('"')).collect()
    }

    /// The run-time checks that the host crate has, with rustc's defaults for any that no flag sets.
    pub fn checks(&self) -> Checks {
        let setting = |name| {
            let values = self.values("-C").map(|value| value.split_once('=').unwrap_or((value, "on")));
            values.filter(|(key, _)| key.replace('_', "-") == name).map(|(_, value)| value).last()
        };
        let switch = |name| setting(name).map(|value| matches!(value, "on" | "y" | "yes" | "true"));
        let debug_assertions = switch("debug-assertions").unwrap_or(setting("opt-level").unwrap_or("0") == "0");
        Checks { debug_assertions, overflow: switch("overflow-checks").unwrap_or(debug_assertions) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(program: &str, line: &str) -> Host {
        Host::new(program, line.split(' ').map(str::to_owned))
    }

    #[test]
    fn only_real_builds_need_images() {
        for (program, line, mode) in [
            ("rustc", "--emit=dep-info,metadata,link", Mode::Build),
            ("rustc", "--emit dep-info", Mode::Build),
            ("rustc", "--crate-type=bin", Mode::Build),
            ("rustc", "--emit=dep-info,metadata", Mode::Check),
            ("clippy-driver", "--emit=dep-info,metadata", Mode::Check),
            ("rustdoc", "--crate-type lib", Mode::Check),
            ("rust-analyzer-proc-macro-srv", "", Mode::Check),
            ("rustc", "--cfg hipr_device", Mode::DeviceDependency),
            ("rustc", "--cfg=hipr_device --cfg=hipr_device_root", Mode::DeviceRoot),
        ] {
            assert_eq!(host(program, line).mode(), mode, "{program} {line}");
        }
    }

    #[test]
    fn a_rerun_writes_none_of_the_hosts_files() {
        let line =
            "a.rs --emit=link -C incremental=i -C opt-level=1 --out-dir d -o x -Cincremental=j --json=artifacts --test";
        assert_eq!(host("rustc", line).rerun().unwrap(), ["a.rs", "-C", "opt-level=1", "--test"]);
    }

    #[test]
    fn checks_follow_rustcs_defaults() {
        for (line, debug_assertions, overflow) in [
            ("", true, true),
            ("-C opt-level=3", false, false),
            ("-Copt-level=1 -C debug-assertions=on", true, true),
            ("-O -Coverflow-checks", false, true),
            ("-C overflow-checks=on -C overflow-checks=off", true, false),
        ] {
            assert_eq!(host("rustc", line).checks(), Checks { debug_assertions, overflow }, "{line}");
        }
    }
}
