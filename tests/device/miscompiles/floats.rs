//! Floating-point arithmetic. `numbers/half.rs` covers the `narrow_product` workaround.

use hipr::prelude::*;

/// A row of three `f32`.
fn row(a: f32, b: f32, c: f32) -> super::Row {
    [a, b, c].map(|x| x.to_bits().into())
}

const NAN: f32 = f32::NAN;

/// Signalling NaNs of both signs and with a payload, as `f32` in each word and then as `f64` and as `f16`.
const PAYLOADS: [super::Row; 3] = [[0x7f80_1234_ff80_4321; 3], [0xfff0_0000_0000_1234; 3], [0x7c12_fc21_7c34_fc43; 3]];

cases! {
    mod float_cases {
        fn float(bits: u64) -> f32 {
            f32::from_bits(bits as u32)
        }

        fn half(bits: u64) -> f16 {
            f16::from_bits(bits as u16)
        }

        /// The bits of a result of arithmetic, which may be any NaN if it is one.
        fn bits(x: f32) -> u64 {
            if x.is_nan() { u64::MAX } else { x.to_bits().into() }
        }
    }

    /// `float_zero`
    fn zero_minus_zero_is_positive([a, _, _]) for [row(0.0, 0.0, 0.0)] => {
        bits(1.0 / (0.0 - float(a)))
    }

    /// `float_zero`
    fn a_pair_of_halves_keeps_a_negative_zero([a, b, _]) for [[0x3c00, 0x3c00_3c00, 0]] => {
        let factors = Vector2::new(half(b & 0x3fff), half(b >> 16 & 0x3fff));
        let [x, y] = (Vector2::new(half(a & 0x3fff), f16::NEG_ZERO) * factors).into();
        u64::from(x.to_bits()) | u64::from(y.to_bits()) << 16
    }

    /// `float_bounds`
    fn a_clamp_keeps_the_larger_of_a_product_and_its_magnitude([a, b, _]) for [row(-0.5, 0.5, 0.0)] => {
        let product = float(a) * float(b);
        bits(product.max(product.abs()).max(0.0).min(1.0) + 1.0)
    }

    /// `float_bounds`
    fn the_negative_of_a_clamped_nan_is_that_of_the_lower_bound([a, b, _]) for [row(NAN, 1.0, 0.0)] => {
        bits(-(float(a) + float(b)).max(2.0).min(4.0))
    }

    /// `float_bounds`
    fn the_bounded_fraction_of_an_infinity_is_the_bound([a, _, _]) for [row(f32::INFINITY, 0.0, 0.0)] => {
        let x = float(a);
        bits(if x.is_nan() { x } else { (x - x.floor()).min(0.999_999_94) })
    }

    /// `float_bounds`
    fn a_median_of_minimums_and_maximums_drops_a_nan([a, b, c])
        for [row(NAN, 1.0, 2.0), row(1.0, NAN, 2.0), row(1.0, 2.0, NAN), row(NAN, 2.0, 1.0), row(2.0, NAN, 1.0)] =>
    {
        let [a, b, c] = [a, b, c].map(|x| float(x) + 1.0);
        bits(a.min(b).max(a.max(b).min(c)))
    }

    /// `saturation`
    fn a_nan_is_clamped_to_the_bound_that_comes_first([a, b, _]) for [row(0.0, NAN, 0.0)] => {
        let clamped = (float(a) + float(b)).min(1.0).max(0.0);
        bits(clamped + 1.0)
    }

    /// `saturation`
    fn a_clamp_by_comparisons_treats_a_nan_as_they_do([a, b, c]) for [row(0.0, NAN, NAN)] => {
        let (x, y) = (float(a) + float(b), float(a) * float(c));
        let below = if x < 1.0 { x } else { 1.0 };
        bits(if below > 0.0 { below } else { 0.0 }) << 32 ^ bits(y.clamp(0.0, 1.0) + 1.0)
    }

    /// `selected_zero`
    fn a_selection_below_zero_gives_the_zero_that_it_names([a, b, _]) for [row(-0.0, -0.0, 0.0), row(0.0, 0.0, 0.0)] => {
        let (x, y) = (float(a), float(b));
        bits(if x < 0.0 { x } else { 0.0 }) << 32 ^ bits(if y > -0.0 { y } else { -0.0 })
    }

    /// `float_to_i16`
    fn a_cast_to_i16_saturates_at_both_ends([a, _, _]) for [row(-1e9, 0.0, 0.0), row(-5.5, 0.0, 0.0), row(1e9, 0.0, 0.0)] => {
        float(a) as i16 as u64
    }

    /// `packed_floats`
    fn a_float_from_the_middle_of_a_number_is_not_its_upper_half([a, b, c]) for [] => {
        let [x, y] = [float(a >> 16) * float(b), float(c) * float(b >> 32)];
        bits(x + float(b)) << 32 ^ bits(y + float(b >> 32))
    }

    /// `sign_bits`
    fn negation_and_magnitude_change_only_the_sign_of_a_nan([a, b, _]) for PAYLOADS => {
        u64::from((-float(a)).to_bits().wrapping_add(1)) << 32 | u64::from(float(b).abs().to_bits().wrapping_add(1))
    }

    /// `sign_bits`
    fn a_negative_pair_of_halves_is_added_as_bits([a, b, _]) for PAYLOADS => {
        let negative = -(Vector2::new(half(a & 0x3fff), half(a >> 16 & 0x3fff)) * Vector2::splat(half(0x3800)));
        let [x, y] = (negative.map(f16::to_bits).zip_map(Vector2::new(b as u16, (b >> 16) as u16), u16::wrapping_add)).into();
        u64::from(x) | u64::from(y) << 16
    }

    /// `half_bits`
    fn the_bits_of_the_largest_of_three_halves_fill_only_half_a_word([a, b, c]) for [] => {
        let [x, y, z] = [a, b, c].map(|bits| half(bits & 0x3fff) + half(0x3c00));
        u64::from(u32::from(Float::max(Float::max(x, y), z).to_bits()).wrapping_mul(a as u32))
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
    pub fn scale_middles(words: &[u64], factors: Disjoint<Vector2<f32>>) {
        for (i, factor) in factors {
            let word = words[i];
            *factor *= Vector2::new(f32::from_bits((word >> 16) as u32), f32::from_bits(word as u32));
        }
    }
}

/// `float_atomic`
#[test]
fn atomic_additions_round_one_at_a_time() -> hipr::Result<()> {
    let (gpu, start) = (Device::best()?, 16_777_216f32);
    let mut total = gpu.upload(&[start])?;
    float_kernels::add_one(&mut total).blocks(1).launch(&gpu)?;
    assert_eq!(total.to_vec()?, [(0..64).fold(start, |total, _| total + 1.0)]);
    Ok(())
}

/// `sign_bits`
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

/// `packed_floats`
#[test]
fn a_vector_may_take_a_float_from_the_middle_of_a_number() -> hipr::Result<()> {
    let (gpu, word) = (Device::best()?, 0x4100_4040_3f80_0000u64);
    let mut factors = gpu.upload(&[Vector2::splat(2f32)])?;
    float_kernels::scale_middles(&gpu.upload(&[word])?, &mut factors).launch(&gpu)?;
    assert_eq!(factors.to_vec()?, [Vector2::new(2.0 * f32::from_bits(0x4040_3f80), 2.0)]);
    Ok(())
}
