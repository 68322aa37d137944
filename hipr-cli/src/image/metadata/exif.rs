//! EXIF data, which is edited in place.
//!
//! A camera maker's note (`MakerNote`) holds offsets from the start of the EXIF data, which no library can adjust. So
//! the few fields that change are edited in place. The data is rebuilt only to add a field, or when it comes from a
//! TIFF.

use std::io::Cursor;

use anyhow::Result;
use exif::experimental::Writer;
use exif::{Context, Field, In, Tag, Value};
use image::metadata::Orientation;

use super::{Losses, Resolution};

/// The size of one entry of an image file directory (IFD). A directory is a two-byte count, that many entries, and the
/// offset of the next directory. An entry is a tag, a type, a count and a value.
const ENTRY_BYTES: usize = 12;
/// The offset of an entry's type.
const TYPE: usize = 2;
/// The offset of an entry's count of values.
const COUNT: usize = 4;
/// The offset of an entry's value. For a value of more than four bytes, the entry holds the value's offset instead.
const VALUE: usize = 8;

/// The type code of an entry of 16-bit integers.
const SHORT: u32 = 3;
/// The type code of an entry of 32-bit integers.
const LONG: u32 = 4;

/// The bytes of a picture's EXIF data. Any thumbnail has been removed, since it would show the unprocessed picture.
pub struct Exif(Vec<u8>);

/// Makes a field that belongs to the main picture, rather than to a thumbnail.
pub fn field(tag: Tag, value: Value) -> Field {
    Field { tag, ifd_num: In::PRIMARY, value }
}

/// Parses the fields of a TIFF or of EXIF data, and skips any that are damaged.
pub fn parse_fields(bytes: Vec<u8>) -> Result<exif::Exif, exif::Error> {
    exif::Reader::new().continue_on_error(true).read_raw(bytes).or_else(|error| error.distill_partial_result(drop))
}

impl Exif {
    /// Copies a file's EXIF data and removes its thumbnail. Returns `None` if the header or the first directory is
    /// invalid.
    pub fn new(data: &[u8]) -> Option<Self> {
        let data = data.strip_prefix(b"Exif\0\0").unwrap_or(data);
        let mut exif = Self(data.to_vec());
        if !matches!(data, [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..]) {
            return None;
        }
        exif.entries(exif.directory(Context::Tiff)?)?;
        exif.remove_thumbnail();
        Some(exif)
    }

    /// Builds EXIF data from `fields`. An upright orientation is added if they have none, since the first directory
    /// cannot be empty.
    pub fn from_fields(fields: &[Field], little_endian: bool) -> Result<Self> {
        let upright = field(Tag::Orientation, Value::Short(vec![1]));
        let has_orientation = fields.iter().any(|field| field.tag == Tag::Orientation);
        let mut writer = Writer::new();
        let mut data = Cursor::new(Vec::new());
        fields.iter().chain((!has_orientation).then_some(&upright)).for_each(|field| writer.push_field(field));
        writer.write(&mut data, little_endian)?;
        Ok(Self(data.into_inner()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns the main picture's fields that can be written again. If any other field is left out, that is recorded in
    /// `losses`.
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

    /// Whether the EXIF data holds anything other than an orientation, a size and a resolution.
    pub fn describes_more_than_layout(&self) -> bool {
        let others = [Tag::Orientation, Tag::PixelXDimension, Tag::PixelYDimension, Tag::YCbCrPositioning];
        let is_layout = |tag| Resolution::TAGS.contains(tag) || others.contains(tag);
        !self.fields(&mut Losses::default()).iter().all(|field| is_layout(&field.tag))
    }

    pub fn resolution(&self) -> Option<Resolution> {
        Resolution::from_fields(&parse_fields(self.0.clone()).ok()?)
    }

    /// Rebuilds the EXIF data with `resolution` added, unless it already has a resolution.
    pub fn with_resolution(self, resolution: Resolution, losses: &mut Losses) -> Result<Self> {
        if self.resolution().is_some() {
            return Ok(self);
        }
        let mut fields = self.fields(losses);
        fields.retain(|field| !Resolution::TAGS.contains(&field.tag));
        fields.extend(resolution.fields());
        Self::from_fields(&fields, self.is_little_endian())
    }

    /// Returns the picture's orientation, and resets that field to upright.
    pub fn take_orientation(&mut self) -> Orientation {
        let code = self.find(Tag::Orientation).and_then(|entry| self.number(entry));
        self.set_number(Tag::Orientation, 1);
        code.and_then(|code| Orientation::from_exif(code.try_into().ok()?)).unwrap_or(Orientation::NoTransforms)
    }

    /// Swaps the horizontal and vertical resolutions, for a picture whose axes have been swapped.
    pub fn swap_resolutions(&mut self) {
        for (x, y) in [(Tag::XResolution, Tag::YResolution), (Tag::FocalPlaneXResolution, Tag::FocalPlaneYResolution)] {
            if let Some((x, y)) = self.find(x).zip(self.find(y)) {
                (TYPE..ENTRY_BYTES).for_each(|byte| self.0.swap(x + byte, y + byte));
            }
        }
    }

    /// Sets those fields for the width and the height that are present.
    pub fn set_size(&mut self, width: u32, height: u32) {
        [Tag::ImageWidth, Tag::PixelXDimension].into_iter().for_each(|tag| self.set_number(tag, width));
        [Tag::ImageLength, Tag::PixelYDimension].into_iter().for_each(|tag| self.set_number(tag, height));
    }

    /// Removes the fields that give the subject's coordinates.
    pub fn remove_positions(&mut self) {
        [Tag::SubjectArea, Tag::SubjectLocation].into_iter().for_each(|tag| _ = self.remove(tag));
    }

    /// Marks the colour space as uncalibrated, and removes the fields that describe it.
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

    /// Reads the integer of `len` bytes at `offset`, in the data's own byte order. Returns `None` if it is out of
    /// bounds.
    fn read(&self, offset: usize, len: usize) -> Option<u32> {
        let bytes = self.0.get(offset..offset + len)?.iter();
        let append = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
        Some(if self.is_little_endian() { bytes.rev().fold(0, append) } else { bytes.fold(0, append) })
    }

    /// Overwrites the integer of `len` bytes at `offset`, in the data's own byte order. Panics if it is out of bounds.
    fn write(&mut self, offset: usize, len: usize, number: u32) {
        let bytes =
            if self.is_little_endian() { &number.to_le_bytes()[..len] } else { &number.to_be_bytes()[4 - len..] };
        self.0[offset..offset + len].copy_from_slice(bytes);
    }

    /// Returns the offset of the directory that holds the tags of `context`.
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

    /// Returns the range of bytes that a directory's entries occupy, if it lies within the EXIF data.
    fn entries(&self, directory: usize) -> Option<std::ops::Range<usize>> {
        let end = directory + 2 + self.read(directory, 2)? as usize * ENTRY_BYTES;
        (end <= self.0.len()).then_some(directory + 2..end)
    }

    /// Returns the offset of a tag's entry, in the directory that the tag belongs to.
    fn find(&self, tag: Tag) -> Option<usize> {
        self.find_in(self.directory(tag.context())?, tag)
    }

    fn find_in(&self, directory: usize, tag: Tag) -> Option<usize> {
        self.entries(directory)?.step_by(ENTRY_BYTES).find(|&entry| self.read(entry, 2) == Some(tag.number().into()))
    }

    /// Reads the value of the entry at offset `entry`, if that is a single `SHORT` or `LONG`.
    fn number(&self, entry: usize) -> Option<u32> {
        match (self.read(entry + TYPE, 2)?, self.read(entry + COUNT, 4)?) {
            (SHORT, 1) => self.read(entry + VALUE, 2),
            (LONG, 1) => self.read(entry + VALUE, 4),
            _ => None,
        }
    }

    /// Sets a field to a single integer. Does nothing if the field is absent.
    fn set_number(&mut self, tag: Tag, number: u32) {
        let Some(entry) = self.find(tag) else { return };
        let (kind, len) = if number <= u16::MAX.into() { (SHORT, 2) } else { (LONG, 4) };
        self.write(entry + TYPE, 2, kind);
        self.write(entry + COUNT, 4, 1);
        self.write(entry + VALUE, 4, 0);
        self.write(entry + VALUE, len, number);
    }

    /// Removes a tag's entry from its directory. Returns `None` if there is no such entry.
    fn remove(&mut self, tag: Tag) -> Option<()> {
        let directory = self.directory(tag.context())?;
        let entry = self.find(tag)?;
        let entries = self.entries(directory)?;
        // The offset of the next directory moves up with the later entries.
        let end = self.0.len().min(entries.end + 4);
        self.0.copy_within(entry + ENTRY_BYTES..end, entry);
        self.write(directory, 2, (entries.len() / ENTRY_BYTES - 1) as u32);
        Some(())
    }
}
