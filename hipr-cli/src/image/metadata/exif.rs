//! EXIF data, corrected where it lies.
//!
//! A camera maker's note holds offsets from the start of the block, which no library can adjust. So the few fields that
//! change are edited in place, and the block is built anew only to add a field or to come from a TIFF.

use std::io::Cursor;

use anyhow::Result;
use exif::experimental::Writer;
use exif::{Context, Field, In, Tag, Value};
use image::metadata::Orientation;

use super::{Losses, Resolution};

/// A directory is a count of two bytes, its entries, and the offset of the next directory. An entry has a tag, a type,
/// a count and a value or its offset, which start at these bytes.
const ENTRY_BYTES: usize = 12;
const TYPE: usize = 2;
const COUNT: usize = 4;
const VALUE: usize = 8;

/// Types of an entry.
const SHORT: u32 = 3;
const LONG: u32 = 4;

/// A block of EXIF data with no thumbnail, which would show the picture as it was.
pub struct Exif(Vec<u8>);

/// A field of the main picture.
pub fn field(tag: Tag, value: Value) -> Field {
    Field { tag, ifd_num: In::PRIMARY, value }
}

/// Reads the fields of a TIFF or of EXIF data, passing over any that are damaged.
pub fn parse_fields(bytes: Vec<u8>) -> Result<exif::Exif, exif::Error> {
    exif::Reader::new().continue_on_error(true).read_raw(bytes).or_else(|error| error.distill_partial_result(drop))
}

impl Exif {
    /// Gives `None` if the block has no first directory.
    pub fn new(block: &[u8]) -> Option<Self> {
        let block = block.strip_prefix(b"Exif\0\0").unwrap_or(block);
        let mut exif = Self(block.to_vec());
        if !matches!(block, [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..]) {
            return None;
        }
        exif.entries(exif.directory(Context::Tiff)?)?;
        exif.remove_thumbnail();
        Some(exif)
    }

    /// Builds a block. It gains an orientation if it has none, since the first directory cannot be empty.
    pub fn from_fields(fields: &[Field], little_endian: bool) -> Result<Self> {
        let upright = field(Tag::Orientation, Value::Short(vec![1]));
        let has_orientation = fields.iter().any(|field| field.tag == Tag::Orientation);
        let (mut writer, mut block) = (Writer::new(), Cursor::new(Vec::new()));
        fields.iter().chain((!has_orientation).then_some(&upright)).for_each(|field| writer.push_field(field));
        writer.write(&mut block, little_endian)?;
        Ok(Self(block.into_inner()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The fields that can be written again.
    pub fn fields(&self, losses: &mut Losses) -> Vec<Field> {
        let parsed = parse_fields(self.0.clone());
        let mut fields: Vec<Field> = parsed.iter().flat_map(exif::Exif::fields).cloned().collect();
        fields.retain(|field| field.ifd_num == In::PRIMARY && !matches!(field.value, Value::Unknown(..)));
        let is_whole = exif::Reader::new().read_raw(self.0.clone()).is_ok_and(|all| all.fields().len() == fields.len());
        if !is_whole {
            losses.minor("some of its EXIF fields, which are damaged");
        }
        fields
    }

    /// Whether it has anything but an orientation, a size and a resolution.
    pub fn describes_more_than_layout(&self) -> bool {
        let others = [Tag::Orientation, Tag::PixelXDimension, Tag::PixelYDimension, Tag::YCbCrPositioning];
        let is_layout = |tag| Resolution::TAGS.contains(tag) || others.contains(tag);
        !self.fields(&mut Losses::default()).iter().all(|field| is_layout(&field.tag))
    }

    pub fn resolution(&self) -> Option<Resolution> {
        Resolution::from_fields(&parse_fields(self.0.clone()).ok()?)
    }

    /// Adds a resolution, unless there is one.
    pub fn with_resolution(self, resolution: Resolution, losses: &mut Losses) -> Result<Self> {
        if self.resolution().is_some() {
            return Ok(self);
        }
        let mut fields = self.fields(losses);
        fields.retain(|field| !Resolution::TAGS.contains(&field.tag));
        fields.extend(resolution.fields());
        Self::from_fields(&fields, self.is_little_endian())
    }

    /// Gives the orientation, and leaves that of an upright picture.
    pub fn take_orientation(&mut self) -> Orientation {
        let code = self.find(Tag::Orientation).and_then(|entry| self.number(entry));
        self.set_number(Tag::Orientation, 1);
        code.and_then(|code| Orientation::from_exif(code.try_into().ok()?)).unwrap_or(Orientation::NoTransforms)
    }

    pub fn swap_resolutions(&mut self) {
        for (x, y) in [(Tag::XResolution, Tag::YResolution), (Tag::FocalPlaneXResolution, Tag::FocalPlaneYResolution)] {
            if let Some((x, y)) = self.find(x).zip(self.find(y)) {
                (TYPE..ENTRY_BYTES).for_each(|byte| self.0.swap(x + byte, y + byte));
            }
        }
    }

    pub fn set_size(&mut self, width: u32, height: u32) {
        [Tag::ImageWidth, Tag::PixelXDimension].into_iter().for_each(|tag| self.set_number(tag, width));
        [Tag::ImageLength, Tag::PixelYDimension].into_iter().for_each(|tag| self.set_number(tag, height));
    }

    /// Removes the fields that give the subject's coordinates.
    pub fn remove_positions(&mut self) {
        [Tag::SubjectArea, Tag::SubjectLocation].into_iter().for_each(|tag| _ = self.remove(tag));
    }

    pub fn remove_colour_space(&mut self) {
        const UNCALIBRATED: u32 = 0xffff;
        self.set_number(Tag::ColorSpace, UNCALIBRATED);
        let colorimetry = [Tag::WhitePoint, Tag::PrimaryChromaticities, Tag::TransferFunction, Tag::Gamma];
        colorimetry.into_iter().chain([Tag::InteroperabilityIndex]).for_each(|tag| _ = self.remove(tag));
    }

    /// Unlinks the second directory, which is the thumbnail's, and erases the thumbnail.
    fn remove_thumbnail(&mut self) -> Option<()> {
        let link = self.entries(self.directory(Context::Tiff)?)?.end;
        let second = self.read(link, 4).filter(|&offset| offset != 0)? as usize;
        let number = |tag| self.number(self.find_in(second, tag)?).map(|number| number as usize);
        let places =
            [(Tag::JPEGInterchangeFormat, Tag::JPEGInterchangeFormatLength), (Tag::StripOffsets, Tag::StripByteCounts)];
        let place = places.into_iter().find_map(|(start, len)| number(start).zip(number(len)));
        self.write(link, 4, 0);
        let (start, len) = place.filter(|&(start, _)| start > link)?;
        match self.0.get_mut(start..start + len) {
            Some(thumbnail) => thumbnail.fill(0),
            None => self.0.truncate(start),
        }
        if start + len == self.0.len() {
            self.0.truncate(start);
        }
        Some(())
    }

    fn is_little_endian(&self) -> bool {
        self.0[0] == b'I'
    }

    /// The integer of `len` bytes at `offset`.
    fn read(&self, offset: usize, len: usize) -> Option<u32> {
        let bytes = self.0.get(offset..offset + len)?.iter();
        let append = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
        Some(if self.is_little_endian() { bytes.rev().fold(0, append) } else { bytes.fold(0, append) })
    }

    /// Overwrites an integer that [`read`](Self::read) has found.
    fn write(&mut self, offset: usize, len: usize, number: u32) {
        let bytes =
            if self.is_little_endian() { &number.to_le_bytes()[..len] } else { &number.to_be_bytes()[4 - len..] };
        self.0[offset..offset + len].copy_from_slice(bytes);
    }

    fn directory(&self, context: Context) -> Option<usize> {
        let offset = match context {
            Context::Tiff => self.read(4, 4),
            Context::Exif => self.read(self.find(Tag::ExifIFDPointer)? + VALUE, 4),
            Context::Interop => self.read(self.find(Tag::InteropIFDPointer)? + VALUE, 4),
            _ => None,
        };
        // A directory cannot overlap the header.
        offset.filter(|&offset| offset >= 8).map(|offset| offset as usize)
    }

    /// The bytes of a directory's entries, if they are all within the block.
    fn entries(&self, directory: usize) -> Option<std::ops::Range<usize>> {
        let end = directory + 2 + self.read(directory, 2)? as usize * ENTRY_BYTES;
        (end <= self.0.len()).then_some(directory + 2..end)
    }

    /// The offset of a tag's entry.
    fn find(&self, tag: Tag) -> Option<usize> {
        self.find_in(self.directory(tag.context())?, tag)
    }

    fn find_in(&self, directory: usize, tag: Tag) -> Option<usize> {
        self.entries(directory)?.step_by(ENTRY_BYTES).find(|&entry| self.read(entry, 2) == Some(tag.number().into()))
    }

    /// The value of an entry that holds one integer.
    fn number(&self, entry: usize) -> Option<u32> {
        match (self.read(entry + TYPE, 2)?, self.read(entry + COUNT, 4)?) {
            (SHORT, 1) => self.read(entry + VALUE, 2),
            (LONG, 1) => self.read(entry + VALUE, 4),
            _ => None,
        }
    }

    /// Gives a field one integer, if the field is there.
    fn set_number(&mut self, tag: Tag, number: u32) {
        let Some(entry) = self.find(tag) else { return };
        let (kind, len) = if number <= u16::MAX.into() { (SHORT, 2) } else { (LONG, 4) };
        self.write(entry + TYPE, 2, kind);
        self.write(entry + COUNT, 4, 1);
        self.write(entry + VALUE, 4, 0);
        self.write(entry + VALUE, len, number);
    }

    fn remove(&mut self, tag: Tag) -> Option<()> {
        let (directory, entry) = (self.directory(tag.context())?, self.find(tag)?);
        let entries = self.entries(directory)?;
        // The offset of the next directory moves up with the later entries.
        let end = self.0.len().min(entries.end + 4);
        self.0.copy_within(entry + ENTRY_BYTES..end, entry);
        self.write(directory, 2, (entries.len() / ENTRY_BYTES - 1) as u32);
        Some(())
    }
}
