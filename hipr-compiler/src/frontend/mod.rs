//! Compiles Rust source to unoptimised bitcode, with the user's own rustc and Cargo.
//!
//! [`host`] reads how the user's crate is being built, and [`dependencies`] builds the device dependencies to match.
//! [`root`] compiles one module against them, and [`compare`] checks that the result is the same program as the host's.
//! [`dep_info`] records which files and variables each of those builds read, so that the cache can tell when one is
//! stale.
//!
//! Where kernels need more than one module, [`survey`] learns what the whole crate has, and [`slice`] writes the part of it
//! that a GPU gets. Both read text with [`syntax`].

pub(crate) mod compare;
pub(crate) mod dep_info;
pub(crate) mod dependencies;
pub(crate) mod host;
pub(crate) mod library;
pub(crate) mod root;
pub(crate) mod slice;
pub(crate) mod survey;
pub(crate) mod syntax;

use std::sync::LazyLock;

/// What the process that loaded the macros is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Building a host crate, which needs images.
    Build,
    /// Checking, linting, documenting or serving an editor, none of which needs images.
    Check,
    /// Building a device dependency, or a slice of a crate, for a GPU.
    DeviceDependency,
    /// Building the crate of a [`Request`](crate::Request) for a GPU.
    DeviceRoot,
}

impl Mode {
    /// Returns the mode of this process. A run of rustc that compiles the host's code only for a comparison is a
    /// `Check`.
    pub fn current() -> Self {
        if compare::is_comparing_host() { Self::Check } else { host::Host::current().mode() }
    }
}

/// Whether the crate being compiled has a dependency of this name, other than `hipr`.
pub fn is_other_crate(name: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| host::Host::current().externs().into_keys().collect());
    name != "hipr" && NAMES.contains(&name)
}
