//! The table of simulated processors.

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
    pub fn is_cdna(self) -> bool {
        self <= Self::Cdna3
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Processor {
    pub generation: Generation,
    pub shared_bytes: u32,
    /// The vector registers of one SIMD, and how many a wave is given at a time.
    registers: (u32, u32),
}

impl Processor {
    pub const MAX_BLOCK: u32 = 1024;
    const SIMDS: u32 = 4;

    pub fn named(name: &str) -> Result<Self, Error> {
        let (generation, shared_kib, registers) = match name.strip_prefix("gfx").unwrap_or_default() {
            "90a" => (Generation::Cdna2, 64, (512, 8)),
            "942" => (Generation::Cdna3, 64, (512, 8)),
            "950" => (Generation::Cdna3, 160, (512, 8)),
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => (Generation::Rdna2, 64, (1024, 16)),
            "1100" | "1101" | "1151" => (Generation::Rdna3, 64, (1536, 24)),
            "1102" | "1103" | "1150" | "1152" | "1153" => (Generation::Rdna3, 64, (1024, 16)),
            "1200" | "1201" => (Generation::Rdna4, 64, (1536, 24)),
            _ => return Err(Error::UnknownProcessor(name.into())),
        };
        Ok(Self { generation, shared_bytes: shared_kib * 1024, registers })
    }

    pub fn wave_size(self) -> u32 {
        if self.generation.is_cdna() { 64 } else { 32 }
    }

    pub fn has_images(self) -> bool {
        self.generation != Generation::Cdna3
    }

    pub fn max_threads(self) -> u32 {
        Self::SIMDS * self.max_waves() * self.wave_size()
    }

    fn max_waves(self) -> u32 {
        if self.generation.is_cdna() { 8 } else { 16 }
    }

    /// The waves of `kernel` for which one SIMD has registers.
    pub fn waves_per_simd(self, kernel: &Kernel) -> u32 {
        let (file, granule) = self.registers;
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
        by_waves.min((self.shared_bytes as usize / shared.max(1)) as u32)
    }
}
