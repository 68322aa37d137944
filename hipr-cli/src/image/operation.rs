//! What each operation does to a picture.

use ::image::{DynamicImage, GenericImageView};
use anyhow::Result;
use hipr::prelude::*;
use hipr::surface::Channel;
use hipr_algorithms::image::{self, Conversion, Interpolation, Pixel, Sobel};

use super::file::{self, Picture};
use super::{Direction, Edge, Edges, Filter, Operation, Space, Window};

/// What an operation does about a picture's alpha channel.
#[derive(PartialEq)]
enum Alpha {
    /// Treats it as it does the others.
    Filters,
    /// The same, with colours weighed by it so that those of transparent pixels do not show.
    Weighs,
    /// Leaves it as it was.
    Keeps,
}

impl From<Edge> for Boundary {
    fn from(edge: Edge) -> Self {
        match edge {
            Edge::Clamp => Self::Clamp,
            Edge::Mirror => Self::Mirror,
            Edge::Wrap => Self::Wrap,
            Edge::Zero => Self::Zero,
        }
    }
}

impl Edges {
    fn boundary(&self) -> Boundary {
        self.edges.into()
    }
}

impl Operation {
    /// The result has the channels and the depth of `picture`, unless the operation is to change them.
    pub(super) fn apply(&self, stream: &Stream, Picture { pixels, profile }: Picture) -> Result<Picture> {
        file::require_size(self.size(pixels.dimensions()), self.files().max_megapixels)?;
        let colour = pixels.color();
        let is_deep = colour.bytes_per_pixel() > colour.channel_count();
        let is_plain_grey = colour.channel_count() == 1 && !matches!(self, Self::Colour { .. });
        let mut result = if self.alpha() == Alpha::Weighs && colour.has_alpha() {
            self.weighed(stream, &pixels)?
        } else {
            match (is_plain_grey, is_deep) {
                (true, false) => self.direct::<u8, u8>(stream, &pixels),
                (true, true) => self.direct::<u16, u16>(stream, &pixels),
                (false, false) => self.direct::<[u8; 4], u8>(stream, &pixels),
                (false, true) => self.direct::<[u16; 4], u16>(stream, &pixels),
            }?
        };
        if self.alpha() == Alpha::Keeps && colour.has_alpha() {
            result = with_alpha_of(result, &pixels);
        }
        let (has_colour, profile) = match self {
            Self::Canny { .. } => return Ok(Picture { pixels: result, profile: None }),
            Self::Colour { .. } => (true, None),
            Self::Grey { .. } => (false, profile),
            _ => (colour.has_color(), profile),
        };
        Ok(Picture { pixels: converted(result, has_colour, colour.has_alpha(), is_deep), profile })
    }

    fn alpha(&self) -> Alpha {
        match self {
            Self::Blur { .. } | Self::Box { .. } | Self::Resize { .. } | Self::Warp { .. } => Alpha::Weighs,
            Self::Convolve { .. } | Self::Sobel { .. } | Self::Grey { .. } => Alpha::Keeps,
            _ => Alpha::Filters,
        }
    }

    /// The size of the result.
    fn size(&self, (old_width, old_height): (u32, u32)) -> (u32, u32) {
        let scaled = |side, new, old| (f64::from(side) * f64::from(new) / f64::from(old)).round().max(1.0) as u32;
        match *self {
            Self::Resize { width: Some(width), height, .. } => {
                (width, height.unwrap_or(scaled(old_height, width, old_width)))
            }
            Self::Resize { height: Some(height), .. } => (scaled(old_width, height, old_height), height),
            _ => (old_width, old_height),
        }
    }

    /// Works on pixels of `P`, whose channels are `C`.
    fn direct<P: Pixel, C: Pixel + Channel + Into<f32>>(
        &self,
        stream: &Stream,
        pixels: &DynamicImage,
    ) -> Result<DynamicImage> {
        let from = image::upload::<P>(stream, pixels)?;
        let (width, height) = (from.width(), from.height());
        Ok(match *self {
            Self::Grey { .. } => {
                let mut grey = stream.zeros_2d::<C>(width, height)?;
                image::convert(stream, &from, &mut grey)?;
                image::download(&grey)?
            }
            Self::Canny { low, high, sigma, .. } => {
                let (mut from, mut edges) = (from, stream.zeros_2d(width, height)?);
                if let Some(sigma) = sigma {
                    let sharp = std::mem::replace(&mut from, stream.zeros_2d(width, height)?);
                    image::gaussian_blur(stream, &sharp, &mut from, sigma, Boundary::Clamp)?;
                }
                let scale = C::FULL.into() / 255.0;
                image::canny(stream, &from, &mut edges, low * scale, high * scale)?;
                image::download(&edges)?
            }
            Self::Colour { space, inverse, .. } => {
                let conversions = match space {
                    Space::Bgr => [Conversion::SwapRedAndBlue; 2],
                    Space::Ycbcr => [Conversion::RgbToYcbcr, Conversion::YcbcrToRgb],
                    Space::Hsv => [Conversion::RgbToHsv, Conversion::HsvToRgb],
                    Space::Linear => [Conversion::SrgbToLinear, Conversion::LinearToSrgb],
                };
                let mut to = stream.zeros_2d(width, height)?;
                image::convert_colour(stream, &from, &mut to, conversions[usize::from(inverse)])?;
                image::download(&to)?
            }
            _ => image::download(&self.filter(stream, &from)?)?,
        })
    }

    /// Works in floats, since 8 bits of a faint pixel's weighed colour would not give it back.
    fn weighed(&self, stream: &Stream, pixels: &DynamicImage) -> Result<DynamicImage> {
        let convert = |from: Array2d<[f32; 4]>, conversion| {
            let mut to = stream.zeros_2d(from.width(), from.height())?;
            image::convert_colour(stream, &from, &mut to, conversion).map(|()| to)
        };
        let weighed = convert(image::upload(stream, pixels)?, Conversion::Premultiply)?;
        Ok(image::download(&convert(self.filter(stream, &weighed)?, Conversion::Unpremultiply)?)?)
    }

    /// Runs an operation whose result has the pixels of its source.
    fn filter<P: Pixel>(&self, stream: &Stream, from: &Array2d<P>) -> Result<Array2d<P>> {
        let (width, height) = self.size((from.width() as u32, from.height() as u32));
        let mut result = stream.zeros_2d(width as usize, height as usize)?;
        let to = &mut result;
        match self {
            Self::Blur { sigma, edges, .. } => image::gaussian_blur(stream, from, to, *sigma, edges.boundary()),
            Self::Box { window: Window { size, edges }, .. } => {
                image::box_blur(stream, from, to, *size, edges.boundary())
            }
            Self::Median { window: Window { size, edges }, .. } => {
                image::median(stream, from, to, *size, edges.boundary())
            }
            Self::Erode { window: Window { size, edges }, .. } => {
                image::erode(stream, from, to, *size, edges.boundary())
            }
            Self::Dilate { window: Window { size, edges }, .. } => {
                image::dilate(stream, from, to, *size, edges.boundary())
            }
            Self::Convolve { mask, edges, .. } => {
                let weights: Vec<_> = mask.0.iter().flatten().map(|&weight| weight as f32).collect();
                image::convolve(stream, from, to, &weights, mask.0[0].len(), edges.boundary())
            }
            Self::Sobel { direction, edges, .. } => {
                let which = match direction {
                    Direction::X => Sobel::X,
                    Direction::Y => Sobel::Y,
                    Direction::Both => Sobel::Magnitude,
                };
                image::sobel(stream, from, to, which, edges.boundary())
            }
            Self::Resize { filter: Filter::Bilinear, .. } => image::resize(stream, from, to, Interpolation::Bilinear),
            Self::Resize { filter: Filter::Lanczos, .. } => image::resize(stream, from, to, Interpolation::Lanczos),
            Self::Warp { matrix, edges, .. } => image::warp_affine(stream, from, to, *matrix, (*edges).into()),
            Self::Equalize { .. } => image::equalize(stream, from, to),
            Self::Grey { .. } | Self::Canny { .. } | Self::Colour { .. } => unreachable!("`direct` runs these"),
        }?;
        Ok(result)
    }
}

fn with_alpha_of(pixels: DynamicImage, other: &DynamicImage) -> DynamicImage {
    let mut pixels = pixels.into_rgba16();
    pixels.pixels_mut().zip(other.to_rgba16().pixels()).for_each(|(pixel, other)| pixel[3] = other[3]);
    pixels.into()
}

fn converted(pixels: DynamicImage, has_colour: bool, has_alpha: bool, is_deep: bool) -> DynamicImage {
    match (has_colour, has_alpha, is_deep) {
        (false, false, false) => pixels.into_luma8().into(),
        (false, false, true) => pixels.into_luma16().into(),
        (false, true, false) => pixels.into_luma_alpha8().into(),
        (false, true, true) => pixels.into_luma_alpha16().into(),
        (true, false, false) => pixels.into_rgb8().into(),
        (true, false, true) => pixels.into_rgb16().into(),
        (true, true, false) => pixels.into_rgba8().into(),
        (true, true, true) => pixels.into_rgba16().into(),
    }
}
