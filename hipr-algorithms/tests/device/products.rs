//! Products of rectangles and boxes. Each call of `matmul` here is a kernel to build, so each also varies the transposes and
//! the output.

use std::fmt::Debug;

use hipr::prelude::*;
use hipr::{Result, View3d, ViewMut3d, closure};
use hipr_algorithms::kernels::multiply::FromSum;
use hipr_algorithms::{matmul, matmul_with, tf32, transposed};
use hipr_suite::{Random, is_hardware};

use crate::cases::assert_refused;
use crate::stacks::{Margins, Stack};

/// The size of a product.
#[derive(Clone, Copy, Debug)]
struct Size {
    width: usize,
    height: usize,
    depth: usize,
    /// The layers of each factor.
    layers: [usize; 2],
    margins: Margins,
}

/// Returns sizes that end inside a tile of every kind, and on a real GPU ones of many tiles and stages.
fn sizes(gpu: &Device) -> Vec<Size> {
    let size = |[width, height, depth]: [usize; 3], layers, margins| Size { width, height, depth, layers, margins };
    let mut sizes = vec![
        size([0, 3, 2], [1, 1], Margins::Odd),
        size([3, 2, 1], [0, 1], Margins::Odd),
        size([5, 3, 0], [1, 1], Margins::Aligned),
        size([1, 1, 1], [1, 2], Margins::None),
        size([19, 35, 141], [1, 1], Margins::Aligned),
        size([7, 18, 37], [2, 2], Margins::Odd),
        size([131, 2, 9], [1, 1], Margins::Odd),
        size([16, 130, 16], [2, 1], Margins::None),
    ];
    if is_hardware(gpu) {
        for margins in Margins::ALL {
            sizes.push(size([256, 128, 328], [1, 1], margins));
            sizes.push(size([261, 130, 129], [2, 1], margins));
            sizes.push(size([264, 2200, 8], [1, 1], margins));
            sizes.push(size([8, 17, 80], [300, 300], margins));
        }
        sizes.push(size([3, 2, 70_001], [1, 1], Margins::Aligned));
    }
    sizes
}

/// A type of factor or of output.
trait Number: Pod + DeviceCopy + Debug + Into<f64> {
    /// What lies around a stack. It spoils any sum that takes it in.
    const OUTSIDE: Self;

    fn nearest(value: f64) -> Self;
}

macro_rules! numbers {
    ($($type:ty: $outside:expr, $nearest:expr;)*) => {$(
        impl Number for $type {
            const OUTSIDE: Self = $outside;

            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )*};
}

numbers! {
    f16: f16::NAN, f16::from_f64;
    bf16: bf16::NAN, bf16::from_f64;
    f32: f32::NAN, |value| value as f32;
    f64: f64::NAN, f64::from;
    i8: 99, |value| value as i8;
    i32: 99, |value| value as i32;
}

/// The kinds of random data.
#[derive(Clone, Copy, Debug)]
enum Data {
    /// Whole numbers from `-limit` to `limit - 1`, whose sums are exact in any order.
    Whole { limit: usize },
    /// Numbers from -1 to 1, with all their bits.
    Fractions,
}

const SMALL: Data = Data::Whole { limit: 4 };

/// One element of a product, with what it was made from.
struct Element<'a, T, O> {
    position: [usize; 3],
    old: O,
    /// The pairs of elements whose products make its sum, in order.
    terms: &'a [(T, T)],
}

impl<T: Number, O> Element<'_, T, O> {
    fn sum(&self) -> f64 {
        self.terms.iter().fold(0.0, |sum, &(a, b)| sum + a.into() * b.into())
    }

    /// The sum of the terms' sizes, to which the errors of rounding are in proportion.
    fn size(&self) -> f64 {
        self.terms.iter().map(|&(a, b)| (a.into() * b.into()).abs()).sum()
    }

    /// The most that an `f32` sum can be off, if each addition loses two units in the last place. Matrix units may truncate.
    fn error_of_additions(&self) -> f64 {
        self.terms.len() as f64 * 2f64.powi(-22) * self.size()
    }
}

/// Runs `multiply` on each of the [`sizes`], and asserts that each result is what `expect` says, within the error that it
/// gives too. `transposes` says which factors `multiply` transposes.
fn check<T: Number, O: Number>(
    data: Data,
    transposes: [bool; 2],
    multiply: impl for<'a> Fn(&Device, View3d<'a, T>, View3d<'a, T>, ViewMut3d<'a, O>) -> Result<()>,
    expect: impl Fn(&Element<'_, T, O>) -> (f64, f64),
) -> Result<()> {
    let gpu = Device::best()?;
    let mut random = Random::new(1);
    let mut draw = || match data {
        Data::Whole { limit } => random.below(2 * limit) as f64 - limit as f64,
        Data::Fractions => random.bits() as i64 as f64 / 2f64.powi(63),
    };
    let stored = |side: usize, [x, y, z]: [usize; 3]| if transposes[side] { [y, x, z] } else { [x, y, z] };
    for size @ Size { width, height, depth, layers, margins } in sizes(&gpu) {
        let mut factor =
            |side, shape| Stack::new(&gpu, stored(side, shape), margins, T::OUTSIDE, || T::nearest(draw()));
        let (a, b) = (factor(0, [depth, height, layers[0]])?, factor(1, [width, depth, layers[1]])?);
        let shape = [width, height, if layers[0] == 1 { layers[1] } else { layers[0] }];
        let mut c = Stack::new(&gpu, shape, margins, O::OUTSIDE, || O::nearest(draw()))?;
        multiply(&gpu, a.view(), b.view(), c.view_mut())?;
        let mut terms = Vec::new();
        for (position @ [x, y, z], found) in c.read()? {
            let term = |k| (a.initial(stored(0, [k, y, z % layers[0]])), b.initial(stored(1, [x, k, z % layers[1]])));
            terms.splice(.., (0..depth).map(term));
            let (expected, error) = expect(&Element { position, old: c.initial(position), terms: &terms });
            assert!(
                (found.into() - expected).abs() <= error,
                "{found:?} at {position:?} is not {expected}, for {size:?}"
            );
        }
    }
    Ok(())
}

/// Expects the exact sum, rounded once to the output's type.
fn exact<T: Number, O: Number>(element: &Element<'_, T, O>) -> (f64, f64) {
    (O::nearest(element.sum()).into(), 0.0)
}

fn halves_into_floats<'a>(gpu: &Device, a: View3d<'a, f16>, b: View3d<'a, f16>, c: ViewMut3d<'a, f32>) -> Result<()> {
    matmul(gpu, a, b, c)
}

#[test]
fn f16_is_summed_in_f32() -> Result<()> {
    check(SMALL, [false, false], halves_into_floats, exact)?;
    check(Data::Fractions, [false, false], halves_into_floats, |it| (it.sum(), it.error_of_additions()))
}

#[test]
fn bf16_with_both_factors_transposed_is_rounded_once() -> Result<()> {
    let data = Data::Whole { limit: 16 };
    check::<bf16, bf16>(data, [true, true], |gpu, a, b, c| matmul(gpu, transposed(a), transposed(b), c), exact)
}

#[test]
fn i8_is_exact_in_i32() -> Result<()> {
    let data = Data::Whole { limit: 128 };
    check::<i8, i32>(data, [false, true], |gpu, a, b, c| matmul(gpu, a, transposed(b), c), exact)
}

#[test]
fn f64_keeps_its_precision() -> Result<()> {
    let expect = |it: &Element<'_, f64, f64>| (it.sum(), it.terms.len() as f64 * f64::EPSILON * it.size());
    check(Data::Fractions, [true, false], |gpu, a, b, c| matmul(gpu, transposed(a), b, c), expect)
}

#[test]
fn tf32_rounds_each_factor_to_11_bits_and_no_sum() -> Result<()> {
    let round = |x: f32| f64::from(f32::from_bits((x.to_bits() + 0x1000) & !0x1fff));
    let expect = |it: &Element<'_, f32, f32>| {
        (it.terms.iter().map(|&(a, b)| round(a) * round(b)).sum(), it.error_of_additions())
    };
    check(Data::Fractions, [false, true], |gpu, a, b, c| matmul(gpu, tf32(a), transposed(tf32(b)), c), expect)
}

/// Returns the sum that every device gives for `f32`.
fn chain<O>(element: &Element<'_, f32, O>) -> f32 {
    element.terms.iter().fold(0.0, |sum, &(a, b)| a.mul_add(b, sum))
}

#[test]
fn f32_in_any_view_gives_the_bits_of_a_chain_of_mul_adds() -> Result<()> {
    let expect = |it: &Element<'_, f32, f32>| (chain(it).into(), 0.0);
    check(Data::Fractions, [true, false], |gpu, a, b, c| matmul(gpu, transposed(a), b, c), expect)
}

#[test]
fn an_epilogue_of_f32_gets_each_position_sum_and_old_value_once() -> Result<()> {
    check::<f32, f64>(
        Data::Fractions,
        [false, true],
        |gpu, a, b, c| {
            let epilogue = closure!(|(x, y, z), sum, old| old + f64::from(sum) + (x + 3 * y + 7 * z) as f64);
            matmul_with(gpu, a, transposed(b), c, epilogue)
        },
        |it @ &Element { position: [x, y, z], old, .. }| (old + f64::from(chain(it)) + (x + 3 * y + 7 * z) as f64, 0.0),
    )
}

#[test]
fn an_epilogue_adds_a_bias_and_a_residual_and_requantises() -> Result<()> {
    let bias = |x: usize| (x * 37 % 101) as i32 - 50;
    check::<i8, i8>(
        Data::Whole { limit: 16 },
        [false, false],
        |gpu, a, b, c| {
            // The closure would panic on a column outside the product. Checks of overflow would make its many copies slow to build.
            let (biases, shift) = (gpu.upload(&Vec::from_iter((0..c.width()).map(bias)))?, 3u32);
            let epilogue = closure!(|(x, y, z): (usize, usize, usize), sum: i32, old: i8| {
                let scaled = sum.wrapping_add(biases[x]).wrapping_shr(shift);
                scaled.wrapping_add(old.into()).wrapping_add(((y ^ z) & 7) as i32).clamp(-128, 127) as i8
            });
            matmul_with(gpu, a, b, c, epilogue)
        },
        |it @ &Element { position: [x, y, z], old, .. }| {
            let scaled = ((it.sum() + f64::from(bias(x))) / 8.0).floor();
            ((scaled + f64::from(old) + ((y ^ z) & 7) as f64).clamp(-128.0, 127.0), 0.0)
        },
    )
}

/// Tests on the host the conversions for which no kernel is built here.
#[test]
fn a_narrow_output_is_the_nearest_value() {
    assert_eq!([-129, -128, 127, 256].map(i8::from_sum), [-128, -128, 127, 127]);
    assert_eq!([2049.0, 2051.0, 1e5].map(|sum| f16::from_sum(sum).to_f32()), [2048.0, 2052.0, f32::INFINITY]);
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let gpu = Device::best()?;
    let (x, mut c) = (gpu.zeros::<f16>(24)?, gpu.zeros::<f32>(12)?);
    let mut refuses = |a, b, (width, height), reason: &str| -> Result<()> {
        let result = halves_into_floats(&gpu, a, b, c.layers_mut(width, height)?);
        assert_refused(result, &format!("cannot multiply matrices: {reason}"));
        Ok(())
    };
    let (wide, tall) = (x.layers(4, 2)?, x.layers(2, 4)?);
    refuses(wide, wide, (2, 2), "the left factor has 4 columns, and the right has 2 rows")?;
    let reason = "the factors have 3 and 2 layers, which must be equal unless one is 1";
    refuses(wide, tall.region(.., .., 1..)?, (2, 2), reason)?;
    let reason = "the product's columns, rows and layers are [2, 2, 3], and the output's are [2, 3, 2]";
    refuses(wide, tall, (2, 3), reason)?;
    let reason = "the product's columns, rows and layers are [2, 2, 1], and the output's are [2, 2, 3]";
    refuses(wide.region(.., .., ..1)?, tall.region(.., .., ..1)?, (2, 2), reason)
}
