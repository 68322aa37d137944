//! What the macros ask of the compiler, and what they get back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The name of the crate that a module is compiled in. It names rustc's output files too.
pub(crate) const CRATE_NAME: &str = "hipr_module";

/// One module of kernels to compile.
#[derive(Clone, Debug)]
pub struct Request {
    /// The module's or the bare kernel's name.
    pub name: String,
    /// The items of the device crate's root, each token on the line it has in `path`.
    pub source: String,
    /// The user's file as rustc names it, which is what panics and errors must show.
    pub path: PathBuf,
    /// The module's path in the device crate, which is empty if its items are the root's.
    pub module: String,
    /// The name of a function that calls itself, which the module holds on the host while [`is_comparing`](crate::is_comparing).
    pub marker: String,
    /// The crates that `$crate` stood for in the module.
    pub macro_crates: Vec<MacroCrate>,
    /// The executable that the macro crate's build script left, which it names in `HIPR_HELPER`.
    pub helper: PathBuf,
}

/// A crate whose macro wrote part of a module.
#[derive(Clone, Debug, Hash)]
pub struct MacroCrate {
    /// What [`Request::source`] calls it.
    pub name: String,
    /// The file that defines the macro.
    pub file: PathBuf,
    /// The line and column of the name's first use.
    pub place: (usize, usize),
}

/// The result of a device build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    /// One for each target.
    pub images: Vec<ImageFile>,
    /// One for each kernel instance and vendor.
    pub layouts: Vec<Layouts>,
    /// Files that cargo must watch for the host crate.
    pub watched_files: Vec<PathBuf>,
    /// Environment variables that cargo must watch for the host crate.
    pub watched_variables: Vec<String>,
}

/// A file that holds one target's code behind its header, ready to be embedded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageFile {
    /// The target's name, such as `gfx942` or `sm_75`.
    pub target: String,
    /// The absolute path of the file to embed.
    pub path: PathBuf,
}

/// How one vendor lays out the parameters of one kernel instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layouts {
    /// The entry's symbol.
    pub symbol: String,
    /// `AMD` or `NVIDIA`.
    pub vendor: String,
    /// Each parameter's fingerprint.
    pub parameters: Vec<u64>,
}
