//! What every part of hipr must agree on about a GPU: the table of processors, and the format of embedded code.
//!
//! The compiler, the kernel library, the runtime, the simulator and the `hipr` command all read this crate. None of them
//! names a processor. They ask for a target's [`Family`], its sizes or a [`Feature`].
//!
//! ```
//! use hipr_target::{Feature, Target};
//!
//! let mi300 = Target::named("gfx942").unwrap();
//! assert_eq!((mi300.wave_size, mi300.has(Feature::Images)), (64, false));
//! ```

#![no_std]
#![forbid(unsafe_code)]

#[cfg(not(hipr_device))]
extern crate std;

mod feature;
mod image;
#[cfg(not(hipr_device))]
mod llvm;
mod table;
mod target;

pub use feature::{Feature, Features};
pub use image::{COMPACT_SUFFIX, GuardMark, Image, ImageError};
#[cfg(not(hipr_device))]
pub use llvm::llvm_library;
pub use target::{Family, Isa, Target, VectorRegisters, Vendor};
