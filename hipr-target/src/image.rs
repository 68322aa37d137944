//! The format of the GPU code that a program embeds. The compiler writes it, and the runtime and `hipr inspect` read it.

use core::fmt::{self, Display, Formatter};

use crate::Target;

const NAME_BYTES: usize = 16;
const NAME_END: usize = Image::MAGIC.len() + NAME_BYTES;
const HEADER_BYTES: usize = NAME_END + size_of::<u64>();

/// One module's kernels, compiled for one target.
///
/// In a program it is a header of 32 bytes and then the code. The header is [`MAGIC`](Self::MAGIC), the target's name
/// padded with NULs to 16 bytes, and the code's length as a little-endian `u64`.
///
/// ```
/// use hipr_target::{Image, Target};
///
/// let image = Image { target: Target::named("sm_75").unwrap(), code: b".version 7.8" };
/// let embedded = [&image.header()[..], image.code, b"whatever follows"].concat();
/// assert!(embedded.starts_with(b"hiprimg1sm_75\0"));
/// assert_eq!(Image::read(&embedded), Ok(image));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image<'a> {
    /// The processor that the code is for.
    pub target: Target,
    /// An AMD code object, or PTX.
    pub code: &'a [u8],
}

/// Why some bytes do not start with an [`Image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageError {
    /// There is no header that names a target. A program that reads images holds the magic number by itself, too.
    NoHeader,
    /// The header claims more bytes of code than follow it.
    Truncated {
        /// The target that the header names.
        target: Target,
        /// The length in the header.
        claimed: u64,
        /// The bytes after the header.
        present: usize,
    },
}

impl<'a> Image<'a> {
    /// What every header starts with. A search for this finds the images in a program's file.
    pub const MAGIC: &'static [u8; 8] = b"hiprimg1";

    /// The bytes that go before the code.
    pub fn header(&self) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        header[..Self::MAGIC.len()].copy_from_slice(Self::MAGIC);
        header[Self::MAGIC.len()..NAME_END][..self.target.name.len()].copy_from_slice(self.target.name.as_bytes());
        header[NAME_END..].copy_from_slice(&(self.code.len() as u64).to_le_bytes());
        header
    }

    /// Reads the image that `bytes` starts with.
    ///
    /// # Errors
    ///
    /// If there is no header, or the code is cut short.
    pub fn read(bytes: &'a [u8]) -> Result<Self, ImageError> {
        let header = || {
            let (name, rest) = bytes.strip_prefix(Self::MAGIC)?.split_first_chunk::<NAME_BYTES>()?;
            let (len, rest) = rest.split_first_chunk()?;
            Some((Target::named(str::from_utf8(name).ok()?.trim_end_matches('\0'))?, u64::from_le_bytes(*len), rest))
        };
        let (target, claimed, rest) = header().ok_or(ImageError::NoHeader)?;
        let code = usize::try_from(claimed).ok().and_then(|len| rest.get(..len));
        Ok(Self { target, code: code.ok_or(ImageError::Truncated { target, claimed, present: rest.len() })? })
    }
}

/// Says that a kernel starts with a guard, which keeps it from running on the output of a launch that panicked.
///
/// The code holds it as the name of a constant, `hipr$guarded$SYMBOL$WORDS$`, since code objects and PTX both keep
/// names as text. [`Display`] writes that name.
///
/// ```
/// use hipr_target::GuardMark;
///
/// let mark = GuardMark { symbol: "search", words: 0x14 };
/// assert_eq!(mark.to_string(), "hipr$guarded$search$14$");
/// assert_eq!(GuardMark::read(b"hipr$guarded$search$14$ = 1;"), Some(mark));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuardMark<'a> {
    /// The kernel's symbol.
    pub symbol: &'a str,
    /// One bit for each word of the kernel's arguments that points at memory which its loops depend on.
    ///
    /// With [`ANY_MEMORY`](Self::ANY_MEMORY) set, the other bits are the exceptions: memory that the kernel never reads.
    pub words: u64,
}

impl<'a> GuardMark<'a> {
    /// What every mark starts with. A search for this finds the marks in an image's code.
    pub const PREFIX: &'static str = "hipr$guarded$";

    /// The bit of [`words`](Self::words) that stands for all of a kernel's memory. The first word is never a buffer.
    pub const ANY_MEMORY: u64 = 1;

    /// Reads the mark that `bytes` starts with.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let name = bytes.strip_prefix(Self::PREFIX.as_bytes())?.split(|byte| b"\0 ;=[\n".contains(byte)).next()?;
        let (symbol, words) = str::from_utf8(name).ok()?.strip_suffix('$')?.rsplit_once('$')?;
        Some(Self { symbol, words: u64::from_str_radix(words, 16).ok()? })
    }
}

impl Display for GuardMark<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}${:x}$", Self::PREFIX, self.symbol, self.words)
    }
}

/// What follows a kernel's symbol in the name of its *compact entry*.
///
/// That is a second copy of the kernel, which the runtime picks for a launch in which the grid covers every output in one step,
/// and all ranks and offsets fit in 32 bits. It has no loop over its outputs.
pub const COMPACT_SUFFIX: &str = "$compact";
