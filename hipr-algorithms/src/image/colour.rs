//! Point operations, which map each pixel without regard to its neighbours: conversions and histogram equalisation.

use hipr::prelude::*;

use super::{Conversion, Pixel, Result, Source, countable, destination, is, kernels, require, same_size, source};

/// The pixel type that has a conversion kernel to and from every other type. Types with no direct kernel are converted
/// through it.
type Hub = [f32; 4];

/// Converts between any two pixel types. Full intensity is 255, 65535 or 1.0.
///
/// A grey pixel becomes an opaque colour. A colour becomes grey by taking its ITU-R BT.601 luma, and its alpha is
/// ignored.
pub fn convert<P: Pixel, Q: Pixel>(stream: &Stream, from: &Array2d<P>, to: &mut Array2d<Q>) -> Result<()> {
    let [width, height] = same_size(from, to)?;
    let launch = if is::<P, Q>() {
        return Ok(stream.copy_texels(source::<Q>(from), to)?);
    } else if is::<(P, Q), ([u8; 4], u8)>() {
        kernels::convert::<[u8; 4], u8>(source(from), destination(to))
    } else if is::<(P, Q), (u8, [u8; 4])>() {
        kernels::convert::<u8, [u8; 4]>(source(from), destination(to))
    } else if is::<P, Hub>() {
        for_pixel!(Q, [u8, u16, f32, [u8; 4], [u16; 4]], |R| kernels::convert::<Hub, R>(source(from), destination(to)))
    } else if is::<Q, Hub>() {
        for_pixel!(P, [u8, u16, f32, [u8; 4], [u16; 4]], |R| kernels::convert::<R, Hub>(source(from), destination(to)))
    } else {
        let mut between = stream.zeros_2d::<Hub>(width, height)?;
        return convert(stream, from, &mut between).and_then(|()| convert(stream, &between, to));
    };
    Ok(launch.threads((width, height)).launch(stream)?)
}

/// Converts between colour spaces. The pixels must have four channels.
pub fn convert_colour<P: Pixel>(
    stream: &Stream,
    from: &Array2d<P>,
    to: &mut Array2d<P>,
    conversion: Conversion,
) -> Result<()> {
    require(P::CHANNELS == 4, "the number of channels", "4", P::CHANNELS)?;
    let [width, height] = same_size(from, to)?;
    let launch = for_pixel!(P, colour, |Q| kernels::convert_colour::<Q>(source(from), destination(to), conversion));
    Ok(launch.threads((width, height)).launch(stream)?)
}

/// Equalises the histogram: spreads the levels from black to white, so that each is used about equally often.
///
/// In a colour picture the luma is equalised, and chroma and alpha are kept. Floats are quantised to 65536 levels from
/// 0 to 1, or over the picture's own range where that is wider. A picture with only one level is unchanged. With
/// [straight alpha](super::Alpha::Straight), transparent pixels are not counted.
#[doc(alias = "equalise")]
pub fn equalize<P: Pixel>(stream: &Stream, from: &impl Source<P>, to: &mut Array2d<P>) -> Result<()> {
    /// The grid has one thread for each square of this side, so that a block counts many pixels for each counter that
    /// it clears.
    const SHARE: usize = 8;
    let (from, alpha) = from.parts();
    let [width, height] = countable(from).and(same_size(from, to))?;
    let levels = kernels::colour::levels::<P>();
    let mut counts = stream.zeros(levels)?;
    let mut table = stream.zeros(levels)?;
    let mut reach = stream.zeros(2)?;
    let squares = (width.div_ceil(SHARE), height.div_ceil(SHARE));
    if kernels::pixel::is_float::<P>() {
        for_pixel!(P, [f32, [f32; 4]], |Q| kernels::find_reach::<Q>(source(from), alpha, &mut reach))
            .threads(squares)
            .launch(stream)?;
    }
    for_pixel!(P, |Q| kernels::count_levels::<Q>(source(from), alpha, &reach, &mut counts))
        .threads(squares)
        .launch(stream)?;
    kernels::spread_levels(&counts, &mut table).blocks(1).launch(stream)?;
    let launch = for_pixel!(P, |Q| kernels::replace_levels::<Q>(source(from), destination(to), &reach, &table));
    Ok(launch.threads((width, height)).launch(stream)?)
}
