//! Everything that differs among AMD, NVIDIA and the CPU. The rest of the crate calls only what is here.
//!
//! `amdgcn`, `nvptx` and `cpu` offer the same functions in files of the same names. `gpu` holds those
//! that the two vendors can share.

/// Declares functions whose bodies are LLVM IR, for what Rust cannot spell: address spaces, scoped
/// atomics, `freeze`.
///
/// The IR travels in the symbol's name. The compiler turns each such declaration that a kernel uses
/// into a definition, and inlines it. The text is a function's type, parameters and body.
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
#[cfg(target_arch = "nvptx64")]
mod nvptx;
#[cfg(hipr_device)]
mod panic;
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

/// The lanes in a row, which is as far as every AMD GPU can shift a value inside an arithmetic instruction.
pub const ROW: u32 = 16;

/// The sizes of a block and of a grid, as [`uniform`] takes them.
pub const WHOLE_BLOCK: u32 = 1024;
pub const WHOLE_GRID: u32 = 2048;

/// The lanes that the calling thread's wave has, which at the end of a block may be too few to fill it.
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
    Index,
    Up,
    Down,
    Xor,
    /// `Index`, with the same amount in every lane.
    Broadcast,
    /// `Up` by a power of two in a [`ROW`]. A lane with no source gets anything.
    UpInRow,
    /// `Index` of the last lane in the lower half of 32 or 64. That half itself gets anything.
    LowerHalf,
    /// `Xor` by a power of two, where each run of that many lanes holds one value.
    OtherHalf,
}

impl Shuffle {
    /// The lane that `lane` reads, within its own run of `width` lanes. `amount` is below `width`.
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

/// Those of `lanes` in which two `bits` of `value` are as in this one.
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

#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub fn prefetch(_address: *const u8) {}
