//! The table of floating-point arithmetic.

use super::approximate;
use super::operation::{Implicit, Operation};
use super::rounding::{BFLOAT16, DOUBLE, Format, HALF, Mode, Rounder, SINGLE, ilogb, two_to};
use super::syntax::Place;
use super::value::Type::{self, F32, I16, I32, Mask, U16, U32, U64};
use super::wave::VCC;

fn real(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// Makes an operation from floats to a float, whose `function` rounds through the [`Rounder`] that it is given.
fn rounded(function: impl Fn([f64; 4], Rounder) -> f64 + Copy + Send + Sync + 'static) -> Operation {
    Operation::with_fast_path(
        || [F32, F32],
        move |[a, b, c, d], rounder| function([real(a), real(b), real(c), real(d)], rounder).to_bits(),
    )
}

/// Makes an operation from floats to a float, whose `function` needs no [`Rounder`].
fn float(function: impl Fn([f64; 4]) -> f64 + Copy + Send + Sync + 'static) -> Operation {
    rounded(move |sources, _| function(sources))
}

/// Makes an operation from floats to an integer.
fn to_integer(function: impl Fn([f64; 4]) -> i64 + Copy + Send + Sync + 'static) -> Operation {
    Operation::with_fast_path(
        || [F32, U32],
        move |[a, b, c, d], _| function([real(a), real(b), real(c), real(d)]) as u64,
    )
}

/// Makes a comparison that is true when the sources compare as one of `outcomes`, a set of these bits: less (1), equal
/// (2), greater (4) and unordered (8).
fn compare(outcomes: usize) -> Operation {
    let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| outcomes & bit != 0);
    to_integer(move |[a, b, ..]| {
        (less & (a < b) | equal & (a == b) | greater & (a > b) | unordered & (a.is_nan() | b.is_nan())).into()
    })
    .result(Mask)
}

/// The names of the `v_cmp` conditions. The position of each is its set of outcomes, as [`compare`] takes it.
const COMPARISONS: &str = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru";

/// Returns the lesser value, with -0 below +0. If only one is a NaN, it returns the other.
pub(super) fn min(a: f64, b: f64) -> f64 {
    if a < b || b.is_nan() || a == b && a.is_sign_negative() { a } else { b }
}

/// Returns the greater value, with +0 above -0. If only one is a NaN, it returns the other.
pub(super) fn max(a: f64, b: f64) -> f64 {
    if a > b || b.is_nan() || a == b && b.is_sign_negative() { a } else { b }
}

/// IEEE 754's `minimum`, which differs from [`min`] in returning a NaN if either value is one.
fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { a + b } else { min(a, b) }
}

/// IEEE 754's `maximum`, which differs from [`max`] in returning a NaN if either value is one.
fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { a + b } else { max(a, b) }
}

/// `v_med3`: the median of three values, or their [`min`] if any is a NaN.
fn median([a, b, c, _]: [f64; 4]) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
}

/// Returns the index of the bit that `v_cmp_class` tests for the float `bits`: 0 and 1 for a signalling and a quiet
/// NaN, and 2 to 9 for the classes from negative infinity to positive infinity.
fn class(format: Format, bits: u64) -> u64 {
    let size = bits & (format.sign() - 1);
    let from_zero =
        [1, 1 << format.fraction, format.infinity()].into_iter().filter(|&least| size >= least).count() as u64;
    match (size > format.infinity(), bits & format.sign() != 0) {
        (true, _) => size >> (format.fraction - 1) & 1,
        (_, true) => 5 - from_zero,
        (_, false) => 6 + from_zero,
    }
}

/// Returns the power of two by which the steps of a division are scaled, to avoid overflow and subnormals.
fn division_shift(format: Format) -> i32 {
    if format == DOUBLE { 128 } else { 64 }
}

/// `v_div_scale`: scales `value`, which is the numerator or the denominator, so that no step of their division is
/// subnormal. Also returns whether the quotient must be scaled back.
fn division_scale(format: Format, [value, denominator, numerator, _]: [f64; 4]) -> (f64, bool) {
    let exponent = |value: f64| (ilogb(value) + format.bias()).clamp(0, 2 * format.bias() + 1);
    let up = two_to(division_shift(format));
    let tiny = format.min_normal();
    let only = |which: f64, factor: f64| (if value == which { value * factor } else { value }, true);
    let huge_denominator = denominator.abs() * tiny > 1.0;
    let tiny_quotient = (numerator / denominator).abs() < tiny;
    match () {
        () if numerator == 0.0 || denominator == 0.0 => (f64::NAN, false),
        () if exponent(numerator) - exponent(denominator) >= (format.bias() + 1) * 3 / 4 => only(denominator, up),
        () if denominator.abs() < tiny => (value * up, false),
        () if huge_denominator && tiny_quotient => only(denominator, 1.0 / up),
        () if huge_denominator => (value / up, false),
        () if tiny_quotient => only(numerator, up),
        () if exponent(numerator) <= format.fraction + 1 => (value * up, false),
        () => (value, false),
    }
}

/// `v_div_fmas`: the last step of a division, which undoes the scaling before it rounds.
fn division_step([a, b, quotient, scaled]: [u64; 4], rounder: Rounder) -> u64 {
    let a = real(a);
    let b = real(b);
    let quotient = real(quotient);
    let shift = division_shift(rounder.format);
    match scaled {
        0 => rounder.fma(a, b, quotient),
        _ => rounder.scaled_fma(a, b, quotient, if quotient.abs() >= 2.0 { shift } else { -shift }),
    }
    .to_bits()
}

/// `v_div_fixup`: gives the quotient its sign, and replaces it in the cases that the earlier steps cannot handle, which
/// are zeros, infinities, NaNs, underflow and overflow.
fn division_fixup([quotient, denominator, numerator, _]: [f64; 4], rounder: Rounder) -> f64 {
    let format = rounder.format;
    let plain = numerator / denominator;
    let ordinary = |value: f64| value.is_finite() && value != 0.0;
    if !ordinary(numerator) || !ordinary(denominator) {
        plain
    } else if ilogb(numerator) - ilogb(denominator) < -(format.bias() + format.fraction) {
        rounder.scale(1f64.copysign(plain), i32::MIN)
    } else if !quotient.is_finite() {
        rounder.scale(1f64.copysign(plain), i32::MAX)
    } else {
        quotient.copysign(plain)
    }
}

/// Makes an operation that rounds two floats to a 16-bit `format`, and packs them into one dword.
fn pack(format: Format, mode: Mode) -> Operation {
    to_integer(move |[a, b, ..]| (format.encode(a, mode) | format.encode(b, mode) << 16) as i64).result(U32)
}

/// Makes the operation `a.x * b.x + a.y * b.y + c`, where `a` and `b` are pairs of 16-bit floats.
fn dot(format: Format, to: Type) -> Operation {
    let product = move |a: u64, b: u64| format.decode(a) * format.decode(b);
    Operation::new(move |[a, b, c, _], _| (product(a, b) + product(a >> 16, b >> 16) + real(c)).to_bits())
        .sources(U32)
        .source(2, to)
}

/// Looks up the floating-point operation `stem`, whose result has the type `to` and whose sources have the type `from`.
/// `format` is that of the result, or of the sources if the result is an integer.
pub(super) fn find(stem: &str, to: Type, from: Type, format: Format) -> Option<Operation> {
    let unfused = |a: f64, b: f64, c: f64, rounder: Rounder| {
        let format = rounder.format;
        let flush = |value| rounder.format.flush(value);
        let product = format.decode(format.encode(rounder.mul(flush(a), flush(b)), rounder.mode));
        flush(rounder.add(flush(product), flush(c)))
    };
    let is_ordinary = |a: f64| a.is_finite() && a != 0.0;
    if let Some(name) = stem.strip_prefix("cmp_").filter(|name| *name != "class") {
        return COMPARISONS.split(' ').position(|known| known == name).map(compare);
    }
    Some(match stem {
        "add" => rounded(|[a, b, ..], r| r.add(a, b)),
        "sub" => rounded(|[a, b, ..], r| r.add(a, -b)),
        "subrev" => rounded(|[a, b, ..], r| r.add(b, -a)),
        "mul" => rounded(|[a, b, ..], r| r.mul(a, b)),
        "mul_legacy" | "mul_dx9_zero" => rounded(|[a, b, ..], r| if a == 0.0 || b == 0.0 { 0.0 } else { r.mul(a, b) }),
        "fma" | "fmaak" | "fmamk" | "fma_legacy" if stem != "fma_legacy" || format == HALF => {
            rounded(|[a, b, c, _], r| r.fma(a, b, c))
        }
        "fmac" => find("fma", to, from, format)?.implicit(2, Implicit::Result),
        "mad" | "madak" | "madmk" => rounded(move |[a, b, c, _], r| unfused(a, b, c, r)),
        "mad_legacy" if format == HALF => find("mad", to, from, format)?,
        "mac" => find("mad", to, from, format)?.implicit(2, Implicit::Result),
        // The sources' types come from the modifiers. A half-precision result is rounded to f32 first.
        "fma_mix" | "fma_mixlo" | "fma_mixhi" => rounded(|[a, b, c, _], r| {
            SINGLE.decode(SINGLE.encode(Rounder { format: SINGLE, ..r }.fma(a, b, c), r.mode))
        }),
        "dot2" => dot(from.format()?, to),
        "dot2c" | "dot2acc" => dot(from.format()?, to).implicit(2, Implicit::Result),

        "min" => float(|[a, b, ..]| min(a, b)),
        "max" => float(|[a, b, ..]| max(a, b)),
        "med3" => float(median),
        "minimum" => float(|[a, b, ..]| minimum(a, b)),
        "maximum" => float(|[a, b, ..]| maximum(a, b)),
        "min3" | "max3" | "minmax" | "maxmin" | "minimum3" | "maximum3" | "minimummaximum" | "maximumminimum" => {
            let choose = |part: &str| -> fn(f64, f64) -> f64 {
                [[max, min], [maximum, minimum]][usize::from(stem.contains("imum"))]
                    [usize::from(part.starts_with("min"))]
            };
            let (first, second) =
                (choose(stem), choose(if stem.ends_with('3') { stem } else { &stem[stem.len() / 2..] }));
            float(move |[a, b, c, _]| second(first(a, b), c))
        }

        "floor" => float(|[a, ..]| a.floor()),
        "ceil" => float(|[a, ..]| a.ceil()),
        "trunc" => float(|[a, ..]| a.trunc()),
        "rndne" => float(|[a, ..]| a.round_ties_even()),
        "fract" => float(move |[a, ..]| minimum(a - a.floor(), 1.0 - two_to(-1 - format.fraction))),
        "ldexp" => Operation::new(|[a, b, ..], r| r.scale(real(a), b as i32).to_bits())
            .source(1, if format == HALF { I16 } else { I32 }),
        "frexp_mant" => rounded(move |[a, ..], r| if is_ordinary(a) { r.scale(a, -1 - ilogb(a)) } else { a }),
        "frexp_exp" => to_integer(move |[a, ..]| if is_ordinary(a) { i64::from(ilogb(a)) + 1 } else { 0 }),
        "cmp_class" => {
            let bits = [U16, U32, U64][from.bits() as usize / 32];
            Operation::new(move |[a, b, ..], _| b >> class(format, a) & 1).source(0, bits).source(1, U16).result(Mask)
        }

        "div_scale" => float(move |sources| division_scale(format, sources).0)
            .flag(to_integer(move |sources| division_scale(format, sources).1.into())),
        "div_fmas" => Operation::new(division_step).source(3, Mask).implicit(3, Implicit::Place(Place::Scalar(VCC))),
        "div_fixup" | "div_fixup_legacy" => rounded(division_fixup),

        "cvt" if from.format().is_none() => Operation::new(|[a, ..], _| (a as i64 as f64).to_bits()),
        "cvt" if to.format().is_none() => to_integer(|[a, ..]| a as i64).saturating(),
        "cvt" => float(|[a, ..]| a),
        "cvt_hi" => Operation::new(|[a, ..], _| HALF.decode(a >> 16).to_bits()).sources(U32),
        "cvt_flr" | "cvt_floor" => to_integer(|[a, ..]| a.floor() as i64).saturating(),
        "cvt_rpi" | "cvt_nearest" => to_integer(|[a, ..]| (a + 0.5).floor() as i64).saturating(),
        "cvt_byte" => {
            Operation::new(|[a, b, ..], _| f64::from((a >> (8 * b)) as u8).to_bits()).sources(U32).result(F32)
        }
        "cvt_pkrtz" | "cvt_pk_rtz" => pack(HALF, Mode::Zero),
        "cvt_pk" if format == BFLOAT16 || format == HALF => pack(format, Mode::Nearest),
        "cvt_pk" => {
            let (low, high) = to.range().into_inner();
            to_integer(move |[a, b, ..]| (a as i64).clamp(low, high) & 0xffff | (b as i64).clamp(low, high) << 16)
                .result(U32)
        }
        "cvt_pk_u8" => Operation::new(|[a, b, c, _], _| {
            c & !(0xff << (8 * (b & 3))) | u64::from(real(a).round_ties_even() as u8) << (8 * (b & 3))
        })
        .sources(U32)
        .source(0, F32)
        .result(U32),
        "pack" => pack(HALF, Mode::Nearest),
        _ => approximate::find(stem, format)?,
    })
}
