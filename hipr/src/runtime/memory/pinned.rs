//! Host memory that a device can reach by itself.

use std::slice;

use bytemuck::Zeroable;
use hipr_kernels::DeviceCopy;

use super::buffer::Buffer;
use super::stream_core::StreamCore;
use super::transfer;
use super::view::{View, read_methods, write_methods};
use crate::runtime::backend::{Place, pointer};
use crate::runtime::common::Result;
use crate::runtime::schedule::Mode;

/// Elements in host memory that is locked in place, so that copies run at full speed while the host does other things.
///
/// hipr tracks its uses as it does a buffer's. [`as_slice`](Self::as_slice) and [`as_mut_slice`](Self::as_mut_slice)
/// wait for conflicting work, and it can be dropped with copies in flight. Any device of the same driver can copy it,
/// and a kernel can read or write it directly, though slowly and without atomics.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut host = gpu.pinned(&[1.0f32, 2.0])?;
/// let buffer = gpu.duplicate(&host)?; // Returns at once.
/// host.as_mut_slice()?[0] = 9.0; // Waits until the copy has read it.
/// gpu.copy(&buffer, &mut host)?;
/// assert_eq!(host.as_slice()?, [1.0, 2.0]);
/// # Ok(()) }
/// ```
pub struct Pinned<T>(Buffer<T>);

read_methods!(Pinned<T>, '_);
write_methods!(Pinned<T>);

impl<T: DeviceCopy> Pinned<T> {
    /// Allocates pinned memory for `len` elements, and leaves it uninitialised.
    ///
    /// # Safety
    ///
    /// The elements must be overwritten before anything reads them.
    pub(crate) unsafe fn uninit(stream: &StreamCore, len: usize) -> Result<Self> {
        // SAFETY: the caller guarantees that the elements are overwritten before they are read.
        unsafe { Buffer::uninit(stream, Place::Pinned, len) }.map(Self)
    }

    /// All the elements, for a device to read.
    pub fn view(&self) -> View<'_, T> {
        self.0.view()
    }

    /// Waits for the work that writes the elements, and returns them as a slice.
    ///
    /// # Errors
    ///
    /// If the elements are poisoned, because they come from work that failed.
    pub fn as_slice(&self) -> Result<&[T]> {
        let span = self.view().span;
        transfer::acquire(span, Mode::Read)?;
        // SAFETY: the elements are valid and no work writes them. None can be queued while `self` is borrowed.
        Ok(unsafe { slice::from_raw_parts(pointer(span.address()), self.len()) })
    }

    /// Waits for all the work that uses the elements, and returns them as a mutable slice.
    ///
    /// # Errors
    ///
    /// If the elements are poisoned, because they come from work that failed.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let span = self.view().span;
        transfer::acquire(span, Mode::Modify)?;
        // SAFETY: the elements are valid and no work uses them. None can be queued while `self` is borrowed.
        Ok(unsafe { slice::from_raw_parts_mut(pointer(span.address()), self.len()) })
    }
}

impl<T: DeviceCopy> Pinned<T> {
    /// Implements [`Stream::pinned`](crate::Stream::pinned).
    pub(crate) fn copy_of(stream: &StreamCore, elements: &[T]) -> Result<Self> {
        // SAFETY: the memory is returned only if `copy_from` has overwritten every element.
        let mut pinned = unsafe { Self::uninit(stream, elements.len()) }?;
        pinned.copy_from(elements).map(|()| pinned)
    }

    /// Implements [`Stream::pinned_zeros`](crate::Stream::pinned_zeros).
    pub(crate) fn zeros(stream: &StreamCore, len: usize) -> Result<Self>
    where
        T: Zeroable,
    {
        // SAFETY: the memory is returned only after it has been zeroed below, and zeros are a valid `T`.
        let pinned = unsafe { Self::uninit(stream, len) }?;
        let span = pinned.view().span;
        transfer::acquire(span, Mode::Overwrite)?;
        // SAFETY: `pinned` owns the bytes, and `acquire` has waited for all earlier work on its chunk.
        unsafe { pointer::<u8>(span.address()).write_bytes(0, span.bytes) };
        Ok(pinned)
    }
}
