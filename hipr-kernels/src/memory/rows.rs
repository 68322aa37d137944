//! Outputs whose rows each belong to one group of threads.

use core::marker::PhantomData;

use super::together::{Domain, Output, reborrowed};
use super::view_len;
use crate::abi::{GridKnown, GroupSize, Layout, Param, Shape, Word, Words};
use crate::stride::Stride;
use crate::{Block, DeviceCopy, Group, Tile, Wave, this_block, this_tile, this_wave};

/// A group that can own a row: [`Tile`], [`Wave`] or [`Block`].
#[diagnostic::on_unimplemented(message = "a row belongs to a `Tile<N>`, a `Wave` or a `Block`, and not to `{Self}`")]
pub trait RowGroup: Group + 'static {
    #[doc(hidden)]
    const SIZE: GroupSize;

    /// Returns the calling thread's group, its index among those of the block, and their number.
    #[doc(hidden)]
    #[track_caller]
    fn in_block() -> (Self, usize, usize);
}

impl<const N: usize> RowGroup for Tile<N> {
    const SIZE: GroupSize = GroupSize::Threads(N as u32);

    #[inline(always)]
    fn in_block() -> (Self, usize, usize) {
        let tile = this_tile();
        (tile, tile.id(), tile.count())
    }
}

impl RowGroup for Wave {
    const SIZE: GroupSize = GroupSize::Wave;

    #[inline(always)]
    fn in_block() -> (Self, usize, usize) {
        let wave = this_wave();
        (wave, wave.id(), wave.count())
    }
}

impl RowGroup for Block {
    const SIZE: GroupSize = GroupSize::Block;

    #[inline(always)]
    fn in_block() -> (Self, usize, usize) {
        (this_block(), 0, 1)
    }
}

/// A kernel parameter for a matrix in which each row belongs to one group of threads: a [`Tile`], a [`Wave`] or a
/// [`Block`]. The host passes a `ViewMut2d`.
///
/// A loop over it gives each of the group's rows, with its index. All the threads of a group get the same rows in the same
/// order, so the loop may contain that group's collectives. A loop over a [`Row`] then gives the thread's own elements.
///
/// The groups of the grid are counted through each block in turn, and row `r` belongs to group `r % groups`. So a grid of any
/// size covers the matrix. If this is the kernel's first output that is not empty, the default grid has a group for each row.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Scales each row to unit length, and keeps the length that it had.
/// fn normalize(x: Slice2d<f32>, out: DisjointRows<f32, Wave>, lengths: PerRow<f32, Wave>) {
///     let wave = this_wave();
///     for (row, (out, length)) in together((out, lengths)) {
///         let x = x.row(row);
///         let squares = wave.stride(x.len()).map(|i| x[i] * x[i]).sum::<f32>();
///         let norm = wave.reduce(squares, |a, b| a + b).sqrt();
///         length.set(norm);
///         for (i, out) in out {
///             *out = x[i] / norm;
///         }
///     }
/// }
/// ```
#[derive(Debug)]
pub struct DisjointRows<'launch, T, G: RowGroup> {
    start: *mut T,
    width: u32,
    height: u32,
    pitch: u32,
    launch: PhantomData<(&'launch mut [T], G)>,
}

impl<T, G: RowGroup> DisjointRows<'_, T, G> {
    /// The number of elements in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width as usize
    }

    /// The number of rows in the whole matrix.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height as usize
    }
}

/// One row of [`DisjointRows`], as one thread of its group sees it.
///
/// A loop over it gives the thread's own elements, each with its column. Those are the columns of
/// [`Group::stride`], so the threads may take different numbers of steps.
#[derive(Debug)]
pub struct Row<'a, T, G: RowGroup> {
    start: *mut T,
    len: u32,
    elements: PhantomData<(&'a mut [T], G)>,
}

impl<T, G: RowGroup> Row<'_, T, G> {
    /// The number of elements in the whole row, including those that other threads own.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether the row has no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// A kernel parameter for a buffer with one value for each row of work, where a row belongs to a group of threads. The host
/// passes what it would for a [`Disjoint`](crate::Disjoint).
///
/// Its rows are shared out as those of [`DisjointRows`] are, and it gives the launch the same default grid.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// A sparse product, with eight threads for each row of the matrix.
/// fn multiply(starts: &[usize], columns: &[usize], values: &[f32], x: &[f32], y: PerRow<f32, Tile<8>>) {
///     let tile = this_tile::<8>();
///     for (row, y) in y {
///         let sum = tile.stride(starts[row]..starts[row + 1]).map(|j| values[j] * x[columns[j]]).sum();
///         y.set(tile.reduce(sum, |a, b| a + b));
///     }
/// }
/// ```
#[derive(Debug)]
pub struct PerRow<'launch, T, G: RowGroup> {
    start: *mut T,
    len: usize,
    launch: PhantomData<(&'launch mut [T], G)>,
}

impl<T, G: RowGroup> PerRow<'_, T, G> {
    /// The number of values in the whole buffer.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the buffer has no values.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// One value of [`PerRow`], as one thread of its group sees it. It belongs to the group's thread of rank 0.
#[derive(Debug)]
#[must_use = "the row's value is not written until `set` is called"]
pub struct RowValue<'a, T>(Option<&'a mut T>);

impl<'a, T> RowValue<'a, T> {
    /// Writes `value` in the thread of rank 0, and does nothing in the others.
    #[inline(always)]
    pub fn set(self, value: T) {
        if let Some(place) = self.0 {
            *place = value;
        }
    }

    /// Returns the value in the thread of rank 0, and `None` in the others.
    #[inline(always)]
    pub fn into_mut(self) -> Option<&'a mut T> {
        self.0
    }
}

/// The [`Domain`] of this many rows, if `ARE_ROWS`, and otherwise of this many columns in one row.
#[derive(Clone, Copy)]
pub struct Lines<G, const ARE_ROWS: bool>(usize, PhantomData<G>);

impl<G, const ARE_ROWS: bool> PartialEq for Lines<G, ARE_ROWS> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<G: RowGroup, const ARE_ROWS: bool> Domain for Lines<G, ARE_ROWS> {
    type Position = usize;
    type Positions = Stride;

    #[inline(always)]
    fn empty() -> Self {
        Self(0, PhantomData)
    }

    #[inline(always)]
    fn positions(self) -> Stride {
        let (block, (group, id, count)) = (this_block(), G::in_block());
        if !ARE_ROWS {
            return Stride::new(group.rank(), group.size(), self.0);
        }
        let groups = block.count().wrapping_mul(count);
        // SAFETY: a grid has no more groups than threads, and the runtime launches at most `isize::MAX` of those.
        unsafe { core::hint::assert_unchecked(groups <= isize::MAX as usize) };
        let first = block.id().wrapping_mul(count).wrapping_add(id);
        Stride::over_output(if crate::platform::is_compact() { first as u32 as usize } else { first }, groups, self.0)
    }
}

impl<'launch, T, G: RowGroup> Output for DisjointRows<'launch, T, G> {
    type Item = Row<'launch, T, G>;
    type Domain = Lines<G, true>;

    #[inline(always)]
    fn domain(&self) -> Option<Self::Domain> {
        Some(Lines(self.height(), PhantomData))
    }

    #[inline(always)]
    unsafe fn item(&self, row: usize) -> Self::Item {
        // The address wraps, since a matrix with no columns has no memory for its rows to start in.
        let start = self.start.wrapping_add((row as u32 as usize).wrapping_mul(self.pitch as usize));
        Row { start, len: self.width, elements: PhantomData }
    }
}

impl<'a, T, G: RowGroup> Output for Row<'a, T, G> {
    type Item = &'a mut T;
    type Domain = Lines<G, false>;

    #[inline(always)]
    fn domain(&self) -> Option<Self::Domain> {
        Some(Lines(self.len(), PhantomData))
    }

    #[inline(always)]
    unsafe fn item(&self, column: usize) -> &'a mut T {
        // SAFETY: the row is this group's alone. The caller ensures that the column is in it and this thread's, and that it
        // is lent once.
        unsafe { &mut *self.start.add(column) }
    }
}

impl<'launch, T, G: RowGroup> Output for PerRow<'launch, T, G> {
    type Item = RowValue<'launch, T>;
    type Domain = Lines<G, true>;

    #[inline(always)]
    fn domain(&self) -> Option<Self::Domain> {
        Some(Lines(self.len, PhantomData))
    }

    #[inline(always)]
    unsafe fn item(&self, row: usize) -> Self::Item {
        // SAFETY: the caller ensures that the row is in bounds and this group's, and that it is lent once. One thread of
        // the group has rank 0.
        RowValue((G::in_block().0.rank() == 0).then(|| unsafe { &mut *self.start.add(row) }))
    }
}

reborrowed!([T, G: RowGroup] DisjointRows<T, G>: IntoIterator);
reborrowed!([T, G: RowGroup] Row<T, G>: IntoIterator);
reborrowed!([T, G: RowGroup] PerRow<T, G>: IntoIterator);

// SAFETY: `decode` takes the four words in `SHAPE`: an address, then a width, a height and a pitch. The view lends each element
// only to the thread that owns its column, in the group that owns its row.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy, G: RowGroup> Param<DisjointRows<'static, T, G>> for fn(DisjointRows<'_, T, G>) {
    type Value<'launch> = DisjointRows<'launch, T, G>;
    type Grid = GridKnown;
    const SHAPE: Shape =
        Shape::Words(&[Word::Exclusive { align: align_of::<T>() as u32 }, Word::Bits, Word::Bits, Word::Bits]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the host has borrowed these rows exclusively until the launch ends, and they do not overlap. It passes no
        // side above `MAX_SIDE`.
        unsafe {
            DisjointRows {
                start: words.take(),
                width: words.side(),
                height: words.side(),
                pitch: words.side(),
                launch: PhantomData,
            }
        }
    }
}

// SAFETY: `decode` takes the two words in `SHAPE`: an address and a length. The view lends each element only to the first
// thread of the group that owns it.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy, G: RowGroup> Param<PerRow<'static, T, G>> for fn(PerRow<'_, T, G>) {
    type Value<'launch> = PerRow<'launch, T, G>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Words(&[Word::Exclusive { align: align_of::<T>() as u32 }, Word::Bits]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the words are the address and length of elements that the host has borrowed exclusively until the
        // launch ends.
        unsafe { PerRow { start: words.take(), len: view_len::<T>(words.take()), launch: PhantomData } }
    }
}
