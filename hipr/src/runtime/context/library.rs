//! The code that one device has loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr};

use hipr_kernels::abi::Signature;
use hipr_target::GuardMark;

use crate::runtime::backend::{Backend, DeviceKind, Handle, Properties, Resources};
use crate::runtime::common::{Error, Result, fork, lock, log_failure, require_within_limit};
use crate::runtime::kernel::{Kernel, Module, Steering};

/// A kernel on one device. It is valid for as long as the device's context.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    pub handle: Handle,
    pub resources: Resources,
    pub steering: Steering,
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
pub(crate) struct Library {
    backend: Arc<dyn Backend>,
    properties: Properties,
    /// Each row is twice as long as the last, so the table grows without moving and a launch takes no lock.
    functions: [OnceLock<Box<[OnceLock<Function>]>>; 32],
    /// By the address of the [`Module`]. Each has its own lock, since loading can take seconds.
    embedded: Mutex<HashMap<usize, Arc<Mutex<Option<LoadedModule>>>>>,
    /// Every module, with the code that HIP goes on reading.
    loaded: Mutex<Vec<(Handle, Vec<u64>)>>,
}

impl Library {
    pub fn new(backend: Arc<dyn Backend>, properties: Properties) -> Self {
        Self {
            backend,
            properties,
            functions: Default::default(),
            embedded: Mutex::default(),
            loaded: Mutex::default(),
        }
    }

    /// Finds a kernel, and loads it if this is its first use here.
    #[inline]
    pub fn function(&self, kernel: &Kernel) -> Result<&Function> {
        let (row, column) = kernel.slot();
        let known = self.functions[row].get().and_then(|row| row[column].get());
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

    /// Loads a kernel's module unless that has been done, and says what steers the kernel's loops.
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

    fn load_module(&self, module: &Module) -> Result<LoadedModule> {
        let suitable = module.images().filter_map(|(target, code)| Some((self.backend.suitability(target)?, code)));
        let (_, code) = suitable.max_by_key(|&(suitability, _)| suitability).ok_or_else(|| Error::NoImage {
            device: format!("{} ({})", self.properties.id, self.properties.name),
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
            log_failure(unsafe { self.backend.unload(module) }.inspect_err(|_| mem::forget(code)));
        }
    }
}
