//! Everything that differs among AMD, NVIDIA and the CPU. The rest of the crate calls only what is here.
//!
//! `amdgcn`, `nvptx` and `cpu` offer the same functions in files of the same names. `gpu` holds those
//! that the two vendors can share.

/// Declares functions whose bodies are LLVM IR, for what Rust cannot express: address spaces, scoped atomics and
/// `freeze`.
///
/// The IR is stored in the symbol's name, and consists of a function's return type, parameters and body. The compiler's
/// `passes/platform.rs` turns each such declaration that a kernel uses into a definition, which is then inlined.
#[cfg(hipr_device)]
macro_rules! llvm {
    ($($(#[$meta:meta])* $vis:vis $($word:ident)+ ($($name:ident: $type:ty),*) $(-> $output:ty)? = $ir:expr;)*) => {
        unsafe extern "C" {$(
            $(#[$meta])*
            #[link_name = concat!("hipr.ir ", $ir)]
            $vis $($word)+($($name: $type),*) $(-> $output)?;
        )*}
    };
}

#[cfg(hipr_device)]
#[macro_use]
mod intrinsic;

#[cfg(target_arch = "amdgpu")]
mod amdgcn;
#[cfg(not(hipr_device))]
mod cpu;
#[cfg(hipr_device)]
mod gpu;
#[cfg(not(target_arch = "nvptx64"))]
mod lane_loads;
#[cfg(target_arch = "nvptx64")]
mod nvptx;
#[cfg(hipr_device)]
mod panic;
#[cfg(not(target_arch = "nvptx64"))]
pub mod pipeline;
mod purpose;

#[cfg(target_arch = "amdgpu")]
pub use amdgcn::*;
#[cfg(not(hipr_device))]
pub use cpu::*;
#[cfg(hipr_device)]
pub use gpu::*;
#[cfg(target_arch = "nvptx64")]
pub use nvptx::*;
pub use purpose::{Purpose, Step};

use crate::Ordering;

/// The number of lanes in a DPP row. Every AMD GPU can shift a value within a row as part of an arithmetic instruction.
pub const ROW: u32 = 16;

/// The `threads` argument of [`uniform`] for a value that is the same throughout a block.
pub const WHOLE_BLOCK: u32 = 1024;
/// The `threads` argument of [`uniform`] for a value that is the same throughout the grid.
pub const WHOLE_GRID: u32 = 2048;

/// The mask of the lanes that exist in the calling thread's wave. The last wave of a block may not be full.
#[cfg(hipr_device)]
#[inline(always)]
pub fn lanes_of_wave() -> u64 {
    let left = block_size().wrapping_sub(thread_rank() ^ lane());
    let count = if block_size().is_multiple_of(wave_size()) { wave_size() } else { left.min(wave_size()) };
    u64::MAX.wrapping_shr(64u32.wrapping_sub(count))
}

/// How a shuffle chooses its source lane from an amount. The last four are special cases that AMD does faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// Reads the lane whose rank in the run is the amount.
    Index,
    /// Reads the lane that is the amount below this one.
    Up,
    /// Reads the lane that is the amount above this one.
    Down,
    /// Reads the lane whose number is this one's XOR the amount.
    Xor,
    /// `Index`, with the same amount in every lane.
    Broadcast,
    /// `Up` by a power of two within a [`ROW`]. A lane with no source gets an arbitrary value.
    UpInRow,
    /// `Index` of the last lane in the lower half of a run of 32 or 64. The lanes of that half get arbitrary values.
    LowerHalf,
    /// `Xor` by a power of two, where all the lanes in each aligned run of that many hold the same value.
    OtherHalf,
}

impl Shuffle {
    /// Returns the lane that `lane` reads, within its own aligned run of `width` lanes. `amount` must be below `width`.
    #[inline(always)]
    pub fn source(self, lane: u32, amount: u32, width: u32) -> u32 {
        let rank = lane & width.wrapping_sub(1);
        match self {
            Self::Index | Self::Broadcast | Self::LowerHalf => (lane ^ rank) | amount,
            Self::Up | Self::UpInRow if rank >= amount => lane.wrapping_sub(amount),
            Self::Down if rank.wrapping_add(amount) < width => lane.wrapping_add(amount),
            Self::Xor | Self::OtherHalf => lane ^ amount,
            Self::Up | Self::UpInRow | Self::Down => lane,
        }
    }
}

/// An atomic read-modify-write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Swap,
    Add,
    And,
    Or,
    Xor,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    FloatAdd,
    FloatMin,
    FloatMax,
}

/// Declares the types that stand for the 16-bit floats in atomics. Their integers have one size, but their sums differ.
macro_rules! half_bits {
    ($($name:ident),*) => {$(
        /// The bits of a 16-bit float, for atomics.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub u16);

        // SAFETY: the type is a transparent wrapper of a `u16`, for which zero is valid.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: the type is a transparent wrapper of a `u16`, so it has no padding and any bits are valid.
        unsafe impl bytemuck::Pod for $name {}
    )*};
}
half_bits!(F16Bits, Bf16Bits);

/// Whether an atomic or a fence with this ordering acquires.
#[inline(always)]
pub fn acquires(order: Ordering) -> bool {
    !matches!(order, Ordering::Relaxed | Ordering::Release)
}

/// Whether an atomic or a fence with this ordering releases.
#[inline(always)]
pub fn releases(order: Ordering) -> bool {
    !matches!(order, Ordering::Relaxed | Ordering::Acquire)
}

/// Returns those of `lanes` whose `value` agrees with this lane's in two bits, each of which `bits` has as a mask.
/// Every lane of the wave must call this.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
#[track_caller]
pub fn agreeing(mut lanes: u64, value: u32, bits: [u32; 2]) -> u64 {
    for bit in bits {
        let votes = ballot(value & bit != 0, u64::MAX);
        lanes &= if value & bit != 0 { votes } else { !votes };
    }
    lanes
}

/// The maker of the GPU that this is built for, or `None` for the host.
pub const VENDOR: Option<hipr_target::Vendor> = if cfg!(target_arch = "nvptx64") {
    Some(hipr_target::Vendor::Nvidia)
} else if cfg!(target_arch = "amdgpu") {
    Some(hipr_target::Vendor::Amd)
} else {
    None
};

/// Does nothing, since only NVIDIA GPUs take a prefetch hint.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub fn prefetch(_address: *const u8) {}
