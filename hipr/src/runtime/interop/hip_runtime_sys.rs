//! Handles in the types of the `hip-runtime-sys` crate, for code that already calls HIP through it.
//!
//! Only handles are converted. That crate was generated from HIP 5.4, and some of its structures and enums no longer
//! match HIP's.

use hip_runtime_sys::{hipDeviceptr_t, hipStream_t};

use crate::runtime::device::RawStream;
use crate::runtime::memory::DevicePtr;

/// The stream must be that of an AMD GPU.
impl From<RawStream> for hipStream_t {
    fn from(stream: RawStream) -> Self {
        stream.as_ptr().cast()
    }
}

impl<T> From<DevicePtr<T>> for hipDeviceptr_t {
    fn from(pointer: DevicePtr<T>) -> Self {
        pointer.as_ptr().cast()
    }
}
