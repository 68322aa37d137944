//! Kernels as the macros embed them, and as a device has loaded them.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::{iter, mem, ptr};

use hipr_cpu::Program;
use hipr_kernels::abi::{self, Entry, Signature};
use hipr_target::{GuardMark, Image};

use super::backend::{Backend, Handle, Resources, Word};
use super::context::Context;
use super::error::refuse;
use super::memory::Span;
use super::{DeviceKind, Error, Result, lock, log_failure};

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
    fn images(&self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        self.images.iter().filter_map(|bytes| Image::read(bytes).ok()).map(|image| (image.target.name, image.code))
    }
}

/// One instance of a kernel.
#[doc(hidden)]
pub struct Kernel {
    module: &'static Module,
    symbol: &'static CStr,
    pub(super) signature: Signature,
    pub(super) program: Program,
    pub(super) cooperative: bool,
    static_shared: usize,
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

    pub(super) fn targets(&self) -> impl Iterator<Item = &'static str> {
        self.module.images().map(|(target, _)| target)
    }

    /// What to add to the line of a GPU's panic in the file that has this path, or this end of one.
    pub(super) fn line_offset(&self, file: &str, is_whole: bool) -> u32 {
        let Module { file: own, line_offset, .. } = *self.module;
        if own == file || !is_whole && own.ends_with(file) { line_offset } else { 0 }
    }

    #[inline]
    fn slot(&self) -> (usize, usize) {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        *self.slot.get_or_init(|| {
            let number = COUNT.fetch_add(1, Relaxed);
            (number.ilog2() as usize, number - (1 << number.ilog2()))
        })
    }
}

/// A kernel on one device. It is valid for as long as the device's context.
#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    pub handle: Handle,
    pub resources: Resources,
    pub steering: Steering,
}

/// The memory that decides whether a kernel's loops run, and for how long. On poison there, one might never end.
///
/// It has a bit for each word of the arguments that points into such memory. The lowest bit stands for all memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Steering(u64);

impl Steering {
    pub const NONE: Self = Self(0);
    const ALL: Self = Self(GuardMark::ANY_MEMORY);

    /// Reads the set of words in a kernel's mark. With the lowest bit, the others name the memory that it never reads.
    fn from_mark(words: u64, signature: &Signature) -> Self {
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

    /// Whether `span` is such memory, in a launch that has these `words`.
    #[inline]
    pub fn includes(self, words: &[Word], span: Span<'_>) -> bool {
        let without_lowest = |bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
        let mut named =
            iter::successors(Some(self.0), without_lowest).map(|bits| words[bits.trailing_zeros() as usize]);
        // SAFETY: the compiler names only words that are addresses, which have no padding.
        let is_inside = |word: Word| (unsafe { word.assume_init() } as usize).wrapping_sub(span.address()) < span.bytes;
        self.needs_guard() && (self.0 & Self::ALL.0 != 0 || named.any(is_inside))
    }
}

/// A [`Module`] on one GPU.
struct LoadedModule {
    handle: Handle,
    /// The kernels that start with a guard, and the words that their marks name.
    guarded: HashMap<&'static [u8], u64>,
}

/// The [`GuardMark::words`] of each kernel in `code` that has a guard, by its symbol.
fn guarded_symbols(code: &[u8]) -> HashMap<&[u8], u64> {
    let marks = memchr::memmem::find_iter(code, GuardMark::PREFIX).filter_map(|start| GuardMark::read(&code[start..]));
    marks.map(|mark| (mark.symbol.as_bytes(), mark.words)).collect()
}

/// What one device has loaded.
#[derive(Default)]
pub(super) struct Library {
    /// Each row is twice as long as the last, so the table grows without moving and a launch takes no lock.
    functions: [OnceLock<Box<[OnceLock<Function>]>>; 32],
    /// By the address of the [`Module`]. Each has its own lock, since loading can take seconds.
    embedded: Mutex<HashMap<usize, Arc<Mutex<Option<LoadedModule>>>>>,
    /// Every module, with the code that HIP goes on reading.
    loaded: Mutex<Vec<(Handle, Vec<u64>)>>,
}

impl Library {
    /// # Safety
    ///
    /// `backend` must be this library's device, and must never run its kernels again.
    pub unsafe fn unload(&self, backend: &dyn Backend) {
        for (module, code) in mem::take(&mut *lock(&self.loaded)) {
            // SAFETY: the caller says that the module is idle.
            log_failure(unsafe { backend.unload(module) }.inspect_err(|_| mem::forget(code)));
        }
    }
}

impl Context {
    /// Finds a kernel, and loads it if this is its first use here.
    #[inline]
    pub fn function(&self, kernel: &Kernel) -> Result<&Function> {
        let (row, column) = kernel.slot();
        let known = self.library.functions[row].get().and_then(|row| row[column].get());
        known.map_or_else(|| self.add_function(kernel), Ok)
    }

    #[cold]
    fn add_function(&self, kernel: &Kernel) -> Result<&Function> {
        let Signature { name, stack, .. } = kernel.signature;
        let is_cpu = self.properties.kind == DeviceKind::Cpu;
        // Nothing has looked at the loops of the CPU's code, so it is all kept from poison.
        let (module, steering) = if is_cpu { (Handle::default(), Steering::ALL) } else { self.module_of(kernel)? };
        // SAFETY: the module is loaded on this device.
        let (handle, mut resources) = unsafe { self.backend.function(module, kernel.symbol) }?;
        resources.static_shared = resources.static_shared.max(kernel.static_shared);
        if stack > 0 {
            self.require(name, "bytes of stack a thread", stack as usize, self.backend.max_stack())?;
            self.backend.reserve_stack(stack as usize)?;
        }
        let (row, column) = kernel.slot();
        let row = self.library.functions[row].get_or_init(|| vec![OnceLock::new(); 1 << row].into());
        Ok(row[column].get_or_init(|| Function { handle, resources, steering }))
    }

    /// Loads a kernel's module unless that has been done, and says what steers the kernel's loops.
    fn module_of(&self, kernel: &Kernel) -> Result<(Handle, Steering)> {
        let slot = lock(&self.library.embedded).entry(ptr::from_ref(kernel.module).addr()).or_default().clone();
        let mut slot = lock(&slot);
        let module = match &*slot {
            Some(module) => module,
            None => slot.insert(self.load_module(kernel.module)?),
        };
        let mark = module.guarded.get(kernel.symbol.to_bytes());
        Ok((module.handle, mark.map_or(Steering::NONE, |&words| Steering::from_mark(words, &kernel.signature))))
    }

    fn load_module(&self, module: &Module) -> Result<LoadedModule> {
        let suitable = module.images().filter_map(|(target, code)| Some((self.backend.suitability(target)?, code)));
        let (_, code) = suitable.max_by_key(|&(suitability, _)| suitability).ok_or_else(|| Error::NoImage {
            device: format!("{} ({})", self.id(), self.properties.name),
            target: self.properties.target.clone(),
            built: module.images().map(|(target, _)| target.to_owned()).collect(),
        })?;
        // SAFETY: hipr's compiler made the code.
        Ok(LoadedModule { handle: unsafe { self.load(code) }?, guarded: guarded_symbols(code) })
    }

    /// Loads code for as long as the context lasts.
    ///
    /// # Safety
    ///
    /// Drivers do not check a code object, so it must be well formed.
    pub unsafe fn load(&self, code: &[u8]) -> Result<Handle> {
        let _span = tracing::debug_span!("load", device = self.properties.id, bytes = code.len()).entered();
        // HIP reopens the file behind code that is mapped from one, and CUDA wants a NUL after PTX.
        let mut words = vec![0u64; code.len() / 8 + 1];
        let copy = bytemuck::cast_slice_mut(&mut words);
        copy[..code.len()].copy_from_slice(code);
        // SAFETY: the copy is aligned, ends in a NUL and is kept until it is unloaded.
        let module = unsafe { self.backend.load(copy) }?;
        lock(&self.library.loaded).push((module, words));
        Ok(module)
    }

    /// Fails if one block of a kernel needs more of something than there is.
    #[inline]
    pub fn require(&self, kernel: &str, resource: &'static str, needed: usize, limit: usize) -> Result<()> {
        if needed <= limit {
            return Ok(());
        }
        refuse(move || Error::BlockTooLarge { kernel: kernel.to_owned(), device: self.id(), resource, needed, limit })
    }

    /// Fails unless the device can run a block of `function`. Gives the bytes of dynamic shared memory.
    #[inline]
    pub fn check_block(&self, kernel: &str, function: &Function, threads: usize, dynamic_shared: usize) -> Result<u32> {
        let Resources { max_block_size, static_shared, .. } = function.resources;
        self.require(kernel, "threads a block", threads, max_block_size as usize)?;
        let padded = if dynamic_shared == 0 { static_shared } else { static_shared.next_multiple_of(16) };
        let shared = padded.saturating_add(dynamic_shared);
        self.require(kernel, "bytes of shared memory", shared, self.properties.shared_memory)?;
        Ok(dynamic_shared as u32)
    }
}
