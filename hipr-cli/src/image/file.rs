//! Reading and writing pictures.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, Limits, Rgba, RgbaImage, imageops};

const JPEG_QUALITY: u8 = 95;

/// The widest pixel that a file can have: four channels of 16 bits.
const PIXEL_BYTES: u64 = 8;

/// Upright pixels, and what says which colours their numbers stand for.
pub struct Picture {
    pub pixels: DynamicImage,
    pub profile: Option<Vec<u8>>,
}

/// The format that a file's extension names.
pub fn format_of(path: &Path) -> Result<ImageFormat> {
    let format =
        ImageFormat::from_path(path).ok().filter(|format| matches!(format, ImageFormat::Png | ImageFormat::Jpeg));
    format.with_context(|| format!("cannot write {}: the name must end in .png, .jpg or .jpeg", path.display()))
}

pub fn require_size((width, height): (u32, u32), max_megapixels: u32) -> Result<()> {
    ensure!(
        u64::from(width) * u64::from(height) <= u64::from(max_megapixels) * 1_000_000,
        "{width}×{height} is more than {max_megapixels} megapixels, the limit that --max-megapixels sets"
    );
    Ok(())
}

/// Goes by the file's contents, whatever its name. Its size is checked before any pixel is decoded.
pub fn read(path: &Path, max_megapixels: u32) -> Result<Picture> {
    let decode = || {
        let mut reader = ImageReader::new(BufReader::new(File::open(path)?)).with_guessed_format()?;
        ensure!(
            matches!(reader.format(), Some(ImageFormat::Png | ImageFormat::Jpeg)),
            "it is neither a PNG nor a JPEG"
        );
        let mut limits = Limits::default();
        limits.max_alloc = limits.max_alloc.max(Some(u64::from(max_megapixels) * 1_000_000 * PIXEL_BYTES));
        reader.limits(limits);
        let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
        let mut decoder = reader.into_decoder()?;
        require_size(decoder.dimensions(), max_megapixels)?;
        if is_jpeg {
            require_whole_jpeg(&fs::read(path)?)?;
        }
        let (orientation, profile) = (decoder.orientation()?, decoder.icc_profile()?);
        let mut pixels = DynamicImage::from_decoder(decoder)?;
        pixels.apply_orientation(orientation);
        anyhow::Ok(Picture { pixels, profile })
    };
    decode().with_context(|| format!("cannot read {}", path.display()))
}

/// The decoder fills in grey for whatever is missing. The bytes of a scan never look like these markers, so a file is
/// whole if every scan but a thumbnail's is followed by the end of the picture.
fn require_whole_jpeg(bytes: &[u8]) -> Result<()> {
    const START_OF_SCAN: &[u8] = b"\xff\xda";
    const END_OF_PICTURE: &[u8] = b"\xff\xd9";
    // Segments before the first scan give their lengths, which steps over any thumbnail.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && !rest.starts_with(START_OF_SCAN)
    {
        let step = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(step..).unwrap_or_default();
    }
    ensure!(memchr::memmem::find(rest, END_OF_PICTURE).is_some(), "the JPEG is cut short");
    Ok(())
}

/// The file appears whole or not at all, and an older one of that name survives a failure.
pub fn write(Picture { pixels, profile }: Picture, path: &Path, format: ImageFormat) -> Result<()> {
    let encode = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Made as any other file would be, since a temporary one is private to its owner.
        let mut file = tempfile::Builder::new().prefix(".hipr-").make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::new(file.as_file_mut());
        // A profile for other channels, such as a CMYK file's or that of a picture turned grey, would be invalid.
        let space: &[u8] = if pixels.color().has_color() { b"RGB " } else { b"GRAY" };
        let profile = profile.filter(|profile| profile.get(16..20) == Some(space));
        match format {
            ImageFormat::Jpeg => {
                encode(&for_jpeg(pixels), profile, JpegEncoder::new_with_quality(&mut writer, JPEG_QUALITY))
            }
            _ => encode(&pixels, profile, PngEncoder::new(&mut writer)),
        }?;
        writer.flush()?;
        drop(writer);
        file.persist(path).map_err(|error| error.error)?;
        anyhow::Ok(())
    };
    encode().with_context(|| format!("cannot write {}", path.display()))
}

fn encode(pixels: &DynamicImage, profile: Option<Vec<u8>>, mut encoder: impl ImageEncoder) -> Result<()> {
    profile.map(|profile| encoder.set_icc_profile(profile)).transpose()?;
    Ok(pixels.write_with_encoder(encoder)?)
}

/// A JPEG has 8 bits and no alpha, so the picture is laid on white.
fn for_jpeg(mut pixels: DynamicImage) -> DynamicImage {
    let has_colour = pixels.color().has_color();
    if pixels.has_alpha() {
        let mut white = RgbaImage::from_pixel(pixels.width(), pixels.height(), Rgba([255; 4]));
        imageops::overlay(&mut white, &pixels.into_rgba8(), 0, 0);
        pixels = white.into();
    }
    if has_colour { pixels.into_rgb8().into() } else { pixels.into_luma8().into() }
}
