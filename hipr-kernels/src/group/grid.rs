//! All the threads of a cooperative launch.

use core::marker::PhantomData;

use crate::abi::{GridKnown, Layout, Param, Shape, Words};

/// A kernel parameter that makes the launch cooperative: all its blocks are resident at once.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "grid_group", alias = "this_grid")]
pub struct Grid<'launch>(PhantomData<(&'launch (), *const ())>);

// SAFETY: it takes no words.
#[diagnostic::do_not_recommend]
unsafe impl Param<Grid<'static>> for fn(Grid<'_>) {
    type Value<'launch> = Grid<'launch>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Cooperative;
    const LAYOUT: Layout = Layout::NONE;

    #[inline(always)]
    unsafe fn decode<'launch>(_: &mut Words<'launch>) -> Grid<'launch> {
        Grid(PhantomData)
    }
}
