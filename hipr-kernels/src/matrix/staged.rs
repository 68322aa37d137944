//! A rectangle of a matrix in a pipeline's shared memory.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::layout::{plus, start_of_tile};
use super::source::Addressed;
use super::{Accumulator, Element, Kind, Left, Right, Source, TILE, Transposed};
use crate::abi::BOX_ROW_BYTES;
use crate::platform::{matrix as unit, pipeline as engine};

/// Where the elements of a rectangle are in shared memory. Its size is a constant once the kernel is optimised.
///
/// The rectangle is cut into *panels* of [`BOX_ROW_BYTES`] in width, or is one narrower panel. In each row of a panel the
/// units of 16 bytes are swizzled, so that the same column of 8 rows is in different banks. That is the order in which
/// Hopper's copy engine writes and its matrix unit reads.
#[derive(Clone, Copy, Debug)]
pub struct Swizzled<T> {
    /// Aligned to 8 rows of a panel.
    pub(super) start: *mut T,
    pub(super) width: usize,
    pub(super) height: usize,
}

impl<T: Pod> Swizzled<T> {
    /// The bytes of one row of a panel.
    #[inline(always)]
    pub fn panel_width(self) -> usize {
        self.width.wrapping_mul(size_of::<T>()).min(BOX_ROW_BYTES)
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        self.width.wrapping_mul(self.height).wrapping_mul(size_of::<T>())
    }

    /// Whether `wgmma` can read the rectangle as a factor of this kind, whose depth is along the rows or, if
    /// `is_depth_down`, the columns.
    #[inline(always)]
    pub fn suits_wgmma(self, kind: Kind, is_depth_down: bool) -> bool {
        engine::has_wgmma_for(kind, is_depth_down) && self.panel_width() == BOX_ROW_BYTES
    }

    /// The descriptor by which `wgmma` reads from `position` on, whose row is a multiple of 8.
    #[inline(always)]
    pub fn descriptor(self, position: (usize, usize)) -> u64 {
        let offset = self.address((0, 0), position).addr().wrapping_sub(self.start.addr());
        engine::descriptor(self.start.cast(), offset, self.height.wrapping_mul(BOX_ROW_BYTES))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Source<T> for Swizzled<T> {}

// SAFETY: only a pipeline makes one, of its own shared memory, and the swizzle keeps each element within its row of a panel.
unsafe impl<T: Pod> Addressed<T> for Swizzled<T> {
    const IS_SHARED: bool = true;
    const IS_LINEAR: bool = false;

    #[inline(always)]
    fn size(self) -> (usize, usize) {
        (self.width, self.height)
    }

    #[inline(always)]
    fn address(self, corner: (usize, usize), offset: (usize, usize)) -> *mut T {
        // The swizzle repeats every 8 rows, so whole groups of them are added last, where they can be part of the instruction.
        let (x, y) = plus(corner, (offset.0, offset.1 % 8));
        let (byte, width) = (x.wrapping_mul(size_of::<T>()) as u32, self.panel_width() as u32);
        let row = (y as u32).wrapping_mul(width);
        let in_row = (byte ^ row >> 3 & !15) & width.wrapping_sub(1);
        let panel = (byte / BOX_ROW_BYTES as u32).wrapping_mul((self.height * BOX_ROW_BYTES) as u32);
        let start = self.start.wrapping_byte_add((row | in_row).wrapping_add(panel) as usize);
        start.wrapping_byte_add((offset.1 & !7).wrapping_mul(self.panel_width()))
    }

    #[inline(always)]
    fn address_bits(self, x: usize) -> usize {
        x.wrapping_mul(size_of::<T>())
    }
}

/// A rectangle of `ROWS` by `COLUMNS` tiles that [`Pipeline::stream`](super::Pipeline::stream) has copied to shared memory.
///
/// Any wave can load fragments from it. [`Accumulator::add_staged_product`] multiplies by all of it, which is faster.
#[derive(Clone, Copy, Debug)]
pub struct Staged<'step, T, const ROWS: usize, const COLUMNS: usize>(*mut T, PhantomData<&'step [T]>);

impl<T, const ROWS: usize, const COLUMNS: usize> Staged<'_, T, ROWS, COLUMNS> {
    /// Returns the transpose, as a factor for [`Accumulator::add_staged_product`].
    #[inline(always)]
    pub fn transposed(self) -> Transposed<Self> {
        Transposed(self)
    }

    /// # Safety
    ///
    /// `start` must be that of a [`Swizzled`] rectangle of this size, which stays as it is for `'step`.
    #[inline(always)]
    pub(super) unsafe fn new(start: *mut T) -> Self {
        Self(start, PhantomData)
    }

    #[inline(always)]
    fn swizzled(self) -> Swizzled<T> {
        Swizzled { start: self.0, width: COLUMNS * TILE, height: ROWS * TILE }
    }
}

impl<T: Pod, const ROWS: usize, const COLUMNS: usize> Source<T> for Staged<'_, T, ROWS, COLUMNS> {}

// SAFETY: this passes on to the `Swizzled` rectangle, which the lifetime keeps valid.
unsafe impl<T: Pod, const ROWS: usize, const COLUMNS: usize> Addressed<T> for Staged<'_, T, ROWS, COLUMNS> {
    const IS_SHARED: bool = true;
    const IS_LINEAR: bool = false;

    inline! {
        size(self) -> (usize, usize) = self.swizzled().size();
        address(self, corner: (usize, usize), offset: (usize, usize)) -> *mut T = self.swizzled().address(corner, offset);
        address_bits(self, x: usize) -> usize = self.swizzled().address_bits(x);
    }
}

/// A right factor of `K` by `N` tiles in a pipeline's shared memory: a [`Staged`] rectangle, or its transpose.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a staged factor of {K} by {N} tiles of `{T}`",
    note = "its rows must be as many as the left factor's columns, and its columns as many as the sums'"
)]
pub trait StagedFactor<T, const K: usize, const N: usize>: Rectangle<T> {}

/// The memory of a [`StagedFactor`].
pub trait Rectangle<T> {
    const IS_TRANSPOSED: bool;

    /// # Safety
    ///
    /// The result must not outlive the step.
    unsafe fn rectangle(self) -> Swizzled<T>;
}

impl<T, const K: usize, const N: usize> StagedFactor<T, K, N> for Staged<'_, T, K, N> {}
impl<T, const K: usize, const N: usize> StagedFactor<T, K, N> for Transposed<Staged<'_, T, N, K>> {}

impl<T, const ROWS: usize, const COLUMNS: usize> Rectangle<T> for Staged<'_, T, ROWS, COLUMNS> {
    const IS_TRANSPOSED: bool = false;

    #[inline(always)]
    unsafe fn rectangle(self) -> Swizzled<T> {
        self.swizzled()
    }
}

impl<T, const ROWS: usize, const COLUMNS: usize> Rectangle<T> for Transposed<Staged<'_, T, ROWS, COLUMNS>> {
    const IS_TRANSPOSED: bool = true;

    #[inline(always)]
    unsafe fn rectangle(self) -> Swizzled<T> {
        self.0.swizzled()
    }
}

impl<S: super::Sum, const M: usize, const N: usize> Accumulator<S, M, N> {
    /// Adds the matrix product `left * right`, where each wave has a left factor of its own, and all share the right one.
    ///
    /// Every thread of the block must reach the call, which is no barrier for memory. On Hopper it uses `wgmma` if the elements have 16 bits, the rectangle is
    /// at least 4 tiles wide, and `N` is a multiple of 4.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "wgmma")]
    pub fn add_staged_product<T: Element<Sum = S>, const K: usize, R: StagedFactor<T::Stored, K, N>>(
        &mut self,
        left: &Left<T, M, K>,
        right: R,
    ) {
        engine::call_roll();
        // SAFETY: the rectangle is used only within this call.
        let (right, is_depth_down) = (unsafe { right.rectangle() }, !R::IS_TRANSPOSED);
        let at = |k, column| if is_depth_down { start_of_tile(column, k) } else { start_of_tile(k, column) };
        if size_of::<T::Stored>() == 2 && N.is_multiple_of(4) && right.suits_wgmma(T::KIND, is_depth_down) {
            let mut left = left.tiles;
            let width = if N.is_multiple_of(8) { 8 } else { 4 };
            engine::renew(left.as_flattened_mut());
            engine::pin(self.tiles.as_flattened_mut());
            // SAFETY: the whole block is here and cannot panic, the rectangle is whole and visible, and nothing else uses the
            // registers before the wait.
            unsafe {
                engine::begin_products();
                each!(k < K => each!(row < M => each!(column < N => if column % width == 0 {
                    let sums = &mut self.tiles[row][column..][..width];
                    engine::multiply_registers(T::KIND, sums, &left[row][k], right.descriptor(at(k, column)), is_depth_down);
                })));
                engine::end_products();
                engine::wait_for_products(0);
            }
            return engine::pin(self.tiles.as_flattened_mut());
        }
        each!(column < N => {
            let mut sums = Accumulator::<S, M, 1>::zero();
            each!(row < M => sums.tiles[row][0] = self.tiles[row][column]);
            sums.multiply(left, &Right(Left::read(right, at(0, column), is_depth_down, false)));
            unit::hold_back_loads(&mut sums.tiles[M - 1][0]);
            each!(row < M => self.tiles[row][column] = sums.tiles[row][0]);
        });
    }
}
