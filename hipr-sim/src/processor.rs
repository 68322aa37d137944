//! A row of the table of processors, as the simulator uses it.

use hipr_target::{Family, Feature, Target, VectorRegisters};

use crate::{Error, Kernel};

/// An instruction set, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Cdna2,
    Cdna3,
    Rdna2,
    Rdna3,
    Rdna4,
}

impl Generation {
    /// The instruction set of a family, if the simulator implements it.
    fn of(family: Family) -> Option<Self> {
        match family {
            Family::Cdna2 => Some(Self::Cdna2),
            // CDNA 4 only adds instructions.
            Family::Cdna3 | Family::Cdna4 => Some(Self::Cdna3),
            Family::Rdna2 => Some(Self::Rdna2),
            Family::Rdna3 => Some(Self::Rdna3),
            Family::Rdna4 => Some(Self::Rdna4),
            _ => None,
        }
    }

    pub fn is_cdna(self) -> bool {
        self <= Self::Cdna3
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Processor {
    pub generation: Generation,
    target: Target,
}

impl Processor {
    pub const MAX_BLOCK: u32 = 1024;
    const SIMDS: u32 = 4;

    pub fn named(name: &str) -> Result<Self, Error> {
        Target::named(name).and_then(Self::of).ok_or_else(|| Error::UnknownProcessor(name.into()))
    }

    fn of(target: Target) -> Option<Self> {
        Some(Self { generation: Generation::of(target.family)?, target })
    }

    /// The names of the processors that can be simulated, separated by commas.
    pub fn choices() -> String {
        let simulated = Target::ALL.iter().copied().filter_map(Self::of);
        simulated.map(|processor| processor.target.name).collect::<Vec<_>>().join(", ")
    }

    pub fn wave_size(self) -> u32 {
        self.target.wave_size
    }

    pub fn shared_bytes(self) -> u32 {
        self.target.shared_memory
    }

    pub fn has_images(self) -> bool {
        self.target.has(Feature::Images)
    }

    pub fn max_threads(self) -> u32 {
        Self::SIMDS * self.max_waves() * self.wave_size()
    }

    fn max_waves(self) -> u32 {
        if self.generation.is_cdna() { 8 } else { 16 }
    }

    /// The waves of `kernel` for which one SIMD has registers.
    pub fn waves_per_simd(self, kernel: &Kernel) -> u32 {
        let VectorRegisters { count: file, granule } = self.target.registers;
        let vectors =
            (kernel.vector_registers.max(1) * (kernel.wave_size / self.wave_size()).max(1)).next_multiple_of(granule);
        let by_scalars = if self.generation.is_cdna() { 800 / kernel.scalar_registers.max(1) } else { u32::MAX };
        self.max_waves().min(file / vectors).min(by_scalars)
    }

    /// The blocks that fit on one multiprocessor.
    pub fn occupancy(self, kernel: &Kernel, block_size: u32, dynamic_shared: usize) -> u32 {
        if block_size > Self::MAX_BLOCK {
            return 0;
        }
        let by_waves = Self::SIMDS * self.waves_per_simd(kernel) / block_size.div_ceil(kernel.wave_size);
        let shared = dynamic_shared.saturating_add(kernel.shared_bytes as usize);
        by_waves.min((self.shared_bytes() as usize / shared.max(1)) as u32)
    }
}
