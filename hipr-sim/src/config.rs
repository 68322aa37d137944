//! The description from which a simulated machine is made.

/// A machine's GPUs, and how it schedules them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The GPUs, in the order that the driver lists them.
    pub gpus: Vec<Gpu>,
    /// The seed that decides the order of streams, blocks and waves, and the errors of the approximate instructions.
    pub seed: u64,
    /// How many wave instructions may run without any wave ending or writing to global memory, before the machine
    /// counts as hung.
    pub patience: u64,
    /// The major and minor version of HIP that the driver reports. Before 6.4 it loads no code for a generic target.
    pub version: (u32, u32),
}

impl Config {
    /// Describes a machine with these GPUs, seed 0, a patience of 200 million instructions and HIP 6.4.
    pub fn new(gpus: impl IntoIterator<Item = Gpu>) -> Self {
        Self { gpus: gpus.into_iter().collect(), seed: 0, patience: 200_000_000, version: (6, 4) }
    }
}

/// One simulated GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// The processor, such as `gfx942`.
    pub processor: String,
    /// Another processor of the same family that the driver takes this one for, as under `HSA_OVERRIDE_GFX_VERSION`. It
    /// reports that one's name and occupancy, and loads that one's code.
    pub reported_as: Option<String>,
    /// The bytes of device memory. The host provides them only as they are allocated.
    pub memory: usize,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// Whether the GPU reports itself as integrated with the CPU.
    pub integrated: bool,
    /// Whether the GPU accepts cooperative launches.
    pub cooperative: bool,
    /// Whether the GPU supports peer access. It can reach another GPU's memory only if both do.
    pub peer_access: bool,
    /// Whether the GPU's bus carries atomics to host memory.
    pub host_atomics: bool,
    /// How many more blocks for each multiprocessor the driver reports, and accepts in a cooperative launch, than
    /// really fit.
    pub occupancy_surplus: u32,
}

impl Gpu {
    /// Describes a discrete GPU with every feature, 2 GiB of memory and 4 multiprocessors.
    pub fn new(processor: &str) -> Self {
        Self {
            processor: processor.into(),
            reported_as: None,
            memory: 2 << 30,
            multiprocessors: 4,
            integrated: false,
            cooperative: true,
            peer_access: true,
            host_atomics: true,
            occupancy_surplus: 0,
        }
    }
}
