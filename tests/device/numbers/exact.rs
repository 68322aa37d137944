//! Reference values for the math functions, to more bits than an `f64` has.

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;

use super::math::kernels::Function::{self, *};
use super::samples::Sample;

pub type Big = FBig<HalfEven, 2>;

/// Converts `value`, which must not be a NaN, to a float of `precision` bits.
pub fn big(value: f64, precision: usize) -> Big {
    Big::try_from(value).expect("a number").with_precision(precision).value()
}

/// Returns how many ulp `got` is from the true value of the function. The error is infinite if the sign is wrong, or if
/// only one of the two is a NaN.
pub fn error<F: Sample>(function: Function, [x, y]: [F; 2], got: F) -> f64 {
    let (x, y) = (x.widen(), y.widen());
    let rough = rough(function, x, y);
    if F::near(rough).same(got) && !got.widen().is_finite() {
        return 0.0;
    }
    if !rough.is_finite() || !got.widen().is_finite() || rough.is_sign_negative() != got.widen().is_sign_negative() {
        return f64::INFINITY;
    }
    let operands = if function.is_binary() { [x, y] } else { [x, x] };
    let has_limit = matches!(function, Tanh | Erf | ExpM1) && rough.abs() == 1.0;
    let is_special = has_limit || rough == 0.0 || operands.iter().any(|x| *x == 0.0 || !x.is_finite());
    let exact = if is_special { big(rough, 80) } else { precise(function, x, y) };
    let ulp = F::ulp_exponent(exact.clone().with_rounding::<dashu_float::round::mode::Zero>().to_f64().value());
    ((big(got.widen(), 80) - exact) >> ulp as isize).to_f64().value().abs()
}

/// Evaluates a function with the `libm` crate, which treats zeros, infinities and NaNs as C's Annex F requires.
pub fn rough(function: Function, x: f64, y: f64) -> f64 {
    use libm::*;
    match function {
        Exp => exp(x),
        Exp2 => exp2(x),
        Exp10 => exp10(x),
        ExpM1 => expm1(x),
        Ln => log(x),
        Log2 => log2(x),
        Log10 => log10(x),
        Ln1p => log1p(x),
        Rsqrt => 1.0 / sqrt(x),
        Cbrt => cbrt(x),
        Sin => sin(x),
        Cos => cos(x),
        Tan => tan(x),
        Asin => asin(x),
        Acos => acos(x),
        Atan => atan(x),
        Sinh => sinh(x),
        Cosh => cosh(x),
        Tanh => tanh(x),
        Asinh => asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => acosh(x),
        Atanh => atanh(x),
        Erf => erf(x),
        Powf => pow(x, y),
        Hypot => hypot(x, y),
        Atan2 => atan2(x, y),
        Log => log(x) / log(y),
        _ => unreachable!("{function:?} is not approximated"),
    }
}

/// Evaluates a function to 80 bits or more. [`error`] uses [`rough`] instead for zeros, infinities and NaNs.
fn precise(function: Function, a: f64, b: f64) -> Big {
    let number = |value| big(value, 80);
    let (x, y) = (number(a), number(if function.is_binary() { b } else { 0.0 }));
    match function {
        Exp => x.exp(),
        Exp2 => number(2.0).powf(&x),
        Exp10 => number(10.0).powf(&x),
        ExpM1 => x.exp_m1(),
        Ln => x.ln(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Ln1p => x.ln_1p(),
        Rsqrt => number(1.0) / x.sqrt(),
        Cbrt => x.nth_root(3),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.tanh(),
        Asinh => x.asinh(),
        Acosh => x.acosh(),
        Atanh => x.atanh(),
        Erf => erf(a),
        Powf => (number(a.abs()).ln() * y).exp() * number(libm::pow(a.signum(), b)),
        Hypot => x.hypot(&y),
        Atan2 => x.atan2(&y),
        Log => x.ln() / y.ln(),
        _ => unreachable!("{function:?} is not approximated"),
    }
}

/// Computes the error function as `2 / sqrt(π) * e^-x² * (x + 2x³ / 3 + 4x⁵ / 15 + ...)`, a series in which no terms
/// cancel.
fn erf(x: f64) -> Big {
    let mut term = big(x, 96);
    let mut sum = Big::ZERO;
    let square = term.sqr();
    for odd in (3u32..).step_by(2).take(30 + (25.0 * x.abs()) as usize) {
        sum += &term;
        term = ((term * &square) << 1) / odd;
    }
    (sum << 1) * (-square).exp() / Big::pi(96).sqrt()
}
