//! Tests of arithmetic and conversions in each rounding mode, bit for bit against soft floats.

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::Random;
use kernels::{MODES, Operation, Type};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float as Soft, FloatConvert, Round};

use super::exact::big;
use super::samples::{Sample, draw, edges, rows};

#[hipr::module]
pub mod kernels {
    use hipr::Directed;
    use hipr::prelude::*;

    pub const MODES: [Rounding; 4] = [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::TowardZero];

    #[derive(Clone, Copy, Debug, DeviceCopy)]
    pub enum Operation {
        Add,
        Sub,
        Mul,
        Div,
        MulAdd,
        Recip,
        Sqrt,
    }

    #[kernel(instances(<f32>, <f64>))]
    pub fn calculate<F: Directed>(operation: Operation, mode: Rounding, operands: &[[F; 3]], results: Disjoint<F>) {
        for (i, result) in results {
            let [a, b, c] = operands[i];
            *result = match operation {
                Operation::Add => mode.add(a, b),
                Operation::Sub => mode.sub(a, b),
                Operation::Mul => mode.mul(a, b),
                Operation::Div => mode.div(a, b),
                Operation::MulAdd => mode.mul_add(a, b, c),
                Operation::Recip => mode.recip(a),
                Operation::Sqrt => mode.sqrt(a),
            };
        }
    }

    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    #[allow(non_camel_case_types, reason = "a macro takes each name for both the variant and the type")]
    pub enum Type {
        f16,
        bf16,
        f32,
        f64,
        i32,
        u32,
        i64,
        u64,
    }

    macro_rules! conversions {
        ($types:ident, $mode:ident, $bits:ident; $($($from:ident)* => $to:tt;)*) => {
            match $types.0 { $($(Type::$from => conversions!($types, $mode, $bits, $from, $to),)*)* }
        };
        ($types:ident, $mode:ident, $bits:ident, $from:ident, [$($to:ident)*]) => {
            match $types.1 {
                $(Type::$to => u64::from($mode.convert::<$to>($from::with_bits($bits)).bits()),)*
                _ => unreachable!(),
            }
        };
    }

    /// Converts each value in place. A value of any type is held in the low bits of a `u64`.
    #[kernel]
    pub fn convert(from: Type, to: Type, mode: Rounding, values: Disjoint<u64>) {
        let types = (from, to);
        for (_, value) in values {
            let bits = *value;
            *value = conversions! { types, mode, bits;
                f16 => [bf16 f32 f64 i32 u32 i64 u64];
                bf16 => [f16 f32 f64 i32 u32 i64 u64];
                f32 => [f16 bf16 f64 i32 u32 i64 u64];
                f64 => [f16 bf16 f32 i32 u32 i64 u64];
                i32 u32 i64 u64 => [f16 bf16 f32 f64];
            };
        }
    }

    trait Word {
        fn with_bits(bits: u64) -> Self;
        fn bits(self) -> u64;
    }

    macro_rules! words {
        ($($($type:ty)* => $bits:ty;)*) => {$($(
            impl Word for $type {
                fn with_bits(bits: u64) -> Self {
                    Self::from_ne_bytes((bits as $bits).to_ne_bytes())
                }

                fn bits(self) -> u64 {
                    <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
                }
            }
        )*)*};
    }
    words!(f16 bf16 => u16; f32 i32 u32 => u32; f64 i64 u64 => u64;);
}

fn direction(mode: Rounding) -> Round {
    match mode {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::TowardZero => Round::TowardZero,
    }
}

/// Computes the correctly rounded result of an operation, with soft floats.
fn expected<F: Sample>(operation: Operation, mode: Rounding, operands: [F; 3]) -> F {
    let [a, b, c] = operands.map(F::soft);
    let round = direction(mode);
    let result = match operation {
        Operation::Add => a.add_r(b, round),
        Operation::Sub => a.sub_r(b, round),
        Operation::Mul => a.mul_r(b, round),
        Operation::Div => a.div_r(b, round),
        Operation::MulAdd => a.mul_add_r(b, c, round),
        Operation::Recip => F::near(1.0).soft().div_r(a, round),
        Operation::Sqrt => return square_root(mode, operands[0]),
    };
    F::from_soft(result.value)
}

/// Computes a square root in any rounding mode. The soft floats have none, so this squares the host's result exactly to
/// see on which side of the true root it lies.
fn square_root<F: Sample>(mode: Rounding, x: F) -> F {
    let nearest = x.sqrt();
    if !nearest.widen().is_normal() {
        return nearest;
    }
    let (square, x) = (big(nearest.widen(), 128).sqr(), big(x.widen(), 128));
    match mode {
        Rounding::Up if square < x => F::with_bits(nearest.bits() + 1),
        Rounding::Down | Rounding::TowardZero if square > x => F::with_bits(nearest.bits() - 1),
        _ => nearest,
    }
}

/// Returns rows `[a, b, c]` in which the product `a * b` and the addend `c` cancel, barely overlap, or meet in the
/// subnormal range.
fn close_calls<F: Sample>(count: usize) -> Vec<[F; 3]> {
    let mut random = Random::new(3);
    let mut row = |index: usize| {
        let [a, b, c]: [F; 3] = std::array::from_fn(|_| draw(&mut random));
        let shift = random.below(6 * F::DIGITS as usize) as i32 - 3 * F::DIGITS;
        let b = if index.is_multiple_of(2) {
            b
        } else {
            F::near(libm::ldexp(b.widen() / a.widen(), F::MIN_EXPONENT + shift))
        };
        let near_product = F::with_bits((a * b).bits().wrapping_add(random.bits() % 3));
        let beside_product = libm::ldexp(libm::frexp(c.widen()).0, libm::frexp((a * b).widen()).1 + shift);
        [a, b, if index.is_multiple_of(3) { -near_product } else { F::near(beside_product) }]
    };
    (0..count).map(&mut row).collect()
}

macro_rules! arithmetic_test {
    ($name:ident, $float:ty) => {
        #[test]
        fn $name() -> Result<()> {
            use Operation::*;
            let gpu = Device::best()?;
            let close = close_calls::<$float>(2000);
            let pairs: Vec<_> = rows(1, 1500).into_iter().map(|[a, b]| [a, b, b]).chain(close.clone()).collect();
            let triples: Vec<_> = rows(2, 2000).into_iter().chain(close).collect();
            for operation in [Add, Sub, Mul, Div, MulAdd, Recip, Sqrt] {
                let operands = if let MulAdd = operation { &triples } else { &pairs };
                let (uploaded, mut results) = (gpu.upload(operands)?, gpu.zeros(operands.len())?);
                for mode in MODES {
                    kernels::calculate::<$float>(operation, mode, &uploaded, &mut results).launch(&gpu)?;
                    for (&row, got) in operands.iter().zip(results.to_vec()?) {
                        let expected = expected(operation, mode, row);
                        assert!(
                            got.same(expected),
                            "{operation:?} {mode:?} of {row:?}: {got:?} on {gpu}, not {expected:?}"
                        );
                    }
                }
            }
            Ok(())
        }
    };
}
arithmetic_test!(f32_arithmetic_is_exact_in_every_mode, f32);
arithmetic_test!(f64_arithmetic_is_exact_in_every_mode, f64);

/// Calls `$function::<F>` for a float type, or else evaluates `$integer` with the integer's width and sign.
macro_rules! by_type {
    ($type:expr, $function:ident $arguments:tt, |$width:pat, $signed:pat_param| $integer:expr) => {
        match $type {
            Type::f16 => $function::<f16> $arguments,
            Type::bf16 => $function::<bf16> $arguments,
            Type::f32 => $function::<f32> $arguments,
            Type::f64 => $function::<f64> $arguments,
            integer => {
                let $width: usize = if matches!(integer, Type::i32 | Type::u32) { 32 } else { 64 };
                let $signed = matches!(integer, Type::i32 | Type::i64);
                $integer
            }
        }
    };
}

/// Converts the `bits` of a value of the type `of` to a 128-bit float, which holds it exactly.
fn exact(of: Type, bits: u64) -> Quad {
    fn float<F: Sample<Soft: FloatConvert<Quad>>>(bits: u64) -> Quad {
        F::with_bits(bits).soft().convert(&mut false).value
    }
    by_type!(of, float(bits), |width, signed| {
        let top = bits << (64 - width);
        Quad::from_i128(if signed { i128::from(top as i64) } else { i128::from(top) } >> (64 - width)).value
    })
}

/// Rounds `value` to the type `to`, and returns the result's bits.
fn rounded(to: Type, value: Quad, round: Round) -> u64 {
    fn float<F: Sample>(value: Quad, round: Round) -> u64
    where
        Quad: FloatConvert<F::Soft>,
    {
        F::from_soft(value.convert_r(round, &mut false).value).bits()
    }
    // The conversions to integers saturate and turn a NaN into 0, as `as` does.
    by_type!(to, float(value, round), |width, signed| match signed {
        true => value.to_i128_r(width, round, &mut false).value as u64 & u64::MAX >> (64 - width),
        false => value.to_u128_r(width, round, &mut false).value as u64,
    })
}

/// Returns the bits of values of the type `from` to convert: edge values, random ones, and the neighbours of the
/// rounding ties and the limits of `to`.
fn values(from: Type, to: Type) -> Vec<u64> {
    fn floats<F: Sample>(random: &mut Random) -> Vec<u64> {
        edges::<F>().into_iter().chain((0..150).map(|_| draw(random))).map(F::bits).collect()
    }
    let mut random = Random::new(4);
    let mut of =
        |kind| by_type!(kind, floats(&mut random), |_, _| (0..256).map(|n| random.bits() >> (n % 64)).collect());
    let (own, targets) = (of(from), of(to));
    let tie = |bits: u64| (exact(to, bits) + exact(to, bits.wrapping_add(1))).value.scalbn(-1);
    let limits = [16, 24, 31, 32, 53, 63, 64, 128].map(|bits| Quad::from_u128(1).value.scalbn(bits));
    let marks = targets.into_iter().map(tie).chain(limits).chain([Quad::from_u128(65_520).value]);
    let marks = marks.flat_map(|mark| [mark, -mark]).map(|mark| rounded(from, mark, Round::NearestTiesToEven));
    marks.flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)]).chain(own).collect()
}

fn convert(gpu: &Device, from: Type, to: Type, mode: Rounding, values: &[u64]) -> Result<Vec<u64>> {
    let mut buffer = gpu.upload(values)?;
    kernels::convert(from, to, mode, &mut buffer).launch(gpu)?;
    buffer.to_vec()
}

#[test]
fn conversions_are_exact_in_every_mode() -> Result<()> {
    let gpu = Device::best()?;
    let (floats, integers) =
        ([Type::f16, Type::bf16, Type::f32, Type::f64], [Type::i32, Type::u32, Type::i64, Type::u64]);
    let pairs = [floats, integers].concat().into_iter().flat_map(|a| floats.map(|b| (a, b))).filter(|(a, b)| a != b);
    for (from, to) in pairs.chain(floats.into_iter().flat_map(|a| integers.map(|b| (a, b)))) {
        let values = values(from, to);
        for mode in MODES {
            for (&bits, got) in values.iter().zip(convert(&gpu, from, to, mode, &values)?) {
                let expected = rounded(to, exact(from, bits), direction(mode));
                let same = got == expected || exact(to, got).is_nan() && exact(to, expected).is_nan();
                assert!(same, "{from:?} {bits:#x} to {to:?} {mode:?}: {got:#x} on {gpu}, not {expected:#x}");
            }
        }
    }
    Ok(())
}

#[test]
fn f32_to_f16_heeds_the_mode() -> Result<()> {
    let gpu = Device::best()?;
    let above_and_at_a_tie = [0x3f80_1fff, 0x3f80_1000];
    assert_eq!(convert(&gpu, Type::f32, Type::f16, Rounding::TowardZero, &above_and_at_a_tie)?, [0x3c00, 0x3c00]);
    assert_eq!(convert(&gpu, Type::f32, Type::f16, Rounding::Nearest, &above_and_at_a_tie)?, [0x3c01, 0x3c00]);
    Ok(())
}

#[test]
fn f64_to_f16_rounds_once() -> Result<()> {
    let just_above_a_tie = [30, 52].map(|last| (1.0 + 0.5f64.powi(11) + 0.5f64.powi(last)).to_bits());
    assert_eq!(convert(&Device::best()?, Type::f64, Type::f16, Rounding::Nearest, &just_above_a_tie)?, [0x3c01; 2]);
    Ok(())
}
