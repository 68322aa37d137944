//! `#[derive(DeviceCopy)]` and `#[derive(KernelArgs)]`.

mod device_copy;
mod kernel_args;
mod shareable;

pub use device_copy::device_copy;
pub use kernel_args::kernel_args;
