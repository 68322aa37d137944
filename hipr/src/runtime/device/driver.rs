//! A vendor's driver, which lists and opens its devices.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use once_cell::sync::OnceCell;

use super::{Device, choice};
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::cuda::{self, Cuda};
use crate::runtime::backend::hip::Hip;
use crate::runtime::backend::{AddressSpace, DeviceKind, Platform, Properties};
use crate::runtime::common::{Error, Result, fork, lock};
use crate::runtime::context::Context;
use crate::runtime::kernel::target_lists;
use crate::runtime::schedule::print_unreported_at_exit;

/// One vendor's driver, and the devices it offers.
///
/// Most programs need only [`Device::best`]. This is for those that list devices, or use several.
///
/// ```
/// for driver in [hipr::Driver::hip(), hipr::Driver::cuda()] {
///     match driver {
///         Ok(driver) => driver.devices().iter().for_each(|device| println!("{}: {}", device.id, device.name)),
///         Err(error) => println!("{error}"),
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Driver(Arc<Inner>);

/// What the clones of a [`Driver`] share.
struct Inner {
    platform: Box<dyn Platform>,
    devices: Vec<Properties>,
    address_space: AddressSpace,
    /// Each device's context, for as long as anything uses it.
    contexts: Vec<Mutex<Weak<Context>>>,
}

impl Driver {
    /// The HIP runtime, for AMD's GPUs: the library that `HIPR_HIP_LIBRARY` names, or else the installed one.
    ///
    /// # Errors
    ///
    /// If it is missing, too old or will not start. Having no device is not an error.
    pub fn hip() -> Result<Self> {
        static HIP: OnceCell<Driver> = OnceCell::new();
        fork::watch()?;
        let open = || hip_sys::Api::open().map_err(|error| no_device("hip", error));
        HIP.get_or_try_init(|| Self::from_hip("hip", Arc::new(open()?))).cloned()
    }

    /// The CUDA driver, for NVIDIA's GPUs.
    ///
    /// # Errors
    ///
    /// If it is missing, too old or will not start. Having no device is not an error.
    pub fn cuda() -> Result<Self> {
        static CUDA: OnceCell<Driver> = OnceCell::new();
        fork::watch()?;
        let open = || cuda::Api::open().map_err(|error| no_device("cuda", error));
        CUDA.get_or_try_init(|| Self::new(Cuda(Arc::new(open()?)))).cloned()
    }

    /// Returns the driver of the CPU devices that have this wave size, with or without the checker.
    pub(super) fn cpu(wave_size: u32, checked: bool) -> Result<Self> {
        static CPUS: LazyLock<[[Result<Driver>; 2]; 2]> = LazyLock::new(|| {
            [32, 64].map(|wave_size| [false, true].map(|checked| Driver::new(Cpu { wave_size, checked })))
        });
        fork::watch()?;
        CPUS[usize::from(wave_size == 64)][usize::from(checked)].clone()
    }

    /// Makes a driver from any table of HIP's functions, such as the simulator's. Its devices are `name:0`, `name:1`
    /// and so on.
    pub(crate) fn from_hip(name: &'static str, api: Arc<hip_sys::Api>) -> Result<Self> {
        Self::new(Hip { api, name })
    }

    fn new(platform: impl Platform + 'static) -> Result<Self> {
        fork::watch()?;
        let devices = platform.devices()?;
        print_unreported_at_exit();
        let contexts = devices.iter().map(|_| Mutex::default()).collect();
        let is_cpu = devices.iter().any(|device| device.kind == DeviceKind::Cpu);
        let address_space = if is_cpu { AddressSpace::HOST } else { AddressSpace::unique() };
        Ok(Self(Arc::new(Inner { platform: Box::new(platform), devices, address_space, contexts })))
    }

    /// Describes the driver's devices, in its own order, without opening them.
    pub fn devices(&self) -> &[Properties] {
        &self.0.devices
    }

    /// Opens the device at `index` of [`devices`](Self::devices).
    ///
    /// # Errors
    ///
    /// If there is no such device, or the driver refuses.
    pub fn open(&self, index: usize) -> Result<Device> {
        fork::check()?;
        let Inner { platform, devices, address_space, contexts } = &*self.0;
        let Some(properties) = devices.get(index) else {
            let reason = match devices.len() {
                0 => "the driver finds no device".to_owned(),
                count => format!("the driver's devices are numbered from 0 to {}", count - 1),
            };
            return Err(no_device(&format!("{}:{index}", platform.name()), reason));
        };
        let mut slot = lock(&contexts[index]);
        let context = match slot.upgrade() {
            Some(context) => context,
            None => {
                let backend = platform.open(index, properties)?.into();
                Arc::new(Context::new(backend, properties.clone(), platform.targets(properties), *address_space))
            }
        };
        *slot = Arc::downgrade(&context);
        Device::new(context)
    }

    /// Opens the first discrete GPU that the program has code for, or else the first such device of another kind. It
    /// says on standard error which GPUs it passed over. If the program has code for none, any will do.
    ///
    /// # Errors
    ///
    /// If there is no device, or the driver refuses.
    pub fn best(&self) -> Result<Device> {
        self.open(choice::best_devices(self).first().copied().unwrap_or(0))
    }

    /// Fails unless each of the program's modules has an image that the device at `index` can run.
    pub(super) fn require_code(&self, index: usize) -> Result<()> {
        let device = &self.0.devices[index];
        let targets = self.0.platform.targets(device);
        let runs = |built: &[&str]| device.kind == DeviceKind::Cpu || targets.iter().any(|it| built.contains(&it.name));
        let lacking = target_lists().into_iter().find(|built| !runs(built));
        lacking.map_or(Ok(()), |built| Err(device.no_image(built.iter().copied())))
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("name", &self.0.platform.name()).field("devices", &self.devices()).finish()
    }
}

pub(crate) fn no_device(name: &str, reason: impl ToString) -> Error {
    Error::NoDevice { name: name.to_owned(), reason: reason.to_string() }
}
