//! Arrays: texels in the layout that suits the device, which kernels reach through surfaces.
//!
//! To the tracker an array is its rows, one after another, even where the driver keeps it in tiles.

mod copy;
mod region;
mod shapes;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use hipr_kernels::abi::{Geometry, MAX_ARRAY_SIDE, RawSurface};
use hipr_kernels::surface::{Channel, ChannelDescriptor, D1, D2, D3, ReadOnly, ReadWrite, Shape, Surface, Texel};
pub use region::{Region, RegionMut};
pub use shapes::*;

use super::argument::{Argument, Arguments};
use super::backend::Format;
use super::borrows::{Borrows, Sealed};
use super::grid::Cover;
use super::memory::{Allocation, Span, Use};
use super::tracker::Mode;
use super::{Device, Error, Result, Stream, fork};

/// Rows of plain memory start at multiples of this many bytes, which is a cache line on GPUs.
const ROW_ALIGNMENT: usize = 128;

/// Texels of type `P` in the [`Shape`] `S`, on a device. It is usually written as an alias, such as [`Array2d`].
///
/// A kernel takes `&array` as a `Surface` and `&mut array` as a `SurfaceMut`. Work on an array is ordered across
/// streams, poisoned by a panic and outlives a drop, just as for a [`Buffer`](super::Buffer).
///
/// ```
/// use hipr::surface::Layered2d;
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut stack = gpu.zeros_array::<u16, _>(Layered2d { width: 2, height: 2, layers: 2 })?;
/// stack.region_mut(1.., .., 1..)?.copy_from(&[7, 8])?;
/// assert_eq!(stack.to_vec()?, [0, 0, 0, 0, 0, 7, 0, 8]);
/// # Ok(()) }
/// ```
#[doc(alias = "hipArray_t")]
pub struct Array<P, S> {
    allocation: Arc<Allocation>,
    shape: S,
    /// The bytes from one row to the next.
    pitch: usize,
    texel: PhantomData<P>,
}

impl<P: Texel, S: Shape> Array<P, S> {
    /// # Safety
    ///
    /// The texels must be overwritten before anything reads them.
    unsafe fn uninit(stream: &Stream, shape: S) -> Result<Self> {
        fork::check()?;
        let (context, extent) = (stream.context(), shape.extent());
        let arrays = context.backend.arrays();
        let limits = arrays.map_or(Ok([usize::MAX; 3]), |arrays| arrays.limits(S::GEOMETRY))?;
        let third = if S::GEOMETRY == Geometry::D3 { "slices" } else { "layers" };
        for ((size, limit), unit) in extent.into_iter().zip(limits).zip(["columns", "rows", third]) {
            let limit = limit.min(MAX_ARRAY_SIDE as usize);
            if !(1..=limit).contains(&size) {
                return Err(Error::ArraySize { device: context.id(), size, unit, limit });
            }
        }
        let format = arrays.map(|_| Format { channels: ChannelDescriptor::of::<P>(), geometry: S::GEOMETRY, extent });
        let pitch = (extent[0] * size_of::<P>()).next_multiple_of(if format.is_some() { 1 } else { ROW_ALIGNMENT });
        let allocation = Allocation::of_rows(stream, extent[1] * extent[2], pitch, format)?;
        Ok(Self { allocation, shape, pitch, texel: PhantomData })
    }

    /// The shape, with its size.
    pub fn shape(&self) -> S {
        self.shape
    }

    /// Texels in a row.
    pub fn width(&self) -> usize {
        self.shape.extent()[0]
    }

    /// Rows in a slice or a layer.
    pub fn height(&self) -> usize {
        self.shape.extent()[1]
    }

    /// What the texels' channels hold.
    #[doc(alias = "hipGetChannelDesc")]
    pub fn channels(&self) -> ChannelDescriptor {
        ChannelDescriptor::of::<P>()
    }

    /// The device that allocated the array, with the stream that did so as its default.
    pub fn device(&self) -> &Device {
        self.allocation.home.device()
    }

    /// Waits for the work that writes the texels, and copies them to the host.
    ///
    /// # Errors
    ///
    /// As for [`Region::to_vec`].
    pub fn to_vec(&self) -> Result<Vec<P>> {
        Region::from(self).to_vec()
    }

    /// Does what [`to_vec`](Self::to_vec) does, into a slice.
    ///
    /// # Errors
    ///
    /// If the lengths differ, and as for `to_vec`.
    pub fn copy_to(&self, to: &mut [P]) -> Result<()> {
        Region::from(self).copy_to(to)
    }

    /// Overwrites the texels from the host, and waits until that is done.
    ///
    /// # Errors
    ///
    /// If the lengths differ.
    pub fn copy_from(&mut self, from: &[P]) -> Result<()> {
        RegionMut::from(self).copy_from(from)
    }

    fn span(&self) -> Span<'_> {
        let [_, height, depth] = self.shape.extent();
        Span { allocation: &self.allocation, offset: 0, bytes: height * depth * self.pitch, peer: false }
    }

    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>, mode: Mode) {
        let span = self.span();
        let handle = self.allocation.array().map_or(span.address(), |array| array.surface.0) as u64;
        arguments.value(RawSurface {
            handle,
            extent: self.shape.extent().map(|side| side as u32),
            pitch: self.pitch as u32,
        });
        arguments.uses.push(Use { span, mode });
    }
}

/// No GPU stores three channels, so they travel in four.
impl<C: Channel, S: Shape> Array<[C; 4], S>
where
    [C; 4]: Texel,
{
    /// As [`copy_from`](Self::copy_from), with the fourth channel set to [full](Channel::FULL).
    ///
    /// # Errors
    ///
    /// If the lengths differ.
    pub fn copy_from_rgb(&mut self, from: &[[C; 3]]) -> Result<()> {
        self.copy_from(&from.iter().map(|&[r, g, b]| [r, g, b, C::FULL]).collect::<Vec<_>>())
    }

    /// As [`to_vec`](Self::to_vec), without the fourth channel.
    ///
    /// # Errors
    ///
    /// As for `to_vec`.
    pub fn to_rgb_vec(&self) -> Result<Vec<[C; 3]>> {
        Ok(self.to_vec()?.into_iter().map(|[r, g, b, _]| [r, g, b]).collect())
    }
}

impl<P, S> Drop for Array<P, S> {
    #[doc(alias = "hipFreeArray", alias = "hipDestroySurfaceObject")]
    fn drop(&mut self) {
        self.allocation.orphaned.store(true, Release);
    }
}

impl<P: Texel, S: Shape> fmt::Debug for Array<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}>({:?} on {})", std::any::type_name::<P>(), self.shape, self.device().properties().id)
    }
}

/// Each of these fails with [`ArraySize`](Error::ArraySize) if a side is 0 or beyond the device's limit, with
/// [`OutOfMemory`](Error::OutOfMemory) if the texels do not fit, and with [`LengthMismatch`](Error::LengthMismatch) if
/// it is given too few or too many.
#[allow(clippy::missing_errors_doc, reason = "said once, above")]
impl Stream {
    /// Makes an array of any shape that holds a copy of `texels`, and waits until it does.
    #[doc(alias = "hipMalloc3DArray", alias = "hipMallocArray", alias = "hipCreateSurfaceObject")]
    pub fn array<P: Texel, S: Shape>(&self, shape: S, texels: &[P]) -> Result<Array<P, S>> {
        // SAFETY: the next line overwrites it, or drops it.
        let mut array = unsafe { Array::uninit(self, shape) }?;
        array.copy_from(texels)?;
        if self.is_recording() {
            // In a graph, each replay starts from these texels again.
            self.copy_texels(&self.direct().array(shape, texels)?, &mut array)?;
        }
        Ok(array)
    }

    /// Makes an array of any shape, with every texel zero.
    pub fn zeros_array<P: Texel, S: Shape>(&self, shape: S) -> Result<Array<P, S>> {
        // SAFETY: it is returned only once a stream that runs its work has been given the fill.
        let mut array = unsafe { Array::uninit(self, shape) }?;
        if self.is_recording() {
            self.direct().fill_texels(&mut array, P::zeroed())?;
        }
        self.fill_texels(&mut array, P::zeroed()).map(|()| array)
    }

    /// [`array`](Self::array) for one row.
    pub fn array_1d<P: Texel>(&self, texels: &[P]) -> Result<Array1d<P>> {
        self.array(D1 { width: texels.len() }, texels)
    }

    /// [`array`](Self::array) for a picture.
    pub fn array_2d<P: Texel>(&self, width: usize, height: usize, texels: &[P]) -> Result<Array2d<P>> {
        self.array(D2 { width, height }, texels)
    }

    /// [`array`](Self::array) for a volume.
    pub fn array_3d<P: Texel>(&self, width: usize, height: usize, depth: usize, texels: &[P]) -> Result<Array3d<P>> {
        self.array(D3 { width, height, depth }, texels)
    }

    /// [`zeros_array`](Self::zeros_array) for one row.
    pub fn zeros_1d<P: Texel>(&self, width: usize) -> Result<Array1d<P>> {
        self.zeros_array(D1 { width })
    }

    /// [`zeros_array`](Self::zeros_array) for a picture.
    pub fn zeros_2d<P: Texel>(&self, width: usize, height: usize) -> Result<Array2d<P>> {
        self.zeros_array(D2 { width, height })
    }

    /// [`zeros_array`](Self::zeros_array) for a volume.
    pub fn zeros_3d<P: Texel>(&self, width: usize, height: usize, depth: usize) -> Result<Array3d<P>> {
        self.zeros_array(D3 { width, height, depth })
    }
}

// SAFETY: the words are a `RawSurface` of this array, which they borrow.
#[diagnostic::do_not_recommend]
unsafe impl<'a, P: Texel, S: Shape> Argument<'a, Surface<'static, P, S, ReadOnly>> for &'a Array<P, S> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        Array::bind(self, arguments, Mode::Read);
    }
}

// SAFETY: as above, and the borrow is exclusive.
#[diagnostic::do_not_recommend]
unsafe impl<'a, P: Texel, S: Shape> Argument<'a, Surface<'static, P, S, ReadWrite>> for &'a mut Array<P, S> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        let [width, height, depth] = self.shape.extent();
        arguments.add_output(match S::GEOMETRY {
            Geometry::D1 => Cover::Elements(width),
            Geometry::D2 => Cover::Rectangle(width, height),
            Geometry::Layered1d => Cover::Rectangle(width, depth),
            Geometry::D3 | Geometry::Layered2d => Cover::Box([width, height, depth]),
        });
        Array::bind(self, arguments, Mode::Modify);
    }
}

/// An array can be lent to a graph. It has no address to lend.
macro_rules! borrows {
    ($($host:ty: $mode:ident),*) => {$(
        impl<'a, P, S> Sealed for $host {}

        impl<'a, P: Texel, S: Shape> Borrows<'a> for $host {
            type Pointers = ();

            fn lend(self, list: &mut Arguments<'a>) {
                list.uses.push(Use { span: Array::span(self), mode: Mode::$mode });
            }
        }
    )*};
}
borrows!(&'a Array<P, S>: Read, &'a mut Array<P, S>: Modify);
