//! The parameter through which a pipeline reads its factors.

use super::Transposed;
use crate::abi::{GridUnknown, Layout, Param, Shape, TENSOR_MAP_WORDS, Word, Words};
use crate::{DeviceCopy, Slice2d, Slice3d};

/// A kernel parameter that is a read-only stack of matrices, which a [`Pipeline`](super::Pipeline) copies by the fastest
/// means that the device has. It takes the host's `View3d`, or a `View2d` as one layer.
///
/// Any view will do. On an H100 or an H200, copies are fastest if the view and each of its rows start at a multiple of 16
/// bytes.
///
/// ```
/// use hipr_kernels::matrix::Matrices;
///
/// fn trace(matrices: Matrices<f32>, z: usize) -> f32 {
///     (0..matrices.width()).map(|i| matrices.layer(z)[(i, i)]).sum()
/// }
/// ```
#[derive(Debug)]
pub struct Matrices<'launch, T> {
    elements: Slice3d<'launch, T>,
    has_map: bool,
    map: *const u8,
}

impl<T> Clone for Matrices<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Matrices<'_, T> {}

impl<'launch, T> Matrices<'launch, T> {
    /// The number of elements in a row.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.elements.width()
    }

    /// The number of rows in a matrix.
    #[inline(always)]
    pub fn height(self) -> usize {
        self.elements.height()
    }

    /// The number of matrices.
    #[inline(always)]
    pub fn depth(self) -> usize {
        self.elements.depth()
    }

    /// Returns matrix `z`.
    ///
    /// # Panics
    ///
    /// If there is no such matrix.
    #[inline(always)]
    #[track_caller]
    pub fn layer(self, z: usize) -> Slice2d<'launch, T> {
        self.elements.layer(z)
    }

    /// Returns the stack of the matrices' transposes, as a factor for [`Pipeline::products`](super::Pipeline::products).
    #[inline(always)]
    pub fn transposed(self) -> Transposed<Self> {
        Transposed(self)
    }

    /// Returns the generic address of the matrices' tensor map, if the host made one.
    ///
    /// The map's coordinates are the column, the row and the layer, and no side is above 2^30. Its box is
    /// [`BOX_ROWS`](crate::abi::BOX_ROWS) rows of [`BOX_ROW_BYTES`](crate::abi::BOX_ROW_BYTES), with the 128-byte swizzle.
    /// Elements outside the view are copied as zeros.
    #[inline(always)]
    pub(crate) fn tensor_map(self) -> Option<*const u8> {
        self.has_map.then_some(self.map)
    }
}

/// The words of a `Slice3d`, a flag that says whether there is a tensor map, and then the map.
const fn words(align: usize) -> [Word; 7 + TENSOR_MAP_WORDS] {
    let mut words = [Word::Bits; _];
    words[0] = Word::Read { align: align as u32 };
    words[7] = Word::TensorMap;
    words
}

// SAFETY: `decode` takes the words in `SHAPE`. Neither the view nor a copy through its map writes, as `Word::Read` requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<Matrices<'static, T>> for fn(Matrices<'_, T>) {
    type Value<'launch> = Matrices<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&words(align_of::<T>()));
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Matrices<'launch, T> {
        // SAFETY: the words are those of a `Slice3d`, the flag, the map's address and the rest of the map.
        unsafe {
            let elements = <fn(Slice3d<'_, T>) as Param<Slice3d<'static, T>>>::decode(words);
            let (has_map, map) = (words.take::<u64>() != 0, words.take());
            words.take::<[u64; TENSOR_MAP_WORDS - 1]>();
            Matrices { elements, has_map, map }
        }
    }
}
