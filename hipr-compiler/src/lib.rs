//! Compiles Rust kernels to AMD code objects and PTX.

use std::path::PathBuf;

/// What the process that loaded the macros is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Building a host crate, which needs images.
    Build,
    /// Checking, linting, documenting or serving an editor, none of which needs images.
    Check,
    /// Building a device dependency for a GPU.
    DeviceDependency,
    /// Building the crate of a [`Request`] for a GPU.
    DeviceRoot,
}

impl Mode {
    /// The mode of this process.
    pub fn current() -> Self {
        Self::Check
    }
}

/// One module of kernels to compile.
#[derive(Clone, Debug)]
pub struct Request {
    /// The module's or the bare kernel's name.
    pub name: String,
    /// The items of the device crate's root, each token on the line it has in `path`.
    pub source: String,
    /// The user's file as rustc names it, which is what panics and errors must show.
    pub path: PathBuf,
    /// The folder of `hipr-kernels`.
    pub kernels: PathBuf,
}

/// The result of a device build.
#[derive(Clone, Debug)]
pub struct Build {
    /// One for each target.
    pub images: Vec<Image>,
    /// One for each kernel instance and vendor.
    pub layouts: Vec<Layouts>,
    /// Files that cargo must watch for the host crate.
    pub watched_files: Vec<PathBuf>,
    /// Environment variables that cargo must watch for the host crate.
    pub watched_variables: Vec<String>,
}

/// A code object or PTX.
#[derive(Clone, Debug)]
pub struct Image {
    /// The target's name, such as `gfx942` or `sm_75`.
    pub target: String,
    /// The absolute path of the file to embed.
    pub path: PathBuf,
}

/// How one vendor lays out the parameters of one kernel instance.
#[derive(Clone, Debug)]
pub struct Layouts {
    /// The entry's symbol.
    pub symbol: String,
    /// `AMD` or `NVIDIA`.
    pub vendor: String,
    /// Each parameter's fingerprint.
    pub parameters: Vec<u64>,
}

/// Why a device build failed.
#[derive(Clone, Debug)]
pub struct Error {
    /// What happened and what to do, in the user's terms.
    pub message: String,
    /// The symbol of the entry at fault, if there is one.
    pub symbol: Option<String>,
    /// The file, line and column at fault, counted from 1, if they are known.
    pub location: Option<(PathBuf, usize, usize)>,
    /// Whether rustc rejected the user's code, which the host build will most often report too.
    pub rejected_by_rustc: bool,
}

/// Compiles a module for every target.
pub fn build(request: &Request) -> Result<Build, Error> {
    Err(Error {
        message: format!("cannot compile `{}` yet", request.name),
        symbol: None,
        location: None,
        rejected_by_rustc: false,
    })
}
