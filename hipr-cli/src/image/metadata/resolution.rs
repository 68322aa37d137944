//! A picture's resolution: its pixels per unit of length.

use exif::{Field, In, Rational, Tag, Value};

use super::field;

/// The density of pixels along x and y.
#[derive(Clone, Copy, PartialEq)]
pub struct Resolution {
    sides: [f64; 2],
    /// The length of the unit, in inches. With no unit, `sides` is only the aspect ratio of a pixel.
    unit: Option<f64>,
}

impl Resolution {
    pub const INCH: f64 = 1.0;
    pub const CENTIMETRE: f64 = 1.0 / 2.54;
    pub const METRE: f64 = 100.0 / 2.54;

    /// The fields that hold a resolution in a TIFF and in EXIF data.
    pub const TAGS: [Tag; 3] = [Tag::XResolution, Tag::YResolution, Tag::ResolutionUnit];

    /// Returns `None` for the values that files use to mean "no resolution": zeros, and square pixels with no unit.
    pub fn new(sides: [f64; 2], unit: Option<f64>) -> Option<Self> {
        let is_valid = sides.iter().all(|side| side.is_finite() && *side > 0.0);
        (is_valid && (unit.is_some() || sides[0] != sides[1])).then_some(Self { sides, unit })
    }

    /// Reads the resolution from the [`TAGS`](Self::TAGS) of a TIFF or of EXIF data.
    pub fn from_fields(fields: &exif::Exif) -> Option<Self> {
        let value = |tag| fields.get_field(tag, In::PRIMARY).map(|field| &field.value);
        let side = |tag| match value(tag)? {
            Value::Rational(ratios) => ratios.first().map(Rational::to_f64),
            other => other.get_uint(0).map(f64::from),
        };
        let unit = match value(Tag::ResolutionUnit).and_then(|unit| unit.get_uint(0)) {
            Some(1) => None,
            Some(3) => Some(Self::CENTIMETRE),
            _ => Some(Self::INCH),
        };
        Self::new([side(Tag::XResolution)?, side(Tag::YResolution)?], unit)
    }

    /// Returns the resolution as one field for each of [`TAGS`](Self::TAGS).
    pub fn fields(self) -> [Field; 3] {
        let (code, length) = match self.unit {
            None => (1, Self::INCH),
            Some(Self::CENTIMETRE) => (3, Self::CENTIMETRE),
            Some(_) => (2, Self::INCH),
        };
        let [x, y] = self.per(length).map(|side| {
            let denom = if side.fract() == 0.0 { 1 } else { (f64::from(u32::MAX) / side).clamp(1.0, 10_000.0) as u32 };
            Value::Rational(vec![Rational { num: (side * f64::from(denom)).round() as u32, denom }])
        });
        [field(Tag::XResolution, x), field(Tag::YResolution, y), field(Tag::ResolutionUnit, Value::Short(vec![code]))]
    }

    /// Whether the resolution has a unit of length, rather than being only an aspect ratio.
    pub fn is_absolute(self) -> bool {
        self.unit.is_some()
    }

    /// Returns the number of pixels in `length` inches along x and y. With no unit, only the ratio of the two has
    /// meaning.
    pub fn per(self, length: f64) -> [f64; 2] {
        self.sides.map(|side| side * self.unit.map_or(1.0, |unit| length / unit))
    }

    pub fn transposed(mut self) -> Self {
        self.sides.reverse();
        self
    }
}
