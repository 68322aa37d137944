//! Tests of the workarounds for integer arithmetic. The overflow tests in `numbers/integer.rs` cover the `carry`
//! workaround.

use hipr::prelude::*;

/// Rows with a small divisor, and a 24-bit dividend that is one less than a multiple of it.
fn just_below_multiples() -> Vec<super::Row> {
    (3..100).map(|divisor| [0xff_ffff / divisor * divisor - 1, divisor, 0]).collect()
}

/// Rows with divisors for which LLVM's estimate of the inverse is too large if the hardware rounds its reciprocal up.
fn with_little_margin() -> Vec<super::Row> {
    let divisors = [24_683_721, 24_826_401, 24_970_741, 25_873_297, 26_030_105, 26_188_825, 33_294_321, 46_182_445];
    divisors.map(|divisor| [0x71c9_faaf, divisor, 0]).into()
}

cases! {
    mod integer_cases {}

    /// Tests the `division` workaround.
    fn a_division_of_24_bits_does_not_overshoot([a, b, _]) for just_below_multiples() => {
        let (n, d) = (a as u32 & 0xff_ffff, (b as u32 & 0xffff).max(1));
        u64::from(n / d) << 32 | u64::from(n % d)
    }

    /// Tests the `division` workaround.
    fn a_wide_division_of_24_bits_does_not_overshoot([a, b, _]) for just_below_multiples() => {
        (a & 0xff_ffff) % (b & 0xffff).max(1)
    }

    /// Tests the `division_estimate` workaround.
    fn a_division_allows_for_a_high_reciprocal([a, b, _]) for with_little_margin() => {
        let (n, d) = (a as u32, (b as u32).max(1));
        let (signed_n, signed_d) = (n as i32, (d as i32).wrapping_neg());
        let signed = signed_n.wrapping_div(signed_d) ^ signed_n.wrapping_rem(signed_d) << 8;
        u64::from((n / d) ^ (n % d) << 8) << 32 | u64::from(signed as u32)
    }

    /// Tests the `division` workaround.
    fn the_least_i16_over_minus_one_stays_widened([a, b, _]) for [[0x8000, 0xffff, 0]] => {
        let (n, d) = (a as i16, b as i16);
        if d == 0 { 0 } else { (i32::from(n) / i32::from(d)) as u64 }
    }

    /// Tests the `division` workaround.
    fn the_least_i32_over_minus_one_stays_widened([a, b, _]) for [[0x8000_0000, 0xffff_ffff, 0]] => {
        let (n, d) = (a as i32, b as i32);
        if d == 0 { 0 } else { (i64::from(n) / i64::from(d)) as u64 }
    }

    /// Tests the `multiply_24` workaround.
    fn a_product_of_fields_keeps_its_masks([row, pitch, base]) for [[0x0100_0003, 5, 1]] => {
        ((row & 0xff_ffff) * (pitch & 0xffff)).wrapping_add(base)
    }

    /// Tests the `byte_permute` workaround.
    fn sign_bytes_are_packed_as_such([a, b, _]) for [[0x8000_0000, 0x1122_3344, 0]] => {
        let (s, t) = ((a as i32 >> 16).to_le_bytes(), (b as u32).to_le_bytes());
        u32::from_le_bytes([t[0], s[2], t[2], s[3]]).into()
    }

    /// Tests the `byte_permute` workaround.
    fn a_byte_that_is_packed_twice_brings_no_neighbour([a, _, _]) for [[0x11_2233_4455, 0, 0]] => {
        let bytes = a.to_le_bytes().map(u32::from);
        ((bytes[3] << 16) | bytes[4] | (bytes[3] << 8)).into()
    }

    /// Tests the `bit_operations` workaround.
    fn a_bitwise_expression_may_share_a_part([a, b, c]) for [] => {
        let (a, b, c) = (a as u32, b as u32, c as u32);
        u64::from(((a | b) & c) | (a ^ (a | b)))
    }

    /// Tests the `packed_clamp` workaround.
    fn two_clamped_bytes_leave_the_upper_half_clear([a, b, c]) for [[0x7654_3210, 0x0123_4567, 20]] => {
        let byte = |x: u64| (x as i32 >> (c & 31)).clamp(0, 255) as u32;
        u64::from((byte(a) | byte(b) << 8).wrapping_mul(a as u32))
    }

    /// Tests the `half_registers` workaround.
    fn a_constant_fills_only_the_half_below_a_shifted_number([a, _, c]) for [] => {
        let short = (a as u16).max(c as u16) >> (c >> 20 & 7);
        u64::from(u32::from(short) << 16 | 0x3c00)
    }

    /// Tests the `leading_zeros` workaround.
    fn leading_zeros_are_counted_in_the_width_of_their_type([a, b, _]) for [[1, 1, 0], [0, 0, 0]] => {
        let byte = if a as u8 == 0 { u8::MAX } else { (a as u8).leading_zeros() as u8 };
        let short = if b as u16 == 0 { u16::MAX } else { (b as u16).leading_zeros() as u16 };
        u64::from(byte) << 32 | u64::from(short)
    }

    /// Tests the `dot` workaround.
    fn products_are_no_dot_product_beside_real_ones([a, b, c]) for [] => {
        let ([p, q, ..], [r, s, ..]) = (a.to_le_bytes(), b.to_le_bytes());
        let plain = p.wrapping_mul(r).wrapping_add(q.wrapping_mul(s).rotate_left(c as u32));
        let [x, y] = [a, b].map(|bits| Vector::from(((bits >> 32) as u32).to_le_bytes()));
        let [v, w] = [x, y].map(|bytes| bytes.map(u8::cast_signed));
        u64::from(plain) << 32 | u64::from(x.dot_add(y, 0) ^ v.dot_add(w, 0) as u32)
    }

    /// Tests the `negation` workaround.
    fn the_magnitude_of_the_least_i16_wraps([a, b, _]) for [[0x8000, 1, 0]] => {
        i64::from(i32::from((a as i16).wrapping_abs()).wrapping_add(b as i32)) as u64
    }

    /// Tests the `negation` workaround.
    fn a_negative_keeps_its_sign_among_minimums_and_maximums([a, b, c]) for [] => {
        let x = [a, a >> 32, b, b >> 32, c, c >> 32].map(|bits| bits as i32);
        let mut mixed = 0u64;
        for i in 0..6 {
            let [p, q, r] = [0, 1, 3].map(|step| x[(i + step) % 6]);
            let n = p.wrapping_neg();
            for bound in [n.max(q).max(r), n.min(q).min(r), q.max(r).max(n), n.max(p).max(r), n.min(r).max(q)] {
                mixed = mixed.rotate_left(7) ^ u64::from(bound as u32);
            }
        }
        mixed
    }
}

#[hipr::module]
mod whole_kernels {
    use hipr::prelude::*;

    /// The optimiser knows that the remainder is below 256, and drops the bounds check.
    #[kernel(block = 64)]
    pub fn count_buckets(hashes: &[u32], buckets: u8, counts: Cells<u32>) {
        assert!(buckets > 0 && counts.len() >= 256);
        for i in grid_stride(hashes.len()) {
            counts.fetch_add(((hashes[i] >> 8) % u32::from(buckets)) as usize, 1);
        }
    }

    /// NVIDIA's assembler learns only at a late stage that the shuffle returns zero.
    #[kernel(block = 64)]
    pub fn subtract_shuffled_zero(bytes: &[i8], overflows: Disjoint<u8>) {
        let zero = this_wave().shuffle_down(0i8, 3);
        for (i, overflow) in overflows {
            *overflow = bytes[i].overflowing_sub(zero).1.into();
        }
    }

    /// Both operands are uniform, but on AMD the byte that selects the first is loaded into a vector register.
    #[kernel(block = 64)]
    pub fn distance(switches: &[u8], a: i32, b: i32, mut results: Disjoint<u32>) {
        let Some(result) = results.first_mut() else { return };
        *result = (if switches[0] != 0 { 0 } else { a >> 24 }).abs_diff((b as i16).into());
    }

    #[kernel(block = 64)]
    pub fn set_other_bits(mask: u32, values: Disjoint<u64>) {
        for (_, value) in values {
            *value |= !u64::from(mask);
        }
    }

    #[kernel(block = 64)]
    pub fn subtract_flag(a: &[i64], out: Disjoint<u32>) {
        for (_, out) in out {
            *out = (a[1] as u32).wrapping_sub(u32::from((a[0] < 0) ^ (a[0] != a[1])));
        }
    }

    /// Does arithmetic on an `i128` whose lower half is uniform, and folds each result to 64 bits.
    pub fn wide_results(upper: u64, lower: u64) -> [u64; 5] {
        let x = i128::from(upper as i64) << 64 | i128::from(lower);
        let results =
            [x.wrapping_add(1), 5i128.wrapping_sub(x), x.wrapping_abs(), x.wrapping_mul(-4), x.saturating_add(77)];
        results.map(|result| (result >> 64) as u64 ^ (result as u64).rotate_left(9))
    }

    #[kernel(block = 64)]
    pub fn carry_into_own_half(lower: u64, uppers: &[u64], out: Disjoint<[u64; 5]>) {
        for (i, out) in out {
            *out = wide_results(uppers[i], lower);
        }
    }

    #[kernel]
    pub fn bit_or_zero(values: Disjoint<u64>) {
        for (_, value) in values {
            *value = if *value < 64 { 1 << *value } else { 0 };
        }
    }

    #[kernel]
    pub fn widen_top_bit(flags: &[i32], values: Disjoint<i64>) {
        for (i, value) in values {
            let (flag, old) = (flags[i], *value);
            *value = if flag == 0 || flag == -1 { i64::from(flag << 31) } else { old };
        }
    }

    #[kernel(block = 64)]
    pub fn subtract_neighbour(values: Disjoint<u32>) {
        for (_, value) in values {
            *value = this_tile::<2>().reduce(*value, |a, b| a.wrapping_sub(b).wrapping_pow(2));
        }
    }
}

/// Tests the `division` workaround.
#[test]
fn a_remainder_that_indexes_a_buffer_stays_within_it() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let hashes: Vec<u32> = (0..1024u32).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    // Which divisors go wrong depends on how the reciprocal errs.
    for buckets in [3, 5, 7, 11, 13] {
        let mut counts = gpu.zeros::<u32>(256)?;
        let mut expected = vec![0; 256];
        hashes.iter().for_each(|hash| expected[(hash >> 8) as usize % usize::from(buckets)] += 1);
        whole_kernels::count_buckets(&gpu.upload(&hashes)?, buckets, &mut counts).blocks(1).launch(&gpu)?;
        assert_eq!(counts.to_vec()?, expected);
    }
    Ok(())
}

/// Tests the `wide_or` workaround.
#[test]
fn an_or_with_a_word_of_ones_sets_them() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut values = gpu.upload(&[0u64, 1 << 40 | 1])?;
    whole_kernels::set_other_bits(0xff, &mut values).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [!0xff, !0xfe]);
    Ok(())
}

/// Tests the `carry_in` workaround.
#[test]
fn a_false_flag_is_zero_in_a_wave_that_is_not_full() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros::<u32>(3)?;
    whole_kernels::subtract_flag(&gpu.upload(&[-5i64, 100])?, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [100; 3]);
    Ok(())
}

/// Tests the `wide_sum` workaround.
#[test]
fn a_carry_passes_from_a_half_that_all_threads_share_to_their_own() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let uppers = [0, 1, u64::MAX, 1 << 63, 12345];
    let mut out = gpu.zeros(uppers.len())?;
    for lower in [0, 7, u64::MAX] {
        whole_kernels::carry_into_own_half(lower, &gpu.upload(&uppers)?, &mut out).launch(&gpu)?;
        assert_eq!(out.to_vec()?, uppers.map(|upper| whole_kernels::wide_results(upper, lower)));
    }
    Ok(())
}

/// Tests the `guarded_shift` workaround.
#[test]
fn a_shift_keeps_the_guard_of_its_64_bit_amount() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut values = gpu.upload(&[5u64, 64, (1 << 32) + 5])?;
    whole_kernels::bit_or_zero(&mut values).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [32, 0, 0]);
    Ok(())
}

/// Tests the `widened_shift` workaround.
#[test]
fn a_shift_into_the_sign_bit_is_widened_as_negative() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut values = gpu.upload(&[7i64; 3])?;
    whole_kernels::widen_top_bit(&gpu.upload(&[0, -1, 2])?, &mut values).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [0, i32::MIN.into(), 7]);
    Ok(())
}

/// Tests the `signed_byte` workaround.
#[test]
fn a_negative_byte_less_zero_does_not_overflow() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut overflows = gpu.upload(&[7; 3])?;
    whole_kernels::subtract_shuffled_zero(&gpu.upload(&[-128, -1, 5])?, &mut overflows).launch(&gpu)?;
    assert_eq!(overflows.to_vec()?, [0; 3]);
    Ok(())
}

/// Tests the `scalar_difference` workaround.
#[test]
fn a_distance_may_depend_on_a_byte_that_all_threads_load() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut results = gpu.zeros(1)?;
    whole_kernels::distance(&gpu.upload(&[0])?, 3 << 24, 100, &mut results).launch(&gpu)?;
    assert_eq!(results.to_vec()?, [97]);
    Ok(())
}

/// Tests the `dpp` workaround.
#[test]
fn a_reduction_may_subtract_a_neighbours_value() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut values = gpu.upload(&[3u32, 10].repeat(32))?;
    whole_kernels::subtract_neighbour(&mut values).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [49; 64]);
    Ok(())
}
