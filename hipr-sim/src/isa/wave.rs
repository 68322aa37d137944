//! The state that an instruction works on.

use super::waits::InFlight;
use crate::gpu::{Cache, Memory};

// The special scalar registers, numbered as in the encodings.
pub(super) const FLAT_SCRATCH: usize = 102;
pub(super) const VCC: usize = 106;
pub(crate) const TTMP: usize = 108;
pub(super) const M0: usize = 124;
pub(super) const EXEC: usize = 126;
pub(super) const SCC: usize = 253;
/// A scalar register that hardware lacks. It holds the seed of the approximate instructions' errors.
pub(crate) const SEED: usize = 254;

/// The first of the accumulator registers, which follow the vector registers.
pub(super) const ACCUMULATORS: usize = 256;

/// What a register holds before it is written.
const JUNK: u32 = 0xcdcd_cdcd;

/// One value for each lane, of any type.
pub(super) type Lanes = [u64; 64];

/// A vector register.
pub(super) type Row = [u32; 64];

pub(crate) struct Wave {
    pub pc: u64,
    pub size: usize,
    pub scalars: [u32; 256],
    pub vectors: Vec<Row>,
    /// The MODE register: two bits each for the rounding of f32, that of f16 and f64, and then their subnormals.
    pub mode: u32,
    /// The operands to whose register M0 is added: bits 0 to 2 for the sources, and 3 for the result.
    pub indexing: u32,
    /// The stack of each lane in turn.
    pub scratch: Vec<u8>,
    /// On CDNA, the vector registers that hardware would set aside for it, accumulators included.
    pub allocation: usize,
    pub(super) in_flight: InFlight,
}

impl Wave {
    pub fn new(size: usize, threads: usize, registers: usize, stack: usize) -> Self {
        let mut wave = Self {
            pc: 0,
            size,
            scalars: [JUNK; 256],
            vectors: vec![[JUNK; 64]; registers],
            mode: 0,
            indexing: 0,
            scratch: vec![0xcd; size * stack],
            allocation: registers,
            in_flight: InFlight::default(),
        };
        wave.set_pair(EXEC, u64::MAX >> (64 - threads));
        // Code for 32 lanes may use the upper half for anything, but starts with it clear.
        wave.set_pair(VCC, 0);
        wave.scalars[SCC] = 0;
        wave
    }

    pub fn pair(&self, register: usize) -> u64 {
        u64::from(self.scalars[register]) | u64::from(self.scalars[register + 1]) << 32
    }

    pub fn set_pair(&mut self, register: usize, value: u64) {
        (self.scalars[register], self.scalars[register + 1]) = (value as u32, (value >> 32) as u32);
    }

    /// Reads a bit for each lane.
    pub(super) fn mask(&self, register: usize) -> u64 {
        if self.size == 64 { self.pair(register) } else { self.scalars[register].into() }
    }

    pub(super) fn set_mask(&mut self, register: usize, mask: u64) {
        if self.size == 64 { self.set_pair(register, mask) } else { self.scalars[register] = mask as u32 }
    }

    /// The active lanes.
    pub(super) fn exec(&self) -> u64 {
        self.mask(EXEC)
    }
}

/// The lanes whose bits are set.
pub(super) fn each(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The mask of one bit from each lane in turn.
#[inline(always)]
pub(super) fn gather(bits: impl Iterator<Item = u64>) -> u64 {
    bits.zip(0..).fold(0, |mask, (bit, lane): (u64, u64)| mask | bit << lane)
}

/// Runs loops over lanes with the host's wider vectors and its fused multiply-add, where it has them.
#[inline(always)]
pub(super) fn vectorised(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn widely(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the processor has both.
        return unsafe { widely(work) };
    }
    work();
}

/// What a wave does after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// Lets other waves run.
    Sleep,
    /// Arrives at the block's barrier, and goes on.
    Arrive,
    /// Waits for the barrier at which it last arrived.
    Wait,
    /// Arrives and waits.
    Barrier,
    End,
}

/// What a wave shares with others.
pub(crate) struct Context<'a> {
    pub memory: &'a mut Memory,
    pub cache: &'a mut Cache,
    pub shared: &'a mut [u8],
    pub workspace: &'a mut Workspace,
}

/// What outlives every wave of a machine.
pub(crate) struct Workspace {
    /// The wave instructions so far.
    pub executed: u64,
    /// The ticks that waves have slept.
    pub(super) slept: u64,
    // Kept here so that no instruction has to clear its own.
    pub(super) sources: [Lanes; 4],
    pub(super) results: [Lanes; 2],
    pub(super) source_rows: [Row; 3],
    pub(super) result_rows: [Row; 2],
    /// The words of a load or a store, as they lie in memory.
    pub(super) run: [[u8; 4]; 4 * 64],
}

impl Workspace {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            executed: 0,
            slept: 0,
            sources: [[0; 64]; 4],
            results: [[0; 64]; 2],
            source_rows: [[0; 64]; 3],
            result_rows: [[0; 64]; 2],
            run: [[0; 4]; 4 * 64],
        })
    }

    /// Simulated time.
    pub(super) fn clock(&self) -> u64 {
        self.executed + self.slept
    }
}
