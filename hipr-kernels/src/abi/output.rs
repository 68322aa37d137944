//! How a kernel's `println!` reaches the host.
//!
//! A line is a sequence of 8-byte words: a [`LineHeader`], then items that each start with a [`Tag`] in their low byte.
//! A stream's lines go into one ring buffer, which the host empties as each launch ends.

/// The number of words in a stream's ring, which makes it 1 MiB.
pub const OUTPUT_WORDS: usize = 1 << 17;

/// A stream's ring buffer of printed lines, in mapped host memory.
#[repr(C)]
pub struct Output {
    /// The counters that allocate room in the ring. They are in device memory, because PCIe may not support atomics.
    pub counters: *mut OutputCounters,
    /// The total number of words that the host has read. It zeroes them in the ring before it raises this count.
    pub consumed: u64,
    /// The lines.
    pub words: [u64; OUTPUT_WORDS],
}

/// The counters, in device memory, with which threads allocate room in an [`Output`].
#[repr(C)]
pub struct OutputCounters {
    /// The total number of words that threads have asked for, less those that they gave back because the ring was full.
    pub claimed: u64,
    /// The total number of words that threads have been granted, and so the position at which the next line starts.
    pub granted: u64,
}

/// The first word of a line. It is never 0.
#[derive(Clone, Copy, Debug)]
pub struct LineHeader(pub u64);

impl LineHeader {
    /// Packs the address of the launch's panic record with the line's length in words. The address is below 2^52 and a
    /// multiple of 64, which leaves 18 bits for the length.
    #[inline]
    pub const fn new(record: usize, words: u64) -> Self {
        Self((record as u64) << 12 | words)
    }

    /// The address of the panic record of the launch that printed the line.
    pub const fn record(self) -> usize {
        (self.0 >> 18 << 6) as usize
    }

    /// The line's length in words, including this header.
    pub const fn words(self) -> u64 {
        self.0 % (1 << 18)
    }
}

/// The kind of an item in a line. The tag is the low byte of the item's first word, and the 56 bits above it are the
/// payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    /// UTF-8 in the words that follow. The payload is its length in bytes.
    Text,
    /// A placeholder. The payload is its [`Format`]. One word of width and one of precision follow, and then the value.
    Field,
    /// A signed integer. The payload is its size in bytes, and the value follows in one word or two.
    Signed,
    /// An unsigned integer. The payload is its size in bytes, and the value follows in one word or two.
    Unsigned,
    /// An `f32` or an `f64`. The payload is its size in bytes, and its bits follow in one word.
    Float,
    /// The payload is the bits of an `f16`.
    Half,
    /// The payload is the bits of a `bf16`.
    BrainHalf,
    /// The payload is the value.
    Bool,
    /// The payload is the value.
    Char,
    /// A pointer, whose address is the next word.
    Pointer,
    /// A slice, an array or a vector. The payload is the number of values that follow.
    List,
    /// A tuple. The payload is the number of values that follow.
    Tuple,
    /// An `Option`. The payload is 0 for `None`, or 1 if a value follows.
    Option,
}

impl Tag {
    /// Every tag, at the index of its byte.
    pub const ALL: [Self; 13] = {
        use Tag::*;
        [Text, Field, Signed, Unsigned, Float, Half, BrainHalf, Bool, Char, Pointer, List, Tuple, Option]
    };
}

/// The format specification after the colon of a placeholder, except for its width and precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The character that pads the value.
    pub fill: char,
    /// `<`, `^`, `>`, or a space for the type's own choice.
    pub align: u8,
    /// The letter of the trait, `?` for `Debug`, or a space for `Display`. `x?` is `h`, and `X?` is `H`.
    pub style: u8,
    /// The `+` flag.
    pub sign: bool,
    /// The `#` flag.
    pub alternate: bool,
    /// The `0` flag.
    pub zeros: bool,
}

impl Format {
    /// Packs the format into the payload of a [`Tag::Field`].
    #[inline]
    pub const fn to_bits(self) -> u64 {
        let flags = self.sign as u64 | (self.alternate as u64) << 1 | (self.zeros as u64) << 2;
        (self.fill as u64) << 24 | (self.align as u64) << 16 | (self.style as u64) << 8 | flags
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Option<Self> {
        let [flags, style, align, ..] = bits.to_le_bytes();
        let [sign, alternate, zeros] = [1, 2, 4].map(|flag| flags & flag != 0);
        Some(Self { fill: char::from_u32((bits >> 24) as u32)?, align, style, sign, alternate, zeros })
    }
}
