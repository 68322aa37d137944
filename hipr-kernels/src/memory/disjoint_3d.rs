//! Three-dimensional output in which each element belongs to one thread.

use core::marker::PhantomData;

use super::output_iter::Mark;
use super::points::{Points, Tuples};
use super::slice_3d::Volume;
use super::together::{Domain, Output, reborrowed};
use crate::DeviceCopy;
use crate::abi::{GridKnown, Layout, Param, Shape, Word, Words};

/// A kernel parameter for a box in which each element belongs to exactly one thread, which may hold `&mut` to it.
///
/// A position is `(x, y, z)`: the column, the row and the layer. A thread owns the positions that
/// [`grid_stride_3d`](crate::grid_stride_3d) gives it, so a grid of any size covers the box. If this is the kernel's first
/// output that is not empty, the default grid has a thread for each element, up to the device's limits.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// The difference between each layer and the next.
/// fn slope(heights: Slice3d<f32>, out: Disjoint3d<f32>) {
///     for ((x, y, z), out) in out {
///         *out = heights[(x, y, z + 1)] - heights[(x, y, z)];
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Disjoint3d<'launch, T> {
    start: *mut T,
    volume: Volume,
    launch: PhantomData<&'launch mut [T]>,
}

impl<T> Disjoint3d<'_, T> {
    /// The number of elements in a row of the whole box.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.volume.sides[0] as usize
    }

    /// The number of rows in a layer.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.volume.sides[1] as usize
    }

    /// The number of layers.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.volume.sides[2] as usize
    }

    /// Calls `visit` for each element that this thread owns, with its `(x, y, z)` and the element itself.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut((usize, usize, usize), &mut T)) {
        for (position, element) in self {
            visit(position, element);
        }
    }
}

/// The [`Domain`] of a [`Disjoint3d`]: its width, its height and its depth.
#[derive(Clone, Copy, PartialEq)]
pub struct Cuboid([u32; 3]);

impl Domain for Cuboid {
    type Position = (usize, usize, usize);
    type Positions = Tuples<3>;

    #[inline(always)]
    fn empty() -> Self {
        Self([0; 3])
    }

    #[inline(always)]
    fn positions(self) -> Tuples<3> {
        Tuples(Points::of_box(self.0))
    }

    #[inline(always)]
    fn mark(self) -> Mark {
        Mark::cuboid(self.0)
    }
}

impl<'launch, T> Output for Disjoint3d<'launch, T> {
    type Item = &'launch mut T;
    type Domain = Cuboid;

    #[inline(always)]
    fn domain(&self) -> Option<Cuboid> {
        Some(Cuboid(self.volume.sides))
    }

    #[inline(always)]
    unsafe fn item(&self, position: (usize, usize, usize)) -> &'launch mut T {
        // SAFETY: the caller ensures that the position is inside the box and this thread's, and that it is lent once.
        unsafe { &mut *self.start.add(self.volume.offset::<T>(position)) }
    }
}

reborrowed!([T] Disjoint3d<T>: IntoIterator);

// SAFETY: `decode` takes the six words in `SHAPE`: an address, and then a `Volume`. The view lends each element only to the
// thread that owns its position.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<Disjoint3d<'static, T>> for fn(Disjoint3d<'_, T>) {
    type Value<'launch> = Disjoint3d<'launch, T>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Words(&[
        Word::Exclusive { align: align_of::<T>() as u32 },
        Word::Bits,
        Word::Bits,
        Word::Bits,
        Word::Bits,
        Word::Bits,
    ]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the host has borrowed these rows exclusively until the launch ends, and they do not overlap.
        unsafe { Disjoint3d { start: words.take(), volume: Volume::decode(words), launch: PhantomData } }
    }
}
