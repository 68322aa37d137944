//! The hardware's image descriptor: written by the driver, and read by the image instructions.
//!
//! Real arrays are tiled. These are laid out row by row, which a kernel cannot tell.

use crate::error::{Fault, Faulty};
use crate::processor::Generation;

/// Rows are padded to a multiple of this many texels.
const PITCH: u32 = 16;

/// Numbered as in a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Line = 8,
    Plane = 9,
    Volume = 10,
    Lines = 12,
    Planes = 13,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Texel {
    pub channels: usize,
    pub channel_bytes: usize,
    pub number: Number,
}

/// Channels and their bytes; then CDNA's data format, and the unsigned format of RDNA 2 and of its successors.
const FORMATS: [(usize, usize, [u32; 3]); 9] = [
    (1, 1, [1, 5, 5]),
    (1, 2, [2, 11, 11]),
    (2, 1, [3, 18, 18]),
    (1, 4, [4, 20, 20]),
    (2, 2, [5, 27, 27]),
    (4, 1, [10, 60, 46]),
    (2, 4, [11, 62, 48]),
    (4, 2, [12, 69, 55]),
    (4, 4, [14, 75, 61]),
];

impl Texel {
    /// Every texel that an array can hold.
    pub fn all() -> impl Iterator<Item = Self> {
        let each = |(channels, channel_bytes, _)| {
            [Number::Unsigned, Number::Signed, Number::Float].map(|number| Self { channels, channel_bytes, number })
        };
        FORMATS.into_iter().flat_map(each).filter(|texel| (texel.channel_bytes, texel.number) != (1, Number::Float))
    }

    pub fn bytes(self) -> usize {
        self.channels * self.channel_bytes
    }

    fn format(self, generation: Generation) -> u32 {
        let row = FORMATS.iter().find(|row| (row.0, row.1) == (self.channels, self.channel_bytes));
        let [cdna, rdna2, later] = row.map_or([0; 3], |row| row.2);
        match generation {
            Generation::Cdna2 | Generation::Cdna3 => cdna | [4, 5, 7][self.number as usize] << 6,
            Generation::Rdna2 => rdna2 + self.number as u32,
            Generation::Rdna3 | Generation::Rdna4 => later + self.number as u32,
        }
    }
}

/// Where a field starts among a descriptor's 256 bits, and its width.
type Field = (usize, usize);

const BASE: Field = (0, 40);
const SELECTORS: Field = (96, 12);
const BORDER_SWIZZLE: Field = (121, 3);
const SHAPE: Field = (124, 4);
const RESOURCE_LEVEL: Field = (95, 1);

/// The fields for the format, then the width, the height and the depth, each less one.
fn fields(generation: Generation) -> (Field, [Field; 3]) {
    match generation {
        Generation::Cdna2 | Generation::Cdna3 => ((52, 10), [(64, 14), (78, 14), (128, 13)]),
        Generation::Rdna2 => ((52, 9), [(62, 14), (78, 14), (128, 14)]),
        Generation::Rdna3 => ((52, 8), [(62, 14), (78, 14), (128, 14)]),
        Generation::Rdna4 => ((49, 8), [(62, 16), (78, 16), (128, 14)]),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    pub base: u64,
    pub shape: Shape,
    pub texel: Texel,
    /// The width, the height, and the depth or number of layers. An axis that the shape lacks is 1.
    pub extent: [u32; 3],
}

impl Image {
    fn is_flat(&self) -> bool {
        matches!(self.shape, Shape::Line | Shape::Plane)
    }

    /// The bytes from one row to the next.
    pub fn pitch(&self) -> usize {
        self.extent[0].next_multiple_of(PITCH) as usize * self.texel.bytes()
    }

    pub fn encode(&self, generation: Generation) -> [u32; 8] {
        let mut words = [0; 8];
        let mut set = |(start, width): Field, value: u64| {
            (0..width).for_each(|bit| words[(start + bit) / 32] |= ((value >> bit & 1) as u32) << ((start + bit) % 32));
        };
        let (format, axes) = fields(generation);
        let mut extent = self.extent;
        if self.is_flat() && !generation.is_cdna() {
            extent[2] = extent[0].next_multiple_of(PITCH);
        }
        axes.into_iter().zip(extent).for_each(|(field, size)| set(field, u64::from(size - 1)));
        set(BASE, self.base >> 8);
        set(format, self.texel.format(generation).into());
        // A missing channel reads as zero, but alpha as one.
        set(SELECTORS, [0o1004, 0o1054, 0o7654][self.texel.channels / 2]);
        set(BORDER_SWIZZLE, (self.texel.channels == 1 && !generation.is_cdna()).into());
        set(SHAPE, self.shape as u64);
        set(RESOURCE_LEVEL, (generation == Generation::Rdna2).into());
        words
    }

    pub fn decode(generation: Generation, words: [u32; 8]) -> Option<Self> {
        let get = |(start, width): Field| {
            (u64::from(words[start / 32]) | u64::from(words[start / 32 + 1]) << 32) >> (start % 32) & ((1 << width) - 1)
        };
        let (format, axes) = fields(generation);
        let shapes = [Shape::Line, Shape::Plane, Shape::Volume, Shape::Lines, Shape::Planes];
        let mut image = Self {
            base: get(BASE) << 8,
            shape: shapes.into_iter().find(|&shape| shape as u64 == get(SHAPE))?,
            texel: Texel::all().find(|texel| u64::from(texel.format(generation)) == get(format))?,
            extent: axes.map(|field| get(field) as u32 + 1),
        };
        if image.is_flat() {
            image.extent[2] = 1;
        }
        Some(image)
    }

    /// The address of a texel. What hardware does outside the image is unconfirmed, so that is a fault.
    pub fn address(&self, coordinate: impl Fn(usize) -> u32) -> Faulty<u64> {
        let position @ [x, y, z] = match self.shape {
            Shape::Line => [coordinate(0), 0, 0],
            Shape::Plane => [coordinate(0), coordinate(1), 0],
            Shape::Lines => [coordinate(0), 0, coordinate(1)],
            Shape::Volume | Shape::Planes => [0, 1, 2].map(coordinate),
        };
        if position.iter().zip(&self.extent).any(|(at, size)| at >= size) {
            return Err(Fault::address(format!("reaches texel {position:?} of an image of {:?}", self.extent)));
        }
        let row = u64::from(z) * u64::from(self.extent[1]) + u64::from(y);
        Ok(self.base + row * self.pitch() as u64 + u64::from(x) * self.texel.bytes() as u64)
    }
}
