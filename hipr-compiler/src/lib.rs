//! Compiles Rust kernels to AMD code objects and PTX.
//!
//! hipr's macros call [`build`] from inside the user's rustc. Once for each vendor, the same
//! toolchain turns `core`, the device dependencies and the kernels into unoptimised bitcode. A helper
//! process then opens the toolchain's libLLVM, links that, and optimises it once for each target.

mod backend;
mod cache;
mod error;
mod frontend;
mod helper;
mod llvm;
mod module;
mod passes;
mod pipeline;
mod process;
mod request;
mod targets;
mod toolchain;

pub use error::Error;
pub use frontend::compare::{is_comparing, is_comparing_host};
pub use frontend::dependencies::device_cargo;
pub use frontend::{Mode, is_other_crate};
#[doc(hidden)]
pub use helper::helper_main;
pub use module::build;
pub use request::{Build, ImageFile, Layouts, MacroCrate, Request};
pub use targets::selected_targets;
pub use toolchain::Toolchain;
