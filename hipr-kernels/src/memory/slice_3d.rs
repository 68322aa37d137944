//! A read-only three-dimensional view.

use core::marker::PhantomData;
use core::ops::Index;

use super::{Slice2d, bounds, offset_in_rows};
use crate::DeviceCopy;
use crate::abi::{GridUnknown, Layout, MAX_SIDE, Param, Shape, Word, Words};

/// Where the elements of a box lie in memory. Its rows, counted over all its layers with their gaps, number at most
/// [`MAX_SIDE`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Volume {
    /// The width, the height and the depth.
    pub sides: [u32; 3],
    /// The number of elements from one row to the next.
    pub pitch: u32,
    /// The number of rows from one layer to the next.
    rows: u32,
    /// Whether the box is known to take under 4 GiB. This is a constant once the kernel is optimised.
    is_small: bool,
}

impl Volume {
    /// # Safety
    ///
    /// The next five words must hold the sides, the pitch and the rows of a layer, none of them above [`MAX_SIDE`].
    #[inline(always)]
    pub unsafe fn decode(words: &mut Words<'_>) -> Self {
        // SAFETY: the caller ensures that these are the words.
        let (sides, pitch, rows) = unsafe { ([words.side(), words.side(), words.side()], words.side(), words.side()) };
        Self { sides, pitch, rows, is_small: crate::platform::is_compact() }
    }

    /// Returns the number of rows from the box's first to row `y` of layer `z`.
    #[inline(always)]
    fn row(self, y: usize, z: usize) -> usize {
        (z as u32).wrapping_mul(self.rows).wrapping_add(y as u32) as usize
    }

    /// Returns the number of elements from the box's first to the start of layer `z`, which may be outside the allocation if
    /// the box is empty.
    #[inline(always)]
    pub fn layer_offset(self, z: usize) -> usize {
        self.row(0, z).wrapping_mul(self.pitch as usize)
    }

    /// Returns the number of elements from the box's first to the one at a position.
    ///
    /// # Safety
    ///
    /// The position must be inside the box, whose elements must be of type `T`.
    #[inline(always)]
    pub unsafe fn offset<T>(self, (x, y, z): (usize, usize, usize)) -> usize {
        if self.is_small {
            // Each of a stencil's rows then costs one multiplication, and the neighbours in a row share an address.
            return (self.row(y, z) as u32).wrapping_mul(self.pitch) as usize + x;
        }
        // SAFETY: the caller ensures that this is an element of the box.
        unsafe { offset_in_rows::<T>(x, self.row(y, z), self.pitch as usize) }
    }
}

/// A read-only view of layers of rows. As a kernel parameter, it takes the host's `View3d`.
///
/// An index is `(x, y, z)`: the column, the row and the layer. Each is checked against its own side.
///
/// ```
/// use hipr_kernels::Slice3d;
///
/// let cube = Slice3d::new(&[1, 2, 3, 4, 5, 6, 7, 8], 2, 2, 2);
/// assert_eq!((cube[(1, 0, 1)], cube.get(2, 0, 0)), (6, None));
/// assert_eq!(cube.layer(1).row(1), [7, 8]);
/// ```
#[derive(Debug)]
pub struct Slice3d<'a, T> {
    start: *const T,
    volume: Volume,
    elements: PhantomData<&'a [T]>,
}

impl<T> Clone for Slice3d<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice3d<'_, T> {}

impl<'a, T> Slice3d<'a, T> {
    /// Views the start of `elements` as `depth` layers, each of `height` rows of `width` elements, with no gaps.
    ///
    /// # Panics
    ///
    /// If the slice has fewer than `width * height * depth` elements, or a side or `height * depth` is above 2^31.
    #[inline(always)]
    #[track_caller]
    pub fn new(elements: &'a [T], width: usize, height: usize, depth: usize) -> Self {
        let rows = height.saturating_mul(depth);
        assert!(width.max(height).max(depth).max(rows) <= MAX_SIDE, "a box can have at most 2^31 rows and columns");
        let start = elements[..width.wrapping_mul(rows)].as_ptr();
        let sides = [width as u32, height as u32, depth as u32];
        let volume = Volume { sides, pitch: sides[0], rows: sides[1], is_small: false };
        Self { start, volume, elements: PhantomData }
    }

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

    /// Returns the element in column `x` of row `y` of layer `z`, or `None` if that is outside the view.
    #[inline(always)]
    pub fn get(self, x: usize, y: usize, z: usize) -> Option<&'a T> {
        // SAFETY: the element is inside the box.
        (x < self.width() && y < self.height() && z < self.depth())
            .then(|| unsafe { &*self.start.add(self.volume.offset::<T>((x, y, z))) })
    }

    /// Returns layer `z`.
    ///
    /// # Panics
    ///
    /// If there is no such layer.
    #[inline(always)]
    #[track_caller]
    pub fn layer(self, z: usize) -> Slice2d<'a, T> {
        let () = bounds(self.depth())[z];
        let start = self.start.wrapping_add(self.volume.layer_offset(z));
        // SAFETY: the layer's rows are inside the box.
        unsafe { Slice2d::from_raw_parts(start, self.width(), self.height(), self.volume.pitch as usize) }
    }
}

impl<T> Index<(usize, usize, usize)> for Slice3d<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (x, y, z): (usize, usize, usize)) -> &T {
        let ((), (), ()) = (bounds(self.width())[x], bounds(self.height())[y], bounds(self.depth())[z]);
        // SAFETY: indexing `bounds` has checked that the element is inside the box.
        unsafe { &*self.start.add(self.volume.offset::<T>((x, y, z))) }
    }
}

// SAFETY: `decode` takes the six words in `SHAPE`: an address, and then a `Volume`. The view only reads, as `Word::Read`
// requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<Slice3d<'static, T>> for fn(Slice3d<'_, T>) {
    type Value<'launch> = Slice3d<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[
        Word::Read { align: align_of::<T>() as u32 },
        Word::Bits,
        Word::Bits,
        Word::Bits,
        Word::Bits,
        Word::Bits,
    ]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the host has borrowed these rows for reading until the launch ends.
        unsafe { Slice3d { start: words.take(), volume: Volume::decode(words), elements: PhantomData } }
    }
}
