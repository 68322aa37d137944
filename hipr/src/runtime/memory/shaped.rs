//! Views of a buffer as a rectangle or a box.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};

use hipr_kernels::DeviceCopy;
use hipr_kernels::abi::MAX_SIDE;

use super::View;
use super::view::{equal_ranges, within};
use crate::runtime::common::{Error, Result};

/// A rectangle in rows of a buffer, to read. A kernel takes it as a `Slice2d`.
///
/// ```
/// use hipr::prelude::*;
///
/// #[kernel]
/// fn copy(from: Slice2d<u8>, to: Disjoint2d<u8>) {
///     for (position, to) in to {
///         *to = from[position];
///     }
/// }
///
/// fn main() -> hipr::Result<()> {
///     let gpu = Device::best()?;
///     let (matrix, mut corner) = (gpu.upload(&[1u8, 2, 3, 4, 5, 6])?, gpu.zeros(4)?);
///     copy(matrix.rows(3)?.region(1.., ..)?, corner.rows_mut(2)?).launch(&gpu)?;
///     assert_eq!(corner.to_vec()?, [2, 3, 5, 6]);
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy)]
pub struct View2d<'a, T> {
    /// The elements from the rectangle's first to its last, including the gaps between its rows.
    pub(crate) hull: View<'a, T>,
    width: usize,
    height: usize,
    pitch: usize,
}

/// A rectangle in rows of a buffer, to write. A kernel takes it as a `Disjoint2d`, as `DisjointRows` or as `Cells2d`.
pub struct ViewMut2d<'a, T>(pub(crate) View2d<'a, T>, PhantomData<&'a mut [T]>);

/// A box in layers of rows of a buffer, to read. A kernel takes it as a `Slice3d`.
#[derive(Clone, Copy)]
pub struct View3d<'a, T> {
    /// The rows from the box's first to its last, including those between its layers.
    pub(crate) hull: View2d<'a, T>,
    height: usize,
    depth: usize,
    /// The number of rows from one layer to the next.
    pub(crate) rows: usize,
}

/// A box in layers of rows of a buffer, to write. A kernel takes it as a `Disjoint3d` or as `Cells3d`.
pub struct ViewMut3d<'a, T>(pub(crate) View3d<'a, T>, PhantomData<&'a mut [T]>);

/// Returns the range from the first item to the last of some `runs` that start `pitch` apart, given the `items` of each.
fn hull(items: &Range<usize>, runs: &Range<usize>, pitch: usize) -> Range<usize> {
    if items.is_empty() || runs.is_empty() {
        0..0
    } else {
        runs.start * pitch + items.start..(runs.end - 1) * pitch + items.end
    }
}

impl<'a, T: DeviceCopy> View2d<'a, T> {
    /// Divides the elements into rows of `width`, with no gaps between them.
    pub(crate) fn new(hull: View<'a, T>, width: usize) -> Result<Self> {
        let len = hull.len();
        if !len.is_multiple_of(width) {
            return Err(Error::RaggedRows { len, width });
        }
        let height = len.checked_div(width).unwrap_or(0);
        if width.max(height) > MAX_SIDE {
            return Err(Error::MatrixTooLarge { width, height });
        }
        Ok(Self { hull, width, height, pitch: width })
    }

    /// Elements in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Elements from the start of one row to the start of the next.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// Narrows the rectangle to some of its columns and rows.
    ///
    /// # Errors
    ///
    /// If either range does not fit.
    pub fn region(self, columns: impl RangeBounds<usize>, rows: impl RangeBounds<usize>) -> Result<Self> {
        let (columns, rows) = (within(columns, self.width)?, within(rows, self.height)?);
        let hull = self.hull.part(hull(&columns, &rows, self.pitch))?;
        Ok(Self { hull, width: columns.len(), height: rows.len(), pitch: self.pitch })
    }

    /// Divides the rows into `N` rectangles of one height, as a parameter such as `[Slice2d<T>; N]` takes them.
    ///
    /// # Errors
    ///
    /// If their number is not a multiple of `N`.
    pub fn parts<const N: usize>(self) -> Result<[Self; N]> {
        Ok(equal_ranges(self.height)?.map(|rows| self.region(.., rows).expect("each part is inside the view")))
    }
}

impl<'a, T: DeviceCopy> ViewMut2d<'a, T> {
    /// Makes a rectangle writable. The caller must ensure that nothing else uses its hull for `'a`.
    pub(crate) fn new(view: View2d<'a, T>) -> Self {
        Self(view, PhantomData)
    }

    /// Elements in a row.
    pub fn width(&self) -> usize {
        self.0.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.0.height
    }

    /// Elements from the start of one row to the start of the next.
    pub fn pitch(&self) -> usize {
        self.0.pitch
    }

    /// The same rectangle, to read.
    pub fn view(&self) -> View2d<'_, T> {
        self.0
    }

    /// Narrows the rectangle to some of its columns and rows.
    ///
    /// # Errors
    ///
    /// If either range does not fit.
    pub fn region(self, columns: impl RangeBounds<usize>, rows: impl RangeBounds<usize>) -> Result<Self> {
        self.0.region(columns, rows).map(Self::new)
    }

    /// Divides the rows into `N` rectangles of one height, as a parameter such as `[Disjoint2d<T>; N]` takes them.
    ///
    /// # Errors
    ///
    /// If their number is not a multiple of `N`.
    pub fn parts<const N: usize>(self) -> Result<[Self; N]> {
        Ok(self.0.parts()?.map(Self::new))
    }
}

impl<'a, T: DeviceCopy> View3d<'a, T> {
    /// Divides the rows into layers of `height`.
    pub(crate) fn new(hull: View2d<'a, T>, height: usize) -> Result<Self> {
        if !hull.height.is_multiple_of(height) {
            return Err(Error::RaggedLayers { rows: hull.height, height });
        } else if height > MAX_SIDE {
            return Err(Error::MatrixTooLarge { width: hull.width, height });
        }
        Ok(Self { hull, height, depth: hull.height.checked_div(height).unwrap_or(0), rows: height })
    }

    /// Elements in a row.
    pub fn width(&self) -> usize {
        self.hull.width
    }

    /// Rows in a layer.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Narrows the box to some of its columns, rows and layers.
    ///
    /// # Errors
    ///
    /// If a range does not fit.
    pub fn region(
        self,
        columns: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        layers: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let (rows, layers) = (within(rows, self.height)?, within(layers, self.depth)?);
        let hull = self.hull.region(columns, hull(&rows, &layers, self.rows))?;
        Ok(Self { hull, height: rows.len(), depth: layers.len(), rows: self.rows })
    }

    /// Divides the layers into `N` boxes of one depth, as a parameter such as `[Slice3d<T>; N]` takes them.
    ///
    /// # Errors
    ///
    /// If their number is not a multiple of `N`.
    pub fn parts<const N: usize>(self) -> Result<[Self; N]> {
        Ok(equal_ranges(self.depth)?.map(|layers| self.region(.., .., layers).expect("each part is inside the view")))
    }
}

impl<'a, T: DeviceCopy> ViewMut3d<'a, T> {
    /// Makes a box writable. The caller must ensure that nothing else uses its hull for `'a`.
    pub(crate) fn new(view: View3d<'a, T>) -> Self {
        Self(view, PhantomData)
    }

    /// Elements in a row.
    pub fn width(&self) -> usize {
        self.0.width()
    }

    /// Rows in a layer.
    pub fn height(&self) -> usize {
        self.0.height
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// The same box, to read.
    pub fn view(&self) -> View3d<'_, T> {
        self.0
    }

    /// Narrows the box to some of its columns, rows and layers.
    ///
    /// # Errors
    ///
    /// If a range does not fit.
    pub fn region(
        self,
        columns: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        layers: impl RangeBounds<usize>,
    ) -> Result<Self> {
        self.0.region(columns, rows, layers).map(Self::new)
    }

    /// Divides the layers into `N` boxes of one depth, as a parameter such as `[Disjoint3d<T>; N]` takes them.
    ///
    /// # Errors
    ///
    /// If their number is not a multiple of `N`.
    pub fn parts<const N: usize>(self) -> Result<[Self; N]> {
        Ok(self.0.parts()?.map(Self::new))
    }
}

/// A rectangle is a box of one layer.
impl<'a, T> From<View2d<'a, T>> for View3d<'a, T> {
    fn from(view: View2d<'a, T>) -> Self {
        Self { height: view.height, depth: 1, rows: view.height, hull: view }
    }
}

/// A rectangle is a box of one layer.
impl<'a, T> From<ViewMut2d<'a, T>> for ViewMut3d<'a, T> {
    fn from(view: ViewMut2d<'a, T>) -> Self {
        Self(view.0.into(), PhantomData)
    }
}

impl<T: DeviceCopy> fmt::Debug for View2d<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {} in {:?}", self.width, self.height, self.hull)
    }
}

impl<T: DeviceCopy> fmt::Debug for View3d<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {} by {} in {:?}", self.width(), self.height, self.depth, self.hull.hull)
    }
}

impl<T: DeviceCopy> fmt::Debug for ViewMut2d<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: DeviceCopy> fmt::Debug for ViewMut3d<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
