//! Box and Muller's transform, from two random integers to two normal numbers.
//!
//! Every operation is correctly rounded, so every device gives the same bits. No sum has a product as an operand, so
//! `#[kernel(fma)]` finds nothing to fuse.

use core::f64::consts::TAU;

use crate::math::real::Real;
use crate::math::reproducible_ln;

#[inline]
pub(super) fn pair_f32([radius, angle]: [u32; 2]) -> [f32; 2] {
    pair(32, radius as f32, angle, (angle << 2) as i32 as f32)
}

#[inline]
pub(super) fn pair_f64([radius, angle]: [u64; 2]) -> [f64; 2] {
    pair(64, radius as f64, (angle >> 32) as u32, (angle << 2) as i64 as f64)
}

/// Returns `sqrt(-2 ln u)` times the cosine and the sine of an angle, where `u` is `(radius + 1/2) / 2^bits`.
///
/// The angle is a fraction of a turn with `bits` bits. `top` has the first 32 of them, and `beyond` is four times their
/// signed distance from the nearest quarter turn.
#[inline]
fn pair<F: Real>(bits: i32, radius: F, top: u32, beyond: F) -> [F; 2] {
    let u = radius.fma(F::power_of_two(-bits), F::power_of_two(-bits - 1));
    let length = (F::of(-2.0) * reproducible_ln(u)).root();

    let radians = beyond * (F::of(TAU) * F::power_of_two(-bits - 2));
    let square = radians * radians;
    let sine = (radians * square).fma(square.polynomial(F::SIN), radians);
    let cosine = square.fma(square.polynomial(F::COS), F::one());

    // The top two bits of this count the quarter turns: the first is half a turn, and the second a quarter.
    let quarters = top.wrapping_add(1 << 29) as i32;
    let length = length.with_top(length.top() ^ quarters & i32::MIN);
    let [x, y] = if quarters & 1 << 30 == 0 { [cosine, sine] } else { [-sine, cosine] };
    [length * x, length * y]
}
