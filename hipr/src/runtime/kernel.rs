//! Kernels as the macros embed them, before any device has loaded them.

use std::ffi::CStr;
use std::iter;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hipr_cpu::Program;
use hipr_kernels::abi::{self, Entry, Signature};
use hipr_target::{GuardMark, Image};

/// The code of some kernels, once for each target.
#[doc(hidden)]
pub struct Module {
    images: &'static [&'static [u8]],
    file: &'static str,
    line_offset: u32,
}

impl Module {
    /// Each of `images` is one [`Image`], with its header.
    pub const fn new(images: &'static [&'static [u8]]) -> Self {
        Self { images, file: "", line_offset: 0 }
    }

    /// Says where the source lies. The code counts its lines from its own start, so that edits above it rebuild
    /// nothing.
    #[must_use]
    pub const fn at(self, file: &'static str, line_offset: u32) -> Self {
        Self { file, line_offset, ..self }
    }

    /// Each target and its code.
    pub(crate) fn images(&self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        self.images.iter().filter_map(|bytes| Image::read(bytes).ok()).map(|image| (image.target.name, image.code))
    }
}

/// One instance of a kernel.
#[doc(hidden)]
pub struct Kernel {
    pub(crate) module: &'static Module,
    pub(crate) symbol: &'static CStr,
    pub(crate) signature: Signature,
    pub(crate) program: Program,
    pub(crate) cooperative: bool,
    pub(crate) static_shared: usize,
    /// Its row and column in every device's table of functions.
    slot: OnceLock<(usize, usize)>,
}

impl Kernel {
    /// The kernel that `module` has under `symbol`, and that `E` runs on the CPU.
    pub const fn new<E: Entry>(module: &'static Module, symbol: &'static CStr) -> Self {
        Self {
            module,
            symbol,
            signature: E::SIGNATURE,
            program: Program::of::<E>(),
            cooperative: E::SIGNATURE.is_cooperative(),
            static_shared: E::SIGNATURE.static_shared(),
            slot: OnceLock::new(),
        }
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &'static str> {
        self.module.images().map(|(target, _)| target)
    }

    /// What to add to the line of a GPU's panic in the file that has this path, or this end of one.
    pub(crate) fn line_offset(&self, file: &str, is_whole: bool) -> u32 {
        let Module { file: own, line_offset, .. } = *self.module;
        if own == file || !is_whole && own.ends_with(file) { line_offset } else { 0 }
    }

    #[inline]
    pub(crate) fn slot(&self) -> (usize, usize) {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        *self.slot.get_or_init(|| {
            let number = COUNT.fetch_add(1, Relaxed);
            (number.ilog2() as usize, number - (1 << number.ilog2()))
        })
    }
}

/// The memory that decides whether a kernel's loops run, and for how long. On poison there, one might never end.
///
/// It has a bit for each word of the arguments that points into such memory. The lowest bit stands for all memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Steering(u64);

impl Steering {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(GuardMark::ANY_MEMORY);

    /// Reads the set of words in a kernel's mark. With the lowest bit, the others name the memory that it never reads.
    pub(crate) fn from_mark(words: u64, signature: &Signature) -> Self {
        if words & Self::ALL.0 == 0 {
            return Self(words);
        }
        let mut read =
            (abi::HIDDEN_WORDS..signature.word_count()).filter(|&index| index >= 64 || words >> index & 1 == 0);
        let named = read.try_fold(0, |set, index| match signature.word(index) {
            abi::Word::Read { .. } | abi::Word::Exclusive { .. } | abi::Word::Racy { .. } => {
                Some(set | 1u64.checked_shl(index as u32)?)
            }
            // A surface's word is no address, by which its memory could be found.
            abi::Word::Surface => None,
            _ => Some(set),
        });
        named.filter(|&set| set != 0).map_or(Self::ALL, Self)
    }

    /// Whether the kernel must be kept from running on poison.
    #[inline]
    pub fn needs_guard(self) -> bool {
        self != Self::NONE
    }

    /// Whether the `bytes` at `address` are such memory, in a launch that has these `words`.
    #[inline]
    pub fn includes(self, words: &[MaybeUninit<u64>], address: usize, bytes: usize) -> bool {
        let without_lowest = |bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
        let mut named =
            iter::successors(Some(self.0), without_lowest).map(|bits| words[bits.trailing_zeros() as usize]);
        // SAFETY: the compiler names only words that are addresses, which have no padding.
        let is_inside = |word: MaybeUninit<u64>| (unsafe { word.assume_init() } as usize).wrapping_sub(address) < bytes;
        self.needs_guard() && (self.0 & Self::ALL.0 != 0 || named.any(is_inside))
    }
}
