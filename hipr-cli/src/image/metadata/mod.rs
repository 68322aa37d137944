//! A picture's metadata, in a form that every format's reader and writer shares.

mod colour;
mod exif;
mod losses;
mod resolution;
mod xmp;

use anyhow::Result;
pub use colour::Colour;
use image::metadata::Orientation;
use img_parts::png::PngChunk;
pub use losses::Losses;
pub use resolution::Resolution;
pub use xmp::Xmp;

pub use self::exif::{Exif, field, parse_fields};

/// Everything that a file says about its pixels, and that is carried over to the result.
#[derive(Default)]
pub struct Metadata {
    pub colour: Colour,
    /// The resolution in the format's own header. The EXIF data may have one too.
    pub resolution: Option<Resolution>,
    pub exif: Option<Exif>,
    pub xmp: Option<Xmp>,
    pub png_text: Vec<PngChunk>,
    pub jpeg_comments: Vec<Vec<u8>>,
    /// Whether the file's colours are multiplied by its alpha.
    pub is_premultiplied: bool,
}

impl Metadata {
    /// Stores a file's EXIF data, or records its loss if it is damaged.
    pub fn set_exif(&mut self, data: &[u8], losses: &mut Losses) {
        self.exif = Exif::new(data);
        if self.exif.is_none() {
            losses.minor("its EXIF data, which is damaged");
        }
    }

    /// Returns the rotation or flip that makes the pixels upright, and updates the metadata to describe the upright
    /// pixels. The caller must apply it to the pixels.
    pub fn turn_upright(&mut self) -> Orientation {
        use Orientation::{NoTransforms, Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};

        let Some(exif) = &mut self.exif else { return NoTransforms };
        let orientation = exif.take_orientation();
        if orientation != NoTransforms {
            exif.remove_positions();
        }
        if matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
            exif.swap_resolutions();
            self.resolution = self.resolution.map(Resolution::transposed);
        }
        orientation
    }

    /// Removes the EXIF fields that locate the subject in the picture, for an operation that moves pixels.
    pub fn remove_positions(&mut self) {
        self.exif.iter_mut().for_each(Exif::remove_positions);
    }

    /// Removes the colour space, for an operation after which the pixel values no longer represent the same colours.
    pub fn remove_colour(&mut self) {
        self.colour = Colour::default();
        self.exif.iter_mut().for_each(Exif::remove_colour_space);
    }

    /// Sets the width and the height in the EXIF data to those of the result.
    pub fn set_size(&mut self, width: u32, height: u32) {
        self.exif.iter_mut().for_each(|exif| exif.set_size(width, height));
    }

    /// Puts the resolution in the EXIF data, for a format whose header cannot hold it.
    pub fn move_resolution_to_exif(&mut self, losses: &mut Losses) -> Result<()> {
        let Some(resolution) = self.resolution.take() else { return Ok(()) };
        self.exif = Some(match self.exif.take() {
            Some(exif) => exif.with_resolution(resolution, losses)?,
            None => Exif::from_fields(&resolution.fields(), true)?,
        });
        Ok(())
    }
}
