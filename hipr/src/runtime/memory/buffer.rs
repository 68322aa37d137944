//! Owned device memory.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use bytemuck::{NoUninit, Pod, Zeroable};
use hipr_kernels::DeviceCopy;

use super::allocation::{Allocation, Span, Use};
use super::stream_core::StreamCore;
use super::transfer;
use super::view::{View, read_methods, write_methods};
use crate::runtime::backend::{DeviceKind, Place};
use crate::runtime::common::Result;
use crate::runtime::schedule::{Mode, Work};

/// Elements in a device's memory: its `Box<[T]>`.
///
/// A buffer can be dropped while work still uses it. Its memory goes to a cache, and is written again only after that
/// work has ended.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut numbers = gpu.zeros::<u16>(4)?;
/// numbers.slice_mut(1..3)?.copy_from(&[5, 6])?;
/// assert_eq!(numbers.to_vec()?, [0, 5, 6, 0]);
/// # Ok(()) }
/// ```
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<T>,
}

read_methods!(Buffer<T>, '_);
write_methods!(Buffer<T>);

impl<T: DeviceCopy> Buffer<T> {
    /// Allocates a buffer of `len` elements, and leaves it uninitialised.
    ///
    /// # Safety
    ///
    /// The elements must be overwritten before anything reads them.
    pub(crate) unsafe fn uninit(stream: &StreamCore, place: Place, len: usize) -> Result<Self> {
        Ok(Self { allocation: Allocation::new::<T>(stream, place, len)?, len, element: PhantomData })
    }

    /// All the elements, to read.
    pub fn view(&self) -> View<'_, T> {
        let bytes = self.len * size_of::<T>();
        View::new(Span { allocation: &self.allocation, offset: 0, bytes, peer: false }, self.len)
    }
}

impl<T> Drop for Buffer<T> {
    #[doc(alias = "hipFree")]
    fn drop(&mut self) {
        self.allocation.orphaned.store(true, Release);
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// Implements [`Stream::upload`](crate::Stream::upload).
    pub(crate) fn upload(stream: &StreamCore, elements: &[T]) -> Result<Self> {
        // SAFETY: the buffer is used only if `copy_from` has overwritten every element.
        let mut buffer = unsafe { Self::uninit(stream, Place::Device, elements.len()) }?;
        buffer.copy_from(elements)?;
        // In a graph, each replay starts from these elements again.
        if stream.is_recording() { Self::duplicate(stream, &buffer) } else { Ok(buffer) }
    }

    /// Implements [`Stream::zeros`](crate::Stream::zeros).
    pub(crate) fn zeros(stream: &StreamCore, len: usize) -> Result<Self>
    where
        T: Zeroable,
    {
        // SAFETY: the fill overwrites all the bytes, and zeros are a valid `T`.
        unsafe { Self::initialized(stream, len, |stream, buffer| transfer::fill(stream, buffer.view().span, &[0])) }
    }

    /// Implements [`Stream::uninit_scratch`](crate::Stream::uninit_scratch).
    pub(crate) fn uninit_scratch(stream: &StreamCore, len: usize) -> Result<Self>
    where
        T: Pod,
    {
        // Rust may not read host memory that nothing wrote, but a GPU's memory always holds some bytes.
        if stream.context().properties.kind == DeviceKind::Cpu {
            return Self::zeros(stream, len);
        }
        // This work does nothing on the device. But the tracker orders it as an overwrite, which clears any poison that
        // the chunk's last owner left.
        let nothing = Work::Transfers { transfers: [][..].into(), awaited: false };
        let adopt = |stream: &StreamCore, buffer: &mut Self| {
            let uses = [Use { span: buffer.view().span, mode: Mode::Overwrite }];
            // SAFETY: the work touches no memory.
            if buffer.is_empty() { Ok(()) } else { unsafe { stream.enqueue(&nothing, &uses) } }
        };
        // SAFETY: a GPU's memory always holds some bytes, and any bytes are a valid `T`, which is `Pod`.
        unsafe { Self::initialized(stream, len, adopt) }
    }

    /// Implements [`Stream::filled`](crate::Stream::filled).
    pub(crate) fn filled(stream: &StreamCore, len: usize, value: T) -> Result<Self>
    where
        T: NoUninit,
    {
        // SAFETY: the fill overwrites all the elements.
        unsafe {
            Self::initialized(stream, len, |stream, buffer| {
                transfer::fill(stream, buffer.view().span, bytemuck::bytes_of(&value))
            })
        }
    }

    /// Implements [`Stream::duplicate`](crate::Stream::duplicate).
    pub(crate) fn duplicate<'a>(stream: &StreamCore, from: impl Into<View<'a, T>>) -> Result<Self> {
        let from = from.into();
        // SAFETY: the copy overwrites all the elements.
        unsafe {
            Self::initialized(stream, from.len(), |stream, buffer| transfer::copy(stream, from, buffer.view_mut()))
        }
    }

    /// Allocates a buffer of `len` elements, and calls `initialize` to queue its first contents. While `stream` is
    /// recording, `initialize` is called twice: once to run, and once for the graph.
    ///
    /// # Safety
    ///
    /// If it succeeds, `initialize` must have queued work that overwrites the buffer with valid elements.
    unsafe fn initialized(
        stream: &StreamCore,
        len: usize,
        initialize: impl Fn(&StreamCore, &mut Self) -> Result<()>,
    ) -> Result<Self> {
        // SAFETY: the buffer is returned only once `initialize` has succeeded on a stream that runs its work.
        let mut buffer = unsafe { Self::uninit(stream, Place::Device, len) }?;
        if stream.is_recording() {
            // The buffer may be read before the graph is ever replayed.
            initialize(&stream.preview(), &mut buffer)?;
        }
        initialize(stream, &mut buffer).map(|()| buffer)
    }
}
