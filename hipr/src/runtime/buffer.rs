//! Owned device memory.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use bytemuck::{NoUninit, Pod, Zeroable};
use hipr_kernels::DeviceCopy;

use super::backend::Place;
use super::memory::{Allocation, Span, Use};
use super::tracker::Mode;
use super::view::{read_methods, write_methods};
use super::work::Work;
use super::{DeviceKind, Result, Stream, View};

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
    /// # Safety
    ///
    /// The elements must be overwritten before anything reads them.
    pub(super) unsafe fn uninit(stream: &Stream, place: Place, len: usize) -> Result<Self> {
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

/// Each of these fails with [`OutOfMemory`](super::Error::OutOfMemory) or
/// [`SizeOverflow`](super::Error::SizeOverflow) if the elements do not fit.
#[allow(clippy::missing_errors_doc, reason = "said once, above")]
impl Stream {
    /// Makes a buffer that holds a copy of `elements`, and waits until it does.
    pub fn upload<T: DeviceCopy>(&self, elements: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the next line overwrites it, or drops it.
        let mut buffer = unsafe { Buffer::uninit(self, Place::Device, elements.len()) }?;
        buffer.copy_from(elements)?;
        // In a graph, each replay starts from these elements again.
        if self.is_recording() { self.duplicate(&buffer) } else { Ok(buffer) }
    }

    /// Makes a buffer of `len` zeros.
    #[doc(alias = "hipMalloc")]
    pub fn zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the fill overwrites all the bytes, and zeros are a valid `T`.
        unsafe { self.initialized(len, |stream, buffer| stream.fill_bytes(buffer.view().span, &[0])) }
    }

    /// Makes a buffer of `len` elements for work that writes before it reads. They start as zeros.
    pub fn scratch<T: DeviceCopy + Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeros(len)
    }

    /// Does what [`scratch`](Self::scratch) does, but spares a GPU the fill, so the elements hold arbitrary values.
    ///
    /// They may be those of a buffer that this process has dropped, or whatever the driver left there. Use it only
    /// where every element that anyone sees is written first.
    pub fn uninit_scratch<T: DeviceCopy + Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // Rust may not read host memory that nothing wrote, but a GPU's memory always holds some bytes.
        if self.device().properties().kind == DeviceKind::Cpu {
            return self.zeros(len);
        }
        // No transfer is made, but the tracker orders it as an overwrite and forgets the last owner's poison.
        let nothing = Work::Transfers { transfers: [][..].into(), awaited: false };
        let adopt = |stream: &Self, buffer: &mut Buffer<T>| {
            let uses = [Use { span: buffer.view().span, mode: Mode::Overwrite }];
            // SAFETY: the work touches no memory.
            if buffer.is_empty() { Ok(()) } else { unsafe { stream.enqueue(&nothing, &uses) } }
        };
        // SAFETY: any bytes are a `T`.
        unsafe { self.initialized(len, adopt) }
    }

    /// Makes a buffer of `len` copies of `value`.
    pub fn filled<T: DeviceCopy + NoUninit>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        // SAFETY: the fill overwrites all the elements.
        unsafe { self.initialized(len, |stream, buffer| stream.fill(buffer, value)) }
    }

    /// Makes a buffer that holds a [`copy`](Self::copy) of a buffer, a view or pinned memory.
    pub fn duplicate<'a, T: DeviceCopy>(&self, from: impl Into<View<'a, T>>) -> Result<Buffer<T>> {
        let from = from.into();
        // SAFETY: the copy overwrites all the elements.
        unsafe { self.initialized(from.len(), |stream, buffer| stream.copy(from, buffer)) }
    }

    /// # Safety
    ///
    /// If it succeeds, `initialize` must have queued work that overwrites the buffer with valid elements.
    unsafe fn initialized<T: DeviceCopy>(
        &self,
        len: usize,
        initialize: impl Fn(&Self, &mut Buffer<T>) -> Result<()>,
    ) -> Result<Buffer<T>> {
        // SAFETY: it is returned only once `initialize` has succeeded on a stream that runs its work.
        let mut buffer = unsafe { Buffer::uninit(self, Place::Device, len) }?;
        if self.is_recording() {
            // The buffer may be read before the graph is ever replayed.
            initialize(&self.preview(), &mut buffer)?;
        }
        initialize(self, &mut buffer).map(|()| buffer)
    }
}
