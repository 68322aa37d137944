//! Why a device build failed.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device build failed.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What happened and what to do, in the user's terms.
    pub message: String,
    /// The symbol of the entry at fault, if there is one.
    pub symbol: Option<String>,
    /// The file, line and column at fault, counted from 1, if they are known.
    pub location: Option<(PathBuf, usize, usize)>,
    /// The id of the marked item or the closure that has that location, if any.
    pub piece: Option<String>,
    /// Whether rustc rejected the user's code. The host build usually reports the same mistake, so the macros hold such
    /// an error back.
    pub rejected_by_rustc: bool,
    /// Whether the message lists the calls by which a kernel reaches its fault.
    pub(crate) lists_calls: bool,
    /// Whether the rest of the crate may have what a module lacks when it is compiled alone.
    pub(crate) is_beyond_module: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            symbol: None,
            location: None,
            piece: None,
            rejected_by_rustc: false,
            lists_calls: false,
            is_beyond_module: false,
        }
    }

    /// An error that a module may not have when it is compiled with the rest of its crate.
    pub(crate) fn beyond_module(message: impl Into<String>) -> Self {
        Self { is_beyond_module: true, ..Self::new(message) }
    }

    /// An error in one kernel. Its message names the kernel, and goes on with `fault`.
    pub(crate) fn in_kernel(symbol: &str, fault: impl Display) -> Self {
        let symbol = symbol.trim_end_matches(hipr_target::COMPACT_SUFFIX);
        // The symbol of a generic kernel ends in its index in `instances(..)`.
        let instance = symbol.rsplit_once("__").and_then(|(name, index)| Some((name, index.parse::<u16>().ok()?)));
        let message = match instance {
            Some((name, index)) => format!("instance {} of kernel `{name}` {fault}", u32::from(index) + 1),
            None => format!("kernel `{symbol}` {fault}"),
        };
        Self { symbol: Some(symbol.to_owned()), ..Self::new(message) }
    }
}

/// Turns another error into an [`Error`] that reads "cannot `verb` `path`: cause".
pub(crate) trait Context<T> {
    fn context(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::new(format!("cannot {verb} {}: {cause}", path.as_ref().display())))
    }
}
