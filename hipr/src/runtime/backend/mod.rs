//! One thin, unchecked layer for each vendor. Nothing here knows of buffers, borrows or poison.
//!
//! A launch ends here. [`Backend::launch`] receives a [`Dispatch`] that has been checked and ordered, and passes it to
//! the driver in [`hip`] or [`cuda`], or runs it at once in [`cpu`].

/// Calls a driver function with the back end's own `call!` macro, while a device is [current](Current). If the device
/// cannot be made current, the function is not called.
macro_rules! on_device {
    ($device:expr, $($call:tt)*) => {
        $crate::runtime::backend::Current::set($device).and_then(|_current| call!($device.api, $($call)*))
    };
}

/// Like `on_device!`, but calls the function even if two tries cannot make the device current. The first error is
/// returned.
///
/// Use it to wait or to release: a skipped wait would let memory be freed while in use, and a skipped release would
/// leak. Such calls take a handle, which identifies its own device.
macro_rules! insist_on_device {
    ($device:expr, $($call:tt)*) => {{
        let first = $crate::runtime::backend::Current::set($device);
        let _second = first.is_err().then(|| $crate::runtime::backend::Current::set($device));
        let result = call!($device.api, $($call)*);
        first.and(result)
    }};
}

mod array;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod current;
pub(crate) mod hip;
mod host_memory;
mod properties;

use std::any::Any;
use std::borrow::Cow;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use array::{Arrays, BoxCopy, Corner, DriverArray, Format};
pub(crate) use current::Current;
use hipr_kernels::abi::{HIDDEN_WORDS, MAX_WORDS, TENSOR_MAP_WORDS};
use hipr_target::Target;
pub use properties::{DeviceKind, Properties};

use crate::runtime::common::{Error, Result};
use crate::runtime::kernel::{Kernel, Steering};

/// Every allocation is aligned to this many bytes.
pub(crate) const ALIGNMENT: usize = 256;

/// An address in the one space that the host and a driver's devices share.
pub(crate) type Address = usize;

/// One word of a kernel's arguments. It may hold padding.
pub(crate) type Word = MaybeUninit<u64>;

/// A driver's opaque handle to a stream, event, module, function, array or graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Handle(pub usize);

impl Handle {
    fn of<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn pointer<T>(self) -> *mut T {
        pointer(self.0)
    }
}

/// Turns an address into a pointer, with whatever provenance was exposed for it.
pub(crate) fn pointer<T>(address: Address) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}

/// Identifies a set of devices that share addresses and can wait for each other's events: those of one driver, or all
/// the CPU devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AddressSpace(usize);

impl AddressSpace {
    /// The address space of every CPU device.
    pub const HOST: Self = Self(0);

    /// Returns a new address space, for one GPU driver.
    pub fn unique() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Where an allocation lies: in a device's own memory, or in pinned host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Device,
    /// In the host's memory, locked there and mapped into the device at the same address.
    Pinned,
}

/// The kind of driver event to create, which decides its flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    /// An event that only orders work. It has timing disabled.
    Ordering,
    /// An event that records a time. A thread that waits for it sleeps instead of spinning (blocking synchronisation).
    Timing,
}

/// The largest grid that a device accepts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridLimits {
    /// The most blocks along each axis.
    pub blocks: [u32; 3],
    /// The most threads along any one axis.
    pub threads: u64,
}

/// A loaded kernel's use of resources, as the driver reports it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resources {
    /// The most threads in a block that the kernel's use of registers allows.
    pub max_block_size: u32,
    pub static_shared: usize,
    pub registers: u32,
}

/// Multiplies the three axes of a grid or a block. A grid must be within the device's limits, or this could overflow.
#[inline]
pub(crate) fn volume(extent: [u32; 3]) -> u64 {
    let [x, y, z] = extent;
    u64::from(x) * u64::from(y) * u64::from(z)
}

/// The hidden words that come before a kernel's own arguments: the address of the stream's `abi::Context`, and then the
/// launch's ticket and reach.
pub(crate) type Hidden = [u64; HIDDEN_WORDS];

/// A launch that has passed every check, in the form that [`Backend::launch`] takes.
pub(crate) struct Dispatch<'a> {
    pub function: Handle,
    pub source: Source<'a>,
    /// The blocks in the grid, along each axis.
    pub blocks: [u32; 3],
    /// The threads in a block, along each axis.
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub words: Cow<'a, [Word]>,
}

/// Which compiler built a kernel. That decides how its words are divided into parameters, of which there are at most
/// [`MAX_WORDS`].
pub(crate) enum Source<'a> {
    /// A kernel that hipr built. Each word is one parameter, and the first words are placeholders for the [`Hidden`]
    /// ones. The driver reads a tensor map's parameter on through the words after its own. `steering` says which arguments
    /// its loops depend on.
    Rust { kernel: &'static Kernel, steering: Steering },
    /// Another compiler's kernel, with the index of the word at which each parameter starts.
    External(Cow<'a, [usize]>),
}

impl Dispatch<'_> {
    /// Calls `launch` with what both vendors call `kernelParams`: the address of each parameter.
    #[inline]
    fn with_parameters<R>(&self, hidden: &Hidden, launch: impl FnOnce(*mut *mut c_void) -> R) -> R {
        let mut table = [const { MaybeUninit::<*const Word>::uninit() }; MAX_WORDS];
        match &self.source {
            Source::Rust { .. } => {
                let hidden = hidden.iter().map(|word| ptr::from_ref(word).cast());
                table.iter_mut().zip(&*self.words).for_each(|(slot, word)| _ = slot.write(word));
                table.iter_mut().zip(hidden).for_each(|(slot, word)| _ = slot.write(word));
            }
            Source::External(starts) => {
                table.iter_mut().zip(&**starts).for_each(|(slot, &start)| _ = slot.write(self.words[start..].as_ptr()));
            }
        }
        launch(table.as_mut_ptr().cast())
    }
}

/// A stack of matrices in memory that a device can reach.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tensor {
    pub address: Address,
    pub element_bytes: usize,
    /// The width, the height and the depth.
    pub sides: [usize; 3],
    /// The number of elements from one row to the next.
    pub pitch: usize,
    /// The number of rows from one layer to the next.
    pub rows: usize,
}

/// The value that a fill repeats, in one of the three sizes that drivers offer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern {
    U8(u8),
    U16(u16),
    U32(u32),
}

/// A copy or a fill of at least one byte.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transfer {
    /// A copy of bytes. The two sides do not overlap, and either may be any memory that the device can reach.
    Copy { to: Address, from: Address, bytes: usize },
    /// Writes `pattern` `count` times. `to` is aligned to the pattern's size.
    Fill { to: Address, pattern: Pattern, count: usize },
    /// A copy of a box of texels, to or from an array or pitched rows.
    Box(BoxCopy),
}

/// A driver, which lists and opens its devices.
pub(crate) trait Platform: Send + Sync {
    /// The prefix of its devices' identifiers, such as the `hip` of `hip:0`.
    fn name(&self) -> &str;

    /// Describes every device without opening any.
    fn devices(&self) -> Result<Vec<Properties>>;

    /// Returns the targets whose code the driver can run on a device, from the best to the worst.
    fn targets(&self, device: &Properties) -> Vec<Target> {
        Target::that_run_on(&device.target).collect()
    }

    /// Opens the device that `devices` described at `index`.
    fn open(&self, index: usize, properties: &Properties) -> Result<Box<dyn Backend>>;
}

/// One open device. Every method may be called from any thread.
///
/// # Safety of the unsafe methods
///
/// The caller must ensure all of these, which are also the rules of [`Graphs`] and [`Arrays`]:
///
/// - Each handle was made by this device and has not been destroyed. An event to wait for may be of any device of the
///   same driver.
/// - Memory stays allocated, and free of conflicting use, until the work queued on it has ended.
/// - Nothing is destroyed or freed while queued work needs it.
pub(crate) trait Backend: Any + Send + Sync {
    /// Makes this the calling thread's current device (`hipSetDevice`, `cuCtxSetCurrent`). Returns what was current
    /// before, or `None` if it was this device. Only [`Current`] calls it.
    fn make_current(&self) -> Result<Option<Handle>>;

    /// Makes current again what [`make_current`](Self::make_current) has just returned on this thread.
    unsafe fn restore_current(&self, previous: Handle) -> Result<()>;

    fn grid_limits(&self) -> GridLimits;

    /// Returns the bytes of device memory that are free (`hipMemGetInfo`, `cuMemGetInfo`).
    fn free_memory(&self) -> Result<usize>;

    /// Enables access to the memory of `peer`, a device of the same driver, and returns whether that is possible
    /// (`hipDeviceEnablePeerAccess`, `cuCtxEnablePeerAccess`).
    fn enable_peer_access(&self, peer: &dyn Backend) -> Result<bool>;

    /// Allocates `bytes`, which must not be 0, or returns `None` if there is no room (`hipMalloc` or `hipHostMalloc`,
    /// `cuMemAlloc` or `cuMemHostAlloc`).
    fn allocate(&self, place: Place, bytes: usize) -> Result<Option<Address>>;

    /// Frees what [`allocate`](Self::allocate) returned for the same `place` and `bytes`.
    unsafe fn free(&self, place: Place, address: Address, bytes: usize) -> Result<()>;

    /// Creates a non-blocking stream, which does not synchronise with the driver's default stream.
    fn create_stream(&self) -> Result<Handle>;

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;

    /// Blocks until all the work queued on `stream` has ended (`hipStreamSynchronize`, `cuStreamSynchronize`).
    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()>;

    /// Makes later work on `stream` wait until `event`, as last recorded, has happened (`hipStreamWaitEvent`,
    /// `cuStreamWaitEvent`). The host does not wait.
    unsafe fn wait_event(&self, stream: Handle, event: Handle) -> Result<()>;

    fn create_event(&self, kind: EventKind) -> Result<Handle>;

    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;

    /// Records `event` after the work queued on `stream` so far (`hipEventRecord`, `cuEventRecord`).
    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;

    /// Blocks until `event` has happened (`hipEventSynchronize`, `cuEventSynchronize`).
    unsafe fn synchronize_event(&self, event: Handle) -> Result<()>;

    /// Returns whether `event` has happened, without blocking (`hipEventQuery`, `cuEventQuery`).
    unsafe fn query_event(&self, event: Handle) -> Result<bool>;

    /// Returns the time between two events that have happened, or zero if `end` came first (`hipEventElapsedTime`,
    /// `cuEventElapsedTime`).
    unsafe fn elapsed_time(&self, start: Handle, end: Handle) -> Result<Duration>;

    /// Loads a module (`hipModuleLoadData`, `cuModuleLoadDataEx`). `code` must end in a NUL, be aligned to 8 bytes, and
    /// stay where it is until the module is unloaded.
    unsafe fn load_module(&self, code: &[u8]) -> Result<Handle>;

    unsafe fn unload_module(&self, module: Handle) -> Result<()>;

    /// Finds a kernel in a module (`hipModuleGetFunction`, `cuModuleGetFunction`), and lets it use all the shared
    /// memory that the device has.
    unsafe fn get_function(&self, module: Handle, symbol: &CStr) -> Result<(Handle, Resources)>;

    /// The most bytes of stack that a thread can have.
    fn max_stack(&self) -> usize;

    /// Raises the device's stack limit, if need be, so that every thread has at least `bytes` of stack.
    fn reserve_stack(&self, bytes: usize) -> Result<()>;

    /// Returns two counts of blocks of `function`: how many the driver says that one multiprocessor holds at once, and
    /// how many the whole device is sure to hold.
    unsafe fn occupancy(&self, function: Handle, block_size: u32, dynamic_shared: usize) -> Result<(u32, u32)>;

    /// Queues a kernel on `stream` (`hipModuleLaunchKernel`, `cuLaunchKernel`, or their cooperative forms).
    ///
    /// The CPU device runs the kernel before it returns, and so returns the kernel's own failure as the error.
    unsafe fn launch(&self, stream: Handle, dispatch: &Dispatch<'_>, hidden: &Hidden) -> Result<()>;

    /// Queues a copy or a fill on `stream`.
    unsafe fn transfer(&self, stream: Handle, transfer: Transfer) -> Result<()>;

    /// Encodes the map by which a kernel's bulk copies read `tensor` (`cuTensorMapEncodeTiled`). Returns `None` if the device
    /// has no such copies, or they cannot read this tensor.
    fn tensor_map(&self, _tensor: &Tensor) -> Result<Option<[u64; TENSOR_MAP_WORDS]>> {
        Ok(None)
    }

    /// The driver's own arrays, if the device has image instructions.
    fn arrays(&self) -> Option<&dyn Arrays>;

    /// The driver's own graphs, if it has them.
    fn graphs(&self) -> Option<&dyn Graphs>;
}

/// A driver's graphs: work that is captured once and launched as a whole. The safety rules of [`Backend`] apply.
pub(crate) trait Graphs {
    /// Starts to capture `stream`: until [`end_capture`](Self::end_capture), work queued there goes into a graph
    /// instead of running.
    unsafe fn begin_capture(&self, stream: Handle) -> Result<()>;

    /// Ends the capture of `stream`, and returns the instantiated graph (a `hipGraphExec_t` or a `CUgraphExec`).
    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle>;

    unsafe fn launch_graph(&self, stream: Handle, graph: Handle) -> Result<()>;

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()>;
}

/// Calls a driver function that has one out-parameter, and returns what it wrote there.
fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// Returns `Ok(None)` if `result` is a driver error with one of these status `codes`. Other errors pass through, and a
/// value is wrapped in `Some`.
fn unless<T>(codes: &[u32], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Driver { code, .. }) if codes.contains(&code) => Ok(None),
        other => other.map(Some),
    }
}

/// Converts a driver's elapsed time. A negative time becomes zero.
fn from_milliseconds(milliseconds: f32) -> Duration {
    Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default()
}
