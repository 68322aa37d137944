//! Kernels that need more of their crate than one module. They run on the device that `HIPR_DEVICE` names.

#![forbid(unsafe_code)]

mod closures;
mod forces;
mod generics;
mod items;
mod physics;

#[hipr::device]
const GRAVITY: i32 = 10;

/// Returns the file, the line and the message of a kernel's panic.
fn panic_of<T: std::fmt::Debug>(outcome: hipr::Result<T>) -> (String, u32, String) {
    match outcome {
        Err(hipr::Error::KernelPanic { file, line, message, .. }) => (file.to_string(), line, message.to_string()),
        other => panic!("{other:?}"),
    }
}
