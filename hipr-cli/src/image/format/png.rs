//! Reads and writes the metadata in a PNG's chunks.

use std::io::Write;

use anyhow::{Result, bail};
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageDecoder};
use img_parts::Bytes;
use img_parts::png::{Png, PngChunk};

use crate::image::metadata::{Losses, Metadata, Resolution, Xmp};

/// The start of an `iTXt` chunk of XMP: its keyword, no compression, and no language.
const XMP_HEADER: &[u8] = b"XML:com.adobe.xmp\0\0\0\0\0";
const XMP_KEYWORD: &[u8] = b"XML:com.adobe.xmp\0";

/// The start of the keywords of text chunks in which ImageMagick stores other formats' metadata. Such chunks are
/// dropped, since they may hold an old orientation or thumbnail.
const RAW_PROFILE: &[u8] = b"Raw profile type ";

/// Reads the metadata in a PNG's chunks, and records in `losses` what cannot be kept. Fails if the PNG is animated.
pub fn read(file: Bytes, decoder: &mut impl ImageDecoder, metadata: &mut Metadata, losses: &mut Losses) -> Result<()> {
    metadata.xmp = decoder.xmp_metadata()?.map(Xmp::new);
    for chunk in Png::from_bytes(file)?.chunks() {
        let (kind, contents) = (chunk.kind(), &chunk.contents()[..]);
        // Kept chunks are copied, so that they do not keep the whole file's bytes allocated.
        let copy = || PngChunk::new(kind, Bytes::copy_from_slice(contents));
        match &kind {
            b"fdAT" => bail!("it is animated, and only still pictures can be filtered"),
            b"gAMA" | b"cHRM" | b"sRGB" | b"cICP" | b"mDCV" | b"cLLI" => metadata.colour.png_chunks.push(copy()),
            b"iCCP" if metadata.colour.profile.is_none() => losses.major("its colour profile, which is damaged"),
            b"eXIf" => metadata.set_exif(contents, losses),
            b"pHYs" => metadata.resolution = resolution(contents),
            b"iTXt" if contents.starts_with(XMP_KEYWORD) && metadata.xmp.is_some() => {}
            b"tEXt" | b"zTXt" | b"iTXt" if contents.starts_with(RAW_PROFILE) => losses.minor("its raw profiles"),
            b"tEXt" | b"zTXt" | b"iTXt" => metadata.png_text.push(copy()),
            b"sCAL" | b"pCAL" => losses.minor("its calibration"),
            // A lower-case last letter marks a chunk as safe to copy. A capital marks one that describes only the old
            // pixels, so dropping that loses nothing.
            [.., last] if last.is_ascii_lowercase() => losses.minor(format!("its {} chunk", kind.escape_ascii())),
            _ => {}
        }
    }
    Ok(())
}

/// Reads the resolution from the contents of a `pHYs` chunk.
fn resolution(contents: &[u8]) -> Option<Resolution> {
    let (&[x, y], &[unit]) = contents.as_chunks() else { return None };
    Resolution::new([x, y].map(|side| u32::from_be_bytes(side).into()), (unit == 1).then_some(Resolution::METRE))
}

/// Encodes a PNG, and inserts chunks for the colour space, the resolution, XMP and text after its header.
pub fn write(pixels: &DynamicImage, metadata: Metadata, out: &mut impl Write) -> Result<()> {
    let mut file = Vec::new();
    super::encode(pixels, &metadata, PngEncoder::new(&mut file))?;

    let mut chunks = metadata.colour.png_chunks;
    if let Some(resolution) = metadata.resolution.or_else(|| metadata.exif?.resolution()) {
        let [x, y] = resolution.per(Resolution::METRE).map(|side| (side.round() as u32).to_be_bytes());
        chunks.push(PngChunk::new(*b"pHYs", [&x[..], &y, &[resolution.is_absolute().into()]].concat().into()));
    }
    chunks.extend(metadata.xmp.map(|xmp| PngChunk::new(*b"iTXt", [XMP_HEADER, xmp.bytes()].concat().into())));
    chunks.extend(metadata.png_text);

    let mut png = Png::from_bytes(file.into())?;
    png.chunks_mut().splice(1..1, chunks);
    png.encoder().write_to(out)?;
    Ok(())
}
