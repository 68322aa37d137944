//! Drivers, and the choice of a device.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, Once, Weak};

use once_cell::sync::OnceCell;

use super::Device;
use crate::runtime::backend::cpu::{self, Cpu};
use crate::runtime::backend::cuda::{self, Cuda};
use crate::runtime::backend::hip::Hip;
use crate::runtime::backend::{AddressSpace, DeviceKind, Platform, Properties};
use crate::runtime::common::{Error, Result, fork, lock};
use crate::runtime::context::Context;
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
    fn cpu(wave_size: u32, checked: bool) -> Result<Self> {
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
                Arc::new(Context::new(platform.open(index, properties)?.into(), properties.clone(), *address_space))
            }
        };
        *slot = Arc::downgrade(&context);
        Device::new(context)
    }

    /// Opens the first discrete GPU, or else the first device.
    ///
    /// # Errors
    ///
    /// If there is no device, or the driver refuses.
    pub fn best(&self) -> Result<Device> {
        self.open(self.first(DeviceKind::Discrete).unwrap_or(0))
    }

    /// Returns the index of the first device of this kind.
    fn first(&self, kind: DeviceKind) -> Option<usize> {
        self.devices().iter().position(|device| device.kind == kind)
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

/// Opens a device by name, in the syntax of `HIPR_DEVICE`.
pub(crate) fn open(name: &str) -> Result<Device> {
    named(name).and_then(open_choice)
}

/// Opens the device that `HIPR_DEVICE` names, or else a discrete GPU, an integrated one or the CPU.
pub(crate) fn best() -> Result<Device> {
    chosen().and_then(open_choice)
}

/// A driver, and the index of one of its devices, or `None` for its best device.
type Choice = (Driver, Option<usize>);

fn open_choice((driver, index): Choice) -> Result<Device> {
    index.map_or_else(|| driver.best(), |index| driver.open(index))
}

/// Chooses the device that [`best`] opens, without opening it.
pub(crate) fn chosen() -> Result<Choice> {
    if let Some(name) = std::env::var_os("HIPR_DEVICE").filter(|name| !name.is_empty()) {
        return named(&name.to_string_lossy());
    }
    // `HIPR_CHECK=1` selects the CPU device. A GPU has no checker, and a user would take its silence for a pass.
    if cpu::checks_all()? {
        return named("cpu");
    }
    let drivers = installed()?;
    let offering = |kind| drivers.iter().find(|driver| driver.first(kind).is_some());
    let gpus = offering(DeviceKind::Discrete).or_else(|| offering(DeviceKind::Integrated));
    gpus.map_or_else(|| named("cpu"), |driver| Ok((driver.clone(), None)))
}

/// Parses a device's name, and starts the driver that it names.
fn named(name: &str) -> Result<Choice> {
    let numbered = name.rsplit_once(':').and_then(|(driver, index)| Some((driver, Some(index.parse().ok()?))));
    let (driver, index) = numbered.unwrap_or((name, None));
    let driver = match driver {
        "hip" => Driver::hip(),
        "cuda" => Driver::cuda(),
        "cpu" => Driver::cpu(32, false),
        "cpu:checked" => Driver::cpu(32, true),
        "cpu:wave64" => Driver::cpu(64, false),
        "cpu:wave64:checked" => Driver::cpu(64, true),
        _ => match driver.strip_prefix("sim:") {
            #[cfg(feature = "sim")]
            Some(processor) => super::sim::shared(processor),
            #[cfg(not(feature = "sim"))]
            Some(_) => Err(no_device(name, "hipr was built without its `sim` feature")),
            None => Err(no_device(name, "a device is hip, cuda, cpu, cpu:wave64 or sim:gfxNNN, with an optional :N")),
        },
    }?;
    Ok((driver, index))
}

/// Returns the GPU drivers that can be started. The first call warns on standard error of each vendor whose GPU is
/// present but cannot be used.
pub(crate) fn installed() -> Result<Vec<Driver>> {
    static WARN: Once = Once::new();
    fork::watch()?;
    let hip_was_named = std::env::var_os("HIPR_HIP_LIBRARY").is_some_and(|path| !path.is_empty());
    let found = [
        ("an AMD", hip_was_named || Path::new("/dev/kfd").exists(), Driver::hip()),
        ("an NVIDIA", Path::new("/dev/nvidiactl").exists(), Driver::cuda()),
    ];
    WARN.call_once(|| {
        for (vendor, present, driver) in &found {
            let reason = match driver {
                Ok(driver) if *present && driver.devices().is_empty() => "its driver finds no device".to_owned(),
                Err(error) if *present || matches!(error, Error::Driver { .. }) => error.to_string(),
                _ => continue,
            };
            eprintln!("hipr: passing over {vendor} GPU: {reason}. Run `hipr doctor`, or choose with HIPR_DEVICE.");
        }
    });
    Ok(found.into_iter().filter_map(|(_, _, driver)| driver.ok()).collect())
}
