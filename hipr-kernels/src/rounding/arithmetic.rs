//! Arithmetic with directed rounding. Without an instruction for it, each operation rounds to nearest, finds the sign
//! of its rounding error, and corrects the result.
//!
//! An error that underflowed would lose its sign, so every operation but addition works on operands scaled to near 1.

use core::ops::Neg;

use super::Rounding;
use crate::Scalar;
use crate::math::real::Real;
use crate::math::wide::Wide;
use crate::platform::rounding::natively;

/// Declares [`Directed`] and implements it for `f32` and `f64`. Each operation has the name of its PTX instruction,
/// which is also the name of the function that emulates it.
macro_rules! directed {
    ($($method:ident = $operation:ident($($operand:ident),*);)*) => {
        /// `f32` or `f64`: a type that [`Rounding`] does arithmetic on.
        pub trait Directed: Scalar + Neg<Output = Self> {$(
            #[doc(hidden)]
            fn $method(mode: Rounding, $($operand: Self),*) -> Self;
        )*}

        directed!(f32; $($method = $operation($($operand),*);)*);
        directed!(f64; $($method = $operation($($operand),*);)*);
    };
    ($float:ident; $($method:ident = $operation:ident($($operand:ident),*);)*) => {
        impl Directed for $float {$(
            #[cfg_attr(not(hipr_device), inline)]
            #[cfg_attr(hipr_device, inline(never))]
            fn $method(mode: Rounding, $($operand: Self),*) -> Self {
                natively!(mode, $operation($($operand: $float),*) -> $float, else $operation(mode, $($operand),*))
            }
        )*}
    };
}

directed! {
    rounded_add = add(a, b);
    rounded_mul = mul(a, b);
    rounded_div = div(a, b);
    rounded_fma = fma(a, b, c);
    rounded_rcp = rcp(a);
    rounded_sqrt = sqrt(a);
}

/// Turns `nearest`, a result rounded to nearest, into the result rounded as `mode` asks. `error` has the sign of the
/// exact result minus `nearest`, or is NaN.
#[inline]
fn correct<F: Real>(mode: Rounding, nearest: F, error: F) -> F {
    step(mode, nearest, error > F::zero(), error < F::zero())
}

/// Moves `nearest` to its neighbouring float if `mode` asks for that. `above` and `below` say on which side of
/// `nearest` the exact result lies.
#[inline]
pub(super) fn step<F: Real>(mode: Rounding, nearest: F, above: bool, below: bool) -> F {
    F::with_bits(nearest.bits().wrapping_add_signed(mode.step(nearest.top() < 0, above, below).into()))
}

/// `x * 2^k`. `k` may be outside the range of [`Real::scale`] only if `x` is zero or infinite.
#[inline]
fn rescale<F: Real>(x: F, k: i32) -> F {
    x.scale(k.clamp(2 - 2 * F::BIAS, 2 * F::BIAS - 2))
}

#[inline]
fn add<F: Real>(mode: Rounding, a: F, b: F) -> F {
    // Terms that cancel give -0 when rounding down, and +0 otherwise.
    let nearest = if mode == Rounding::Down { -(-a - b) } else { a + b };
    let (large, small) = if a.magnitude() < b.magnitude() { (b, a) } else { (a, b) };
    correct(mode, nearest, (large - nearest) + small)
}

#[inline]
fn mul<F: Real>(mode: Rounding, a: F, b: F) -> F {
    let (a_scaled, i) = a.split();
    let (b_scaled, j) = b.split();
    let error = a_scaled.fma(b_scaled, -rescale(a * b, -i - j));
    correct(mode, a * b, if a.is_finite_nonzero() && b.is_finite_nonzero() { error } else { F::zero() })
}

#[inline]
fn div<F: Real>(mode: Rounding, a: F, b: F) -> F {
    let (a_scaled, i) = a.split();
    let (b_scaled, j) = b.split();
    let error = rescale(a / b, j - i).fma(-b_scaled, a_scaled) * b_scaled;
    correct(mode, a / b, if a.is_finite_nonzero() && b.is_finite_nonzero() { error } else { F::zero() })
}

#[inline]
fn rcp<F: Real>(mode: Rounding, a: F) -> F {
    div(mode, F::one(), a)
}

#[inline]
fn sqrt<F: Real>(mode: Rounding, a: F) -> F {
    let (scaled, k) = a.split();
    let root = a.root() * F::power_of_two(-(k >> 1));
    let error = root.fma(-root, if k & 1 == 0 { scaled } else { scaled + scaled });
    correct(mode, a.root(), if a.is_finite_nonzero() { error } else { F::zero() })
}

#[inline]
fn fma<F: Real>(mode: Rounding, a: F, b: F, c: F) -> F {
    let nearest = if mode == Rounding::Down { -(-a).fma(b, -c) } else { a.fma(b, c) };
    if !(a.is_finite_nonzero() && b.is_finite_nonzero() && c.magnitude() < F::infinity()) {
        return nearest;
    }
    let (a, i) = a.split();
    let (b, j) = b.split();
    let (c_scaled, k) = c.split();
    let product = Wide::two_product(a, b);
    let lead = k - i - j;
    if c != F::zero() && lead > F::DIGITS + 2 {
        // The product is too small to move `c`, so it is the whole error.
        return correct(mode, nearest, product.high);
    }
    // Once `c` is below the product's last bit, only its sign matters.
    let c = if c == F::zero() { c } else { c_scaled * F::power_of_two(lead.max(-2 * F::DIGITS - 4)) };
    let low = Wide::two_sum(c, product.low);
    let high = Wide::two_sum(product.high, low.high);
    // Each sum here is exact, or else so much larger than the terms after it that they cannot change its sign.
    correct(mode, nearest, high.high - rescale(nearest, -i - j) + high.low + low.low)
}
