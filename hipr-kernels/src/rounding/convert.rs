//! Conversions with directed rounding. Without an instruction for it, each converts to nearest, compares the result
//! with the original value, and corrects it.

use half::{bf16, f16};

use super::arithmetic::step;
use super::{Rounding, to_odd};
use crate::Scalar;
use crate::half_precision::Half;
use crate::platform::rounding::natively;

/// A type that [`Rounding::convert`] turns into `T`.
#[diagnostic::on_unimplemented(
    message = "there is no rounding conversion from `{Self}` to `{T}`",
    note = "one side must be a float, and the other a different float or a 32- or 64-bit integer"
)]
pub trait RoundTo<T>: Scalar {
    #[doc(hidden)]
    fn round_to(self, mode: Rounding) -> T;
}

/// Implements [`RoundTo`]. Each row lists the types to convert from, the types to convert to, and the macro that
/// converts.
macro_rules! conversions {
    ($($($from:ident)* => $to:tt = $how:ident;)*) => {$($(conversions!($from, $to, $how);)*)*};
    ($from:ident, [$($to:ident)*], $how:ident) => {$(
        impl RoundTo<$to> for $from {
            #[cfg_attr(not(hipr_device), inline)]
            #[cfg_attr(hipr_device, inline(never))]
            fn round_to(self, mode: Rounding) -> $to {
                $how!(mode, self, $from, $to)
            }
        }
    )*};
}

macro_rules! exact {
    ($mode:ident, $value:expr, $from:ident, $to:ident) => {{
        let _ = $mode;
        $value.into()
    }};
}

macro_rules! to_integer {
    ($mode:ident, $value:expr, $from:ident, $to:ident) => {{
        let a = $value;
        natively!($mode, cvt_integer(a: $from) -> $to, else match $mode {
            Rounding::Nearest => a.round_ties_even(),
            Rounding::Up => a.ceil(),
            Rounding::Down => a.floor(),
            Rounding::TowardZero => a,
        } as $to)
    }};
}

macro_rules! to_float {
    ($mode:ident, $value:expr, $from:ident, $to:ident) => {{
        let a = $value;
        natively!($mode, cvt(a: $from) -> $to, else {
            let nearest = a as $to;
            // An integer's `MAX` rounds up to a power of two, which saturates back to `MAX`, so comparing would miss
            // it.
            let past_the_end = nearest == $from::MAX as $to && nearest.is_finite();
            step($mode, nearest, a > nearest as $from, a < nearest as $from || past_the_end)
        })
    }};
}

macro_rules! f32_to_half {
    ($mode:ident, $value:expr, $from:ident, $to:ident) => {{
        let a = $value;
        natively!($mode, cvt(a: f32) -> $to, else {
            let nearest = $to::narrow(a);
            let step = $mode.step(a.is_sign_negative(), a > nearest.widen(), a < nearest.widen());
            $to::from_bits(nearest.to_bits().wrapping_add_signed(step.into()))
        })
    }};
}

macro_rules! to_half {
    ($mode:ident, $value:expr, $from:ident, $to:ident) => {{
        let a = $value;
        natively!($mode, cvt(a: $from) -> $to, else $mode.convert(to_odd(|mode| mode.convert(a))))
    }};
}

macro_rules! from_half {
    ($mode:ident, $value:expr, $from:ident, f32) => {
        exact!($mode, $value.widen(), f32, f32)
    };
    ($mode:ident, $value:expr, $from:ident, $to:ident) => {
        $mode.convert($value.widen())
    };
}

conversions! {
    f32 i32 u32 => [f64] = exact;
    f32 f64 => [i32 u32 i64 u64] = to_integer;
    f64 i32 u32 i64 u64 => [f32] = to_float;
    i64 u64 => [f64] = to_float;
    f32 => [f16 bf16] = f32_to_half;
    f64 i32 u32 i64 u64 => [f16 bf16] = to_half;
    f16 => [bf16 f32 f64 i32 u32 i64 u64] = from_half;
    bf16 => [f16 f32 f64 i32 u32 i64 u64] = from_half;
}
