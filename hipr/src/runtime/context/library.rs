//! The code that one device has loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr};

use hipr_kernels::abi::Signature;
use hipr_target::{GuardMark, Target};

use crate::runtime::backend::{Backend, DeviceKind, Handle, Properties, Resources};
use crate::runtime::common::{Result, fork, lock, log_failure, require_within_limit};
use crate::runtime::kernel::{Kernel, Module, Steering};

/// A kernel on one device. It is valid for as long as the device's context.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    pub handle: Handle,
    pub resources: Resources,
    /// The arguments that the kernel's loops depend on, which must not be poisoned when it runs.
    pub steering: Steering,
}

/// A [`Module`] on one GPU.
struct LoadedModule {
    handle: Handle,
    /// The [`GuardMark::words`] of each kernel that starts with a guard, keyed by the kernel's symbol.
    guarded: HashMap<&'static [u8], u64>,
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
        let is_cpu = self.properties.kind == DeviceKind::Cpu;
        // hipr's compiler does not analyse the CPU's code, so there any loop is assumed to depend on any memory.
        let (module, steering) = if is_cpu { (Handle::default(), Steering::ALL) } else { self.module_of(kernel)? };
        // SAFETY: the module is loaded on this device.
        let (handle, mut resources) = unsafe { self.backend.get_function(module, kernel.symbol) }?;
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
        Ok(row[column].get_or_init(|| Function { handle, resources, steering }))
    }

    /// Loads a kernel's module unless that has been done. Returns the module, and the arguments that the kernel's loops
    /// depend on.
    fn module_of(&self, kernel: &Kernel) -> Result<(Handle, Steering)> {
        let slot = lock(&self.embedded).entry(ptr::from_ref(kernel.module).addr()).or_default().clone();
        let mut slot = lock(&slot);
        let module = match &*slot {
            Some(module) => module,
            None => slot.insert(self.load_module(kernel.module)?),
        };
        let mark = module.guarded.get(kernel.symbol.to_bytes());
        Ok((module.handle, mark.map_or(Steering::NONE, |&words| Steering::from_mark(words, &kernel.signature))))
    }

    /// Loads the image of `module` that suits the device best, or fails with [`NoImage`](crate::Error::NoImage).
    fn load_module(&self, module: &Module) -> Result<LoadedModule> {
        let best = self.targets.iter().find_map(|target| module.images().find(|(name, _)| *name == target.name));
        let (_, code) = best.ok_or_else(|| self.properties.no_image(module.images().map(|(name, _)| name)))?;
        // SAFETY: hipr's compiler made the code, so it is well formed.
        Ok(LoadedModule { handle: unsafe { self.load(code) }?, guarded: guarded_symbols(code) })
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
