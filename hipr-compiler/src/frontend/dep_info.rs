//! Reads from a dep-info file which files and variables a run of rustc used, and notices when they change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::cache::digest;
use crate::error::{Context, Result};
use crate::frontend::library::stem;

/// The files and environment variables that a dep-info file names. The crate's root comes first.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct DepInfo {
    pub files: Vec<PathBuf>,
    pub variables: Vec<String>,
}

impl DepInfo {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(&fs::read_to_string(path).context("read", path)?))
    }

    /// Reads the dep-info file that rustc wrote when it built `library`.
    pub fn of_library(library: &Path) -> Result<Self> {
        Self::read(&Self::path_of_library(library))
    }

    /// Returns the path of the dep-info file beside a library: `x-1.d` for `libx-1.rlib`.
    pub fn path_of_library(library: &Path) -> PathBuf {
        library.with_file_name(format!("{}.d", stem(library)))
    }

    pub fn parse(text: &str) -> Self {
        let mut info = Self::default();
        for line in text.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                info.variables.extend(variable.split('=').next().map(str::to_owned));
            } else if let Some(file) = line.strip_suffix(':').filter(|_| !line.starts_with('#')) {
                // Each input has an empty rule on a line of its own.
                info.files.push(file.replace("\\ ", " ").into());
            }
        }
        info
    }
}

/// A digest of each file and environment variable that a build read. `None` means that the file could not be read, or
/// that the variable was unset.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Inputs {
    pub files: BTreeMap<PathBuf, Option<u64>>,
    pub variables: BTreeMap<String, Option<u64>>,
}

impl Inputs {
    pub fn add_file(&mut self, path: PathBuf) {
        self.files.entry(path).or_insert_with_key(|path| file_digest(path));
    }

    pub fn add_variable(&mut self, name: String) {
        self.variables.entry(name).or_insert_with_key(|name| variable_digest(name));
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.variables.extend(other.variables);
    }

    /// Makes each file that was saved since a build's `start` count as changed, because the build may have read the old
    /// text while the digest is of the new.
    pub fn distrust_edits_since(&mut self, start: SystemTime) {
        let build = start..=SystemTime::now();
        for (path, content) in &mut self.files {
            if path.metadata().and_then(|file| file.modified()).is_ok_and(|saved| build.contains(&saved)) {
                *content = content.map(|digest| !digest);
            }
        }
    }

    /// Whether every file and variable still has the digest that was recorded.
    pub fn are_unchanged(&self) -> bool {
        self.variables.iter().all(|(name, old)| variable_digest(name) == *old)
            && self.files.iter().all(|(path, old)| file_digest(path) == *old)
    }
}

fn file_digest(path: &Path) -> Option<u64> {
    fs::read(path).ok().map(digest)
}

fn variable_digest(name: &str) -> Option<u64> {
    env::var_os(name).map(digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_keep_their_spaces() {
        let text = "o.d: a\\ b/lib.rs t.bin\n\na\\ b/lib.rs:\nt.bin:\n\n# env-dep:SET=x:\n# env-dep:UNSET\n";
        let files = vec!["a b/lib.rs".into(), "t.bin".into()];
        assert_eq!(DepInfo::parse(text), DepInfo { files, variables: vec!["SET".into(), "UNSET".into()] });
    }

    #[test]
    fn a_file_saved_during_a_build_counts_as_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let now = SystemTime::now();
        let minute = std::time::Duration::from_secs(60);
        for (saved, is_fresh) in [(now - 2 * minute, true), (now - minute / 2, false), (now + 60 * minute, true)] {
            file.as_file().set_modified(saved).unwrap();
            let mut inputs = Inputs::default();
            inputs.add_file(file.path().to_owned());
            inputs.distrust_edits_since(now - minute);
            assert_eq!(inputs.are_unchanged(), is_fresh);
        }
    }
}
