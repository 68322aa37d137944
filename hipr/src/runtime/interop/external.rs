//! Kernels that were compiled elsewhere.

use std::ffi::CString;
use std::fmt;

use hipr_kernels::DeviceCopy;
use hipr_kernels::abi::MAX_WORDS;

use crate::runtime::backend::{Dispatch, Handle, Source};
use crate::runtime::common::{Error, Result, fork, require_within_limit};
use crate::runtime::context::{Entry, Function};
use crate::runtime::device::{Device, Stream};
use crate::runtime::kernel::Steering;
use crate::runtime::launch::{Arguments, Extent, grid};
use crate::runtime::memory::{View, ViewMut};
use crate::runtime::schedule::{Mode, Work};

/// A code object, PTX or a cubin, loaded on one device. It stays loaded for as long as the device is open.
#[derive(Clone, Debug)]
#[doc(alias = "hipModule_t")]
pub struct ExternalModule {
    device: Device,
    handle: Handle,
}

/// A kernel of an [`ExternalModule`].
#[derive(Clone, Debug)]
#[doc(alias = "hipFunction_t")]
pub struct ExternalKernel {
    device: Device,
    name: String,
    function: Function,
}

/// A call to an [`ExternalKernel`]. Add its arguments in order, and then [`launch`](Self::launch) it.
#[must_use = "a kernel does not run until `.launch(&device)` is called"]
pub struct ExternalLaunch<'a> {
    kernel: &'a ExternalKernel,
    blocks: Option<[u64; 3]>,
    block: Option<[u64; 3]>,
    arguments: Arguments<'a>,
    /// The word at which each argument starts.
    starts: Vec<usize>,
}

impl Device {
    /// Loads code from another compiler, such as hipcc or nvcc.
    ///
    /// # Errors
    ///
    /// If the code is not for this device. On NVIDIA's GPUs the error includes the log of the driver's compiler.
    ///
    /// # Safety
    ///
    /// `code` must be whole and well formed, because drivers trust the sizes inside a binary file.
    #[doc(alias = "hipModuleLoadData")]
    pub unsafe fn load(&self, code: &[u8]) -> Result<ExternalModule> {
        fork::check()?;
        // SAFETY: the caller guarantees that the code is well formed.
        Ok(ExternalModule { handle: unsafe { self.context().library.load(code) }?, device: self.clone() })
    }
}

impl ExternalModule {
    /// Finds a kernel by its symbol.
    ///
    /// # Errors
    ///
    /// If the module has no kernel of that name.
    #[doc(alias = "hipModuleGetFunction")]
    pub fn kernel(&self, name: &str) -> Result<ExternalKernel> {
        fork::check()?;
        let missing = |reason: &dyn fmt::Display| Error::NoKernel { name: name.to_owned(), reason: reason.to_string() };
        let symbol = CString::new(name).map_err(|error| missing(&error))?;
        // SAFETY: the module stays loaded for as long as `self.device` is open.
        let found = unsafe { self.device.context().backend.get_function(self.handle, &symbol) };
        let (handle, resources) = found.map_err(|error| missing(&error))?;
        Ok(ExternalKernel {
            device: self.device.clone(),
            name: name.to_owned(),
            function: Function { entry: Entry { handle, steering: Steering::NONE }, compact: None, resources },
        })
    }
}

impl ExternalKernel {
    /// Starts a call with a grid of `blocks`, each of `block` threads.
    pub fn grid(&self, blocks: impl Extent, block: impl Extent) -> ExternalLaunch<'_> {
        let (blocks, block) = (grid::axes(blocks), grid::axes(block));
        ExternalLaunch { kernel: self, blocks, block, arguments: Arguments::new(), starts: Vec::new() }
    }
}

impl<'a> ExternalLaunch<'a> {
    /// Adds an argument that is passed by value.
    pub fn value(self, value: impl DeviceCopy) -> Self {
        self.add(|arguments| arguments.value(value))
    }

    /// Adds a pointer to elements that the kernel only reads.
    pub fn reads<T: DeviceCopy>(self, elements: impl Into<View<'a, T>>) -> Self {
        self.add(|arguments| arguments.address(elements.into().span, Mode::Read))
    }

    /// Adds a pointer to elements that the kernel may read and write.
    pub fn writes<T: DeviceCopy>(self, elements: impl Into<ViewMut<'a, T>>) -> Self {
        self.add(|arguments| arguments.address(elements.into().0.span, Mode::Modify))
    }

    /// Gives each block this many bytes of dynamic shared memory.
    pub fn shared_memory(mut self, bytes: usize) -> Self {
        self.arguments.dynamic_shared = bytes;
        self
    }

    /// Adds one parameter, whose words `bind` appends.
    fn add(mut self, bind: impl FnOnce(&mut Arguments<'a>)) -> Self {
        self.starts.push(self.arguments.words.len());
        bind(&mut self.arguments);
        self
    }

    /// Queues the kernel, which is ordered and tracked like any other launch. An empty grid does nothing.
    ///
    /// # Errors
    ///
    /// If the grid or a block is too large, or the kernel or an argument is another device's.
    ///
    /// # Safety
    ///
    /// The arguments must match the kernel's parameters in number, order and layout. With this grid the kernel must
    /// stay within the elements it was given, write only valid ones, and have no data race.
    #[doc(alias = "hipModuleLaunchKernel")]
    pub unsafe fn launch(self, stream: &Stream) -> Result<()> {
        let context = stream.context();
        let ExternalKernel { device, name, function } = self.kernel;
        if device != stream.device() {
            return Err(context.unsupported(format!("`{name}`, which was loaded on {}", device.context().id())));
        }
        let Arguments { words, uses, dynamic_shared, .. } = &self.arguments;
        uses.iter().try_for_each(|usage| usage.span.require_reachable(context))?;
        require_within_limit(&context.properties.id, name, "arguments", self.starts.len(), MAX_WORDS)?;
        let block = self.block.ok_or_else(|| Error::NegativeGrid { kernel: name.clone() })?;
        let threads = block.iter().fold(1usize, |threads, &axis| threads.saturating_mul(axis as usize));
        let dynamic_shared = grid::check_block(context, name, function, threads, *dynamic_shared)?;
        let block = block.map(|axis| axis as u32);
        let blocks = if threads == 0 { None } else { grid::check_grid(context, name, self.blocks, block)? };
        let Some(blocks) = blocks else { return Ok(()) };
        let function = function.entry.handle;
        let source = Source::External(self.starts[..].into());
        let words = words[..].into();
        let dispatch = Dispatch { function, source, blocks, block, dynamic_shared, cooperative: false, words };
        // SAFETY: the caller guarantees that the arguments match the kernel and that it stays within them. The device,
        // the memory, the block and the grid were checked above.
        unsafe { stream.core().enqueue(&Work::Launch(dispatch), uses) }
    }
}

impl fmt::Debug for ExternalLaunch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalLaunch").field("kernel", &self.kernel.name).finish_non_exhaustive()
    }
}
