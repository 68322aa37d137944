//! Addresses that hipr does not track.

use std::fmt;

use crate::runtime::backend::{Address, pointer};

/// An address on a device, for a `*const T` or `*mut T` parameter. It borrows nothing and is not tracked.
#[doc(alias = "hipDeviceptr_t")]
pub struct DevicePtr<T>(Address, std::marker::PhantomData<fn(T) -> T>);

impl<T> DevicePtr<T> {
    /// Wraps a pointer, such as one that another library allocated.
    pub fn new(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance(), std::marker::PhantomData)
    }

    /// Returns the raw pointer. The host must not dereference it, unless it points into pinned memory or the CPU
    /// device's memory.
    pub fn as_ptr(self) -> *mut T {
        pointer(self.0)
    }
}

impl<T> Clone for DevicePtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePtr<T> {}

impl<T> fmt::Debug for DevicePtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DevicePtr").field(&self.as_ptr()).finish()
    }
}
