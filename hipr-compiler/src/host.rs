//! What the command line of the process that loaded the macros says about the host crate.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use crate::Mode;

/// The options that take a value and that a device build cares about.
const OPTIONS: [&str; 8] =
    ["--cfg", "--crate-name", "--edition", "--emit", "--extern", "--remap-path-prefix", "-C", "-L"];

/// The path in an environment variable. An empty one counts as unset.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// One run of rustc, or of a tool that loads macros as it does.
pub(crate) struct Host {
    program: String,
    options: Vec<(&'static str, String)>,
}

/// The run-time checks that a crate is built with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Checks {
    pub debug_assertions: bool,
    pub overflow: bool,
}

impl Host {
    pub fn current() -> &'static Self {
        static CURRENT: LazyLock<Host> = LazyLock::new(|| {
            let program = env::current_exe().unwrap_or_default();
            let arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
            Host::new(&program.file_stem().unwrap_or_default().to_string_lossy(), arguments)
        });
        &CURRENT
    }

    fn new(program: &str, arguments: impl Iterator<Item = String>) -> Self {
        let mut arguments = arguments.flat_map(|argument| match argument.strip_prefix('@') {
            Some(file) => fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect(),
            None => vec![argument],
        });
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
        Self { program: program.to_owned(), options }
    }

    /// The values given to one option, in order.
    pub fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| *name == option).map(|(_, value)| value.as_str())
    }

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
            // That includes a run for dep-info alone, from which sccache learns what the real build reads.
            Mode::Build
        }
    }

    /// The crates in the extern prelude, by the names they have there.
    pub fn externs(&self) -> BTreeMap<&str, PathBuf> {
        let externs = self.values("--extern").filter_map(|value| value.split_once('='));
        externs.map(|(name, path)| (name.rsplit(':').next().unwrap_or(name), path.into())).collect()
    }

    /// The folders in which rustc looks for the dependencies of dependencies.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.values("-L").filter_map(|value| value.strip_prefix("dependency=")).map(PathBuf::from).collect()
    }

    pub fn features(&self) -> Vec<&str> {
        self.values("--cfg").filter_map(|cfg| cfg.strip_prefix("feature=\"")?.strip_suffix('"')).collect()
    }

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
