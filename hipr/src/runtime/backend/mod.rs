//! One thin, unchecked layer for each vendor. Nothing here knows of buffers, borrows or poison.

/// Makes a device current, then makes a call with that back end's own `call!`.
macro_rules! on_device {
    ($device:expr, $($call:tt)*) => {
        $device.enter().and_then(|()| call!($device.api, $($call)*))
    };
}

/// Does the same for a wait or a release, which is made even if two tries cannot make the device current. Skipping the
/// one would let memory be freed while in use, and skipping the other would leak. A handle names its own device.
macro_rules! insist_on_device {
    ($device:expr, $($call:tt)*) => {
        $device.enter().inspect_err(|_| _ = $device.enter()).and(call!($device.api, $($call)*))
    };
}

mod array;
pub(crate) mod cpu;
pub(crate) mod cuda;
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
use hipr_kernels::abi::{HIDDEN_WORDS, MAX_WORDS};
pub use properties::{DeviceKind, Properties};

use crate::runtime::common::{Error, Result};
use crate::runtime::kernel::{Kernel, Steering};

/// Every allocation is aligned to this many bytes.
pub(crate) const ALIGNMENT: usize = 256;

/// An address in the one space that the host and a driver's devices share.
pub(crate) type Address = usize;

/// One word of a kernel's arguments. It may hold padding.
pub(crate) type Word = MaybeUninit<u64>;

/// A driver's name for a stream, event, module, function or graph.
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

pub(crate) fn pointer<T>(address: Address) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}

/// The devices that share addresses and can wait for each other's events: those of one driver, or all the CPU devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AddressSpace(usize);

impl AddressSpace {
    /// That of every CPU device.
    pub const HOST: Self = Self(0);

    /// One that no other driver has.
    pub fn unique() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Where memory lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Device,
    /// In the host's memory, locked there and mapped into the device at the same address.
    Pinned,
}

/// What an event is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Order,
    /// It has a time, and a thread that waits for it sleeps instead of spinning.
    Time,
}

/// The blocks a grid may have along each axis, and the threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridLimits {
    pub blocks: [u32; 3],
    pub threads: u64,
}

/// What a loaded kernel uses and may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resources {
    /// The largest block that its registers allow.
    pub max_block_size: u32,
    pub static_shared: usize,
    pub registers: u32,
}

/// The blocks in a grid that is within the limits, or the threads in a block.
#[inline]
pub(crate) fn volume(extent: [u32; 3]) -> u64 {
    let [x, y, z] = extent;
    u64::from(x) * u64::from(y) * u64::from(z)
}

/// The words that come before a kernel's own.
pub(crate) type Hidden = [u64; HIDDEN_WORDS];

/// A launch that has passed every check.
pub(crate) struct Dispatch<'a> {
    pub function: Handle,
    pub source: Source<'a>,
    pub blocks: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub words: Cow<'a, [Word]>,
}

/// Where a kernel comes from, which decides how its words make at most [`MAX_WORDS`] parameters.
pub(crate) enum Source<'a> {
    /// Each word is a parameter, and the first are only room for the [`Hidden`] ones.
    Rust { kernel: &'static Kernel, steering: Steering },
    /// A parameter starts at each of these words.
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

/// What a fill repeats.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern {
    U8(u8),
    U16(u16),
    U32(u32),
}

/// A copy or a fill of at least one byte.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transfer {
    /// The two sides do not overlap, and either may be any memory the device can reach.
    Copy { to: Address, from: Address, bytes: usize },
    /// `to` is aligned to the pattern's size.
    Fill { to: Address, pattern: Pattern, count: usize },
    /// Texels, to or from an array or rows with gaps.
    Box(BoxCopy),
}

/// A driver, which knows its devices.
pub(crate) trait Platform: Send + Sync {
    /// What its devices' identifiers start with.
    fn name(&self) -> &str;

    /// Describes every device without opening any.
    fn devices(&self) -> Result<Vec<Properties>>;

    /// Opens the device that `devices` described at `index`.
    fn open(&self, index: usize, properties: &Properties) -> Result<Box<dyn Backend>>;
}

/// One open device. Every method may be called from any thread.
///
/// # Safety of the unsafe methods
///
/// A handle must come from the matching `create` or `load` of this device and not have been destroyed, but an event to
/// wait for may be of any device of the same driver. Memory must be live, and free of conflicting use, until the work
/// queued on it has ended. Nothing is destroyed or freed while queued work needs it.
pub(crate) trait Backend: Any + Send + Sync {
    /// Makes this the thread's current device, as code outside hipr expects. The other methods do it themselves.
    fn enter(&self) -> Result<()>;

    fn grid_limits(&self) -> GridLimits;

    fn free_memory(&self) -> Result<usize>;

    /// Lets this device reach the memory of another of the same driver, and says whether it can.
    fn enable_peer(&self, peer: &dyn Backend) -> Result<bool>;

    /// Gives `None` if there is no room. `bytes` is not 0.
    fn allocate(&self, place: Place, bytes: usize) -> Result<Option<Address>>;

    unsafe fn free(&self, place: Place, address: Address, bytes: usize) -> Result<()>;

    /// Makes a stream that waits for no other.
    fn create_stream(&self) -> Result<Handle>;

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()>;

    /// Holds back later work on `stream` until `event`, as last recorded, has happened.
    unsafe fn follow(&self, stream: Handle, event: Handle) -> Result<()>;

    fn create_event(&self, purpose: Purpose) -> Result<Handle>;

    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()>;

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()>;

    unsafe fn has_happened(&self, event: Handle) -> Result<bool>;

    /// The time between two events that have happened, or zero if `end` came first.
    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<Duration>;

    /// How well code built for `target` suits the device: the higher the better, and `None` if it cannot run.
    fn suitability(&self, target: &str) -> Option<u32>;

    /// Loads code, which ends in a NUL, is aligned to 8 bytes and stays where it is until it is unloaded.
    unsafe fn load(&self, code: &[u8]) -> Result<Handle>;

    unsafe fn unload(&self, module: Handle) -> Result<()>;

    /// Finds a kernel, and lets it use all the shared memory that the device has.
    unsafe fn function(&self, module: Handle, symbol: &CStr) -> Result<(Handle, Resources)>;

    /// The most bytes of stack that a thread can have.
    fn max_stack(&self) -> usize;

    /// Gives every thread at least this many bytes of stack.
    fn reserve_stack(&self, bytes: usize) -> Result<()>;

    /// The blocks that the driver says one multiprocessor holds, and how many the whole device is sure to hold.
    unsafe fn occupancy(&self, function: Handle, block_size: u32, dynamic_shared: usize) -> Result<(u32, u32)>;

    /// A device that runs the kernel before it returns gives the kernel's own failure as the error.
    unsafe fn launch(&self, stream: Handle, dispatch: &Dispatch<'_>, hidden: &Hidden) -> Result<()>;

    unsafe fn transfer(&self, stream: Handle, transfer: Transfer) -> Result<()>;

    /// The driver's own arrays, if the device has image instructions.
    fn arrays(&self) -> Option<&dyn Arrays>;

    /// The driver's own graphs, if it has them.
    fn graphs(&self) -> Option<&dyn Graphs>;
}

/// Work that is captured once and launched as a whole. The rules of [`Backend`] hold.
pub(crate) trait Graphs {
    /// Turns what is queued on `stream` from now on into a graph, instead of running it.
    unsafe fn begin_capture(&self, stream: Handle) -> Result<()>;

    /// Gives the graph, ready to launch.
    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle>;

    unsafe fn launch_graph(&self, stream: Handle, graph: Handle) -> Result<()>;

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()>;
}

/// Calls a driver's function that has one output.
fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// Turns some of a driver's status codes into `None`.
fn unless<T>(codes: &[u32], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Driver { code, .. }) if codes.contains(&code) => Ok(None),
        other => other.map(Some),
    }
}

fn from_milliseconds(milliseconds: f32) -> Duration {
    Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default()
}
