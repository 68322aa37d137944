//! Compiles Rust kernels to AMD code objects and PTX.
//!
//! hipr's macros call [`build`] from inside the user's rustc. Once for each vendor, the same toolchain turns `core`,
//! the device dependencies and the kernels into unoptimised bitcode. A helper process then opens the toolchain's
//! libLLVM, links that bitcode, and optimises it once for each target.
//!
//! These are the compiler's layers, from the top. Each imports only those below it, which `cargo xtask lint` checks. To
//! follow a build, read `module.rs`, `frontend/root.rs`, `helper.rs` and `pipeline.rs`, in that order.
//!
//! | Layer | Job |
//! |---|---|
//! | `whole_crate` | Builds the instances that need more of a crate than one module |
//! | `module` | Builds one module for every target, or finds its images in the cache |
//! | `probe` | Checks that a toolchain behaves as hipr expects |
//! | `helper` | Starts the helper process, and is that process's `main` |
//! | `pipeline` | The helper's work: from one vendor's bitcode to the code for each target |
//! | `backend` | The steps that differ by vendor, and the workarounds |
//! | `passes` | The transformations and checks of LLVM IR that both vendors share |
//! | `llvm` | Bindings to the toolchain's libLLVM |
//! | `frontend` | Runs Cargo and rustc to make bitcode, and compares the GPU's program with the host's |
//! | `toolchain` | Finds the parts of the user's toolchain, and builds `core` and `std` for each vendor |
//! | `cache` | Keeps build products for all of a user's projects |
//! | `targets` | Chooses the targets to build |
//! | `request` | What the macros ask for, and what they get back |
//! | `process` | Runs other programs, and finds the user's Cargo |
//! | `error` | Why a build failed |

mod backend;
mod cache;
mod error;
mod frontend;
mod helper;
mod llvm;
mod module;
mod passes;
mod pipeline;
mod probe;
mod process;
mod request;
mod targets;
mod toolchain;
mod whole_crate;

pub use error::Error;
pub use frontend::compare::{is_comparing, is_comparing_host};
pub use frontend::dependencies::device_cargo;
pub use frontend::slice::is_slice;
pub use frontend::survey::is_surveying;
pub use frontend::survey::piece::{Kind, Piece};
pub use frontend::{Mode, is_other_crate};
#[doc(hidden)]
pub use helper::helper_main;
pub use module::build;
pub use request::{Build, Found, ImageFile, Layouts, MacroCrate, Request};
pub use targets::{matrix_targets, selected_targets};
pub use toolchain::Toolchain;
pub use whole_crate::{build_found, build_joined};
