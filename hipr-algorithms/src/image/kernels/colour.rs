//! Colour spaces, and histogram equalisation. Everything here works on normalized channels.

use hipr::prelude::*;

use super::alpha::Alpha;
use super::pixel::{Pixel, is_float};

/// The shares of red and blue in luma, from ITU-R BT.601.
const RED: f32 = 0.299;
const BLUE: f32 = 0.114;

/// A change to the three colour channels of each pixel. Alpha stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
#[non_exhaustive]
pub enum Conversion {
    /// Between RGB and BGR.
    SwapRedAndBlue,
    /// To luma and the blue and red differences, over the full range as in JPEG.
    RgbToYcbcr,
    /// Back from that.
    YcbcrToRgb,
    /// To hue, saturation and value. Hue goes once round the circle over the channel's full range.
    RgbToHsv,
    /// Back from that.
    HsvToRgb,
    /// From sRGB's curve to amounts of light.
    SrgbToLinear,
    /// Back from that.
    LinearToSrgb,
    /// Multiplies by alpha, so that a filter does not spread the colour of transparent pixels.
    Premultiply,
    /// Divides by alpha. Where that is 0, the colour becomes black.
    Unpremultiply,
}

impl Conversion {
    /// `middle` is the value that stands for no chroma.
    #[inline(always)]
    pub(crate) fn apply(self, [r, g, b, alpha]: [f32; 4], middle: f32) -> [f32; 4] {
        let [r, g, b] = match self {
            Self::SwapRedAndBlue => [b, g, r],
            Self::RgbToYcbcr => {
                let y = luma([r, g, b, alpha]);
                [y, (b - y) * (0.5 / (1.0 - BLUE)) + middle, (r - y) * (0.5 / (1.0 - RED)) + middle]
            }
            Self::YcbcrToRgb => {
                let (y, blue, red) = (r, (g - middle) * (2.0 - 2.0 * BLUE), (b - middle) * (2.0 - 2.0 * RED));
                [y + red, y - (RED * red + BLUE * blue) * (1.0 / (1.0 - RED - BLUE)), y + blue]
            }
            Self::RgbToHsv => to_hsv(r, g, b),
            Self::HsvToRgb => [from_hsv([r, g, b], 5.0), from_hsv([r, g, b], 3.0), from_hsv([r, g, b], 1.0)],
            Self::SrgbToLinear => [to_linear(r), to_linear(g), to_linear(b)],
            Self::LinearToSrgb => [to_srgb(r), to_srgb(g), to_srgb(b)],
            Self::Premultiply => [r * alpha, g * alpha, b * alpha],
            Self::Unpremultiply => [ratio(r, alpha), ratio(g, alpha), ratio(b, alpha)],
        };
        [r, g, b, alpha]
    }
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { fast::div(part, whole) } else { 0.0 }
}

fn to_hsv(r: f32, g: f32, b: f32) -> [f32; 3] {
    let value = r.max(g).max(b);
    let range = value - r.min(g).min(b);
    let (sixths, turn) = match value {
        _ if value == r => (if g < b { 6.0 } else { 0.0 }, g - b),
        _ if value == g => (2.0, b - r),
        _ => (4.0, r - g),
    };
    [(sixths + ratio(turn, range)) * (1.0 / 6.0), ratio(range, value), value]
}

/// The channel that is `offset` sixths of the circle from the start of its fall.
fn from_hsv([hue, saturation, value]: [f32; 3], offset: f32) -> f32 {
    let turns = hue + offset * (1.0 / 6.0);
    let sixths = 6.0 * (turns - turns.floor());
    value - value * saturation * fast::saturate(sixths.min(4.0 - sixths))
}

fn to_linear(srgb: f32) -> f32 {
    if srgb <= 0.04045 { srgb * (1.0 / 12.92) } else { fast::powf((srgb + 0.055) * (1.0 / 1.055), 2.4) }
}

fn to_srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * fast::powf(linear, 1.0 / 2.4) - 0.055 }
}

/// Exactly the grey of a grey pixel.
#[inline(always)]
fn luma([r, g, b, _]: [f32; 4]) -> f32 {
    (r - g).mul_add(RED, (b - g).mul_add(BLUE, g))
}

#[inline(always)]
pub fn to_rgba<P: Pixel>(pixel: P) -> [f32; 4] {
    let pixel = pixel.normalize();
    Texel::from_fn(|c| if c == 3 && P::CHANNELS == 1 { 1.0 } else { pixel.channel(c % P::CHANNELS) })
}

#[inline(always)]
pub fn from_rgba<P: Pixel>(rgba: [f32; 4]) -> P {
    P::from_normalized(Texel::from_fn(|c| if P::CHANNELS == 1 { luma(rgba) } else { rgba[c] }))
}

/// The number of levels that a histogram tells apart.
pub const fn levels<P: Pixel>() -> usize {
    if size_of::<P::Channel>() == 1 { 1 << 8 } else { 1 << 16 }
}

#[inline(always)]
fn level<P: Pixel>(rgba: [f32; 4]) -> usize {
    fast::saturate(luma(rgba)).mul_add((levels::<P>() - 1) as f32, 0.5) as u32 as usize
}

/// Records how far the colours of a picture of floats reach beyond 0 and 1.
///
/// `reach` starts as two zeros. It gets the bits of minus the least value and of the greatest, which order as the floats do
/// since neither is negative.
#[inline(always)]
pub fn find_reach<P: Pixel>(from: Surface2d<P>, alpha: Alpha, reach: Cells<u32>) {
    let (mut below, mut above) = (0f32, 1f32);
    for (x, y) in grid_stride_2d(from.width(), from.height()) {
        let rgba = to_rgba(from.read(x, y));
        for c in 0..3 {
            if rgba[c].is_finite() && !is_hidden::<P>(rgba, alpha) {
                (below, above) = (below.max(-rgba[c]), above.max(rgba[c]));
            }
        }
    }
    if below > 0.0 {
        reach.fetch_max(0, below.to_bits());
    }
    if above > 1.0 {
        reach.fetch_max(1, above.to_bits());
    }
}

/// The values that count as black and as white, given the result of [`find_reach`].
#[inline(always)]
fn black_and_white(reach: &[u32]) -> (f32, f32) {
    (-f32::from_bits(reach[0]), f32::from_bits(reach[1]).max(1.0))
}

/// A pixel with its colours from 0 for black to 1 for white.
#[inline(always)]
fn to_unit_range<P: Pixel>(pixel: P, reach: &[u32]) -> [f32; 4] {
    let rgba @ [r, g, b, alpha] = to_rgba(pixel);
    if !is_float::<P>() {
        return rgba;
    }
    // Halving keeps the differences finite.
    let (black, white) = black_and_white(reach);
    let scaled = |colour: f32| (0.5 * colour - 0.5 * black) / (0.5 * white - 0.5 * black);
    [scaled(r), scaled(g), scaled(b), alpha]
}

#[inline(always)]
fn is_hidden<P: Pixel>(rgba: [f32; 4], alpha: Alpha) -> bool {
    alpha.weighs::<P>() && rgba[3] <= 0.0
}

/// With 8 bits, so many pixels meet in each counter that a block counts in its own memory first.
#[inline(always)]
pub fn count_levels<P: Pixel>(
    from: Surface2d<P>,
    alpha: Alpha,
    reach: &[u32],
    counts: Cells<u32>,
    local: Shared<u32, 256>,
) {
    let (block, is_local) = (this_block(), levels::<P>() == local.len());
    local.set(block.rank(), 0);
    block.sync();
    for (x, y) in grid_stride_2d(from.width(), from.height()) {
        let rgba = to_unit_range(from.read(x, y), reach);
        if is_hidden::<P>(rgba, alpha) {
            continue;
        }
        let level = level::<P>(rgba);
        _ = if is_local { local.fetch_add(level, 1) } else { counts.fetch_add(level, 1) };
    }
    block.sync();
    if is_local {
        counts.fetch_add(block.rank(), local.get(block.rank()));
    }
}

/// One block gives each level its rank among the pixels, from 0 for the darkest there is to 1.
#[inline(always)]
pub fn spread_levels(counts: &[u32], table: Cells<f32>, sums: Shared<[u32; 2], 256>) {
    let (block, share) = (this_block(), counts.len() / sums.len());
    let own = block.rank() * share..(block.rank() + 1) * share;
    // A stretch of levels is summed up by its pixels, and by those of its first level that has any.
    let join = |[sum, first]: [u32; 2], [more, next]: [u32; 2]| [sum + more, if first > 0 { first } else { next }];
    sums.set(block.rank(), counts[own.clone()].iter().fold([0; 2], |sum, &count| join(sum, [count; 2])));
    block.sync();
    let (mut all, mut darker) = ([0; 2], 0);
    for thread in 0..counts.len() / share {
        darker = if thread == block.rank() { all[0] } else { darker };
        all = join(all, sums.get(thread));
    }
    let [total, darkest] = all;
    for level in own {
        darker += counts[level];
        let (rank, last) = if total == darkest {
            (level as f32, (counts.len() - 1) as f32)
        } else {
            (darker.saturating_sub(darkest) as f32, (total - darkest) as f32)
        };
        table.set(level, rank / last);
    }
}

/// Moves every colour channel by the same amount, which keeps the chroma.
#[inline(always)]
pub fn replace_level<P: Pixel>(pixel: P, reach: &[u32], table: &[f32]) -> P {
    let rgba @ [r, g, b, alpha] = to_unit_range(pixel, reach);
    let (black, white) = if is_float::<P>() { black_and_white(reach) } else { (0.0, 1.0) };
    let (old, new) = (luma(rgba), table[level::<P>(rgba)]);
    let moved = |channel: f32| {
        let share = fast::saturate(channel - old + new);
        share * white + (1.0 - share) * black
    };
    from_rgba([moved(r), moved(g), moved(b), alpha])
}
