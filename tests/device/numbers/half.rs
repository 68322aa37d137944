//! Tests of `f16` and `bf16` arithmetic and functions, on scalars and on packed pairs.

use hipr::Result;
use hipr::prelude::*;
use kernels::Function::{self, *};
use rustc_apfloat::Float as _;

use super::samples::{Sample, rows};

#[hipr::module]
pub mod kernels {
    use hipr::prelude::*;

    macro_rules! functions {
        (|$x:ident, $y:ident, $z:ident, $n:ident| $($name:ident => $value:expr,)*) => {
            #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
            pub enum Function { $($name,)* Erf, Classify }

            #[kernel(instances(<f16>, <bf16>))]
            pub fn scalars<H: Float>(function: Function, $n: i32, operands: &[[H; 3]], results: Disjoint<H>) {
                for (i, result) in results {
                    let [$x, $y, $z] = operands[i];
                    *result = match function {
                        $(Function::$name => $value,)*
                        Function::Erf => hipr::math::erf($x),
                        Function::Classify => class($x.is_nan(), $x.is_infinite()),
                    };
                }
            }

            #[kernel(instances(<f16>, <bf16>))]
            pub fn pairs<H: Float>(function: Function, $n: i32, operands: &[[Vector2<H>; 3]], results: Disjoint<Vector2<H>>) {
                for (i, result) in results {
                    let [$x, $y, $z] = operands[i];
                    *result = match function {
                        $(Function::$name => $value,)*
                        Function::Erf => $x.map(hipr::math::erf),
                        Function::Classify => Vector::from([0, 1].map(|k| class($x.is_nan()[k], $x.is_infinite()[k]))),
                    };
                }
            }
        };
    }

    #[kernel]
    pub fn narrowed_products(factors: &[[f32; 2]], results: Disjoint<f16>) {
        for (i, result) in results {
            let [x, y] = factors[i];
            *result = f16::from_f32(x * y);
        }
    }

    fn class<H: Float>(is_nan: bool, is_infinite: bool) -> H {
        H::from_f32(f32::from(u8::from(is_nan) + 2 * u8::from(is_infinite)))
    }

    functions! { |x, y, z, n|
        Abs => x.abs(), Neg => -x, Ceil => x.ceil(), Floor => x.floor(), Trunc => x.trunc(), Even => x.round_ties_even(),
        Sqrt => x.sqrt(), Rsqrt => x.rsqrt(), Sin => x.sin(), Cos => x.cos(), Tanh => x.tanh(), Powi => x.powi(n),
        Exp => x.exp(), Exp2 => x.exp2(), Exp10 => x.exp10(), Ln => x.ln(), Log2 => x.log2(), Log10 => x.log10(),
        Add => x + y, Sub => x - y, Mul => x * y, Div => x / y, Rem => x % y,
        Min => x.min(y), Max => x.max(y), MulAdd => x.mul_add(y, z),
    }
}

/// A 16-bit float type that the kernels have instances for.
trait Half: Sample {
    /// Evaluates a function on the device for each row of `operands`. Asserts that packed pairs get the same results as
    /// scalars, and returns the scalars' results.
    fn evaluate(gpu: &Device, function: Function, n: i32, operands: &[[Self; 3]]) -> Result<Vec<Self>>;
}

macro_rules! halves {
    ($($half:ty),*) => {$(
        impl Half for $half {
            fn evaluate(gpu: &Device, function: Function, n: i32, operands: &[[Self; 3]]) -> Result<Vec<Self>> {
                let pair = |two: &[[Self; 3]]| [0, 1, 2].map(|k| Vector2::new(two[0][k], two[1][k]));
                let packed: Vec<_> = operands.chunks_exact(2).map(pair).collect();
                let (mut scalars, mut pairs) = (gpu.zeros(operands.len())?, gpu.zeros(packed.len())?);
                kernels::scalars::<Self>(function, n, &gpu.upload(operands)?, &mut scalars).launch(gpu)?;
                kernels::pairs::<Self>(function, n, &gpu.upload(&packed)?, &mut pairs).launch(gpu)?;
                let (scalars, pairs) = (scalars.to_vec()?, pairs.to_vec()?);
                for ((row, &scalar), &paired) in operands.iter().zip(&scalars).zip(bytemuck::cast_slice(&pairs)) {
                    let is_either_zero = matches!(function, Min | Max) && scalar == paired;
                    assert!(scalar.same(paired) || is_either_zero, "{function:?} of {row:?}: {scalar} or {paired} on {gpu}");
                }
                Ok(scalars)
            }
        }
    )*};
}
halves!(f16, bf16);

/// Checks the functions of one argument on all 65,536 values of `H`. The reference is the host's `f64` function, which
/// is exact enough because an `f64` has more than four times the precision.
fn check_every_argument<H: Half>() -> Result<()> {
    type Case = (Function, i32, fn(f64) -> f64);
    let exact: [Case; 8] = [
        (Abs, 0, f64::abs),
        (Neg, 0, |x| -x),
        (Ceil, 0, f64::ceil),
        (Floor, 0, f64::floor),
        (Trunc, 0, f64::trunc),
        (Even, 0, f64::round_ties_even),
        (Sqrt, 0, f64::sqrt),
        (Classify, 0, |x| f64::from(u8::from(x.is_nan()) + 2 * u8::from(x.is_infinite()))),
    ];
    let approximate: [Case; 16] = [
        (Rsqrt, 0, |x| 1.0 / x.sqrt()),
        (Sin, 0, f64::sin),
        (Cos, 0, f64::cos),
        (Tanh, 0, f64::tanh),
        (Erf, 0, libm::erf),
        (Exp, 0, f64::exp),
        (Exp2, 0, f64::exp2),
        (Exp10, 0, |x| 10f64.powf(x)),
        (Ln, 0, f64::ln),
        (Log2, 0, f64::log2),
        (Log10, 0, f64::log10),
        (Powi, 0, |_| 1.0),
        (Powi, 15, |x| x.powf(15.0)),
        (Powi, -3, |x| x.powf(-3.0)),
        (Powi, 1000, |x| x.powf(1000.0)),
        (Powi, i32::MAX, |x| x.powf(i32::MAX.into())),
    ];
    let gpu = Device::best()?;
    let operands: Vec<_> = (0..1 << 16).map(|bits| [H::with_bits(bits); 3]).collect();
    for ((function, n, reference), bound) in
        exact.map(|case| (case, 0.5)).into_iter().chain(approximate.map(|case| (case, 0.51)))
    {
        let mut worst = 0f64;
        for (&[x, ..], got) in operands.iter().zip(H::evaluate(&gpu, function, n, &operands)?) {
            let expected = reference(x.widen());
            let wide = got.widen();
            if wide.is_finite() || !H::near(expected).same(got) {
                let error = libm::ldexp((wide - expected).abs(), -H::ulp_exponent(expected));
                let has_sign = wide.is_sign_negative() == expected.is_sign_negative();
                assert!(error <= bound && has_sign, "{function:?} {n} of {x:?}: {got:?} on {gpu}, not {expected}");
                worst = worst.max(error);
            }
        }
        println!("{} {function:?} {n}: {worst:.4} ulp", std::any::type_name::<H>());
    }
    Ok(())
}

#[test]
fn f16_functions_are_right_for_every_argument() -> Result<()> {
    check_every_argument::<f16>()
}

#[test]
fn bf16_functions_are_right_for_every_argument() -> Result<()> {
    check_every_argument::<bf16>()
}

/// Checks the operations on two or three operands against soft floats, bit for bit.
fn check_arithmetic<H: Half>() -> Result<()> {
    let gpu = Device::best()?;
    let pairs: Vec<_> = rows(1, 4000).into_iter().map(|[x, y]| [x, y, y]).collect();
    let mut triples = rows::<H, 3>(2, 4000);
    // These products are rounding ties. The addend must break the tie, though a sum in `f32` would lose it.
    let x = H::near(1.0 + 0.5f64.powi(H::DIGITS - 1));
    let tiny = H::with_bits(1);
    triples.extend([[x, H::near(1536.0), tiny], [x, H::near(1536.0), -tiny]]);
    for function in [Add, Sub, Mul, Div, Rem, Min, Max, MulAdd] {
        let operands = if function == MulAdd { &triples } else { &pairs };
        for (row, got) in operands.iter().zip(H::evaluate(&gpu, function, 0, operands)?) {
            let [x, y, z] = row.map(H::soft);
            let expected = H::from_soft(match function {
                Add => (x + y).value,
                Sub => (x - y).value,
                Mul => (x * y).value,
                Div => (x / y).value,
                Rem => x.c_fmod(y).value,
                Min | Max if x.is_nan() => y,
                Min | Max if y.is_nan() => x,
                Min => x.min(y),
                Max => x.max(y),
                _ => x.mul_add(y, z).value,
            });
            let is_either_zero = matches!(function, Min | Max) && got == expected;
            assert!(
                got.same(expected) || is_either_zero,
                "{function:?} of {row:?}: {got:?} on {gpu}, not {expected:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn f16_arithmetic_rounds_once() -> Result<()> {
    check_arithmetic::<f16>()
}

#[test]
fn bf16_arithmetic_rounds_once() -> Result<()> {
    check_arithmetic::<bf16>()
}

#[test]
fn a_product_keeps_the_sign_of_zero_when_narrowed() -> Result<()> {
    let gpu = Device::best()?;
    let factors = [[-1.0f32, 0.0], [1.0, -0.0], [-1.0, -0.0], [1.5, -3.0]];
    let mut results = gpu.zeros::<f16>(factors.len())?;
    kernels::narrowed_products(&gpu.upload(&factors)?, &mut results).launch(&gpu)?;
    let bits: Vec<_> = results.to_vec()?.into_iter().map(f16::to_bits).collect();
    assert_eq!(bits, factors.map(|[x, y]| f16::from_f32(x * y).to_bits()), "on {gpu}");
    Ok(())
}
