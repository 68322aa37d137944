//! What the macros ask of the compiler, and what they get back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The name of the crate that a module is compiled in. It names rustc's output files too.
pub(crate) const CRATE_NAME: &str = "hipr_module";

/// One module of kernels to compile.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The module's or the bare kernel's name.
    pub name: String,
    /// The text of the device crate's root. Where it was printed from tokens, it keeps their lines and columns in
    /// `path`, except that lines may be counted from the module's start.
    pub source: String,
    /// The user's file as rustc names it, which is what panics and errors must show.
    pub path: PathBuf,
    /// The module's path in the device crate, which is empty if its items are the root's.
    pub module: String,
    /// The name of a function that calls itself, which the macros add to the host's module while
    /// [`is_comparing`](crate::is_comparing) is true. The compiler finds the module in the host's MIR by this name.
    pub anchor: String,
    /// The crates that `$crate` referred to in the module's tokens.
    pub macro_crates: Vec<MacroCrate>,
    /// The helper's executable. The build script of `hipr-macros` makes it, and passes its path in `HIPR_HELPER`.
    pub helper: PathBuf,
}

/// A crate whose macro wrote part of a module.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct MacroCrate {
    /// The name that replaces `$crate` in [`Request::source`].
    pub name: String,
    /// The file that defines the macro.
    pub file: PathBuf,
    /// The line and column in [`Request::source`] at which `name` is first used.
    pub place: (usize, usize),
}

/// The result of a device build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    /// Whether there was a device build. Otherwise only the CPU device can run the kernels.
    pub is_for_gpus: bool,
    /// One image for each target.
    pub images: Vec<ImageFile>,
    /// The parameters' layouts, for each kernel instance and each vendor.
    pub layouts: Vec<Layouts>,
    /// The files that the build read. Cargo must rebuild the host crate if one changes.
    pub watched_files: Vec<PathBuf>,
    /// The environment variables that the build depends on. Cargo must rebuild the host crate if one changes.
    pub watched_variables: Vec<String>,
}

/// The result of building the instances that a crate launches and no list names.
#[derive(Clone, Debug)]
pub struct Found {
    /// Their images, which are none if there are no such instances.
    pub build: Build,
    /// What `type_name` gives for the `Entry` type of each, and its symbol.
    pub symbols: Vec<(String, String)>,
    /// If the crate is a library, a file that it must embed, from which other crates can build its kernels.
    pub slice: Option<PathBuf>,
}

/// A file that holds an image, ready to be embedded: a header, followed by one target's code.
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
    /// The vendor's name: `AMD` or `NVIDIA`.
    pub vendor: String,
    /// A fingerprint of each parameter's layout, and then one of the block. The host build compares them with its own.
    pub parameters: Vec<u64>,
    /// Whether the kernel is generic and has no `instances(..)`.
    pub is_unlisted: bool,
}
