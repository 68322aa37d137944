//! What the simulator needs to know of a processor, derived from its row in `hipr-target`'s table.
//!
//! Sizes and image instructions come from the row. Hardware faults go by the processor's family instead, and not by the
//! row's features. So a row that omits a fault gets code without its workaround, and fails the tests here.

use hipr_target::{Family, Feature, Target, VectorRegisters};

use crate::{Error, Kernel};

/// A generation of AMD's instruction set. They are ordered with CDNA before RDNA, and the oldest first within each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Cdna2,
    Cdna3,
    Rdna2,
    Rdna3,
    Rdna4,
}

impl Generation {
    /// Returns the instruction set of a family, if the simulator implements it.
    fn of(family: Family) -> Option<Self> {
        match family {
            Family::Cdna2 => Some(Self::Cdna2),
            // CDNA 4 only adds instructions to CDNA 3, so the simulator decodes them as one.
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

/// An AMD processor that can be simulated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Processor {
    pub generation: Generation,
    target: Target,
}

impl Processor {
    /// The most threads in a block.
    pub const MAX_BLOCK: u32 = 1024;
    /// The SIMD units in one multiprocessor.
    const SIMDS: u32 = 4;

    pub fn named(name: &str) -> Result<Self, Error> {
        Target::named(name).and_then(Self::of).ok_or_else(|| Error::UnknownProcessor(name.into()))
    }

    /// Returns the processor of a GPU. Unlike a code object's, it cannot be a generic target.
    pub fn of_device(name: &str) -> Result<Self, Error> {
        Self::named(name).ok().filter(|it| !it.target.is_generic).ok_or_else(|| Error::UnknownProcessor(name.into()))
    }

    fn of(target: Target) -> Option<Self> {
        Some(Self { generation: Generation::of(target.family)?, target })
    }

    /// Returns the names of the processors that can be simulated, separated by commas.
    pub fn choices() -> String {
        let simulated = Target::ALL.iter().copied().filter(|target| !target.is_generic).filter_map(Self::of);
        simulated.map(|processor| processor.target.name).collect::<Vec<_>>().join(", ")
    }

    pub fn name(self) -> &'static str {
        self.target.name
    }

    pub fn family(self) -> Family {
        self.target.family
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

    /// Returns the most threads that one multiprocessor holds.
    pub fn max_threads(self) -> u32 {
        Self::SIMDS * self.max_waves() * self.wave_size()
    }

    /// Returns the most waves that one SIMD holds, however few registers they use.
    fn max_waves(self) -> u32 {
        if self.generation.is_cdna() { 8 } else { 16 }
    }

    /// Returns how many waves of `kernel` fit on one SIMD, given the VGPRs that it uses and, on CDNA, the SGPRs.
    pub fn waves_per_simd(self, kernel: &Kernel) -> u32 {
        let VectorRegisters { count: file, granule } = self.target.registers;
        let vgprs =
            (kernel.vector_registers.max(1) * (kernel.wave_size / self.wave_size()).max(1)).next_multiple_of(granule);
        let by_sgprs = if self.generation.is_cdna() { 800 / kernel.scalar_registers.max(1) } else { u32::MAX };
        self.max_waves().min(file / vgprs).min(by_sgprs)
    }

    /// Returns how many blocks of `kernel` fit on one multiprocessor, given its registers and its shared memory.
    pub fn occupancy(self, kernel: &Kernel, block_size: u32, dynamic_shared: usize) -> u32 {
        if block_size > Self::MAX_BLOCK {
            return 0;
        }
        let by_waves = Self::SIMDS * self.waves_per_simd(kernel) / block_size.div_ceil(kernel.wave_size);
        let shared = dynamic_shared.saturating_add(kernel.shared_bytes as usize);
        by_waves.min((self.shared_bytes() as usize / shared.max(1)) as u32)
    }
}
