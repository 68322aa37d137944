//! What a machine is made of.

/// A machine's GPUs, and how it schedules them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The GPUs, in the order that the driver lists them.
    pub gpus: Vec<Gpu>,
    /// Decides the order of streams, blocks and waves, and the errors of the approximate instructions.
    pub seed: u64,
    /// The wave instructions after which a machine counts as hung, if no wave has ended or written to memory.
    pub patience: u64,
}

impl Config {
    /// A machine with these GPUs and seed 0.
    pub fn new(gpus: impl IntoIterator<Item = Gpu>) -> Self {
        Self { gpus: gpus.into_iter().collect(), seed: 0, patience: 200_000_000 }
    }
}

/// One simulated GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// The processor, such as `gfx942`.
    pub processor: String,
    /// Bytes of memory. The host provides them only as they are allocated.
    pub memory: usize,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// Whether it claims to be part of the CPU.
    pub integrated: bool,
    /// Whether it takes cooperative launches.
    pub cooperative: bool,
    /// Whether it can reach the memory of other GPUs that also can.
    pub peer_access: bool,
    /// Whether its bus carries atomics to host memory.
    pub host_atomics: bool,
    /// Blocks a multiprocessor that the driver reports, and accepts, beyond those that fit.
    pub occupancy_surplus: u32,
}

impl Gpu {
    /// A discrete GPU with every feature, 2 GiB of memory and 4 multiprocessors.
    pub fn new(processor: &str) -> Self {
        Self {
            processor: processor.into(),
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
