//! Reads and writes the metadata in a TIFF's fields. EXIF data has the same structure, so one library handles both.

use std::io::{Cursor, Write};

use anyhow::{Result, ensure};
use exif::experimental::Writer;
use exif::{Context, Field, In, Tag, Value};
use image::codecs::tiff::TiffEncoder;
use image::{DynamicImage, ImageDecoder};
use img_parts::Bytes;

use crate::image::metadata::{Exif, Losses, Metadata, Resolution, Xmp, field, parse_fields};

const SUBFILE_TYPE: Tag = Tag(Context::Tiff, 254);
const SUB_PICTURES: Tag = Tag(Context::Tiff, 330);
const EXTRA_SAMPLES: Tag = Tag(Context::Tiff, 338);
const XMP: Tag = Tag(Context::Tiff, 700);
const PROFILE: Tag = Tag(Context::Tiff, 34675);

/// The bit of [`SUBFILE_TYPE`] that marks a smaller copy of another page.
const IS_REDUCED: u32 = 1;
/// Values of [`EXTRA_SAMPLES`].
const PREMULTIPLIED_ALPHA: u16 = 1;
const STRAIGHT_ALPHA: u16 = 2;

/// Whether a field describes how the pixels are stored. The encoder writes such fields itself, so they are not copied.
fn is_storage(tag: Tag) -> bool {
    matches!(
        tag,
        Tag(Context::Tiff, 254..=266 | 273 | 277..=281 | 284 | 292 | 293 | 297 | 317 | 320..=341 | 347 | 512..=532)
    )
}

/// Whether a field is still true after any operation, and so is copied. Such fields are those in the EXIF and GPS
/// directories, and names, dates, ratings and colorimetry.
fn is_descriptive(tag: Tag) -> bool {
    let Tag(Context::Tiff, number) = tag else { return true };
    matches!(number, 269..=272 | 274 | 285 | 301 | 305 | 306 | 315 | 316 | 318 | 319 | 18246 | 18249 | 33432 | 40091..=40095)
}

/// Whether the file is an ImageJ stack of several pages. Counting directories does not show this, since a stack may
/// have a directory for its first page only.
fn is_stack(tiff: &exif::Exif) -> bool {
    let Some(Value::Ascii(texts)) = tiff.get_field(Tag::ImageDescription, In::PRIMARY).map(|field| &field.value) else {
        return false;
    };
    let mut lines =
        texts.iter().filter(|text| text.starts_with(b"ImageJ=")).flat_map(|text| text.split(|&byte| byte == b'\n'));
    lines.any(|line| line.starts_with(b"images=") && line != b"images=1")
}

/// Reads the metadata in a TIFF's fields, and records in `losses` what cannot be kept.
///
/// Fails if the file has several full-size pages, or if its first page is only a preview.
pub fn read(file: Bytes, decoder: &mut impl ImageDecoder, metadata: &mut Metadata, losses: &mut Losses) -> Result<()> {
    let tiff = parse_fields(file.to_vec())?;
    let number = |tag, page| tiff.get_field(tag, page).and_then(|field| field.value.get_uint(0));
    let pages = tiff.fields().filter(|field| field.tag == Tag::ImageWidth).map(|field| field.ifd_num);
    let is_full_size = |page: In| number(SUBFILE_TYPE, page).is_none_or(|kind| kind & IS_REDUCED == 0);
    let is_single = pages.filter(|&page| page != In::PRIMARY).all(|page| !is_full_size(page));
    ensure!(is_single && !is_stack(&tiff), "it has several pages, and only one picture can be filtered");
    ensure!(is_full_size(In::PRIMARY), "its first page is only a preview, as in a camera's raw file");
    let channels = decoder.original_color_type().channel_count().into();
    if number(Tag::SamplesPerPixel, In::PRIMARY) > Some(channels) {
        losses.major("its extra channels");
    }
    metadata.is_premultiplied = number(EXTRA_SAMPLES, In::PRIMARY) == Some(PREMULTIPLIED_ALPHA.into());
    metadata.resolution = Resolution::from_fields(&tiff);

    let mut kept = Vec::new();
    for field in tiff.fields().filter(|field| field.ifd_num == In::PRIMARY) {
        match (field.tag, &field.value) {
            (XMP, Value::Byte(bytes) | Value::Undefined(bytes, _)) => metadata.xmp = Some(Xmp::new(bytes.clone())),
            // The profile is read here because the decoder ignores one that is larger than the pixels.
            (PROFILE, Value::Byte(bytes) | Value::Undefined(bytes, _)) => metadata.colour.profile = Some(bytes.clone()),
            (SUB_PICTURES, _) => losses.minor("the pictures in its SubIFDs"),
            (tag, _) if is_storage(tag) || Resolution::TAGS.contains(&tag) => {}
            (tag, value) if is_descriptive(tag) && !matches!(value, Value::Unknown(..)) => kept.push(field.clone()),
            (tag, _) => losses.minor(format!("its TIFF field {}", tag.number())),
        }
    }
    if !kept.is_empty() {
        kept.extend(metadata.resolution.into_iter().flat_map(Resolution::fields));
        metadata.exif = Some(Exif::from_fields(&kept, tiff.little_endian())?);
    }
    Ok(())
}

/// Encodes a TIFF with its metadata as fields.
pub fn write(pixels: DynamicImage, metadata: Metadata, out: &mut impl Write, losses: &mut Losses) -> Result<()> {
    let mut fields = metadata.exif.map(|exif| exif.fields(losses)).unwrap_or_default();
    fields.retain(|field| !is_storage(field.tag));
    let mut set = |new: Field| {
        fields.retain(|field| field.tag != new.tag);
        fields.push(new);
    };
    metadata.resolution.into_iter().flat_map(Resolution::fields).for_each(&mut set);
    metadata.colour.profile.into_iter().for_each(|profile| set(field(PROFILE, Value::Undefined(profile, 0))));
    metadata.xmp.into_iter().for_each(|xmp| set(field(XMP, Value::Byte(xmp.bytes().to_vec()))));
    if pixels.has_alpha() {
        set(field(EXTRA_SAMPLES, Value::Short(vec![STRAIGHT_ALPHA])));
    }

    // The `image` crate's encoder accepts no extra fields, so its output is parsed and written again with them.
    let room = pixels.as_bytes().len() + (1 << 20);
    let mut plain = Cursor::new(Vec::with_capacity(room));
    pixels.write_with_encoder(TiffEncoder::new(&mut plain))?;
    drop(pixels);
    let plain = parse_fields(plain.into_inner())?;
    let numbers =
        |tag| plain.get_field(tag, In::PRIMARY).and_then(|field| field.value.iter_uint()).into_iter().flatten();
    let strips = numbers(Tag::StripOffsets).zip(numbers(Tag::StripByteCounts));
    let strips: Vec<_> = strips.map(|(start, len)| &plain.buf()[start as usize..][..len as usize]).collect();

    let mut writer = Writer::new();
    let is_given = |tag: Tag| fields.iter().any(|field| field.tag == tag);
    let has_resolution = is_given(Tag::XResolution);
    let is_replaced = |tag: Tag| is_given(tag) || has_resolution && Resolution::TAGS.contains(&tag);
    plain.fields().filter(|field| !is_replaced(field.tag)).chain(&fields).for_each(|field| writer.push_field(field));
    writer.set_strips(&strips, In::PRIMARY);
    let mut file = Cursor::new(Vec::with_capacity(room));
    writer.write(&mut file, plain.little_endian())?;
    Ok(out.write_all(file.get_ref())?)
}
