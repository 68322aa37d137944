//! The fields of BMP's header that the `image` crate ignores. Offsets are from the start of the file.

use std::io::Write;

use anyhow::Result;
use image::DynamicImage;
use image::codecs::bmp::BmpEncoder;

use crate::image::metadata::{Losses, Metadata, Resolution};

/// The offset of the DIB header. Its first field is its own size, which identifies its version.
const HEADER_SIZE: usize = 14;
const PIXELS_PER_METRE: [usize; 2] = [38, 42];
const COLOUR_SPACE: usize = 70;
const RED_GAMMA: usize = 110;
const PROFILE_OFFSET: usize = 126;
const PROFILE_SIZE: usize = 130;

const CALIBRATED: u32 = 0;
const EMBEDDED_PROFILE: u32 = u32::from_be_bytes(*b"MBED");
const LINKED_PROFILE: u32 = u32::from_be_bytes(*b"LINK");

/// Reads the 32-bit field at `offset`. Returns `None` if this version of the header ends before that field.
fn field(file: &[u8], offset: usize) -> Option<u32> {
    let word = |offset: usize| Some(u32::from_le_bytes(*file.get(offset..)?.first_chunk()?));
    word(offset).filter(|_| word(HEADER_SIZE).is_some_and(|size| offset < HEADER_SIZE + size as usize))
}

/// Reads the resolution and any embedded colour profile into `metadata`, and records in `losses` the colour information
/// that cannot be kept.
pub fn read(file: &[u8], metadata: &mut Metadata, losses: &mut Losses) -> Result<()> {
    let sides = PIXELS_PER_METRE.map(|offset| field(file, offset).unwrap_or(0).cast_signed().into());
    metadata.resolution = Resolution::new(sides, Some(Resolution::METRE));
    match field(file, COLOUR_SPACE) {
        Some(EMBEDDED_PROFILE) => {
            let place = field(file, PROFILE_OFFSET).zip(field(file, PROFILE_SIZE));
            let profile =
                place.and_then(|(offset, size)| file.get(HEADER_SIZE + offset as usize..)?.get(..size as usize));
            metadata.colour.profile = profile.map(<[u8]>::to_vec);
            if profile.is_none() {
                losses.major("its colour profile, which is damaged");
            }
        }
        Some(LINKED_PROFILE) => losses.major("its link to a colour profile"),
        Some(CALIBRATED) if field(file, RED_GAMMA) > Some(0) => losses.major("its colour calibration"),
        _ => {}
    }
    Ok(())
}

/// Encodes a BMP with its resolution, and records in `losses` the colour profile, EXIF data and XMP that are left out.
pub fn write(pixels: &DynamicImage, metadata: Metadata, out: &mut impl Write, losses: &mut Losses) -> Result<()> {
    if !metadata.colour.is_srgb() {
        losses.major("its colour profile");
    }
    if metadata.exif.as_ref().is_some_and(|exif| exif.describes_more_than_layout()) {
        losses.major("its EXIF data");
    }
    if metadata.xmp.is_some() {
        losses.minor("its XMP data");
    }
    let mut file = Vec::new();
    // The largest header and a palette together take less than 2048 bytes, and padding adds up to 3 bytes to a row.
    file.try_reserve_exact(2048 + pixels.as_bytes().len() + 3 * pixels.height() as usize)?;
    pixels.write_with_encoder(BmpEncoder::new(&mut file))?;
    match metadata.resolution.or_else(|| metadata.exif?.resolution()) {
        Some(resolution) if resolution.is_absolute() => {
            for (offset, side) in PIXELS_PER_METRE.into_iter().zip(resolution.per(Resolution::METRE)) {
                file[offset..offset + 4].copy_from_slice(&(side.round() as i32).to_le_bytes());
            }
        }
        Some(_) => losses.major("the shape of its pixels"),
        None => {}
    }
    Ok(out.write_all(&file)?)
}
