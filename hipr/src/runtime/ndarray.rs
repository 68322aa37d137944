//! Conversions to and from the `ndarray` crate's arrays. A buffer holds an array's elements in row-major order.

use hipr_kernels::DeviceCopy;
use ndarray::{Array, ArrayBase, Data, Dimension, IntoDimension};

use super::{Buffer, Error, Result, Stream, View};

impl Stream {
    /// Does what [`upload`](Self::upload) does for an array of any layout, whose elements go in row-major order.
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
    pub fn upload_ndarray<T: DeviceCopy>(
        &self,
        array: &ArrayBase<impl Data<Elem = T>, impl Dimension>,
    ) -> Result<Buffer<T>> {
        match array.as_slice() {
            Some(elements) => self.upload(elements),
            None => self.upload(&array.iter().copied().collect::<Vec<_>>()),
        }
    }
}

impl<T: DeviceCopy> View<'_, T> {
    /// Does what [`to_vec`](Self::to_vec) does, into a row-major array of this shape.
    ///
    /// # Errors
    ///
    /// If the shape has another number of elements, and as for `to_vec`.
    pub fn to_ndarray<S: IntoDimension>(&self, shape: S) -> Result<Array<T, S::Dim>> {
        let shape = shape.into_dimension();
        let mismatch = Error::LengthMismatch { from: self.len(), to: shape.size_checked().unwrap_or(usize::MAX) };
        Array::from_shape_vec(shape, self.to_vec()?).map_err(|_| mismatch)
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// As [`View::to_ndarray`].
    ///
    /// # Errors
    ///
    /// If the shape has another number of elements, and as for [`to_vec`](Self::to_vec).
    pub fn to_ndarray<S: IntoDimension>(&self, shape: S) -> Result<Array<T, S::Dim>> {
        self.view().to_ndarray(shape)
    }
}
