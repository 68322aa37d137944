//! Image processing on 2D arrays of grey or RGBA pixels, with 8 bits, 16 bits or a float to a channel.
//!
//! Each function reads one array and writes another. It queues that work on a stream, and returns without waiting.
//! Filters compute in `f32`, and round once, to the nearest, with saturation. They treat an array's four channels
//! alike, unless [`WithAlpha`] says that the fourth is an opacity.
//!
//! ```
//! use hipr::prelude::*;
//! use hipr_algorithms::image;
//!
//! # fn main() -> image::Result<()> {
//! let gpu = Device::best()?;
//! let noisy = gpu.array_2d(4, 1, &[10u8, 255, 12, 13])?;
//! let mut clean = gpu.zeros_2d(4, 1)?;
//! image::median(&gpu, &noisy, &mut clean, 3, Boundary::Clamp)?;
//! assert_eq!(clean.to_vec()?, [10, 12, 13, 13]);
//! # Ok(()) }
//! ```

#![allow(clippy::missing_errors_doc, reason = "the variants of `Error` say when each is returned")]

/// Chooses a kernel's instance from a generic pixel type. It evaluates `$launch` with `$alias` naming the concrete type
/// that `$pixel` is. Pass arrays to the kernel through [`source()`] and [`destination`], which cast them to that type.
///
/// The optional second argument limits the types that are tried: a list, or `colour` for those with four channels.
macro_rules! for_pixel {
    ($pixel:ty, colour, |$alias:ident| $launch:expr) => {
        for_pixel!($pixel, [[u8; 4], [u16; 4], [f32; 4]], |$alias| $launch)
    };
    ($pixel:ty, |$alias:ident| $launch:expr) => {
        for_pixel!($pixel, [u8, u16, f32, [u8; 4], [u16; 4], [f32; 4]], |$alias| $launch)
    };
    ($pixel:ty, [$($type:ty),*], |$alias:ident| $launch:expr) => {
        $(if is::<$pixel, $type>() {
            type $alias = $type;
            $launch
        } else)* {
            unreachable!("no other type is such a pixel")
        }
    };
}

mod colour;
mod filter;
mod geometry;
#[cfg(feature = "image-crate")]
mod interop;
#[allow(clippy::needless_range_loop, reason = "loops over constant ranges unroll more cheaply than iterators")]
mod kernels;
mod source;

use std::any::{Any, TypeId};

pub use colour::{convert, convert_colour, equalize};
pub use filter::{
    Sobel, box_blur, canny, convolve, convolve_separable, dilate, erode, gaussian, gaussian_blur, median, sobel,
};
pub use geometry::{Interpolation, resize, warp_affine};
use hipr::prelude::*;
#[cfg(feature = "image-crate")]
pub use interop::{download, upload};
pub use kernels::alpha::Alpha;
pub use kernels::colour::Conversion;
pub use kernels::pixel::Pixel;
pub use source::{Source, WithAlpha};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an image function failed. The destination is unchanged, unless the device failed part of the way through.
#[derive(Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what its fields are")]
pub enum Error {
    /// The device refused some work.
    #[error(transparent)]
    Device(#[from] hipr::Error),

    /// The source and the destination differ in size, which only [`resize`] and [`warp_affine`] allow.
    #[error("the source is {}×{} and the destination {}×{}: they must be the same size", from[0], from[1], to[0], to[1])]
    SizeMismatch { from: [usize; 2], to: [usize; 2] },

    /// An argument is outside the range that the function's documentation gives.
    #[error("{name} must be {rule}, and is {value}")]
    Argument { name: &'static str, rule: &'static str, value: String },
}

/// Prints the same message as `Display`, since `Debug` is what `main` and `unwrap` show.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Returns [`Error::Argument`] unless `holds` is true.
fn require(holds: bool, name: &'static str, rule: &'static str, value: impl std::fmt::Debug) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Argument { name, rule, value: format!("{value:?}") }) }
}

/// Refuses [`Boundary::Panic`]. Tiles overhang the picture, so reads beyond its edge must return a value.
fn require_boundary(boundary: Boundary) -> Result<()> {
    require(boundary != Boundary::Panic, "the boundary", "`Zero`, `Clamp`, `Mirror` or `Wrap`", boundary)
}

/// Returns the width and the height of the two arrays, or an error if they differ.
fn same_size<P: Texel, Q: Texel>(from: &Array2d<P>, to: &Array2d<Q>) -> Result<[usize; 2]> {
    let (from, to) = ([from.width(), from.height()], [to.width(), to.height()]);
    if from == to { Ok(to) } else { Err(Error::SizeMismatch { from, to }) }
}

/// Returns the number of pixels, or an error if kernels could not count and index them in 32 bits.
fn countable<P: Texel>(array: &Array2d<P>) -> Result<usize> {
    let pixels = array.width() * array.height();
    require(pixels < u32::MAX as usize, "the number of pixels", "below 2^32 - 1", pixels).map(|()| pixels)
}

/// Uploads a small table without waiting for the stream's earlier work.
fn table<T: DeviceCopy>(stream: &Stream, values: &[T]) -> Result<Buffer<T>> {
    Ok(stream.duplicate(&stream.pinned(values)?)?)
}

// A kernel exists only for the types that it was built for, and generic code cannot name those. So the host compares
// types with `is`, and then casts its arrays with `source` and `destination`.

/// Whether `P` and `Q` are the same type.
fn is<P: Any, Q: Any>() -> bool {
    TypeId::of::<P>() == TypeId::of::<Q>()
}

/// Casts an array to be read to its concrete type, which the caller has checked with [`is`].
fn source<Q: Texel>(array: &dyn Any) -> &Array2d<Q> {
    array.downcast_ref().expect("the type was compared")
}

/// Casts an array to be written to its concrete type, which the caller has checked with [`is`].
fn destination<Q: Texel>(array: &mut dyn Any) -> &mut Array2d<Q> {
    array.downcast_mut().expect("the type was compared")
}
