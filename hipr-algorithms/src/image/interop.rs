//! Conversions between arrays and the `image` crate's pictures.

use bytemuck::cast_slice;
use hipr::prelude::*;
use image::{DynamicImage, ImageBuffer, Luma, Primitive};

use super::{Pixel, Result};

/// Copies a picture to a new array. If its pixels are not of type `P`, the `image` crate converts them first.
pub fn upload<P: Pixel>(stream: &Stream, picture: &DynamicImage) -> Result<Array2d<P>> {
    let array = |pixels: &[P]| stream.array_2d(picture.width() as usize, picture.height() as usize, pixels);
    Ok(match (P::CHANNELS, size_of::<P::Channel>(), picture) {
        (1, 1, DynamicImage::ImageLuma8(channels)) => array(whole(channels, picture)),
        (1, 2, DynamicImage::ImageLuma16(channels)) => array(whole(channels, picture)),
        (4, 1, DynamicImage::ImageRgba8(channels)) => array(whole(channels, picture)),
        (4, 2, DynamicImage::ImageRgba16(channels)) => array(whole(channels, picture)),
        (4, 4, DynamicImage::ImageRgba32F(channels)) => array(whole(channels, picture)),
        (1, 1, _) => array(whole(&picture.to_luma8(), picture)),
        (1, 2, _) => array(whole(&picture.to_luma16(), picture)),
        (1, ..) => array(whole(&picture.to_luma32f(), picture)),
        (_, 1, _) => array(whole(&picture.to_rgba8(), picture)),
        (_, 2, _) => array(whole(&picture.to_rgba16(), picture)),
        _ => array(whole(&picture.to_rgba32f(), picture)),
    }?)
}

/// Casts a picture's channels to pixels. It drops any spare channels at the end, since a picture's buffer may be longer
/// than its pixels need.
fn whole<'a, C: Pod, P: Pixel>(channels: &'a [C], picture: &DynamicImage) -> &'a [P] {
    cast_slice(&channels[..picture.width() as usize * picture.height() as usize * P::CHANNELS])
}

/// Waits for the work that writes `array`, and copies it to a new picture. Grey floats become RGB floats, because
/// [`DynamicImage`] has no variant for them.
pub fn download<P: Pixel>(array: &Array2d<P>) -> Result<DynamicImage> {
    fn buffer<Q: image::Pixel<Subpixel: Primitive + Pod>, P: Pixel>(
        array: &Array2d<P>,
    ) -> Result<ImageBuffer<Q, Vec<Q::Subpixel>>> {
        let mut picture = ImageBuffer::<Q, _>::new(array.width() as u32, array.height() as u32);
        array.copy_to(bytemuck::cast_slice_mut(&mut picture))?;
        Ok(picture)
    }
    Ok(match (P::CHANNELS, size_of::<P::Channel>()) {
        (1, 1) => DynamicImage::ImageLuma8(buffer(array)?),
        (1, 2) => DynamicImage::ImageLuma16(buffer(array)?),
        (1, _) => buffer::<Luma<f32>, P>(array)?.into(),
        (_, 1) => DynamicImage::ImageRgba8(buffer(array)?),
        (_, 2) => DynamicImage::ImageRgba16(buffer(array)?),
        _ => DynamicImage::ImageRgba32F(buffer(array)?),
    })
}
