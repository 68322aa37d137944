//! Borrowed parts of buffers.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use bytemuck::Pod;
use hipr_kernels::DeviceCopy;

use super::allocation::Span;
use crate::runtime::backend::ALIGNMENT;
use crate::runtime::common::{Error, Result};

/// Some elements of a buffer, to read: the device's `&[T]`.
///
/// hipr tracks work by the bytes it uses, so work on separate parts of one buffer can overlap.
pub struct View<'a, T> {
    pub(crate) span: Span<'a>,
    len: usize,
    element: PhantomData<&'a [T]>,
}

/// Some elements of a buffer, to write: the device's `&mut [T]`.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut numbers = gpu.upload(&[1, 2, 0, 0])?;
/// let (front, back) = numbers.split_at_mut(2)?;
/// gpu.copy(&front, back)?;
/// assert_eq!(numbers.to_vec()?, [1, 2, 1, 2]);
/// # Ok(()) }
/// ```
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>, PhantomData<&'a mut [T]>);

/// Adds the methods that every readable kind of memory has. `$view` is the lifetime of the views that they return.
macro_rules! read_methods {
    ($type:ty, $view:lifetime) => {
        impl<'a, T: hipr_kernels::DeviceCopy> $type {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.view().count()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Returns a view of the elements in `range`, to read.
            ///
            /// # Errors
            ///
            /// If the range does not fit.
            pub fn slice(
                &self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::View<$view, T>> {
                self.view().part(range)
            }

            /// The elements as rows of `width`, for a `Slice2d` parameter.
            ///
            /// # Errors
            ///
            /// If they do not make whole rows, or make more than 2^31 rows or columns.
            pub fn rows(
                &self,
                width: usize,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::View2d<$view, T>> {
                $crate::runtime::memory::View2d::new(self.view(), width)
            }

            /// The elements as layers of `height` rows of `width`, for a `Slice3d` parameter.
            ///
            /// # Errors
            ///
            /// If they do not make whole layers, or make more than 2^31 rows or columns.
            pub fn layers(
                &self,
                width: usize,
                height: usize,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::View3d<$view, T>> {
                $crate::runtime::memory::View3d::new(self.rows(width)?, height)
            }

            /// Iterates over views of `size` elements, to read. The last is shorter if too few are left.
            ///
            /// # Errors
            ///
            /// If `size` is 0.
            pub fn chunks(
                &self,
                size: usize,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::Chunks<$view, T>> {
                $crate::runtime::memory::Chunks::new(self.view(), size)
            }

            /// Divides the elements into `N` views of one length, to read, as a parameter such as `[&[T]; N]` takes them.
            ///
            /// # Errors
            ///
            /// If their number is not a multiple of `N`.
            pub fn parts<const N: usize>(
                &self,
            ) -> $crate::runtime::common::Result<[$crate::runtime::memory::View<$view, T>; N]> {
                self.view().equal_parts()
            }

            /// Waits for the work that writes the elements, and copies them to the host.
            ///
            /// # Errors
            ///
            /// [`KernelPanic`](crate::Error::KernelPanic) if an unreported panic affects the elements, or happened on
            /// the stream that allocated them. [`Poisoned`](crate::Error::Poisoned) if the elements come from a failure
            /// that has already been reported.
            #[doc(alias = "hipMemcpyDtoH")]
            pub fn to_vec(&self) -> $crate::runtime::common::Result<Vec<T>> {
                $crate::runtime::memory::transfer::to_vec(self.view())
            }

            /// Waits for the work that writes the elements, and copies them to a slice on the host.
            ///
            /// # Errors
            ///
            /// If the lengths differ, and for the same reasons as [`to_vec`](Self::to_vec).
            pub fn copy_to(&self, to: &mut [T]) -> $crate::runtime::common::Result<()> {
                $crate::runtime::memory::transfer::copy_to(self.view(), to)
            }

            /// The address of the first element. hipr does not track work that uses this pointer. To have such work
            /// ordered, use [`Stream::with_raw`](crate::Stream::with_raw).
            pub fn device_ptr(&self) -> $crate::runtime::memory::DevicePtr<T> {
                $crate::runtime::memory::DevicePtr::new($crate::runtime::backend::pointer(self.view().span.address()))
            }
        }

        impl<'a, 'b, T: hipr_kernels::DeviceCopy> From<&'b $type> for $crate::runtime::memory::View<'b, T> {
            fn from(elements: &'b $type) -> Self {
                elements.view()
            }
        }

        impl<'a, T: hipr_kernels::DeviceCopy> std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let name = stringify!($type).split('<').next().unwrap_or_default();
                write!(
                    f,
                    "{name}<{}>({} on {})",
                    std::any::type_name::<T>(),
                    self.len(),
                    self.view().span.home().context().id()
                )
            }
        }
    };
}

/// Adds the methods that every writable kind of memory has.
macro_rules! write_methods {
    ($type:ty) => {
        impl<'a, T: hipr_kernels::DeviceCopy> $type {
            /// All the elements, to write.
            pub fn view_mut(&mut self) -> $crate::runtime::memory::ViewMut<'_, T> {
                $crate::runtime::memory::ViewMut::new(self.view())
            }

            /// Returns a view of the elements in `range`, to write.
            ///
            /// # Errors
            ///
            /// If the range does not fit.
            pub fn slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::ViewMut<'_, T>> {
                self.slice(range).map($crate::runtime::memory::ViewMut::new)
            }

            /// Splits the elements into two views to write: those before `middle`, and the rest.
            ///
            /// # Errors
            ///
            /// If `middle` is beyond the end.
            pub fn split_at_mut(
                &mut self,
                middle: usize,
            ) -> $crate::runtime::common::Result<(
                $crate::runtime::memory::ViewMut<'_, T>,
                $crate::runtime::memory::ViewMut<'_, T>,
            )> {
                Ok((
                    $crate::runtime::memory::ViewMut::new(self.slice(..middle)?),
                    $crate::runtime::memory::ViewMut::new(self.slice(middle..)?),
                ))
            }

            /// The elements as rows of `width`, for a `Disjoint2d` or a `DisjointRows` parameter.
            ///
            /// # Errors
            ///
            /// If they do not make whole rows, or make more than 2^31 rows or columns.
            pub fn rows_mut(
                &mut self,
                width: usize,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::ViewMut2d<'_, T>> {
                self.rows(width).map($crate::runtime::memory::ViewMut2d::new)
            }

            /// The elements as layers of `height` rows of `width`, for a `Disjoint3d` parameter.
            ///
            /// # Errors
            ///
            /// If they do not make whole layers, or make more than 2^31 rows or columns.
            pub fn layers_mut(
                &mut self,
                width: usize,
                height: usize,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::ViewMut3d<'_, T>> {
                self.layers(width, height).map($crate::runtime::memory::ViewMut3d::new)
            }

            /// Iterates over views of `size` elements, to write. The last is shorter if too few are left.
            ///
            /// # Errors
            ///
            /// If `size` is 0.
            pub fn chunks_mut(
                &mut self,
                size: usize,
            ) -> $crate::runtime::common::Result<$crate::runtime::memory::ChunksMut<'_, T>> {
                self.chunks(size).map($crate::runtime::memory::ChunksMut::new)
            }

            /// Divides the elements into `N` views of one length, to write, as a parameter such as `[Disjoint<T>; N]` takes
            /// them.
            ///
            /// # Errors
            ///
            /// If their number is not a multiple of `N`.
            pub fn parts_mut<const N: usize>(
                &mut self,
            ) -> $crate::runtime::common::Result<[$crate::runtime::memory::ViewMut<'_, T>; N]> {
                Ok(self.parts()?.map($crate::runtime::memory::ViewMut::new))
            }

            /// Overwrites the elements from the host, and waits until that is done.
            ///
            /// # Errors
            ///
            /// If the lengths differ.
            #[doc(alias = "hipMemcpyHtoD")]
            pub fn copy_from(&mut self, from: &[T]) -> $crate::runtime::common::Result<()> {
                $crate::runtime::memory::transfer::copy_from(self.view_mut(), from)
            }
        }

        impl<'a, 'b, T: hipr_kernels::DeviceCopy> From<&'b mut $type> for $crate::runtime::memory::ViewMut<'b, T> {
            fn from(elements: &'b mut $type) -> Self {
                elements.view_mut()
            }
        }

        impl<'a, 'b, T: hipr_kernels::DeviceCopy> From<&'b mut $type> for $crate::runtime::memory::View<'b, T> {
            fn from(elements: &'b mut $type) -> Self {
                <$type>::view(elements)
            }
        }
    };
}

pub(crate) use read_methods;
pub(crate) use write_methods;

read_methods!(View<'a, T>, 'a);
read_methods!(ViewMut<'a, T>, '_);
write_methods!(ViewMut<'a, T>);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T: DeviceCopy> View<'a, T> {
    /// Makes a view of `span`, which must hold `len` valid elements.
    pub(crate) fn new(span: Span<'a>, len: usize) -> Self {
        Self { span, len, element: PhantomData }
    }

    pub(crate) fn view(&self) -> Self {
        *self
    }

    pub(crate) fn count(self) -> usize {
        self.len
    }

    /// Returns a view of the elements in `range`, or fails if the range does not fit.
    pub(crate) fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let Range { start, end } = within(range, self.len)?;
        Ok(Self::new(self.span.part(start * size_of::<T>()..end * size_of::<T>()), end - start))
    }

    /// Divides the elements into `N` views of one length.
    pub(crate) fn equal_parts<const N: usize>(self) -> Result<[Self; N]> {
        Ok(equal_ranges(self.len)?.map(|range| self.part(range).expect("each part is inside the view")))
    }

    /// Lets another device use these elements. It can always copy them, and its kernels can use them if it [can
    /// access](crate::Device::can_access) their device.
    #[must_use]
    #[doc(alias = "hipMemcpyPeerAsync", alias = "hipDeviceEnablePeerAccess")]
    pub fn peer(self) -> Self {
        Self::new(Span { peer: true, ..self.span }, self.len)
    }

    /// Reinterprets the bytes as elements of another type, such as `Vector4<f32>` for wider loads.
    ///
    /// # Errors
    ///
    /// If the bytes are not aligned for `U`, or not a whole number of them.
    pub fn cast<U: DeviceCopy + Pod>(self) -> Result<View<'a, U>>
    where
        T: Pod,
    {
        let Span { offset, bytes, .. } = self.span;
        let size = size_of::<U>();
        let align = align_of::<U>();
        let fits = size > 0 && bytes.is_multiple_of(size) && align <= ALIGNMENT;
        if !fits || !offset.is_multiple_of(align) {
            return Err(Error::Cast { offset, bytes, size, align });
        }
        Ok(View::new(self.span, bytes / size))
    }
}

impl<'a, T: DeviceCopy> ViewMut<'a, T> {
    /// Makes a view writable. The caller must ensure that nothing else uses its elements for `'a`.
    pub(crate) fn new(view: View<'a, T>) -> Self {
        Self(view, PhantomData)
    }

    /// All the elements, to read.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    /// Takes the first `len` elements off this view, and returns them. They outlive this borrow, so a loop can cut a buffer
    /// into any number of views.
    ///
    /// ```
    /// # fn main() -> hipr::Result<()> {
    /// let gpu = hipr::Device::best()?;
    /// let mut weights = gpu.zeros::<f32>(6)?;
    /// let mut rest = weights.view_mut();
    /// let layers = [1, 2, 3].map(|len| rest.split_off_front(len));
    /// for (layer, value) in layers.into_iter().zip([1.0, 2.0, 3.0]) {
    ///     gpu.fill(layer?, value)?;
    /// }
    /// assert_eq!(weights.to_vec()?, [1.0, 2.0, 2.0, 3.0, 3.0, 3.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If there are fewer elements. The view is then unchanged.
    pub fn split_off_front(&mut self, len: usize) -> Result<Self> {
        let front = self.0.part(..len)?;
        self.0 = self.0.part(len..)?;
        Ok(Self::new(front))
    }

    /// Lets another device use these elements, as [`View::peer`] does for a view to read.
    #[must_use]
    pub fn peer(self) -> Self {
        Self::new(self.0.peer())
    }

    /// Reinterprets the bytes as elements of another type, as [`View::cast`] does for a view to read.
    ///
    /// # Errors
    ///
    /// If the bytes are not aligned for `U`, or not a whole number of them.
    pub fn cast<U: DeviceCopy + Pod>(self) -> Result<ViewMut<'a, U>>
    where
        T: Pod,
    {
        self.0.cast().map(ViewMut::new)
    }
}

impl<'a, T: DeviceCopy> From<ViewMut<'a, T>> for View<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.0
    }
}

/// Cuts `0..len` into `N` ranges of one length.
pub(super) fn equal_ranges<const N: usize>(len: usize) -> Result<[Range<usize>; N]> {
    if !len.is_multiple_of(N) {
        return Err(Error::UnequalParts { len, parts: N });
    }
    Ok(std::array::from_fn(|index| index * (len / N)..(index + 1) * (len / N)))
}

/// Resolves the bounds of `range`, and fails unless it lies within `0..len`.
pub(crate) fn within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => Some(start),
        Bound::Excluded(&start) => start.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.checked_add(1),
        Bound::Excluded(&end) => Some(end),
        Bound::Unbounded => Some(len),
    };
    match (start, end) {
        (Some(start), Some(end)) if start <= end && end <= len => Ok(start..end),
        _ => Err(Error::OutOfRange { start: start.unwrap_or(usize::MAX), end: end.unwrap_or(usize::MAX), len }),
    }
}
