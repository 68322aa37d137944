//! The few operations on `f16` and `bf16` that their [`Float`](crate::Float) methods are built from.

use half::{bf16, f16};

use crate::platform::half as hardware;
use crate::rounding::to_odd;

/// A function that some GPUs have an `f16` instruction for. That instruction's result is nearly always the correctly
/// rounded one.
#[derive(Clone, Copy)]
pub(crate) enum Unary {
    Exp2,
    Log2,
    Rsqrt,
    Sqrt,
}

/// An operation on two 16-bit floats packed in one register. Only `MulAdd` uses a third operand.
#[derive(Clone, Copy)]
pub enum Pairwise {
    Add,
    Sub,
    Mul,
    MulAdd,
}

/// `f16` or `bf16`.
///
/// LLVM turns an exact operation between `widen` and `narrow` into the 16-bit instruction, if there is one.
pub(crate) trait Half: bytemuck::Pod {
    /// Converts to `f32`, which is exact.
    fn widen(self) -> f32;
    /// Converts from `f32`, rounding to nearest.
    fn narrow(value: f32) -> Self;
    /// `self * factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;
    /// Computes `function` with the device's 16-bit instruction, or returns `None` if it has none.
    fn native(self, function: Unary) -> Option<Self>;
}

impl Half for f16 {
    inline! {
        widen(self) -> f32 = hardware::widen_f16(self);
        narrow(value: f32) -> Self = hardware::narrow_f16(value);
        fused(self, factor: Self, addend: Self) -> Self = hardware::fused_f16(self, factor, addend);
        native(self, function: Unary) -> Option<Self> = hardware::unary_f16(function, self);
    }
}

impl Half for bf16 {
    inline! {
        widen(self) -> f32 = hardware::widen_bf16(self);
        narrow(value: f32) -> Self = hardware::narrow_bf16(value);
        fused(self, factor: Self, addend: Self) -> Self = hardware::fused_bf16(self, factor, addend);
        native(self, _function: Unary) -> Option<Self> = None;
    }
}

/// Emulates [`Half::fused`] on a processor with no instruction for it. Rounding the `f32` result to odd avoids the
/// error of rounding twice.
#[inline]
pub(crate) fn fused_in_f32<H: Half>(a: H, b: H, c: H) -> H {
    H::narrow(to_odd(|mode| mode.mul_add(a.widen(), b.widen(), c.widen())))
}
