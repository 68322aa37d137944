//! Reads and writes the metadata in a WebP's chunks. WebP has no field for a resolution, so that goes in the EXIF data.

use std::io::{Cursor, Write};

use anyhow::{Context, Result, ensure};
use image::codecs::webp::{WebPDecoder, WebPEncoder};
use image::{DynamicImage, ImageDecoder};
use img_parts::Bytes;
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::webp::{CHUNK_VP8X, CHUNK_XMP, WebP};

use crate::image::metadata::{Exif, Losses, Metadata, Xmp};

/// The flag, in the first byte of the extended header (`VP8X`), that says that the file has an XMP chunk.
const HAS_XMP: u8 = 1 << 2;

/// Reads a WebP's EXIF data and XMP, and records its unknown chunks in `losses`. Fails if the WebP is animated.
pub fn read(file: Bytes, decoder: &mut impl ImageDecoder, metadata: &mut Metadata, losses: &mut Losses) -> Result<()> {
    let is_animated = WebPDecoder::new(Cursor::new(&file))?.has_animation();
    ensure!(!is_animated, "it is animated, and only still pictures can be filtered");
    let is_known = |id: &[u8; 4]| matches!(id, b"VP8 " | b"VP8L" | b"VP8X" | b"ALPH" | b"ICCP" | b"EXIF" | b"XMP ");
    for id in WebP::from_bytes(file)?.chunks().iter().map(RiffChunk::id).filter(|id| !is_known(id)) {
        losses.minor(format!("its {} chunk", id.escape_ascii()));
    }
    if let Some(exif) = decoder.exif_metadata()? {
        metadata.set_exif(&exif, losses);
    }
    metadata.xmp = decoder.xmp_metadata()?.map(Xmp::new);
    Ok(())
}

/// Encodes a lossless WebP with its metadata.
pub fn write(pixels: &DynamicImage, mut metadata: Metadata, out: &mut impl Write, losses: &mut Losses) -> Result<()> {
    metadata.move_resolution_to_exif(losses)?;
    let Some(xmp) = metadata.xmp.take() else {
        return super::encode(pixels, &metadata, WebPEncoder::new_lossless(out));
    };
    // XMP needs the extended header, which the encoder writes only when it is given a profile or EXIF data. Minimal
    // EXIF data makes it write that header.
    if metadata.exif.is_none() {
        metadata.exif = Some(Exif::from_fields(&[], true)?);
    }
    let mut file = Vec::new();
    super::encode(pixels, &metadata, WebPEncoder::new_lossless(&mut file))?;

    let mut webp = WebP::from_bytes(file.into())?;
    let header = webp.chunk_by_id(CHUNK_VP8X).and_then(|chunk| chunk.content().data());
    let mut header = header.context("the encoder wrote no extended header")?.to_vec();
    header[0] |= HAS_XMP;
    webp.chunks_mut()[0] = RiffChunk::new(CHUNK_VP8X, RiffContent::Data(header.into()));
    webp.chunks_mut().push(RiffChunk::new(CHUNK_XMP, RiffContent::Data(Bytes::copy_from_slice(xmp.bytes()))));
    webp.encoder().write_to(out)?;
    Ok(())
}
