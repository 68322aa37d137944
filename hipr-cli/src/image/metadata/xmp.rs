//! XMP, which holds captions, keywords, ratings and rights.

use std::ops::Range;

use memchr::{memchr, memmem};

/// The XMP properties that describe the old pixels or parts of the old file, and so would be wrong in a result. They
/// are named with their namespaces' customary prefixes.
const STALE: [&str; 17] = [
    "tiff:Orientation",
    "tiff:ImageWidth",
    "tiff:ImageLength",
    "tiff:XResolution",
    "tiff:YResolution",
    "exif:PixelXDimension",
    "exif:PixelYDimension",
    "photoshop:ColorMode",
    "photoshop:ICCProfile",
    "xmp:Thumbnails",
    "xap:Thumbnails",
    "xmpNote:HasExtendedXMP",
    "Container:Directory",
    "hdrgm:Version",
    "GCamera:MotionPhoto",
    "Camera:MotionPhoto",
    "GCamera:MicroVideo",
];

/// An XMP packet without its [`STALE`] properties.
pub struct Xmp(Vec<u8>);

impl Xmp {
    pub fn new(mut packet: Vec<u8>) -> Self {
        for name in STALE {
            while let Some(property) = attribute(&packet, name).or_else(|| element(&packet, name)) {
                packet.drain(property);
            }
        }
        Self(packet)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Returns the byte range of the first XML attribute `name="value"` in `packet`.
fn attribute(packet: &[u8], name: &str) -> Option<Range<usize>> {
    let prefix = format!("{name}=");
    let start =
        memmem::find_iter(packet, &prefix).find(|&at| packet[..at].last().is_some_and(u8::is_ascii_whitespace))?;
    let (&quote, value) = packet[start + prefix.len()..].split_first().filter(|(quote, _)| b"\"'".contains(quote))?;
    Some(start..start + prefix.len() + memchr(quote, value)? + 2)
}

/// Returns the byte range of the first XML element `<name>value</name>` in `packet`.
fn element(packet: &[u8], name: &str) -> Option<Range<usize>> {
    let start = memmem::find(packet, format!("<{name}>").as_bytes())?;
    let close = format!("</{name}>");
    Some(start..start + memmem::find(&packet[start..], close.as_bytes())? + close.len())
}
