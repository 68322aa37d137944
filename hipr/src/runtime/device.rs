//! Devices and what they offer.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::context::Context;
use super::{Result, Stream, driver};

/// A GPU, or the CPU standing in for one, with a default stream.
///
/// A device dereferences to that [`Stream`], which has the methods that allocate, copy and wait. So a function that
/// takes `&Stream` takes `&Device` too.
///
/// Clones share the stream. Opening a device again gives a new default stream over the same memory and kernels.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// println!("{gpu} has waves of {}", gpu.properties().wave_size);
/// assert_eq!(gpu.upload(&[1u8, 2, 3])?.to_vec()?, [1, 2, 3]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[repr(transparent)]
pub struct Device(Stream);

/// What a device is and what it allows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "hipDeviceProp_t")]
#[non_exhaustive]
pub struct Properties {
    /// The driver and the device's number there, such as `hip:0`.
    pub id: String,
    /// The name of the product.
    pub name: String,
    /// Whether it is a GPU, and has memory of its own.
    pub kind: DeviceKind,
    /// The architecture, as `HIPR_TARGETS` spells it: `gfx942` or `sm_90`.
    pub target: String,
    /// Bytes of memory.
    pub memory: usize,
    /// Compute units (pairs of them on RDNA), streaming multiprocessors or cores.
    pub multiprocessors: u32,
    /// The most threads that one multiprocessor holds at once.
    pub threads_per_multiprocessor: u32,
    /// Threads in a wave.
    #[doc(alias = "warpSize")]
    pub wave_size: u32,
    /// The most bytes of shared memory that a block can have.
    pub shared_memory: usize,
    /// Whether kernels can take a `Grid`.
    pub cooperative: bool,
}

/// The kinds of device, from the most preferred to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// The host's cores.
    Cpu,
}

/// How a device's memory is being used, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Held by this process's buffers, with their sizes rounded up.
    pub allocated: usize,
    /// Kept from dropped buffers for new ones.
    pub cached: usize,
    /// What the driver has left, for all processes.
    pub free: usize,
}

impl Device {
    /// Opens the device that `HIPR_DEVICE` names. With that unset, it prefers a discrete GPU, then an integrated one,
    /// then the CPU, and warns on standard error of a GPU whose driver cannot be used.
    ///
    /// # Errors
    ///
    /// If the device named or chosen cannot be opened.
    pub fn best() -> Result<Self> {
        driver::best()
    }

    /// Opens a device by name: `hip`, `cuda`, `cpu`, `cpu:wave64` or `sim:gfx942` and the like. Each is that driver's
    /// best device, and `:N` after it picks another.
    ///
    /// # Errors
    ///
    /// If there is no such device, or it cannot be opened.
    #[doc(alias = "hipSetDevice")]
    pub fn open(name: &str) -> Result<Self> {
        driver::open(name)
    }

    /// Opens the CPU device, with waves of 32.
    ///
    /// # Errors
    ///
    /// If its threads cannot be started.
    pub fn cpu() -> Result<Self> {
        Self::open("cpu")
    }

    /// Opens the CPU device with its checker on, as `HIPR_CHECK=1` would. Its names are `cpu:checked` and, with waves
    /// of 64, `cpu:wave64:checked`.
    ///
    /// A launch there fails with [`Error::KernelMisuse`](super::Error::KernelMisuse) if it has a race, or if a kernel
    /// marked `uninit_shared` reads shared memory that nothing wrote.
    ///
    /// # Errors
    ///
    /// If its threads cannot be started.
    #[doc(alias = "racecheck")]
    pub fn checked_cpu() -> Result<Self> {
        Self::open("cpu:checked")
    }

    /// Opens every GPU in the machine. There may be none.
    ///
    /// # Errors
    ///
    /// If one cannot be opened.
    #[doc(alias = "hipGetDeviceCount")]
    pub fn gpus() -> Result<Vec<Self>> {
        let drivers = driver::installed()?;
        drivers.iter().flat_map(|driver| (0..driver.devices().len()).map(|index| driver.open(index))).collect()
    }

    pub(super) fn new(context: Arc<Context>) -> Result<Self> {
        Stream::new(context).map(Self)
    }

    /// What the device is and what it allows.
    #[doc(alias = "hipGetDeviceProperties", alias = "hipDeviceGetAttribute")]
    pub fn properties(&self) -> &Properties {
        &self.context().properties
    }

    /// Makes another stream, whose work may overlap that of the others.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self.context().clone())
    }

    /// Whether kernels here can use a [`peer`](super::View::peer) view of `other`'s memory.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipDeviceCanAccessPeer")]
    pub fn can_access(&self, other: &Self) -> Result<bool> {
        self.context().reaches(other.context())
    }

    /// How much of the device's memory is in use, cached and free.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipMemGetInfo")]
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        self.context().memory_usage()
    }

    /// Gives the memory that dropped buffers and streams left back to the driver, once the work that last used it has
    /// ended.
    ///
    /// This happens anyway when an allocation would fail, so it is only for the sake of other libraries and processes.
    pub fn trim(&self) {
        self.context().trim();
    }
}

impl Stream {
    /// The stream's device, with this stream as its default.
    pub fn device(&self) -> &Device {
        // SAFETY: `Device` is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl Deref for Device {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.0
    }
}

/// Devices are equal if they share their memory, whatever their streams.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.context(), other.context())
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Properties { id, name, target, .. } = self.properties();
        write!(f, "{id} ({name}, {target})")
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.properties().id).finish()
    }
}
