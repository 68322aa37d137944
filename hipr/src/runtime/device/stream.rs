//! [`Stream`] and every one of its methods. Each passes its work to the layer that does it.

use std::fmt;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod, Zeroable};
use hipr_kernels::DeviceCopy;
use hipr_kernels::surface::{D1, D2, D3, Shape, Texel};

use super::event::Event;
use super::future::{Completion, Download};
use super::graph::Graph;
use super::raw::RawStream;
use super::{Device, raw};
use crate::runtime::common::Result;
use crate::runtime::context::Context;
use crate::runtime::memory::array::{Array, Array1d, Array2d, Array3d, Region, RegionMut};
use crate::runtime::memory::{Borrows, Buffer, Pinned, StreamCore, View, ViewMut, array, transfer};
use crate::runtime::schedule::tracker;

/// A sequence of launches and copies on one device.
///
/// Work on a stream runs in order, and the call that queues it returns at once. Work on different streams may overlap,
/// except where two uses of the same bytes conflict: hipr then makes the later wait for the earlier. So streams change
/// how fast a program runs and never what it computes.
///
/// Clones are handles to the same stream. The stream lasts as long as any clone or any buffer that it made, and the
/// last of those to be dropped waits for its work.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (a, b) = (gpu.stream()?, gpu.stream()?);
/// let sevens = a.filled(1000, 7u32)?;
/// let mut copy = b.zeros::<u32>(1000)?;
/// b.copy(&sevens, &mut copy)?; // Waits for the fill on `a`.
/// drop(sevens); // The memory is not reused until the copy has ended.
/// assert_eq!(copy.to_vec()?, [7; 1000]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[doc(alias = "hipStream_t")]
#[repr(transparent)]
pub struct Stream(StreamCore);

impl Stream {
    pub(crate) fn new(context: Arc<Context>) -> Result<Self> {
        StreamCore::new(context).map(Self)
    }

    #[inline]
    pub(crate) fn core(&self) -> &StreamCore {
        &self.0
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        self.0.context()
    }

    /// The stream's device, with this stream as its default.
    pub fn device(&self) -> &Device {
        Device::of(&self.0)
    }
}

/// # Making buffers
///
/// Each of these fails with [`OutOfMemory`](crate::Error::OutOfMemory) or
/// [`SizeOverflow`](crate::Error::SizeOverflow) if the elements do not fit.
#[allow(clippy::missing_errors_doc, reason = "said once, above")]
impl Stream {
    /// Makes a buffer that holds a copy of `elements`, and waits until it does.
    pub fn upload<T: DeviceCopy>(&self, elements: &[T]) -> Result<Buffer<T>> {
        Buffer::upload(&self.0, elements)
    }

    /// Makes a buffer that holds a copy of an `ndarray` array, and waits until it does. The array may have any layout,
    /// and the buffer has its elements in row-major order.
    ///
    /// ```
    /// # fn main() -> hipr::Result<()> {
    /// let gpu = hipr::Device::best()?;
    /// let matrix = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let buffer = gpu.upload_ndarray(&matrix.t())?;
    /// assert_eq!(buffer.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// assert_eq!(buffer.to_ndarray((3, 2))?, matrix.t());
    /// assert!(buffer.to_ndarray((2, 2)).is_err());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the elements do not fit.
    #[cfg(feature = "ndarray")]
    pub fn upload_ndarray<T: DeviceCopy>(
        &self,
        array: &ndarray::ArrayBase<impl ndarray::Data<Elem = T>, impl ndarray::Dimension>,
    ) -> Result<Buffer<T>> {
        match array.as_slice() {
            Some(elements) => self.upload(elements),
            None => self.upload(&array.iter().copied().collect::<Vec<_>>()),
        }
    }

    /// Makes a buffer of `len` zeros.
    #[doc(alias = "hipMalloc")]
    pub fn zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(&self.0, len)
    }

    /// Makes a buffer of `len` elements for work that writes before it reads. They start as zeros.
    pub fn scratch<T: DeviceCopy + Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeros(len)
    }

    /// Makes a buffer of `len` elements for work that writes before it reads. Unlike [`scratch`](Self::scratch) it
    /// skips the fill on a GPU, so the elements hold arbitrary values.
    ///
    /// The values may be those of a buffer that this process has dropped, or whatever the driver left there. Use this
    /// only where every element that anyone sees is written first.
    pub fn uninit_scratch<T: DeviceCopy + Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::uninit_scratch(&self.0, len)
    }

    /// Makes a buffer of `len` copies of `value`.
    pub fn filled<T: DeviceCopy + NoUninit>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        Buffer::filled(&self.0, len, value)
    }

    /// Makes a buffer that holds a [`copy`](Self::copy) of a buffer, a view or pinned memory.
    pub fn duplicate<'a, T: DeviceCopy>(&self, from: impl Into<View<'a, T>>) -> Result<Buffer<T>> {
        Buffer::duplicate(&self.0, from)
    }

    /// Copies `elements` to new pinned memory.
    ///
    /// # Errors
    ///
    /// If there is not enough pinned memory.
    #[doc(alias = "hipHostMalloc")]
    pub fn pinned<T: DeviceCopy>(&self, elements: &[T]) -> Result<Pinned<T>> {
        Pinned::copy_of(&self.0, elements)
    }

    /// Makes `len` zeros in pinned memory.
    ///
    /// # Errors
    ///
    /// If there is not enough pinned memory.
    pub fn pinned_zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Pinned<T>> {
        Pinned::zeros(&self.0, len)
    }
}

/// # Copying and filling elements
impl Stream {
    /// Queues a copy between buffers, views or pinned memory.
    ///
    /// A [`peer`](View::peer) view may be of any device. If the stream's device cannot reach it, the copy goes through
    /// the host, and this call waits for the copy.
    ///
    /// # Errors
    ///
    /// If the lengths differ, or either side is another device's and not a peer view.
    #[doc(alias = "hipMemcpyAsync", alias = "hipMemcpyDtoD")]
    pub fn copy<'a, 'b, T: DeviceCopy>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        transfer::copy(&self.0, from.into(), to.into())
    }

    /// Queues work that sets every element to `value`.
    ///
    /// # Errors
    ///
    /// If the elements are another device's.
    #[doc(alias = "hipMemsetAsync")]
    pub fn fill<'a, T: DeviceCopy + NoUninit>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        transfer::fill(&self.0, to.into().0.span, bytemuck::bytes_of(&value))
    }

    /// Starts to copy elements to the host, as they are after the work queued so far. Later work may overwrite them.
    ///
    /// ```
    /// # fn main() -> hipr::Result<()> {
    /// let gpu = hipr::Device::best()?;
    /// let mut numbers = gpu.upload(&[1, 2, 3])?;
    /// let before = gpu.download(&numbers)?;
    /// gpu.fill(&mut numbers, 0)?;
    /// assert_eq!(before.wait()?, [1, 2, 3]); // Or `before.await?`.
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If there is not enough pinned memory for the elements, or they are another device's.
    #[doc(alias = "hipMemcpyDtoHAsync")]
    pub fn download<'a, T: DeviceCopy>(&self, from: impl Into<View<'a, T>>) -> Result<Download<T>> {
        Download::start(&self.0, from.into())
    }
}

/// # Making arrays
///
/// Each of these fails with [`ArraySize`](crate::Error::ArraySize) if a side is 0 or beyond the device's limit, with
/// [`OutOfMemory`](crate::Error::OutOfMemory) if the texels do not fit, and with
/// [`LengthMismatch`](crate::Error::LengthMismatch) if it is given too few or too many.
#[allow(clippy::missing_errors_doc, reason = "said once, above")]
impl Stream {
    /// Makes an array of any shape that holds a copy of `texels`, and waits until it does.
    #[doc(alias = "hipMalloc3DArray", alias = "hipMallocArray", alias = "hipCreateSurfaceObject")]
    pub fn array<P: Texel, S: Shape>(&self, shape: S, texels: &[P]) -> Result<Array<P, S>> {
        Array::upload(&self.0, shape, texels)
    }

    /// Makes an array of any shape, with every texel zero.
    pub fn zeros_array<P: Texel, S: Shape>(&self, shape: S) -> Result<Array<P, S>> {
        Array::zeros(&self.0, shape)
    }

    /// Makes a 1D [`array`](Self::array) that holds a copy of `texels`.
    pub fn array_1d<P: Texel>(&self, texels: &[P]) -> Result<Array1d<P>> {
        self.array(D1 { width: texels.len() }, texels)
    }

    /// Makes a 2D [`array`](Self::array) that holds a copy of `texels`, row by row.
    pub fn array_2d<P: Texel>(&self, width: usize, height: usize, texels: &[P]) -> Result<Array2d<P>> {
        self.array(D2 { width, height }, texels)
    }

    /// Makes a 3D [`array`](Self::array) that holds a copy of `texels`, row by row and then slice by slice.
    pub fn array_3d<P: Texel>(&self, width: usize, height: usize, depth: usize, texels: &[P]) -> Result<Array3d<P>> {
        self.array(D3 { width, height, depth }, texels)
    }

    /// Makes a 1D array of zeros, as [`zeros_array`](Self::zeros_array) does.
    pub fn zeros_1d<P: Texel>(&self, width: usize) -> Result<Array1d<P>> {
        self.zeros_array(D1 { width })
    }

    /// Makes a 2D array of zeros, as [`zeros_array`](Self::zeros_array) does.
    pub fn zeros_2d<P: Texel>(&self, width: usize, height: usize) -> Result<Array2d<P>> {
        self.zeros_array(D2 { width, height })
    }

    /// Makes a 3D array of zeros, as [`zeros_array`](Self::zeros_array) does.
    pub fn zeros_3d<P: Texel>(&self, width: usize, height: usize, depth: usize) -> Result<Array3d<P>> {
        self.zeros_array(D3 { width, height, depth })
    }
}

/// # Copying and filling texels
///
/// Each of these fails if a side is another device's, or the two differ in size.
#[allow(clippy::missing_errors_doc, reason = "said once, above")]
impl Stream {
    /// Queues a copy between arrays or regions of the same extent, whatever their shapes.
    #[doc(alias = "hipMemcpy3DAsync", alias = "hipMemcpy2DArrayToArray", alias = "hipMemcpy2DAsync")]
    pub fn copy_texels<'a, 'b, P: Texel>(
        &self,
        from: impl Into<Region<'a, P>>,
        to: impl Into<RegionMut<'b, P>>,
    ) -> Result<()> {
        array::copy::copy_texels(&self.0, from, to)
    }

    /// Queues a copy to an array or a region from a buffer, a view or pinned memory.
    pub fn copy_to_array<'a, 'b, P: Texel>(
        &self,
        from: impl Into<View<'a, P>>,
        to: impl Into<RegionMut<'b, P>>,
    ) -> Result<()> {
        array::copy::copy_to_array(&self.0, from, to)
    }

    /// Queues a copy from an array or a region to a buffer, a view or pinned memory.
    pub fn copy_from_array<'a, 'b, P: Texel>(
        &self,
        from: impl Into<Region<'a, P>>,
        to: impl Into<ViewMut<'b, P>>,
    ) -> Result<()> {
        array::copy::copy_from_array(&self.0, from, to)
    }

    /// Queues work that sets every texel of an array or a region to `value`.
    pub fn fill_texels<'a, P: Texel>(&self, to: impl Into<RegionMut<'a, P>>, value: P) -> Result<()> {
        array::copy::fill_texels(&self.0, to, value)
    }
}

/// # Waiting and timing
impl Stream {
    /// Blocks until all the work queued so far has ended.
    ///
    /// # Errors
    ///
    /// [`KernelPanic`](crate::Error::KernelPanic) for the first launch on this stream whose panic has not been
    /// reported. Its message counts the later panics up to the next [`Event`] that is still alive. Those after that
    /// event are left for later waits.
    #[doc(alias = "hipStreamSynchronize", alias = "hipDeviceSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.0.require_running("a wait")?;
        let last = self.0.queue().last();
        self.0.queue().wait(last.ticket)?;
        tracker().report(last)
    }

    /// A future for the end of the work queued so far: [`synchronize`](Self::synchronize) without blocking a thread.
    pub fn completion(&self) -> Completion {
        Completion::new(self.event())
    }

    /// Records an event, which happens when the work queued so far has ended.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipEventRecord", alias = "hipEventCreate")]
    pub fn event(&self) -> Result<Event> {
        Event::record(&self.0)
    }

    /// Makes later work on this stream wait for `event`. The host does not wait, unless the event is another driver's.
    ///
    /// Results never depend on this, since hipr orders all uses of memory itself. It is for scheduling and timing.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipStreamWaitEvent")]
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.0.require_running("a wait")?;
        self.0.queue().wait_event(event.stream.queue(), event.ticket(), &event.driver_event)
    }
}

/// # Graphs and other libraries
impl Stream {
    /// Makes a graph of what `work` queues on the stream that it is given. None of that runs until it is replayed.
    ///
    /// A buffer that `work` makes is set to its first contents again by each replay. Until `work` returns, the host
    /// cannot wait on that stream, and nothing else can read memory that the graph writes, or write memory that it
    /// uses.
    ///
    /// # Errors
    ///
    /// If `work` returns an error, or the driver refuses.
    #[doc(alias = "hipStreamBeginCapture", alias = "hipGraphInstantiate")]
    pub fn record(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        Graph::record(&self.0, |recording| work(&Self(recording)))
    }

    /// Lends the raw stream and the addresses of some memory to code that queues work of its own, such as a call to
    /// rocBLAS or cuBLAS. The device is current while `work` runs.
    ///
    /// What `work` queues on that stream is ordered and tracked as a launch with the same borrows would be. Using the
    /// pointers takes `unsafe`, and is sound if they are used only on that stream, as they were lent, to write valid
    /// elements.
    ///
    /// ```
    /// # fn main() -> hipr::Result<()> {
    /// let cpu = hipr::Device::cpu()?;
    /// let (x, mut y) = (cpu.upload(&[1, 2, 3])?, cpu.zeros::<i32>(3)?);
    /// // SAFETY: both have three elements, and the CPU device's memory is the host's.
    /// cpu.with_raw((&x, &mut y), |_stream, (x, y)| unsafe { y.copy_from(x, 3) })?;
    /// assert_eq!(y.to_vec()?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If some of the memory is another device's, or is poisoned and of a type that has invalid values, such as an
    /// enum.
    pub fn with_raw<'a, B: Borrows<'a>, R>(
        &self,
        memory: B,
        work: impl FnOnce(RawStream, B::Pointers) -> R,
    ) -> Result<R> {
        raw::with_raw(&self.0, memory, work)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
