//! A kernel's signature, as constants that both the host build and the device build compute.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, transmute_copy};

use super::{HIDDEN_WORDS, PIPELINE_THREADS, TENSOR_MAP_WORDS};

/// The most words that a launch can pass: CUDA allows 4 KiB of parameters, and AMD's hidden arguments take 256 bytes.
pub const MAX_WORDS: usize = 480;

/// The most bytes of `Shared` in one kernel: what every target allows without opting in.
pub const MAX_STATIC_SHARED: usize = 48 * 1024;

/// The most rows in a view of two or three dimensions, counting those of every layer, and its largest pitch: the number of
/// elements from one row to the next.
pub const MAX_SIDE: usize = 1 << 31;

/// One instance of a kernel. `#[kernel]` implements this.
///
/// # Safety
///
/// `run` must read the words as `SIGNATURE` describes them.
pub unsafe trait Entry {
    /// The kernel's name, block and parameters.
    const SIGNATURE: Signature;

    /// Runs the kernel's body as the current thread.
    ///
    /// # Safety
    ///
    /// `words` must point at the launch's words, hidden ones first, with every shared-memory word replaced by an
    /// address. Each thread of the grid must call this once.
    unsafe fn run(words: *const u64);
}

/// A kernel's name, block and parameters.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// The name of the function.
    pub name: &'static str,
    /// Threads in a block, along x, y and z.
    pub block: [u32; 3],
    /// The blocks that should fit on a multiprocessor at once, or 0 to leave that to the compiler.
    pub min_blocks: u32,
    /// The bytes of stack declared with `unsafe(stack = ..)`, or 0.
    pub stack: u32,
    /// Whether the kernel opted out of the zero fill of its shared memory, with `uninit_shared`.
    pub uninit_shared: bool,
    /// Whether the kernel allows a multiplication and an addition to be fused, with `fma`.
    pub fma: bool,
    /// The parameters, in order.
    pub parameters: &'static [Parameter],
}

/// One parameter, or one field of an argument struct.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The name that errors use.
    pub name: &'static str,
    /// The words that the parameter takes in the launch's arguments.
    pub shape: Shape,
    /// The layout of the values that the parameter holds or points to.
    pub layout: Layout,
}

/// The words of one parameter.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// This many words of [`Word::Bits`].
    Bits(usize),
    /// Exactly these words.
    Words(&'static [Word]),
    /// The address of a [`GridHeader`](super::GridHeader). The launch must be cooperative.
    Cooperative,
    /// One [`Word::SharedOffset`], at which the runtime leaves [`pipeline_bytes`](super::pipeline_bytes) of room.
    Pipeline,
    /// The words of each field in turn.
    Fields(&'static [Parameter]),
    /// The words of a view, this many times over.
    Repeated(&'static Shape, usize),
    /// A flag that is 0 or 1, and then the words of a view. If the flag is 0, those of an empty view.
    Optional(&'static Shape),
}

/// What one word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`bytes` and `align` are sizes in bytes, in every variant")]
pub enum Word {
    /// Part of a value.
    Bits,
    /// The number of elements, of `bytes` each, at the address in the word before.
    Length { bytes: u32 },
    /// A surface's handle, by which the checker finds its name.
    Surface,
    /// The address of device memory that nothing writes during the launch.
    Read { align: u32 },
    /// The address of device memory in which each byte belongs to one thread.
    Exclusive { align: u32 },
    /// The address of device memory that threads may race on.
    Racy { align: u32 },
    /// Static shared memory. The host passes 0, and the body gets the address of `bytes` of its block's shared memory.
    Shared { bytes: u32, align: u32 },
    /// The host passes an offset into the launch's dynamic shared memory, which starts 16-aligned.
    /// The body gets the address.
    SharedOffset { align: u32 },
    /// The host passes a tensor map, in the [`TENSOR_MAP_WORDS`] that start with this one. On NVIDIA the body gets the map's
    /// address, and elsewhere a word that it must not use.
    TensorMap,
}

/// A fingerprint (a hash) of a type's layout in memory, by which the host's and the device's are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout(pub u64);

impl Layout {
    /// The layout of a parameter that holds no user's type. Every other layout starts from this value.
    pub const NONE: Self = Self(0xcbf2_9ce4_8422_2325);

    /// The fingerprint of the size and alignment of `T`.
    ///
    /// All alignments of 8 or more count as 8. `u128` is only 8-aligned on amdgcn, which matters only where it moves a
    /// field or changes a size, and offsets and sizes are compared separately.
    pub const fn of<T>() -> Self {
        let align = if align_of::<T>() < 8 { align_of::<T>() } else { 8 };
        Self::NONE.and(size_of::<T>() as u64).and(align as u64)
    }

    /// The fingerprint of a type with no padding: its size and alignment, and what can be learnt of its invalid values.
    ///
    /// rustc represents `None` by the first invalid value of `T` (its niche), and the `None` of an outer `Option` by
    /// the second.
    pub const fn without_padding<T>() -> Self {
        /// The byte that represents `None` if `Option<T>` is one byte, and otherwise a code for whether `T` has a
        /// niche.
        const fn none<T>() -> u64 {
            match size_of::<Option<T>>() {
                // SAFETY: the one byte of this `Option` holds the tag of `None`, and so is initialised.
                1 => unsafe { transmute_copy::<_, u8>(&ManuallyDrop::new(None::<T>)) as u64 },
                size => 0x100 + (size == size_of::<T>()) as u64,
            }
        }
        Self::of::<T>().and(none::<T>()).and(none::<Option<T>>())
    }

    /// Adds the name of a field or a variant, or the text of a `repr`.
    #[must_use]
    pub const fn name(mut self, name: &str) -> Self {
        let mut bytes = name.as_bytes();
        while let [first, rest @ ..] = bytes {
            (self, bytes) = (self.and(*first as u64), rest);
        }
        self.and(u64::MAX)
    }

    /// Adds the discriminant of a variant.
    #[must_use]
    pub const fn discriminant(self, value: i128) -> Self {
        self.and(value as u64).and((value >> 64) as u64)
    }

    /// Adds a field, by its offset and its own layout.
    #[must_use]
    pub const fn field(self, offset: usize, field: Self) -> Self {
        self.and(offset as u64).and(field.0)
    }

    /// Adds a field of an enum's variant. Rust cannot report its offset, but that follows from its exact alignment.
    #[must_use]
    pub const fn payload<T>(self, payload: Self) -> Self {
        self.field(align_of::<T>(), payload)
    }

    /// The layout of an `Option<T>`. The first argument proves that a type which is spelt `Option` really is one.
    pub const fn option<T>(_: PhantomData<Option<T>>, payload: Self) -> Self {
        Self::of::<Option<T>>().payload::<T>(payload)
    }

    /// Replaces the lowest byte with the base-2 logarithm of an alignment, which [`satisfies`](Self::satisfies)
    /// compares separately.
    const fn aligned(self, align: u32) -> Self {
        Self(self.0 & !0xff | align.ilog2() as u64)
    }

    /// Whether a host parameter with this layout may be passed to a `device` one: the fingerprints are equal, and the
    /// host's addresses are at least as well aligned.
    pub(super) const fn satisfies(self, device: Self) -> bool {
        self.0 >> 8 == device.0 >> 8 && self.0 >= device.0
    }

    /// Mixes one more number into the hash.
    const fn and(self, fact: u64) -> Self {
        Self((self.0.rotate_left(23) ^ fact).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// A [`Signature`] with no pointers in it, which the compiler reads out of the device build.
///
/// It is all little-endian `u32`s, and has no padding.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Descriptor {
    /// [`Signature::block`].
    pub block: [u32; 3],
    /// [`Signature::min_blocks`].
    pub min_blocks: u32,
    /// [`Signature::stack`].
    pub stack: u32,
    /// [`Signature::uninit_shared`], as 0 or 1.
    pub uninit_shared: u32,
    /// [`Signature::fma`], as 0 or 1.
    pub fma: u32,
    /// 1 if the kernel is to have a compact entry too, and otherwise 0.
    pub has_compact_entry: u32,
    /// 1 if the kernel is generic and has no `instances(..)`, and otherwise 0. The macros set this.
    pub is_unlisted: u32,
    /// The number of entries of `words` in use, hidden ones included.
    pub word_count: u32,
    /// The number of entries of `layouts` in use.
    pub layout_count: u32,
    /// Each [`Word`] as three numbers: its kind, its alignment and its size in bytes.
    pub words: [[u32; 3]; MAX_WORDS],
    /// A fingerprint of each parameter, and then one of the block's shape. Each has its low half first.
    pub layouts: [[u32; 2]; MAX_WORDS],
}

impl Signature {
    /// The number of threads in a block.
    pub const fn block_size(&self) -> u32 {
        self.block[0] * self.block[1] * self.block[2]
    }

    /// Whether the kernel has a parameter that can synchronise the grid, and so needs a cooperative launch.
    pub const fn is_cooperative(&self) -> bool {
        Shape::Fields(self.parameters).is_cooperative()
    }

    /// The number of words, hidden ones included.
    pub const fn word_count(&self) -> usize {
        HIDDEN_WORDS + Shape::Fields(self.parameters).word_count()
    }

    /// Returns what the word at `index` holds. The index counts the hidden words.
    pub const fn word(&self, index: usize) -> Word {
        match index {
            0 => Word::Racy { align: 8 },
            1 => Word::Bits,
            _ => Shape::Fields(self.parameters).word(index - HIDDEN_WORDS),
        }
    }

    /// Returns the name of the parameter, or of the field of an argument struct, that the word at `index` belongs to.
    /// The index counts the hidden words.
    pub fn parameter_of_word(&self, index: usize) -> &'static str {
        let mut parameters = self.parameters;
        let mut index = index - HIDDEN_WORDS;
        while let [first, rest @ ..] = parameters {
            match (index.checked_sub(first.shape.word_count()), first.shape) {
                (Some(later), _) => (parameters, index) = (rest, later),
                (None, Shape::Fields(fields)) => parameters = fields,
                (None, _) => return first.name,
            }
        }
        self.name
    }

    /// The bytes of shared memory that the `Shared` parameters take, including the padding that aligns each.
    pub const fn static_shared(&self) -> usize {
        let mut total = 0usize;
        let mut index = 0;
        while index < self.word_count() {
            if let Word::Shared { bytes, align } = self.word(index) {
                total = total.next_multiple_of(align as usize) + bytes as usize;
            }
            index += 1;
        }
        total
    }

    /// The most words of room that the arguments take on any device. On NVIDIA, a tensor map is a parameter of its whole size
    /// in place of its first word, and up to 7 words of padding align it.
    const fn room_in_words(&self) -> usize {
        let mut total = self.word_count();
        let mut index = 0;
        while index < self.word_count() {
            if matches!(self.word(index), Word::TensorMap) {
                total += TENSOR_MAP_WORDS - 1 + 7;
            }
            index += 1;
        }
        total
    }

    /// Returns the reason why no device could run this kernel, or `None` if its signature is within the limits.
    pub const fn fault(&self) -> Option<&'static str> {
        let [x, y, z] = self.block;
        let pipelines = Shape::Fields(self.parameters).pipelines();
        if x == 0 || y == 0 || z == 0 || x > 1024 || y > 1024 || z > 64 || x * y * z > 1024 {
            Some("a block must have 1 to 1024 threads, and at most 64 along z")
        } else if self.min_blocks > 2048 / (x * y * z) {
            Some("`min_blocks` asks for more than the 2048 threads that a multiprocessor holds")
        } else if self.word_count() > MAX_WORDS || self.room_in_words() > MAX_WORDS {
            Some("the kernel's arguments take more than 3824 bytes: pass the large ones in a buffer")
        } else if self.static_shared() > MAX_STATIC_SHARED {
            Some("the kernel's `Shared` parameters take more than 48 KiB: use `SharedSlice` on devices that have more")
        } else if pipelines > 1 {
            Some("a kernel can take only one `Pipeline`, which serves any number of products in turn")
        } else if pipelines == 1 && x * y * z != PIPELINE_THREADS {
            Some("a kernel that takes a `Pipeline` must have a block of 256 threads, which is the default")
        } else {
            None
        }
    }

    /// A fingerprint of the layout and the words of the parameter at `index`. The index one past the last parameter
    /// selects a fingerprint of the block's shape.
    pub(super) const fn layout(&self, index: usize) -> Layout {
        if index < self.parameters.len() {
            let Parameter { shape, layout, .. } = self.parameters[index];
            shape.added_to(layout).aligned(shape.align())
        } else {
            Layout::NONE.and(self.block[0] as u64).and(self.block[1] as u64).and(self.block[2] as u64).aligned(1)
        }
    }

    /// Converts a side of a block, as the user wrote it, to a `u32`. A number that does not fit becomes `u32::MAX`, so
    /// that [`fault`](Self::fault) still rejects it.
    pub const fn side(threads: i128) -> u32 {
        if threads as u32 as i128 == threads { threads as u32 } else { u32::MAX }
    }

    /// Converts the signature to the [`Descriptor`] that the compiler reads.
    ///
    /// A kernel with an output gets a compact entry, unless its build `is_debug`, where the time to compile it matters more. The
    /// grid of a cooperative kernel seldom covers its outputs.
    pub const fn descriptor(&self, is_debug: bool) -> Descriptor {
        let mut has_output = false;
        let mut words = [[0; 3]; MAX_WORDS];
        let mut layouts = [[0; 2]; MAX_WORDS];
        let mut index = 0;
        while index < self.word_count() {
            words[index] = self.word(index).numbers();
            has_output |= matches!(self.word(index), Word::Exclusive { .. });
            index += 1;
        }
        index = 0;
        while index <= self.parameters.len() {
            let Layout(layout) = self.layout(index);
            layouts[index] = [layout as u32, (layout >> 32) as u32];
            index += 1;
        }
        Descriptor {
            block: self.block,
            min_blocks: self.min_blocks,
            stack: self.stack,
            uninit_shared: self.uninit_shared as u32,
            fma: self.fma as u32,
            has_compact_entry: (has_output && !is_debug && !self.is_cooperative() && self.stack == 0) as u32,
            is_unlisted: 0,
            word_count: self.word_count() as u32,
            layout_count: index as u32,
            words,
            layouts,
        }
    }
}

impl Word {
    /// The word that holds the length of a slice of `T`.
    pub const fn length_of<T>() -> Self {
        // A size of 0 tells the compiler nothing, so it stands for any size that does not fit.
        Self::Length { bytes: if size_of::<T>() <= u32::MAX as usize { size_of::<T>() as u32 } else { 0 } }
    }

    /// Encodes the word as an entry of [`Descriptor::words`].
    const fn numbers(self) -> [u32; 3] {
        match self {
            Self::Bits | Self::Surface => [0, 0, 0],
            Self::Read { align } => [1, align, 0],
            Self::Exclusive { align } => [2, align, 0],
            Self::Racy { align } => [3, align, 0],
            Self::Shared { bytes, align } => [4, align, bytes],
            Self::SharedOffset { align } => [5, align, 0],
            Self::Length { bytes } => [6, 0, bytes],
            Self::TensorMap => [7, 0, 0],
        }
    }
}

impl Shape {
    /// Adds the kinds of the words to a fingerprint. They must be compared too, since a type alias may name a value on
    /// the host and a view on a device.
    const fn added_to(self, layout: Layout) -> Layout {
        match self {
            Self::Bits(count) => layout.and(u64::MAX).and(count as u64),
            Self::Cooperative => layout.and(u64::MAX - 1),
            Self::Pipeline => layout.and(u64::MAX - 4),
            Self::Words([first, rest @ ..]) => Self::Words(rest).added_to(layout.and(first.numbers()[0] as u64)),
            Self::Fields([first, rest @ ..]) => Self::Fields(rest).added_to(first.shape.added_to(layout)),
            Self::Repeated(view, count) => view.added_to(layout.and(u64::MAX - 2).and(count as u64)),
            Self::Optional(view) => view.added_to(layout.and(u64::MAX - 3)),
            Self::Words([]) | Self::Fields([]) => layout,
        }
    }

    /// The largest alignment of an address that the host passes.
    const fn align(self) -> u32 {
        let (first, rest) = match self {
            Self::Words([Word::Shared { .. }, rest @ ..]) => (1, Self::Words(rest)),
            Self::Words([first, rest @ ..]) => (first.numbers()[1], Self::Words(rest)),
            Self::Fields([first, rest @ ..]) => (first.shape.align(), Self::Fields(rest)),
            Self::Repeated(view, _) | Self::Optional(view) => return view.align(),
            _ => return 1,
        };
        let rest = rest.align();
        if first > rest { first } else { rest }
    }

    const fn is_cooperative(self) -> bool {
        match self {
            Self::Cooperative => true,
            Self::Fields([first, rest @ ..]) => first.shape.is_cooperative() || Self::Fields(rest).is_cooperative(),
            _ => false,
        }
    }

    const fn pipelines(self) -> usize {
        match self {
            Self::Pipeline => 1,
            Self::Fields([first, rest @ ..]) => first.shape.pipelines() + Self::Fields(rest).pipelines(),
            _ => 0,
        }
    }

    /// The number of words.
    pub const fn word_count(self) -> usize {
        match self {
            Self::Repeated(view, count) => count * view.word_count(),
            Self::Optional(view) => 1 + view.word_count(),
            Self::Bits(count) => count,
            Self::Words(words) => words.len(),
            Self::Cooperative | Self::Pipeline => 1,
            Self::Fields([]) => 0,
            Self::Fields([first, rest @ ..]) => first.shape.word_count() + Self::Fields(rest).word_count(),
        }
    }

    /// Returns what the word at `index` holds.
    pub const fn word(self, index: usize) -> Word {
        match self {
            Self::Repeated(view, _) => view.word(index % view.word_count()),
            Self::Optional(view) if index > 0 => view.word(index - 1),
            Self::Words(words) => words[index],
            Self::Cooperative => Word::Racy { align: align_of::<super::GridHeader>() as u32 },
            Self::Pipeline => Word::SharedOffset { align: 16 },
            Self::Fields([first, rest @ ..]) => match index.checked_sub(first.shape.word_count()) {
                None => first.shape.word(index),
                Some(index) => Self::Fields(rest).word(index),
            },
            _ => Word::Bits,
        }
    }
}
