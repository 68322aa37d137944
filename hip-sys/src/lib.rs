//! Raw calls into libamdhip64, which is opened at run time so that one binary starts on any machine.
//!
//! [`Api`] is a table of function pointers. Names, layouts and values are HIP's own, and nothing is checked.
//!
//! ```
//! match hip_sys::Api::open() {
//!     Ok(hip) => {
//!         let mut count = 0;
//!         // SAFETY: `count` is valid for a write.
//!         let status = unsafe { (hip.hipGetDeviceCount)(&mut count) };
//!         println!("{count} devices ({})", hip.error_name(status));
//!     }
//!     Err(error) => println!("{error}"),
//! }
//! ```

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "the names are HIP's")]

mod constants;
mod functions;
mod load;
mod types;

pub use constants::*;
pub use functions::{Api, Functions};
pub use load::{LoadError, Version};
pub use types::*;
