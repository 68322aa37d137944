//! Changes to the channels and the depth of pictures on the host.

use hipr::surface::{Channel, Texel};
use image::{ColorType, DynamicImage, ImageBuffer, Pixel};

/// The channels that a picture has, and the size of each.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub has_colour: bool,
    pub has_alpha: bool,
    /// The bytes in one channel: 1 or 2 for integers, and 4 for floats.
    pub channel_bytes: u8,
}

impl Layout {
    pub fn of(colour: ColorType) -> Self {
        let channel_bytes = colour.bytes_per_pixel() / colour.channel_count();
        Self { has_colour: colour.has_color(), has_alpha: colour.has_alpha(), channel_bytes }
    }

    /// Returns the `image` crate's colour type for this layout. That crate has no grey floats, so those map to RGB.
    pub fn colour_type(self) -> ColorType {
        match (self.has_colour, self.has_alpha, self.channel_bytes) {
            (false, false, 1) => ColorType::L8,
            (false, false, 2) => ColorType::L16,
            (false, true, 1) => ColorType::La8,
            (false, true, 2) => ColorType::La16,
            (true, false, 1) => ColorType::Rgb8,
            (true, false, 2) => ColorType::Rgb16,
            (true, true, 1) => ColorType::Rgba8,
            (true, true, 2) => ColorType::Rgba16,
            (_, false, _) => ColorType::Rgb32F,
            (_, true, _) => ColorType::Rgba32F,
        }
    }
}

/// Applies `$action` to the pixel buffer of a picture that has alpha. Does nothing for any other picture.
macro_rules! with_alpha {
    ($picture:expr, |$buffer:ident| $action:expr) => {
        match $picture {
            DynamicImage::ImageLumaA8($buffer) => $action,
            DynamicImage::ImageLumaA16($buffer) => $action,
            DynamicImage::ImageRgba8($buffer) => $action,
            DynamicImage::ImageRgba16($buffer) => $action,
            DynamicImage::ImageRgba32F($buffer) => $action,
            _ => {}
        }
    };
}

/// Converts `pixels` to `layout`. A picture that loses its alpha is first composited over white.
pub fn convert(mut pixels: DynamicImage, layout: Layout) -> DynamicImage {
    if !layout.has_alpha {
        with_alpha!(&mut pixels, |buffer| map_colours(buffer, |colour, alpha| colour * alpha + (1.0 - alpha)));
    }
    select_channels(pixels, layout)
}

/// Converts `pixels` to `layout`. Unlike [`convert`], this discards an alpha channel that `layout` lacks without
/// applying it.
pub fn select_channels(pixels: DynamicImage, layout: Layout) -> DynamicImage {
    match layout.colour_type() {
        ColorType::L8 => pixels.into_luma8().into(),
        ColorType::L16 => pixels.into_luma16().into(),
        ColorType::La8 => pixels.into_luma_alpha8().into(),
        ColorType::La16 => pixels.into_luma_alpha16().into(),
        ColorType::Rgb8 => pixels.into_rgb8().into(),
        ColorType::Rgb16 => pixels.into_rgb16().into(),
        ColorType::Rgba8 => pixels.into_rgba8().into(),
        ColorType::Rgba16 => pixels.into_rgba16().into(),
        ColorType::Rgb32F => pixels.into_rgb32f().into(),
        _ => pixels.into_rgba32f().into(),
    }
}

/// Converts premultiplied alpha to straight alpha, by dividing each colour channel by its pixel's alpha.
pub fn unpremultiply(pixels: &mut DynamicImage) {
    with_alpha!(pixels, |buffer| map_colours(buffer, |colour, alpha| if alpha > 0.0 { colour / alpha } else { 0.0 }));
}

/// Copies the alpha channel of `from` to `to`, if `to` has one. The two pictures must have the same size and bit depth.
pub fn copy_alpha(from: &DynamicImage, to: &mut DynamicImage) {
    fn copy<P: Pixel<Subpixel: bytemuck::Pod>>(from: &DynamicImage, to: &mut ImageBuffer<P, Vec<P::Subpixel>>) {
        let from = bytemuck::cast_slice(from.as_bytes()).chunks(from.color().channel_count().into());
        for (to, from) in to.chunks_mut(P::CHANNEL_COUNT.into()).zip(from) {
            to[to.len() - 1] = from[from.len() - 1];
        }
    }
    with_alpha!(to, |buffer| copy(from, buffer));
}

/// Replaces each colour channel with `change(colour, alpha)`, in every pixel that is not opaque. All the values are on
/// a scale of 0 to 1.
fn map_colours<P: Pixel<Subpixel: Channel + Texel<Float = f32>>>(
    buffer: &mut ImageBuffer<P, Vec<P::Subpixel>>,
    change: impl Fn(f32, f32) -> f32,
) {
    for pixel in buffer.chunks_mut(P::CHANNEL_COUNT.into()) {
        if let [colours @ .., alpha] = pixel
            && *alpha != Channel::FULL
        {
            let changed = |colour: P::Subpixel| change(colour.normalize(), alpha.normalize());
            colours.iter_mut().for_each(|colour| *colour = Texel::from_normalized(changed(*colour)));
        }
    }
}
