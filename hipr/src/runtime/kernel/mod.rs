//! Kernels as the macros embed them, before any device has loaded them.

mod found;

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::iter;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use hipr_cpu::Program;
use hipr_kernels::abi::{self, Entry, Signature};
use hipr_target::{GuardMark, Image};

pub use self::found::{Instances, find_instance, this_crate};
use crate::runtime::common::lock;

/// The compiled code of one module's kernels: an image for each target.
#[doc(hidden)]
pub struct Module {
    images: &'static [&'static [u8]],
    file: &'static str,
    line_offset: u32,
}

impl Module {
    /// Wraps the embedded images. Each of `images` is one serialised [`Image`], with its header.
    pub const fn new(images: &'static [&'static [u8]]) -> Self {
        Self { images, file: "", line_offset: 0 }
    }

    /// Sets the module's source file, and the offset to add to the line numbers in its code. The code counts lines from
    /// the module's own start, so that an edit above the module rebuilds nothing.
    #[must_use]
    pub const fn at(self, file: &'static str, line_offset: u32) -> Self {
        Self { file, line_offset, ..self }
    }

    /// The target's name and the code of each image.
    pub(crate) fn images(&self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        self.images.iter().filter_map(|bytes| Image::read(bytes).ok()).map(|image| (image.target.name, image.code))
    }
}

/// The distinct lists of targets that the program's modules were built for.
static TARGET_LISTS: Mutex<BTreeSet<&[&str]>> = Mutex::new(BTreeSet::new());

/// Notes the names of the targets that one module was built for. The macros have the loader call this for each module,
/// so that a device can be chosen before any kernel is used.
#[doc(hidden)]
pub fn register_targets(targets: &'static [&'static str]) {
    lock(&TARGET_LISTS).insert(targets);
}

/// Returns each distinct list of targets that one of the program's modules was built for.
pub(crate) fn target_lists() -> Vec<&'static [&'static str]> {
    lock(&TARGET_LISTS).iter().copied().collect()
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
    /// The kernel's row and column in every device's table of loaded functions. [`slot`](Self::slot) assigns them.
    slot: OnceLock<(usize, usize)>,
}

impl Kernel {
    /// Describes the kernel whose GPU code is `symbol` in `module`, and whose entry on the CPU device is `E`.
    pub const fn new<E: Entry>(module: &'static Module, symbol: &'static CStr) -> Self {
        Self::of(module, symbol, E::SIGNATURE, Program::of::<E>())
    }

    const fn of(module: &'static Module, symbol: &'static CStr, signature: Signature, program: Program) -> Self {
        let (cooperative, static_shared) = (signature.is_cooperative(), signature.static_shared());
        Self { module, symbol, signature, program, cooperative, static_shared, slot: OnceLock::new() }
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &'static str> {
        self.module.images().map(|(target, _)| target)
    }

    /// Returns what to add to the line number of a GPU's panic in `file`: the module's offset if `file` is the module's
    /// own, and otherwise 0.
    ///
    /// A panic record has room for only the end of a long path. `is_whole` is false if `file` may have been cut in that
    /// way.
    pub(crate) fn line_offset(&self, file: &str, is_whole: bool) -> u32 {
        let Module { file: own, line_offset, .. } = *self.module;
        if own == file || !is_whole && own.ends_with(file) { line_offset } else { 0 }
    }

    /// Returns the kernel's row and column in every device's table of loaded functions, and assigns them on first use.
    /// Row `r` has `2^r` columns.
    #[inline]
    pub(crate) fn slot(&self) -> (usize, usize) {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        *self.slot.get_or_init(|| {
            let number = COUNT.fetch_add(1, Relaxed);
            (number.ilog2() as usize, number - (1 << number.ilog2()))
        })
    }
}

/// The arguments of a kernel whose contents decide whether its loops run, and for how long.
///
/// Such memory is said to *steer* the loops, as the row offsets of a sparse matrix do. If it holds poison, a loop might
/// never end, so the kernel must not run. The compiler finds these arguments and lists them in the kernel's
/// [`GuardMark`].
///
/// Bit `i` is set if word `i` of the launch's arguments points into such memory. Word 0 is hidden, so bit 0 is free to
/// mean that the loops may depend on any memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Steering(u64);

impl Steering {
    /// No loop depends on the contents of memory.
    pub const NONE: Self = Self(0);
    /// The loops may depend on any memory that the kernel uses.
    pub const ALL: Self = Self(GuardMark::ANY_MEMORY);

    /// Decodes the [`GuardMark::words`] of a kernel that has this `signature`.
    ///
    /// If the mark has [`GuardMark::ANY_MEMORY`] set, its other bits are exceptions: memory that the kernel never
    /// reads. The result is then every other word that is an address, or [`ALL`](Self::ALL) if the bits cannot express
    /// that.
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
            // A surface's word is a handle and not an address, so `includes` could not match it to its memory.
            abi::Word::Surface => None,
            _ => Some(set),
        });
        named.filter(|&set| set != 0).map_or(Self::ALL, Self)
    }

    /// Whether any loop depends on the contents of memory, so that the kernel must not run on poison.
    #[inline]
    pub fn needs_guard(self) -> bool {
        self != Self::NONE
    }

    /// Whether the kernel's loops may depend on the `bytes` at `address`, in a launch whose arguments are `words`.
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
