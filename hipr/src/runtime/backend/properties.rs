//! What a driver says of a device.

use hipr_target::{Family, Target, Vendor};

use crate::runtime::common::Error;

/// A device's identity and limits.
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
    /// A GPU's processor, as `HIPR_TARGETS` spells it: `gfx942` or `sm_90`. For the CPU device, the host's
    /// architecture.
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

impl Properties {
    /// The maker of a GPU, or `None` for the CPU. A kernel gets the same answer from [`vendor`](crate::vendor).
    pub fn vendor(&self) -> Option<Vendor> {
        let of_gpu = if self.target.starts_with("sm_") { Vendor::Nvidia } else { Vendor::Amd };
        (self.kind != DeviceKind::Cpu).then_some(of_gpu)
    }

    /// Whether the device has compute capability 9.0, where a pipeline has larger stages and copies through tensor maps.
    pub(crate) fn is_hopper(&self) -> bool {
        Target::named(&self.target).is_some_and(|target| target.family == Family::Hopper)
    }

    /// The error for kernels that were `built` only for targets that this device cannot run.
    pub(crate) fn no_image<'a>(&self, built: impl Iterator<Item = &'a str>) -> Error {
        let device = format!("{} ({})", self.id, self.name);
        Error::NoImage { device, target: self.target.clone(), built: built.map(str::to_owned).collect() }
    }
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
