//! The handles that programs hold: a [`Driver`] opens a [`Device`], which has [`Stream`]s, and those make [`Event`]s,
//! futures and [`Graph`]s.

pub(crate) mod choice;
mod driver;
mod event;
mod future;
mod graph;
mod raw;
#[cfg(feature = "sim")]
pub mod sim;
mod stream;

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, ptr};

pub use driver::Driver;
pub use event::Event;
pub use future::{Completion, Download};
pub use graph::Graph;
use hipr_kernels::DeviceCopy;
use hipr_kernels::surface::{Shape, Texel};
pub use raw::RawStream;
pub use stream::Stream;

use crate::runtime::backend::Properties;
use crate::runtime::common::Result;
use crate::runtime::context::{Context, MemoryUsage};
use crate::runtime::memory::array::Array;
use crate::runtime::memory::{Buffer, Pinned, StreamCore, View, ViewMut};

/// A GPU, or the CPU standing in for one, with a default stream.
///
/// A device dereferences to its default [`Stream`], which has the methods that allocate, copy and wait. So a function
/// that takes `&Stream` takes `&Device` too.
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

impl Device {
    /// Opens the device that `HIPR_DEVICE` names. With that unset, it prefers a discrete GPU, then an integrated one,
    /// then the CPU. It passes over a GPU that the program has no code for, or whose driver cannot be used, and says so
    /// on standard error.
    ///
    /// # Errors
    ///
    /// If the device named or chosen cannot be opened.
    pub fn best() -> Result<Self> {
        choice::best()
    }

    /// Opens a device by name: `hip`, `cuda`, `cpu`, `cpu:wave64` or `sim:gfx942` and the like. A bare name opens that
    /// driver's best device, and a suffix `:N` opens its device number `N`.
    ///
    /// # Errors
    ///
    /// If there is no such device, or it cannot be opened.
    #[doc(alias = "hipSetDevice")]
    pub fn open(name: &str) -> Result<Self> {
        choice::open(name)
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
    /// A launch there fails with [`Error::KernelMisuse`](crate::Error::KernelMisuse) if it has a race, or if a kernel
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
        let drivers = choice::installed()?;
        drivers.iter().flat_map(|driver| (0..driver.devices().len()).map(|index| driver.open(index))).collect()
    }

    pub(crate) fn new(context: Arc<Context>) -> Result<Self> {
        Stream::new(context).map(Self)
    }

    /// The device that has `stream` as its default.
    pub(crate) fn of(stream: &StreamCore) -> &Self {
        // SAFETY: `Device` is a transparent wrapper of `Stream`, which is a transparent wrapper of `StreamCore`.
        unsafe { &*ptr::from_ref(stream).cast() }
    }

    /// The device's identity and limits.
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

    /// Whether kernels here can use a [`peer`](crate::View::peer) view of `other`'s memory.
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
        self.context().allocator.memory_usage()
    }

    /// Returns the cached memory of dropped buffers and streams to the driver. It first waits for the work that last
    /// used that memory.
    ///
    /// This happens anyway when an allocation would fail, so it is only for the sake of other libraries and processes.
    pub fn trim(&self) {
        self.context().allocator.trim();
    }
}

/// Adds a `device` method to each kind of memory. `$lifetime` is that of the reference which it returns.
macro_rules! device_methods {
    ($($memory:ty: $lifetime:lifetime),*) => {$(
        impl<'a, T: DeviceCopy> $memory {
            /// The device that allocated the memory, with the stream that did so as its default.
            pub fn device(&self) -> &$lifetime Device {
                Device::of(self.view().span.home())
            }
        }
    )*};
}

device_methods!(Buffer<T>: '_, Pinned<T>: '_, View<'a, T>: 'a, ViewMut<'a, T>: '_);

impl<P: Texel, S: Shape> Array<P, S> {
    /// The device that allocated the array, with the stream that did so as its default.
    pub fn device(&self) -> &Device {
        Device::of(self.span().home())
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
