//! The kernels that are built for each pixel type, in a form that code which is generic over the type can launch.

use hipr::prelude::*;
use hipr::{GridUnknown, Launch};

use super::kernels::resample::Step;
use super::kernels::separable::{Combine, MAX_SHORT};
use super::kernels::window::Backdrop;
use super::kernels::{self, pixel};
use super::{Alpha, Conversion};

/// The type of a picture's pixels: `u8`, `u16` or `f32` for grey, or an array of four of them for red, green, blue and
/// alpha.
#[diagnostic::on_unimplemented(
    message = "the image functions do not take pixels of `{Self}`",
    note = "a pixel is `u8`, `u16`, `f32`, `[u8; 4]`, `[u16; 4]` or `[f32; 4]`"
)]
pub trait Pixel: Built {}

/// The launchers for one pixel type. Other crates cannot name this trait, so they cannot add types.
pub trait Built: pixel::Pixel + super::conversion::Convert {
    const COMMON: Common<Self>;
    const COLOUR: Option<Colour<Self>> = None;
    const FLOAT: Option<Float<Self>> = None;
    /// The unrolled separable filters, from the fewest taps up.
    const SHORT: &'static [Short<Self>] = &[];
}

/// Defines structs of launchers. Each has a constant `BUILT`, for the pixel types `P` that all its kernels are built for.
macro_rules! launchers {
    ($($(#[$doc:meta])* $name:ident { $($kernel:ident($($argument:ident: $type:ty),*) $(-> $grid:ty)?;)* })*) => {$(
        $(#[$doc])*
        pub struct $name<P: Texel> {
            $(pub(super) $kernel: for<'a> fn($($type),*) -> Launch<'a $(, $grid)?>,)*
        }

        impl<P: pixel::Pixel> $name<P>
        where
            $((): kernels::$kernel::Instance<P>,)*
        {
            const BUILT: Self = Self { $($kernel: |$($argument),*| kernels::$kernel::<P>($($argument),*),)* };
        }
    )*};
}

type Input<'a, P> = &'a Array2d<P>;
type Output<'a, P> = &'a mut Array2d<P>;

launchers! {
    /// The kernels of every pixel type.
    Common {
        separable_long(
            from: Input<'a, P>, to: Output<'a, P>, across: View<'a, f32>, down: View<'a, f32>, combine: Combine,
            boundary: Boundary, alpha: Alpha
        );
        correlate(from: Input<'a, P>, to: Output<'a, P>, weights: &'a Buffer<f32>, size: [i32; 3], boundary: Boundary);
        median_3x3(from: Input<'a, P>, to: Output<'a, P>, boundary: Boundary);
        median(from: Input<'a, P>, to: Output<'a, P>, size: i32, boundary: Boundary, alpha: Alpha);
        warp(from: Input<'a, P>, to: Output<'a, P>, u: Step, v: Step, boundary: Boundary);
        resample_by_tables(
            from: Input<'a, P>, to: Output<'a, P>, starts: &'a Buffer<i32>, weights: &'a Buffer<f32>, taps: [i32; 2], alpha: Alpha
        );
        count_levels(from: Input<'a, P>, alpha: Alpha, reach: &'a Buffer<u32>, counts: &'a mut Buffer<u32>) -> GridUnknown;
        replace_levels(from: Input<'a, P>, to: Output<'a, P>, reach: &'a Buffer<u32>, table: &'a Buffer<f32>);
        steepest_slopes(from: Input<'a, P>, alpha: Alpha, slopes: Output<'a, [f32; 2]>);
    }

    /// The kernels of the types with four channels.
    Colour {
        correlate_straight(
            from: Input<'a, P>, to: Output<'a, P>, weights: &'a Buffer<f32>, size: [i32; 3], boundary: Boundary, backdrop: Backdrop
        );
        median_3x3_straight(from: Input<'a, P>, to: Output<'a, P>, boundary: Boundary);
        warp_straight(from: Input<'a, P>, to: Output<'a, P>, u: Step, v: Step, boundary: Boundary);
        convert_colour(from: Input<'a, P>, to: Output<'a, P>, conversion: Conversion);
    }

    /// The kernels of the types whose channels are floats.
    Float {
        find_reach(from: Input<'a, P>, alpha: Alpha, reach: &'a mut Buffer<u32>) -> GridUnknown;
    }
}

/// Returns the kernels for straight alpha, if `P` has an alpha channel and it is straight.
pub(super) fn straight<P: Pixel>(alpha: Alpha) -> Option<Colour<P>> {
    P::COLOUR.filter(|_| alpha.weighs::<P>())
}

/// An unrolled separable filter.
pub struct Short<P: Texel> {
    pub(super) taps: usize,
    /// Takes the horizontal and the vertical weights, each an odd number up to `taps`.
    pub(super) launcher: ShortLauncher<P>,
}

type ShortLauncher<P> = for<'a> fn(Input<'a, P>, Output<'a, P>, [&[f32]; 2], Boundary) -> Launch<'a>;

impl Short<[u8; 4]> {
    const fn of<const TAPS: usize>() -> Self
    where
        (): kernels::separable_short::Instance<[u8; 4], TAPS>,
    {
        Self {
            taps: TAPS,
            launcher: |from, to, weights, boundary| {
                kernels::separable_short::<[u8; 4], TAPS>(from, to, weights.map(centred::<TAPS>), boundary)
            },
        }
    }
}

/// Pads `weights` to `TAPS` taps, with the same number of zeros on each side.
fn centred<const TAPS: usize>(weights: &[f32]) -> [f32; TAPS] {
    let mut padded = [0.0; TAPS];
    padded[(TAPS - weights.len()) / 2..][..weights.len()].copy_from_slice(weights);
    padded
}

macro_rules! pixels {
    ($($pixel:ty: [$($constant:ident: $launchers:ident),*] $($short:expr)?;)*) => {$(
        impl Pixel for $pixel {}

        impl Built for $pixel {
            const COMMON: Common<Self> = Common::BUILT;
            $(const $constant: Option<$launchers<Self>> = Some($launchers::BUILT);)*
            $(const SHORT: &'static [Short<Self>] = &$short;)?
        }
    )*};
}

pixels! {
    u8: [];
    u16: [];
    f32: [FLOAT: Float];
    [u8; 4]: [COLOUR: Colour] [Short::of::<3>(), Short::of::<5>(), Short::of::<9>(), Short::of::<MAX_SHORT>()];
    [u16; 4]: [COLOUR: Colour];
    [f32; 4]: [COLOUR: Colour, FLOAT: Float];
}
