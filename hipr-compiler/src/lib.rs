//! Compiles Rust kernels to AMD code objects and PTX.
//!
//! hipr's macros call [`build`] from inside the user's rustc. Once for each vendor, the same
//! toolchain turns `core`, the device dependencies and the kernels into unoptimised bitcode. A helper
//! process then opens the toolchain's libLLVM, links that, and optimises it once for each target.

mod analysis;
mod backend;
mod cache;
mod checksum;
mod compare;
mod dep_info;
mod dependencies;
mod error;
mod helper;
mod host;
mod llvm;
mod module;
mod passes;
mod pipeline;
mod root;
mod sysroot;
mod target;
mod toolchain;

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use compare::{is_comparing, is_comparing_host};
pub use dependencies::device_cargo;
pub use error::Error;
#[doc(hidden)]
pub use helper::helper_main;
pub use module::build;
pub use target::{Target, Vendor};
pub use toolchain::Toolchain;

/// What an image file starts with. The target's name follows, padded with NULs to 16 bytes, then the
/// length of the code as a little-endian `u64`, then the code.
pub const IMAGE_MAGIC: &[u8; 8] = b"hiprimg1";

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
        if compare::is_comparing_host() { Self::Check } else { host::Host::current().mode() }
    }
}

/// Whether the crate being compiled has a dependency of this name, other than `hipr`.
pub fn is_other_crate(name: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| host::Host::current().externs().into_keys().collect());
    name != "hipr" && NAMES.contains(&name)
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
    /// The module's path in the device crate, which is empty if its items are the root's.
    pub module: String,
    /// The name of a function that calls itself, which the module holds on the host while [`is_comparing`].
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
    pub images: Vec<Image>,
    /// One for each kernel instance and vendor.
    pub layouts: Vec<Layouts>,
    /// Files that cargo must watch for the host crate.
    pub watched_files: Vec<PathBuf>,
    /// Environment variables that cargo must watch for the host crate.
    pub watched_variables: Vec<String>,
}

/// A code object or PTX.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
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
