//! [`Cells`](super::Cells) as layers of rows.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::slice_3d::Volume;
use super::{Cells2d, bounds};
use crate::DeviceCopy;
use crate::abi::{GridUnknown, Layout, Param, Shape, Word, Words};

/// A kernel parameter of layers of rows, in which any thread may get and set any element, as in [`Cells`](super::Cells). It
/// takes the host's `ViewMut3d`, or a `ViewMut2d` as one layer.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Sets the diagonal of each layer to 1.
/// fn identities(matrices: Cells3d<f32>) {
///     for (i, z) in grid_stride_2d(matrices.width(), matrices.depth()) {
///         matrices.set(i, i, z, 1.0);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Cells3d<'launch, T> {
    start: *mut T,
    volume: Volume,
    launch: PhantomData<&'launch ()>,
}

impl<'launch, T: Pod> Cells3d<'launch, T> {
    /// The number of elements in a row.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.volume.sides[0] as usize
    }

    /// The number of rows in a layer.
    #[inline(always)]
    pub fn height(self) -> usize {
        self.volume.sides[1] as usize
    }

    /// The number of layers.
    #[inline(always)]
    pub fn depth(self) -> usize {
        self.volume.sides[2] as usize
    }

    /// Reads the element in column `x` of row `y` of layer `z`.
    ///
    /// # Panics
    ///
    /// If that is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, x: usize, y: usize, z: usize) -> T {
        self.layer(z).get(x, y)
    }

    /// Writes `value` to the element in column `x` of row `y` of layer `z`.
    ///
    /// # Panics
    ///
    /// If that is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, x: usize, y: usize, z: usize, value: T) {
        self.layer(z).set(x, y, value);
    }

    /// Returns layer `z`, whose rows have the atomics and the other methods of `Cells`.
    ///
    /// # Panics
    ///
    /// If there is no such layer.
    #[inline(always)]
    #[track_caller]
    pub fn layer(self, z: usize) -> Cells2d<'launch, T> {
        // A thread that is already unwinding on the CPU device must not panic again, and `Cells2d` sees to that.
        #[cfg(not(hipr_device))]
        if z >= self.depth() && crate::platform::spare_element::<T>().is_some() {
            // SAFETY: there are no rows.
            return unsafe { Cells2d::from_raw_parts(self.start, 0, 0, 0) };
        }
        let () = bounds(self.depth())[z];
        let start = self.start.wrapping_add(self.volume.layer_offset(z));
        // SAFETY: the layer's rows are inside the box, and the host passes a pitch of 0 for empty ones.
        unsafe { Cells2d::from_raw_parts(start, self.width(), self.height(), self.volume.pitch as usize) }
    }
}

// SAFETY: `decode` takes the six words in `SHAPE`: an address, and then a `Volume`. The view accesses its elements only by
// value, as `Word::Racy` requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy> Param<Cells3d<'static, T>> for fn(Cells3d<'_, T>) {
    type Value<'launch> = Cells3d<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[
        Word::Racy { align: align_of::<T>() as u32 },
        Word::Bits,
        Word::Bits,
        Word::Bits,
        Word::Bits,
        Word::Bits,
    ]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Cells3d<'launch, T> {
        // SAFETY: the host has borrowed these rows exclusively until the launch ends.
        unsafe { Cells3d { start: words.take(), volume: Volume::decode(words), launch: PhantomData } }
    }
}
