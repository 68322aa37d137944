//! The state that an instruction works on: a wave's registers, and what the wave shares with others.

use super::matrix::Recent;
use super::waits::{InFlight, LoadCounts};
use crate::gpu::{Cache, Memory};

// The special scalar registers, as indices of `Wave::sgprs`. They are numbered as operands are in the encodings.
pub(super) const FLAT_SCRATCH: usize = 102;
pub(super) const VCC: usize = 106;
pub(crate) const TTMP: usize = 108;
pub(super) const M0: usize = 124;
pub(super) const EXEC: usize = 126;
pub(super) const SCC: usize = 253;
/// A scalar register that exists only in the simulator. It holds the seed of the approximate instructions' errors.
pub(crate) const SEED: usize = 254;

/// The index in [`Wave::vgprs`] of the first accumulator register (AGPR). They follow the VGPRs.
pub(super) const FIRST_AGPR: usize = 256;

/// What a register holds before it is written.
const JUNK: u32 = 0xcdcd_cdcd;

/// One value for each lane, in 64 bits whatever its type.
pub(super) type Lanes = [u64; 64];

/// One vector register: a dword for each lane.
pub(super) type Row = [u32; 64];

/// The registers and the stacks of one wave.
pub(crate) struct Wave {
    pub pc: u64,
    /// The lanes in the wave, 32 or 64, whether or not each has a thread.
    pub size: usize,
    /// The scalar registers, including the special ones such as [`VCC`] and [`EXEC`].
    pub sgprs: [u32; 256],
    /// The vector registers, and from [`FIRST_AGPR`] the accumulator registers if the kernel has any.
    pub vgprs: Vec<Row>,
    /// The MODE register. From bit 0 it has two bits each for the rounding of `f32`, the rounding of `f16` and `f64`,
    /// the subnormals of `f32`, and the subnormals of `f16` and `f64`.
    pub mode: u32,
    /// The VGPR indexing mode that `s_set_gpr_idx_on` sets: the operands whose register number has M0 added to it. Bits
    /// 0 to 2 are for the sources, and bit 3 is for the destination.
    pub indexing: u32,
    /// The lanes' stacks (AMD: scratch memory), one after another.
    pub stacks: Vec<u8>,
    /// On CDNA, how many vector registers the hardware would allocate to the wave, accumulator registers included.
    pub allocation: usize,
    pub(super) in_flight: InFlight,
    pub(super) recent_products: Recent,
}

impl Wave {
    /// Makes a wave of `size` lanes, of which the first `threads` are active. Each lane has `registers` vector
    /// registers and `stack` bytes of stack.
    pub fn new(size: usize, threads: usize, registers: usize, stack: usize) -> Self {
        let mut wave = Self {
            pc: 0,
            size,
            sgprs: [JUNK; 256],
            vgprs: vec![[JUNK; 64]; registers],
            mode: 0,
            indexing: 0,
            stacks: vec![0xcd; size * stack],
            allocation: registers,
            in_flight: InFlight::default(),
            recent_products: Recent::default(),
        };
        wave.set_pair(EXEC, u64::MAX >> (64 - threads));
        // Code for 32 lanes may use `vcc_hi` for anything, but expects it to start clear.
        wave.set_pair(VCC, 0);
        wave.sgprs[SCC] = 0;
        wave
    }

    /// Reads the 64 bits in two consecutive scalar registers.
    pub fn pair(&self, register: usize) -> u64 {
        u64::from(self.sgprs[register]) | u64::from(self.sgprs[register + 1]) << 32
    }

    pub fn set_pair(&mut self, register: usize, value: u64) {
        (self.sgprs[register], self.sgprs[register + 1]) = (value as u32, (value >> 32) as u32);
    }

    /// Reads a lane mask, which takes one scalar register in a wave of 32 lanes and two in a wave of 64.
    pub(super) fn mask(&self, register: usize) -> u64 {
        if self.size == 64 { self.pair(register) } else { self.sgprs[register].into() }
    }

    pub(super) fn set_mask(&mut self, register: usize, mask: u64) {
        if self.size == 64 { self.set_pair(register, mask) } else { self.sgprs[register] = mask as u32 }
    }

    /// Returns the EXEC mask, which has a bit for each active lane.
    pub(super) fn exec(&self) -> u64 {
        self.mask(EXEC)
    }
}

/// Iterates over the indices of the bits that are set in `mask`, from the lowest.
pub(super) fn each(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Packs one bit from each lane into a lane mask.
#[inline(always)]
pub(super) fn gather(bits: impl Iterator<Item = u64>) -> u64 {
    bits.zip(0..).fold(0, |mask, (bit, lane): (u64, u64)| mask | bit << lane)
}

/// Calls `work` with AVX2 and FMA enabled if the host has them, so that its loops over lanes use wider vectors and a
/// fused multiply-add. `work` must be inlined to benefit.
#[inline(always)]
pub(super) fn vectorised(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn widely(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the host's processor has just been found to have AVX2 and FMA.
        return unsafe { widely(work) };
    }
    work();
}

/// What a wave does after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// Goes on to the next instruction.
    Next,
    /// Ends its turn, so that other waves can run (`s_sleep`).
    Sleep,
    /// Arrives at the block's barrier, and goes on (`s_barrier_signal`).
    Arrive,
    /// Waits for the barrier at which it last arrived (`s_barrier_wait`).
    Wait,
    /// Arrives at the block's barrier and waits for it (`s_barrier`).
    Barrier,
    /// Ends (`s_endpgm`).
    End,
}

/// What an instruction can reach beyond its wave: the machine's memory, and its block's cache and shared memory.
pub(crate) struct Context<'a> {
    pub memory: &'a mut Memory,
    pub cache: &'a mut Cache,
    pub shared: &'a mut [u8],
    pub workspace: &'a mut Workspace,
}

/// The counters and the temporary buffers that all the waves of a machine share.
pub(crate) struct Workspace {
    /// The instructions that all waves have executed so far.
    pub executed: u64,
    pub load_counts: LoadCounts,
    /// The clock ticks that all waves have spent in `s_sleep`.
    pub(super) slept: u64,
    // These buffers hold operands during one instruction. They are kept here so that no instruction has to initialise
    // its own.
    pub(super) sources: [Lanes; 4],
    pub(super) results: [Lanes; 2],
    pub(super) source_rows: [Row; 3],
    pub(super) result_rows: [Row; 2],
    /// The dwords of a coalesced load or store, as they lie in memory.
    pub(super) run: [[u8; 4]; 4 * 64],
}

impl Workspace {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            executed: 0,
            load_counts: LoadCounts::default(),
            slept: 0,
            sources: [[0; 64]; 4],
            results: [[0; 64]; 2],
            source_rows: [[0; 64]; 3],
            result_rows: [[0; 64]; 2],
            run: [[0; 4]; 4 * 64],
        })
    }

    /// Returns the simulated time, in which each instruction takes one tick.
    pub(super) fn clock(&self) -> u64 {
        self.executed + self.slept
    }
}
