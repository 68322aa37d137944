//! Reads and writes the metadata in a JPEG's segments.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use exif::{Context, In, Tag, Value};
use image::DynamicImage;
use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use img_parts::Bytes;
use img_parts::jpeg::markers::{APP0, APP1, APP2, APP13, APP14, APP15, COM};
use img_parts::jpeg::{Jpeg, JpegSegment};
use memchr::memmem;

use crate::image::metadata::{Losses, Metadata, Resolution, Xmp};

const QUALITY: u8 = 95;

/// The most bytes that a segment can hold after its length field.
const MAX_SEGMENT: usize = 65_533;

const START_OF_PICTURE: &[u8] = b"\xff\xd8\xff";
const JFIF_HEADER: &[u8] = b"JFIF\0";
const EXIF_HEADER: &[u8] = b"Exif\0\0";
const XMP_HEADER: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const PROFILE_HEADER: &[u8] = b"ICC_PROFILE\0";
const MULTI_PICTURE_HEADER: &[u8] = b"MPF\0";
const GAIN_MAP_HEADER: &[u8] = b"urn:iso:std:iso:ts:21496";

/// Reads the metadata in a JPEG's segments, and records in `losses` what cannot be kept.
///
/// Fails if the file is truncated or holds several pictures.
pub fn read(file: Bytes, metadata: &mut Metadata, losses: &mut Losses) -> Result<()> {
    let mut trailer = after_picture(&file)?;
    let mut has_index = false;
    for segment in Jpeg::from_bytes(file.clone())?.segments() {
        let contents = &segment.contents()[..];
        match segment.marker() {
            APP0 if let Some(header) = contents.strip_prefix(JFIF_HEADER) => metadata.resolution = resolution(header),
            APP1 if contents.starts_with(EXIF_HEADER) && metadata.exif.is_none() => metadata.set_exif(contents, losses),
            APP1 if let Some(xmp) = contents.strip_prefix(XMP_HEADER) => {
                if [&b"MotionPhoto"[..], b"MicroVideo"].iter().any(|name| memmem::find(xmp, name).is_some()) {
                    losses.minor("the video that is attached to it");
                }
                metadata.xmp = Some(Xmp::new(xmp.to_vec()));
            }
            APP2 if contents.starts_with(PROFILE_HEADER) && metadata.colour.profile.is_some() => {}
            APP2 if contents.starts_with(PROFILE_HEADER) => losses.major("its colour profile, which is damaged"),
            APP2 if let Some(index) = contents.strip_prefix(MULTI_PICTURE_HEADER) => {
                has_index = true;
                check_pictures(index, trailer, losses)?;
            }
            APP13 => losses.minor("its IPTC and Photoshop data"),
            // These segments apply only to the old pixels, so dropping them loses nothing. Any other `APP0` holds a
            // thumbnail, and `APP14` is Adobe's note of how the colours are coded.
            APP0 | APP14 => {}
            marker @ APP1..=APP15 => losses.minor(format!("its APP{} segment", marker - APP0)),
            COM => metadata.jpeg_comments.push(contents.to_vec()),
            _ => {}
        }
    }
    // Skip any padding after the picture.
    while let [0 | 0xff, rest @ ..] = trailer
        && !trailer.starts_with(START_OF_PICTURE)
    {
        trailer = rest;
    }
    if !has_index && !trailer.is_empty() {
        ensure!(!trailer.starts_with(START_OF_PICTURE), "it holds several pictures, and only one can be filtered");
        losses.minor("the data that follows the picture");
    }
    Ok(())
}

/// Returns the bytes that follow the first picture in the file, or an error if that picture is truncated.
///
/// The decoder does not report truncation: it fills in grey for whatever is missing. The data of a scan never looks
/// like the markers that are searched for here, so a file is whole if every scan but a thumbnail's is followed by an
/// end-of-image (EOI) marker.
fn after_picture(bytes: &[u8]) -> Result<&[u8]> {
    const START_OF_SCAN: &[u8] = b"\xff\xda";
    const END_OF_PICTURE: &[u8] = b"\xff\xd9";
    // Each segment before the first scan states its length. Stepping by those lengths skips any thumbnail.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && !rest.starts_with(START_OF_SCAN)
    {
        let step = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(step..).unwrap_or_default();
    }
    let Some(end) = memmem::find(rest, END_OF_PICTURE) else { bail!("the JPEG is cut short") };
    Ok(&rest[end + END_OF_PICTURE.len()..])
}

/// Reads the resolution from a JFIF segment. `header` is what follows the segment's identifier.
fn resolution(header: &[u8]) -> Option<Resolution> {
    let &[_, _, unit, x_high, x_low, y_high, y_low, ..] = header else { return None };
    let unit = match unit {
        1 => Some(Resolution::INCH),
        2 => Some(Resolution::CENTIMETRE),
        _ => None,
    };
    Resolution::new([[x_high, x_low], [y_high, y_low]].map(|side| u16::from_be_bytes(side).into()), unit)
}

/// Refuses a file that holds several frames. `index` is its index in CIPA's Multi-Picture Format (MPF), and `trailer`
/// is the bytes after its first picture.
///
/// Cameras also use an MPF index for previews, and phones for gain maps and depth maps, so those are accepted. The
/// index has no type code for such maps, but their own segments say what they are.
fn check_pictures(index: &[u8], trailer: &[u8], losses: &mut Losses) -> Result<()> {
    const ENTRIES: Tag = Tag(Context::Tiff, 0xb002);
    const ENTRY_BYTES: usize = 16;
    const PREVIEW: u8 = 1;
    const FRAME: u8 = 2;
    let Ok(index) = exif::Reader::new().read_raw(index.to_vec()) else { return Ok(()) };
    let Some(Value::Undefined(entries, _)) = index.get_field(ENTRIES, In::PRIMARY).map(|field| &field.value) else {
        return Ok(());
    };
    // An editor may drop a file's other pictures and keep its index, so the trailer may hold none.
    let Some(others) = memmem::find(trailer, START_OF_PICTURE).map(|start| &trailer[start..]) else { return Ok(()) };
    let is_described = [XMP_HEADER, GAIN_MAP_HEADER].iter().any(|header| memmem::find(others, header).is_some());
    let entries = entries.as_chunks::<ENTRY_BYTES>().0;
    for kind in entries.iter().skip(1).map(|entry| entry[if index.little_endian() { 2 } else { 1 }]) {
        if kind != PREVIEW {
            ensure!(kind != FRAME && is_described, "it holds {} pictures, and only one can be filtered", entries.len());
            losses.minor("its gain map or depth map");
        }
    }
    Ok(())
}

/// Converts a resolution to JFIF's whole-number density. Returns `None` if rounding would change it by a part in a
/// thousand or more.
fn density(resolution: Resolution) -> Option<PixelDensity> {
    let units = [(Resolution::INCH, PixelDensityUnit::Inches), (Resolution::CENTIMETRE, PixelDensityUnit::Centimeters)];
    units.into_iter().find_map(|(length, unit)| {
        let exact = resolution.per(length);
        let rounded = exact.map(|side| side.round() as u16);
        let is_close = (0..2).all(|axis| (f64::from(rounded[axis]) / exact[axis] - 1.0).abs() < 1e-3);
        let unit = if resolution.is_absolute() { unit } else { PixelDensityUnit::PixelAspectRatio };
        is_close.then_some(PixelDensity { density: rounded.into(), unit })
    })
}

/// Encodes a JPEG with its metadata. EXIF data or XMP that does not fit in one segment is recorded in `losses`.
pub fn write(pixels: &DynamicImage, mut metadata: Metadata, out: &mut impl Write, losses: &mut Losses) -> Result<()> {
    let mut file = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut file, QUALITY);
    match metadata.resolution.or_else(|| metadata.exif.as_ref()?.resolution()).and_then(density) {
        Some(density) => encoder.set_pixel_density(density),
        None => metadata.move_resolution_to_exif(losses)?,
    }
    if metadata.exif.take_if(|exif| EXIF_HEADER.len() + exif.bytes().len() > MAX_SEGMENT).is_some() {
        losses.major("its EXIF data, of which a JPEG holds only 64 KiB");
    }
    if metadata.xmp.take_if(|xmp| XMP_HEADER.len() + xmp.bytes().len() > MAX_SEGMENT).is_some() {
        losses.minor("its XMP data, of which a JPEG holds only 64 KiB");
    }
    super::encode(pixels, &metadata, encoder)?;

    let xmp = metadata.xmp.map(|xmp| (APP1, [XMP_HEADER, xmp.bytes()].concat()));
    let added = xmp.into_iter().chain(metadata.jpeg_comments.into_iter().map(|comment| (COM, comment)));
    let mut jpeg = Jpeg::from_bytes(file.into())?;
    let place = jpeg.segments().iter().take_while(|segment| matches!(segment.marker(), APP0 | APP1)).count();
    let segments = added.map(|(marker, contents)| JpegSegment::new_with_contents(marker, contents.into()));
    jpeg.segments_mut().splice(place..place, segments);
    jpeg.encoder().write_to(out)?;
    Ok(())
}
