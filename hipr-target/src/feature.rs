//! The instructions and hardware faults that only some processors have.

/// Something that a processor may have: an instruction, or a fault that hipr avoids.
///
/// The discriminant is the feature's bit in [`Features`]. Bit 0 is unused, so that LLVM gives every test the same form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// Instructions that load and store the texels of an image. Without them, an array is rows of plain memory.
    Images = 1,
    /// Instructions that sample textures of every shape, and gather. Without them, [`Images`](Self::Images) includes
    /// plain sampling in 1D and 2D.
    Samplers,
    /// Dot products of packed 8-bit integers. AMD's also take 4-bit integers and pairs of `f16`.
    Dot,
    /// AMD's dot products of pairs of 16-bit integers.
    DotI16,
    /// The matrix unit of CDNA, with the `v_mfma` instructions.
    Mfma,
    /// The `v_mfma` instructions of CDNA 2, which add `bf16` at the full rate and `f64`, and work in any vector register.
    Mfma2,
    /// Those of CDNA 3, whose product of `i8` has a depth of 32 in place of 16.
    Mfma3,
    /// Those of CDNA 4, with twice the depth for 8-bit and 16-bit types.
    Mfma4,
    /// The `v_mfma` instruction for `xf32`, which is AMD's name for `tf32`.
    MfmaXf32,
    /// The matrix unit of RDNA, with the `v_wmma` instructions.
    Wmma,
    /// The `v_wmma` instructions of RDNA 4, for which the two halves of a wave no longer hold the same factors.
    Wmma2,
    /// NVIDIA's `mma.sync` on 16 by 8 sums for `f16` and on 8 by 8 for `i8`, with `ldmatrix` and `movmatrix`.
    Mma,
    /// The deeper `mma.sync` instructions of Ampere, and those for `bf16`, `tf32` and `f64`.
    Mma2,
    /// `cp.async`, which copies from device memory to shared memory while the thread goes on.
    AsyncCopy,
    /// Hopper's `wgmma`, a product by four waves from shared memory, and its tensor memory accelerator (TMA).
    Wgmma,
    /// `s_memtime`, AMD's 64-bit cycle counter. Later processors have only a short one.
    CycleCounter,
    /// `v_permlanex16`, which reads a lane in the other half of a group of 32.
    PermlaneX16,
    /// AMD's sine and cosine instructions take any angle. Without this, they take at most 256 turns.
    FullRangeTrig,
    /// AMD's arithmetic on two `f32` values at once, such as `v_pk_add_f32`.
    PackedF32,
    /// `v_ashr_pk_i8_i32` and its unsigned form, which shift, clamp and pack two bytes.
    PackedClamp,
    /// NVIDIA's fused multiply-add of `bf16`.
    Bf16Fma,
    /// NVIDIA's conversions to `bf16` in every rounding mode.
    Bf16Rounding,

    /// A fault: the atomic addition of `f32` flushes subnormal numbers to zero.
    AtomicAddFlushes,
    /// A fault: the dot product of `f16` pairs takes a subnormal number for zero.
    DotFlushes,
    /// A fault: a 64-bit shift misreads its amount from the last register of a wave's allocation.
    ShiftAmountFault,
    /// A fault: a dual-issue (VOPD) instruction can run before its operands are ready.
    DualIssueFault,
}

/// A set of [`Feature`]s. The compiler gives it to device code as one constant, so a test of it costs nothing.
///
/// ```
/// use hipr_target::{Feature, Features};
///
/// let set = Features::of(&[Feature::Dot]).with(&[Feature::Images]);
/// assert!(set.has(Feature::Images) && !set.has(Feature::Mfma));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Features(u32);

impl Features {
    /// The set of exactly these features.
    pub const fn of(features: &[Feature]) -> Self {
        Self(0).with(features)
    }

    /// This set and some more features.
    #[must_use]
    pub const fn with(self, features: &[Feature]) -> Self {
        match features {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u32).with(rest),
        }
    }

    /// Whether `feature` is in the set.
    #[inline(always)]
    pub const fn has(self, feature: Feature) -> bool {
        self.0 & 1u32.wrapping_shl(feature as u32) != 0
    }

    /// The set of all the features that are not in this one.
    #[must_use]
    #[inline(always)]
    pub const fn complement(self) -> Self {
        Self(!self.0)
    }

    /// The set as a number, with one bit for each feature.
    pub const fn to_bits(self) -> u32 {
        self.0
    }
}
