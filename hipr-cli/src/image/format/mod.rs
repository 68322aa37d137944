//! Reading and writing pictures.
//!
//! The `image` crate decodes and encodes all pixels. Each format's module handles the metadata that the crate ignores.

mod bmp;
mod jpeg;
mod png;
mod tiff;
mod webp;

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{ColorType, DynamicImage, GenericImageView, ImageDecoder, ImageFormat, ImageReader, Limits};
use img_parts::Bytes;

use super::memory;
use super::metadata::{Losses, Metadata};
use super::pixels::{self, Layout};

/// The file extensions of the supported formats, as error messages list them.
pub const EXTENSIONS: &str = ".png, .jpg, .jpeg, .tif, .tiff, .webp or .bmp";

/// The bytes that a decoder may allocate for each pixel: four floats as a TIFF stores them, and four more once decoded.
const DECODER_BYTES: u64 = 32;

/// A decoded picture: its pixels, rotated to be upright, and its file's metadata.
pub struct Picture {
    pub pixels: DynamicImage,
    pub metadata: Metadata,
}

/// A file format that can be both read and written.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Png,
    Jpeg,
    Tiff,
    WebP,
    Bmp,
}

impl Format {
    fn new(format: ImageFormat) -> Option<Self> {
        match format {
            ImageFormat::Png => Some(Self::Png),
            ImageFormat::Jpeg => Some(Self::Jpeg),
            ImageFormat::Tiff => Some(Self::Tiff),
            ImageFormat::WebP => Some(Self::WebP),
            ImageFormat::Bmp => Some(Self::Bmp),
            _ => None,
        }
    }

    /// Returns the format that the extension of `path` names.
    pub fn of_name(path: &Path) -> Result<Self> {
        let format = ImageFormat::from_path(path).ok().and_then(Self::new);
        format.with_context(|| format!("cannot write {}: the name must end in {EXTENSIONS}", path.display()))
    }

    /// Returns the layout nearest to `layout` that the format's encoder accepts.
    fn stored(self, mut layout: Layout) -> Result<Layout> {
        ensure!(layout.channel_bytes < 4 || self == Self::Tiff, "only a TIFF can hold its floating-point pixels");
        if matches!(self, Self::Jpeg | Self::WebP | Self::Bmp) {
            layout.channel_bytes = 1;
        }
        match self {
            Self::Png | Self::WebP => {}
            Self::Jpeg => layout.has_alpha = false,
            Self::Tiff | Self::Bmp => layout.has_colour |= layout.has_alpha,
        }
        Ok(layout)
    }
}

/// Fails if a picture of this size has more than `max_megapixels` million pixels.
pub fn require_size((width, height): (u32, u32), max_megapixels: u32) -> Result<()> {
    ensure!(
        u64::from(width) * u64::from(height) <= u64::from(max_megapixels) * 1_000_000,
        "{width}×{height} is more than {max_megapixels} megapixels, the limit that --max-megapixels sets"
    );
    Ok(())
}

/// Reads and decodes a picture, and records in `losses` the metadata that cannot be kept.
///
/// The format is detected from the file's contents, whatever its name. The picture's size is checked against
/// `max_megapixels` before any pixel is decoded.
pub fn read(path: &Path, max_megapixels: u32, losses: &mut Losses) -> Result<Picture> {
    // Reserve room for the file's bytes, and for the copy that a metadata parser makes of them.
    let room = memory::reserve(2 * fs::metadata(path)?.len())?;
    let file = Bytes::from(fs::read(path)?);
    let mut reader = ImageReader::new(Cursor::new(file.clone())).with_guessed_format()?;
    let Some(format) = reader.format().and_then(Format::new) else {
        bail!("it is not a PNG, JPEG, TIFF, WebP or BMP");
    };
    let mut limits = Limits::default();
    limits.max_alloc = limits.max_alloc.max(Some(u64::from(max_megapixels) * 1_000_000 * DECODER_BYTES));
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    require_size(decoder.dimensions(), max_megapixels)?;

    let mut metadata = Metadata::default();
    metadata.colour.profile = decoder.icc_profile()?;
    match format {
        Format::Png => png::read(file, &mut decoder, &mut metadata, losses),
        Format::Jpeg => jpeg::read(file, &mut metadata, losses),
        Format::Tiff => tiff::read(file, &mut decoder, &mut metadata, losses),
        Format::WebP => webp::read(file, &mut decoder, &mut metadata, losses),
        Format::Bmp => bmp::read(&file, &mut metadata, losses),
    }?;
    drop(room);

    // Reserve room for the pixels, and for either the decoder's own buffers or the rotated pixels. Two decoders need
    // more: a progressive JPEG keeps 16 bits for each sample, and a WebP is decoded as RGBA.
    let copies = if matches!(format, Format::Jpeg | Format::WebP) { 3 } else { 2 };
    let _room = memory::reserve(copies * decoder.total_bytes())?;
    let mut pixels = DynamicImage::from_decoder(decoder)?;
    if metadata.is_premultiplied {
        pixels::unpremultiply(&mut pixels);
    }
    pixels.apply_orientation(metadata.turn_upright());
    Ok(Picture { pixels, metadata })
}

/// Encodes a picture, and adds to `losses` what the format cannot hold.
pub fn write(picture: Picture, format: Format, out: &mut impl Write, losses: &mut Losses) -> Result<()> {
    let Picture { pixels, mut metadata } = picture;
    let own = Layout::of(pixels.color());
    let stored = format.stored(Layout::of(pixels.color()))?;
    if own.has_alpha && !stored.has_alpha {
        losses.minor("its alpha");
    }
    if own.channel_bytes > stored.channel_bytes {
        losses.minor("half the bits of each channel");
    }
    let (width, height) = pixels.dimensions();
    let bytes = |colour: ColorType| u64::from(width) * u64::from(height) * u64::from(colour.bytes_per_pixel());
    // The memory that encoding takes, as a multiple of the size of the stored pixels.
    let copies = match format {
        // The PNG encoder copies pixels of 16 bits, encodes noise twice, and grows each buffer by doubling.
        Format::Png => 3 + u64::from(stored.channel_bytes),
        // The WebP encoder copies any pixels to RGBA, and grey ones may take twice their size when encoded.
        Format::WebP if stored.has_colour => 5,
        Format::WebP => 8,
        Format::Tiff => 2,
        Format::Jpeg | Format::Bmp => 1,
    };
    let _room = memory::reserve(copies * bytes(stored.colour_type()))?;
    let pixels = pixels::convert(pixels, stored);

    metadata.set_size(width, height);
    // A WebP stores grey as RGB.
    metadata.colour.fit(stored.has_colour || format == Format::WebP, format == Format::Png, losses);
    if format != Format::Png && !metadata.png_text.is_empty() {
        losses.minor("its PNG text");
    }
    if format != Format::Jpeg && !metadata.jpeg_comments.is_empty() {
        losses.minor("its JPEG comments");
    }
    match format {
        Format::Png => png::write(&pixels, metadata, out),
        Format::Jpeg => jpeg::write(&pixels, metadata, out, losses),
        Format::Tiff => tiff::write(pixels, metadata, out, losses),
        Format::WebP => webp::write(&pixels, metadata, out, losses),
        Format::Bmp => bmp::write(&pixels, metadata, out, losses),
    }
}

/// Encodes the pixels with `encoder`, along with the colour profile and the EXIF data in `metadata`.
fn encode(pixels: &DynamicImage, metadata: &Metadata, mut encoder: impl image::ImageEncoder) -> Result<()> {
    metadata.colour.profile.clone().map(|profile| encoder.set_icc_profile(profile)).transpose()?;
    metadata.exif.as_ref().map(|exif| encoder.set_exif_metadata(exif.bytes().to_vec())).transpose()?;
    Ok(pixels.write_with_encoder(encoder)?)
}
