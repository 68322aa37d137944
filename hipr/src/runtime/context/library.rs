//! The code that one device has loaded.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr};

use hipr_kernels::abi::Signature;
use hipr_target::{COMPACT_SUFFIX, GuardMark, Target};

use crate::runtime::backend::{Backend, DeviceKind, Handle, Properties, Resources};
use crate::runtime::common::{Result, fork, lock, log_failure, require_within_limit};
use crate::runtime::kernel::{Kernel, Module, Steering};

/// A kernel on one device. It is valid for as long as the device's context.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    /// The entry that suits any launch.
    pub entry: Entry,
    /// The kernel's [compact entry](COMPACT_SUFFIX), if it has one.
    pub compact: Option<Entry>,
    /// What the first entry needs, with the limits of both.
    pub resources: Resources,
}

/// One way into a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub handle: Handle,
    /// The arguments that the kernel's loops depend on, which must not be poisoned when it runs.
    pub steering: Steering,
}

/// A [`Module`] on one GPU.
struct LoadedModule {
    handle: Handle,
    /// The [`GuardMark::words`] of each kernel that starts with a guard, keyed by the kernel's symbol.
    guarded: HashMap<&'static [u8], u64>,
    /// The symbols of the kernels that have a compact entry.
    compact: HashSet<&'static [u8]>,
}

/// Searches `code` for the names of compact entries, and returns the symbols of their kernels.
fn compact_symbols(code: &[u8]) -> HashSet<&[u8]> {
    let is_separator = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'_';
    memchr::memmem::find_iter(code, COMPACT_SUFFIX).filter_map(|end| code[..end].rsplit(is_separator).next()).collect()
}

/// Searches `code` for guard marks, and returns the [`GuardMark::words`] of each kernel that has one, keyed by its
/// symbol.
fn guarded_symbols(code: &[u8]) -> HashMap<&[u8], u64> {
    let marks = memchr::memmem::find_iter(code, GuardMark::PREFIX).filter_map(|start| GuardMark::read(&code[start..]));
    marks.map(|mark| (mark.symbol.as_bytes(), mark.words)).collect()
}

/// The modules and kernels that one device has loaded.
pub(crate) struct Library {
    backend: Arc<dyn Backend>,
    properties: Properties,
    /// The targets whose code the device runs, from the best to the worst.
    targets: Vec<Target>,
    /// The loaded kernels, indexed by [`Kernel::slot`]. Each row is twice as long as the one before, so the table grows
    /// without moving and a launch takes no lock.
    functions: [OnceLock<Box<[OnceLock<Function>]>>; 32],
    /// The program's own modules, keyed by the address of the [`Module`]. Each has its own lock, since loading can take
    /// seconds.
    embedded: Mutex<HashMap<usize, Arc<Mutex<Option<LoadedModule>>>>>,
    /// Every loaded module, with the copy of its code, which HIP goes on reading until the module is unloaded.
    loaded: Mutex<Vec<(Handle, Vec<u64>)>>,
}

impl Library {
    pub fn new(backend: Arc<dyn Backend>, properties: Properties, targets: Vec<Target>) -> Self {
        Self {
            backend,
            properties,
            targets,
            functions: Default::default(),
            embedded: Mutex::default(),
            loaded: Mutex::default(),
        }
    }

    /// Returns a kernel's function on this device, and loads it on first use.
    #[inline]
    pub fn function(&self, kernel: &Kernel) -> Result<&Function> {
        let (row, column) = kernel.slot();
        let known = self.functions[row].get().and_then(|row| row[column].get());
        known.map_or_else(|| self.add_function(kernel), Ok)
    }

    /// The slow path of [`function`](Self::function). Loads the kernel, reserves its stack, and adds it to the table.
    #[cold]
    fn add_function(&self, kernel: &Kernel) -> Result<&Function> {
        let Signature { name, stack, .. } = kernel.signature;
        let (entry, mut resources) = self.entry(kernel, kernel.symbol)?;
        let mut compact = None;
        if self.with_module(kernel, |module| module.compact.contains(kernel.symbol.to_bytes()))? == Some(true) {
            let symbol = CString::new([kernel.symbol.to_bytes(), COMPACT_SUFFIX.as_bytes()].concat());
            let (entry, own) = self.entry(kernel, &symbol.expect("a symbol holds no NUL"))?;
            resources.max_block_size = resources.max_block_size.min(own.max_block_size);
            resources.static_shared = resources.static_shared.max(own.static_shared);
            compact = Some(entry);
        }
        resources.static_shared = resources.static_shared.max(kernel.static_shared);
        if stack > 0 {
            require_within_limit(
                &self.properties.id,
                name,
                "bytes of stack a thread",
                stack as usize,
                self.backend.max_stack(),
            )?;
            self.backend.reserve_stack(stack as usize)?;
        }
        let (row, column) = kernel.slot();
        let row = self.functions[row].get_or_init(|| vec![OnceLock::new(); 1 << row].into());
        Ok(row[column].get_or_init(|| Function { entry, compact, resources }))
    }

    /// Looks up the entry of a kernel that is called `symbol`.
    fn entry(&self, kernel: &Kernel, symbol: &CStr) -> Result<(Entry, Resources)> {
        let steering = |words: &u64| Steering::from_mark(*words, &kernel.signature);
        let found = |module: &LoadedModule| {
            (module.handle, module.guarded.get(symbol.to_bytes()).map_or(Steering::NONE, steering))
        };
        // hipr's compiler does not analyse the CPU's code, so there any loop is assumed to depend on any memory.
        let (module, steering) = self.with_module(kernel, found)?.unwrap_or((Handle::default(), Steering::ALL));
        // SAFETY: the module is loaded on this device.
        let (handle, resources) = unsafe { self.backend.get_function(module, symbol) }?;
        Ok((Entry { handle, steering }, resources))
    }

    /// Loads a kernel's module unless that has been done, and returns what `read` finds in it. Returns `None` on the CPU
    /// device, which has no modules.
    fn with_module<T>(&self, kernel: &Kernel, read: impl FnOnce(&LoadedModule) -> T) -> Result<Option<T>> {
        if self.properties.kind == DeviceKind::Cpu {
            return Ok(None);
        }
        let slot = lock(&self.embedded).entry(ptr::from_ref(kernel.module).addr()).or_default().clone();
        let mut slot = lock(&slot);
        let module = match &*slot {
            Some(module) => module,
            None => slot.insert(self.load_module(kernel.module)?),
        };
        Ok(Some(read(module)))
    }

    /// Loads the image of `module` that suits the device best, or fails with [`NoImage`](crate::Error::NoImage).
    fn load_module(&self, module: &Module) -> Result<LoadedModule> {
        let best = self.targets.iter().find_map(|target| module.images().find(|(name, _)| *name == target.name));
        let (_, code) = best.ok_or_else(|| self.properties.no_image(module.images().map(|(name, _)| name)))?;
        // SAFETY: hipr's compiler made the code, so it is well formed.
        let handle = unsafe { self.load(code) }?;
        Ok(LoadedModule { handle, guarded: guarded_symbols(code), compact: compact_symbols(code) })
    }

    /// Loads `code` as a module, which stays loaded for as long as the device's context lasts.
    ///
    /// # Safety
    ///
    /// Drivers do not check a code object, so it must be well formed.
    pub unsafe fn load(&self, code: &[u8]) -> Result<Handle> {
        let _span = tracing::debug_span!("load", device = self.properties.id, bytes = code.len()).entered();
        // The code is copied, because HIP reopens the file behind code that is mapped from one, and CUDA needs a NUL
        // after PTX.
        let mut words = vec![0u64; code.len() / 8 + 1];
        let copy = bytemuck::cast_slice_mut(&mut words);
        copy[..code.len()].copy_from_slice(code);
        // SAFETY: the copy is aligned, ends in a NUL and is kept until it is unloaded.
        let module = unsafe { self.backend.load_module(copy) }?;
        lock(&self.loaded).push((module, words));
        Ok(module)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        for (module, code) in mem::take(&mut *lock(&self.loaded)) {
            // SAFETY: a library is dropped with its context, when the device has no stream left and so no work.
            log_failure(unsafe { self.backend.unload_module(module) }.inspect_err(|_| mem::forget(code)));
        }
    }
}
