//! Conversions to the `ndarray` crate's arrays. A buffer holds an array's elements in row-major order.

use hipr_kernels::DeviceCopy;
use ndarray::{Array, Dimension, IntoDimension};

use crate::runtime::common::{Error, Result};
use crate::runtime::memory::{Buffer, View};

impl<T: DeviceCopy> View<'_, T> {
    /// Copies the elements to the host, as [`to_vec`](Self::to_vec) does, and returns them as a row-major array of this
    /// shape.
    ///
    /// # Errors
    ///
    /// If the shape has a different number of elements, and for the same reasons as [`to_vec`](Self::to_vec).
    pub fn to_ndarray<S: IntoDimension>(&self, shape: S) -> Result<Array<T, S::Dim>> {
        let shape = shape.into_dimension();
        let mismatch = Error::LengthMismatch { from: self.len(), to: shape.size_checked().unwrap_or(usize::MAX) };
        Array::from_shape_vec(shape, self.to_vec()?).map_err(|_| mismatch)
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// Copies the elements to the host, as [`to_vec`](Self::to_vec) does, and returns them as a row-major array of this
    /// shape.
    ///
    /// # Errors
    ///
    /// If the shape has a different number of elements, and for the same reasons as [`to_vec`](Self::to_vec).
    pub fn to_ndarray<S: IntoDimension>(&self, shape: S) -> Result<Array<T, S::Dim>> {
        self.view().to_ndarray(shape)
    }
}
