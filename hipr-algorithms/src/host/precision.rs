//! The types that matrices are multiplied as, and the kernel that each takes.

use hipr::matrix::{Element, Tf32, blocks_for_products};
use hipr::prelude::*;
use hipr::{Closure, Launch, Result, View3d, ViewMut3d};

use super::MOST_TILES;
use crate::Orientation;
use crate::kernels::multiply;

/// A type that matrices can be multiplied as.
///
/// | Type | In memory | Sums | Runs on |
/// |---|---|---|---|
/// | `f16`, `bf16` | itself | `f32` | the matrix units |
/// | `i8` | itself | `i32`, which wrap | the matrix units |
/// | `f64` | itself | `f64` | the matrix units |
/// | [`Tf32`], which [`tf32`](crate::tf32) asks for | `f32` | `f32` | the matrix units |
/// | `f32` | itself | `f32` | the vector units, with the same bits on every device |
///
/// A device whose matrix units [lack a type](Element) uses plain arithmetic for it.
#[diagnostic::on_unimplemented(
    message = "matrices of `{Self}` cannot be multiplied",
    note = "a factor holds `f16`, `bf16`, `i8`, `f32` or `f64`"
)]
pub trait Precision: Copy + 'static {
    /// The type of a factor's elements in memory.
    type Stored: DeviceCopy;
    /// The type of the sums.
    type Sum;

    /// Queues a product with an epilogue. The shapes must fit.
    #[doc(hidden)]
    fn launch_with<L: Orientation, R: Orientation, O: Pod + DeviceCopy>(
        stream: &Stream,
        factors: [View3d<'_, Self::Stored>; 2],
        c: ViewMut3d<'_, O>,
        epilogue: impl Closure<Function: Fn((usize, usize, usize), Self::Sum, O) -> O>,
    ) -> Result<()>;
}

/// A [`Precision`] whose products can be stored as `O` with no epilogue: as the factors' type, or as the sums'.
///
/// A float is rounded to nearest, and an `i8` saturates.
#[diagnostic::on_unimplemented(
    message = "a product of `{Self}` cannot be stored as `{O}`",
    note = "store it as the factors' type or as the sums', or convert it in the epilogue of `matmul_with`"
)]
pub trait Yields<O>: Precision {
    /// Queues a product. The shapes must fit.
    #[doc(hidden)]
    fn launch<L: Orientation, R: Orientation>(
        stream: &Stream,
        factors: [View3d<'_, Self::Stored>; 2],
        c: ViewMut3d<'_, O>,
    ) -> Result<()>;
}

/// Returns the number of blocks that have work in a product on the matrix units.
fn useful_blocks<O: DeviceCopy>(c: &ViewMut3d<'_, O>) -> usize {
    blocks_for_products(c.width(), c.height(), c.depth())
}

/// Launches no more blocks than the device holds at once, so that each overlaps the end of one tile with the start of its next.
fn launch_resident<G>(stream: &Stream, launch: Launch<'_, G>, useful: usize) -> Result<()> {
    let resident = launch.occupancy(stream)?.resident_blocks.max(1);
    launch.blocks(useful.min(resident as usize)).launch(stream)
}

macro_rules! on_units {
    ($($type:ty => $($output:ty),*;)*) => {$(
        impl Precision for $type {
            type Stored = <Self as Element>::Stored;
            type Sum = <Self as Element>::Sum;

            fn launch_with<L: Orientation, R: Orientation, O: Pod + DeviceCopy>(
                stream: &Stream,
                [a, b]: [View3d<'_, <Self as Element>::Stored>; 2],
                c: ViewMut3d<'_, O>,
                epilogue: impl Closure<Function: Fn((usize, usize, usize), <Self as Element>::Sum, O) -> O>,
            ) -> Result<()> {
                let useful = useful_blocks(&c);
                launch_resident(stream, multiply::on_units_with::<Self, L, R, O, _>(epilogue, a, b, c), useful)
            }
        }

        $(
            impl Yields<$output> for $type {
                fn launch<L: Orientation, R: Orientation>(
                    stream: &Stream,
                    [a, b]: [View3d<'_, <Self as Element>::Stored>; 2],
                    c: ViewMut3d<'_, $output>,
                ) -> Result<()> {
                    let useful = useful_blocks(&c);
                    launch_resident(stream, multiply::on_units::<Self, L, R, $output>(a, b, c), useful)
                }
            }
        )*
    )*};
}

on_units! {
    f16 => f16, f32;
    bf16 => bf16, f32;
    i8 => i8, i32;
    f64 => f64;
    Tf32 => f32;
}

/// Returns the number of blocks for an exact product: one for each tile.
fn exact_blocks<O: DeviceCopy>(c: &ViewMut3d<'_, O>) -> usize {
    let (across, down) = multiply::exact_tiles(c.width(), c.height());
    (across * down * c.depth()).min(MOST_TILES)
}

impl Precision for f32 {
    type Stored = f32;
    type Sum = f32;

    fn launch_with<L: Orientation, R: Orientation, O: Pod + DeviceCopy>(
        stream: &Stream,
        [a, b]: [View3d<'_, f32>; 2],
        c: ViewMut3d<'_, O>,
        epilogue: impl Closure<Function: Fn((usize, usize, usize), f32, O) -> O>,
    ) -> Result<()> {
        let blocks = exact_blocks(&c);
        multiply::exactly_with::<L, R, O, _>(epilogue, a, b, c).blocks(blocks).launch(stream)
    }
}

impl Yields<f32> for f32 {
    fn launch<L: Orientation, R: Orientation>(
        stream: &Stream,
        [a, b]: [View3d<'_, f32>; 2],
        c: ViewMut3d<'_, f32>,
    ) -> Result<()> {
        let blocks = exact_blocks(&c);
        multiply::exactly::<L, R>(a, b, c).blocks(blocks).launch(stream)
    }
}
