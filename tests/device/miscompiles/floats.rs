//! Tests of the workarounds for floating-point arithmetic. `numbers/half.rs` covers the `narrow_product` workaround.

use hipr::prelude::*;

/// Makes a row of operands from the bits of three `f32`.
fn row(a: f32, b: f32, c: f32) -> super::Row {
    [a, b, c].map(|x| x.to_bits().into())
}

const NAN: f32 = f32::NAN;

cases! {
    mod float_cases {
        fn float(bits: u64) -> f32 {
            f32::from_bits(bits as u32)
        }

        fn half(bits: u64) -> f16 {
            f16::from_bits(bits as u16)
        }

        /// Returns the bits of `x`, but one value for every NaN, since arithmetic may produce any NaN.
        fn bits(x: f32) -> u64 {
            if x.is_nan() { u64::MAX } else { x.to_bits().into() }
        }
    }

    /// Tests the `float_zero` workaround.
    fn zero_minus_zero_is_positive([a, _, _]) for [row(0.0, 0.0, 0.0)] => {
        bits(1.0 / (0.0 - float(a)))
    }

    /// Tests the `float_bounds` workaround. To see it fail, turn off `sdwa` too: the faulty fold runs only after the
    /// SDWA pass.
    fn a_clamp_keeps_the_larger_of_a_product_and_its_magnitude([a, b, _]) for [row(-0.5, 0.5, 0.0)] => {
        let product = float(a) * float(b);
        bits(product.max(product.abs()).max(0.0).min(1.0) + 1.0)
    }

    /// Tests the `float_bounds` workaround.
    fn the_bounded_fraction_of_an_infinity_is_the_bound([a, b, _]) for [row(f32::INFINITY, 1.0, 0.0)] => {
        let x = float(a) * float(b);
        bits(if x.is_nan() { x } else { (x - x.floor()).min(0.999_999_94) } + 1.0)
    }

    /// Tests the `float_bounds` workaround.
    fn a_median_of_minimums_and_maximums_drops_a_nan([a, b, c]) for [[1, 2, NAN.to_bits().into()]] => {
        let [a, b, c] = [a as i32 as f32, b as i32 as f32, float(c) + 1.0];
        bits(a.min(b).max(a.max(b).min(c)))
    }

    /// Tests the `saturation` workaround.
    fn a_nan_is_clamped_to_the_bound_that_comes_first([a, b, _]) for [row(0.0, NAN, 0.0)] => {
        let clamped = (float(a) + float(b)).min(1.0).max(0.0);
        bits(clamped + 1.0)
    }

    /// Tests the `saturation` workaround.
    fn a_nan_is_clamped_to_the_lower_of_two_upper_bounds([a, b, _]) for [row(0.0, NAN, 0.0)] => {
        bits((float(a) - float(b)).min(14.75).max(0.0).min(1.0) + 1.0)
    }

    /// Tests the `selected_zero` workaround.
    fn a_selection_below_zero_gives_the_zero_that_it_names([a, b, _]) for [row(-0.0, 1.0, 0.0)] => {
        let x = float(a) * float(b);
        bits(1.0 / if x < 0.0 { x } else { 0.0 })
    }

    /// Tests the `ordered_comparison` workaround.
    fn a_nan_is_outside_the_range_of_every_function([a, b, c]) for [row(NAN, NAN, NAN)] => {
        let tests = [(float(a) + float(b)).abs() > -1.0, fast::exp2(float(b)) >= 0.0, fast::sin(float(c) % 2.0) < 2.0];
        tests.into_iter().fold(0, |bits, is_true| bits << 1 | u64::from(is_true))
    }

    /// Tests the `half_overflow` workaround.
    fn a_large_integer_with_few_bits_overflows_a_half([a, b, _]) for [[32, 0x80, 0]] => {
        let unsigned = f16::from_f32((u32::from(a as u8) << 24) as f32).to_f32();
        let signed = f16::from_f32((i64::from(b as i8) << 16) as f32).to_f32();
        bits(unsigned) << 32 | bits(signed)
    }

    /// Tests the `float_to_i16` workaround.
    fn a_cast_to_i16_saturates_at_both_ends([a, _, _]) for [row(-1e9, 0.0, 0.0), row(-5.5, 0.0, 0.0), row(1e9, 0.0, 0.0)] => {
        float(a) as i16 as u64
    }

    /// Tests the `half_bits` workaround.
    fn the_bits_of_the_largest_of_three_halves_fill_only_half_a_word([a, b, c]) for [] => {
        let [x, y, z] = [a, b, c].map(|bits| half(bits & 0x3fff) + half(0x3c00));
        let largest = u32::from(Float::max(Float::max(x, y), z).to_bits());
        u64::from(largest.wrapping_mul(a as u32)) << 32 ^ bits((x * y - z).to_f32())
    }
}

#[hipr::module]
mod float_kernels {
    use hipr::prelude::*;

    #[kernel(block = 64)]
    pub fn add_one(total: Cells<f32>) {
        total.fetch_add(0, 1.0);
    }

    #[kernel(block = 64)]
    pub fn change_signs(singles: Disjoint<[Vector2<f32>; 2]>, doubles: Disjoint<[f64; 2]>) {
        for ((_, [a, b]), (_, [c, d])) in singles.into_iter().zip(doubles) {
            (*a, *b, *c, *d) = (-*a, b.map(f32::abs), -*c, d.abs());
        }
    }

    #[kernel(block = 64)]
    pub fn square_and_negate(rounds: u32, pairs: Disjoint<Vector2<f32>>) {
        for (_, pair) in pairs {
            *pair = -(0..rounds).fold(*pair, |pair, _| pair * pair);
        }
    }

    #[kernel(block = 64)]
    pub fn add_negative_bits(halves: &[f16], words: Disjoint<Vector2<u16>>) {
        for (i, word) in words {
            let negative = Vector2::splat(f16::from_f32(-(halves[i] + halves[i]).to_f32()).to_bits());
            *word = word.zip_map(negative, |x, y| x.wrapping_add(y).wrapping_mul(x).max(x));
        }
    }

    #[kernel(block = 64)]
    pub fn scale_by_negative_zero(halves: &[f16], pairs: Disjoint<Vector2<f16>>) {
        for (i, pair) in pairs {
            *pair = pair.zip_map(Vector2::new(halves[i], f16::NEG_ZERO), |x, y| x * y * x);
        }
    }

    /// The value and the number of rounds are uniform, but some threads leave the loop early.
    #[kernel(block = 64)]
    pub fn clamp_in_rounds(start: u64, stops: &[u8], out: Disjoint<f64>) {
        'threads: for (i, out) in out {
            let (mut value, mut rounds) = (start as f64, start as u32);
            while rounds != 0 {
                rounds &= rounds - 1;
                if stops[i] & 1 == 0 {
                    continue 'threads;
                }
                value = value.clamp(-2.0, 8.5);
            }
            *out = value;
        }
    }

    #[kernel(block = 64)]
    pub fn scale_middles(words: &[u64], factors: Disjoint<Vector2<f32>>) {
        for (i, factor) in factors {
            let word = words[i];
            *factor *= Vector2::new(f32::from_bits((word >> 16) as u32), f32::from_bits(word as u32));
        }
    }
}

/// Tests the `float_atomic` workaround.
#[test]
fn atomic_additions_round_one_at_a_time() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let start = 16_777_216f32;
    let mut total = gpu.upload(&[start])?;
    float_kernels::add_one(&mut total).blocks(1).launch(&gpu)?;
    assert_eq!(total.to_vec()?, [(0..64).fold(start, |total, _| total + 1.0)]);
    Ok(())
}

/// Tests the `sign_bits` workaround.
#[test]
fn a_stored_nan_keeps_its_payload_through_negation_and_magnitude() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut singles = gpu.upload(&[[Vector2::splat(f32::from_bits(0xff80_1234)); 2]])?;
    let mut doubles = gpu.upload(&[[f64::from_bits(0xfff0_0000_0000_1234); 2]])?;
    float_kernels::change_signs(&mut singles, &mut doubles).launch(&gpu)?;
    assert_eq!(bytemuck::cast_slice::<_, u32>(&singles.to_vec()?), [0x7f80_1234; 4]);
    assert_eq!(bytemuck::cast_slice::<_, u64>(&doubles.to_vec()?), [0x7ff0_0000_0000_1234; 2]);
    Ok(())
}

/// Tests the `sign_bits` workaround.
#[test]
fn a_negated_pair_keeps_a_signalling_nan() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut pairs = gpu.upload(&[Vector2::splat(f32::from_bits(0xff80_1234))])?;
    float_kernels::square_and_negate(0, &mut pairs).launch(&gpu)?;
    assert_eq!(pairs.to_vec()?[0].map(f32::to_bits), Vector2::splat(0x7f80_1234));
    Ok(())
}

/// Tests the `sign_bits` workaround.
#[test]
fn the_bits_of_a_negative_half_are_added_to_both_halves_of_a_word() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut words = gpu.upload(&[Vector2::splat(1u16)])?;
    float_kernels::add_negative_bits(&gpu.upload(&[f16::ONE])?, &mut words).launch(&gpu)?;
    assert_eq!(words.to_vec()?, [Vector2::splat(0xc001)]);
    Ok(())
}

/// Tests the `float_zero` workaround.
#[test]
fn a_pair_of_halves_keeps_a_negative_zero() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut pairs = gpu.upload(&[Vector2::splat(f16::ONE)])?;
    float_kernels::scale_by_negative_zero(&gpu.upload(&[f16::ONE])?, &mut pairs).launch(&gpu)?;
    assert_eq!(pairs.to_vec()?[0].map(f16::to_bits), Vector2::new(0x3c00, 0x8000));
    Ok(())
}

/// Tests the `wide_literal` workaround.
#[test]
fn a_bound_of_64_bits_keeps_its_upper_half() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut clamped = gpu.zeros(2)?;
    float_kernels::clamp_in_rounds(100, &gpu.upload(&[1, 0])?, &mut clamped).launch(&gpu)?;
    assert_eq!(clamped.to_vec()?, [8.5, 0.0]);
    Ok(())
}

/// Tests the `packed_floats` workaround.
#[test]
fn a_vector_may_take_a_float_from_the_middle_of_a_number() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let word = 0x4100_4040_3f80_0000u64;
    let mut factors = gpu.upload(&[Vector2::splat(2f32)])?;
    float_kernels::scale_middles(&gpu.upload(&[word])?, &mut factors).launch(&gpu)?;
    assert_eq!(factors.to_vec()?, [Vector2::new(2.0 * f32::from_bits(0x4040_3f80), 2.0)]);
    Ok(())
}
