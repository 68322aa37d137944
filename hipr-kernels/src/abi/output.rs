//! How a kernel's `println!` reaches the host.
//!
//! A line is a row of words: a header, then items that each start with a [`Tag`] in their low byte. A
//! stream's lines go round one ring, which the host empties as each launch ends.

/// The words in a stream's ring: 1 MiB.
pub const OUTPUT_WORDS: usize = 1 << 17;

/// A stream's ring, in mapped host memory.
#[repr(C)]
pub struct Output {
    /// Apart from the ring because PCIe may not carry atomics.
    pub counters: *mut OutputCounters,
    /// How many words the host has ever read. It sets them back to zero before it raises this.
    pub consumed: u64,
    /// The lines.
    pub words: [u64; OUTPUT_WORDS],
}

/// What threads share to find room in an [`Output`], in device memory.
#[repr(C)]
pub struct OutputCounters {
    /// The words ever asked for, less those given back for want of room.
    pub claimed: u64,
    /// The words ever granted, and so where the next line starts.
    pub granted: u64,
}

/// The first word of a line. It is never 0.
#[derive(Clone, Copy, Debug)]
pub struct LineHeader(pub u64);

impl LineHeader {
    /// A record's address is below 2^52 and a multiple of 64, which leaves 18 bits for the length.
    #[inline]
    pub const fn new(record: usize, words: u64) -> Self {
        Self((record as u64) << 12 | words)
    }

    /// The address of the record of the launch that printed the line.
    pub const fn record(self) -> usize {
        (self.0 >> 18 << 6) as usize
    }

    /// The line's length, this word included.
    pub const fn words(self) -> u64 {
        self.0 % (1 << 18)
    }
}

/// What an item of a line is. The 56 bits above the tag are its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    /// UTF-8 in the words that follow. The payload is its length in bytes.
    Text,
    /// A placeholder. The payload is its [`Format`], a word each of width and precision follow, and then a value.
    Field,
    /// The payload is the type's size in bytes, and the value follows in one word or two.
    Signed,
    /// As `Signed`.
    Unsigned,
    /// As `Signed`.
    Float,
    /// The payload is the bits of an `f16`.
    Half,
    /// The payload is the bits of a `bf16`.
    BrainHalf,
    /// The payload is the value.
    Bool,
    /// The payload is the value.
    Char,
    /// The address follows.
    Pointer,
    /// As many values follow as the payload says.
    List,
    /// As `List`.
    Tuple,
    /// As `List`, with no value or one.
    Option,
}

impl Tag {
    /// Every tag, at the index of its byte.
    pub const ALL: [Self; 13] = {
        use Tag::*;
        [Text, Field, Signed, Unsigned, Float, Half, BrainHalf, Bool, Char, Pointer, List, Tuple, Option]
    };
}

/// What stands after the colon of a placeholder, but for its width and precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// What pads the value.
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
    /// The payload of a [`Tag::Field`].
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
