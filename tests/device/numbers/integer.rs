//! Tests of integer operations, dot products and vectors, mostly against arithmetic in `i128`.

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::Random;

#[hipr::module]
pub mod kernels {
    use hipr::prelude::*;
    use hipr::{I4x8, U4x8, byte_permute};

    macro_rules! operations {
        ($($kernel:ident: $integer:ty, $unsigned:ty;)*) => {$(
            #[kernel]
            pub fn $kernel(operands: &[[u64; 3]], results: Disjoint<[u64; 10]>) {
                for (i, result) in results {
                    let [a, b, c] = operands[i].map(|bits| bits as $integer);
                    let values = [a.mul_high(b), a.mul24(b), a.halving_add(b), a.rounding_halving_add(b), a.reverse_bits()];
                    let [high, product, down, up, reversed] = values.map(|value| value as $unsigned as u64);
                    let counts = [a.first_set(), a.leading_zeros(), a.trailing_zeros(), a.count_ones()];
                    let [first, leading, trailing, ones] = counts.map(u64::from);
                    let difference = a.abs_diff_add(b, c as $unsigned) as u64;
                    *result = [high, product, down, up, difference, reversed, first, leading, trailing, ones];
                }
            }
        )*};
    }
    operations! {
        signed_32: i32, u32;
        unsigned_32: u32, u32;
        signed_64: i64, u64;
        unsigned_64: u64, u64;
    }

    /// Each `way` tests in another form whether a sum or a difference wrapped. The upper 32 bits of its first operand
    /// are themselves the result of a sum or a difference.
    pub fn overflows(way: usize, [a, b, c]: [u64; 3]) -> u64 {
        let (small, product) = (u64::from(c as u32), a.wrapping_mul(b));
        let shifted = u64::from((a as u32).wrapping_sub(b as u32)) << 32;
        match way {
            0 => product.saturating_add(small),
            1 => product.checked_add(small).unwrap_or(c),
            2 => product.checked_add(1).unwrap_or(c),
            3 => product.checked_add(77).unwrap_or(c),
            4 => product.wrapping_add(small).min(product),
            5 => product.wrapping_add(small).max(product),
            6 => {
                let (sum, carry) = product.overflowing_add(small);
                sum ^ u64::from(carry)
            }
            7 => shifted.saturating_sub(small),
            8 => shifted.checked_sub(small).unwrap_or(c),
            9 => shifted.wrapping_sub(small).min(shifted),
            10 => {
                let (difference, borrow) = shifted.overflowing_sub(small);
                difference ^ u64::from(borrow)
            }
            11 => {
                let next = product.wrapping_add(1);
                next ^ if next == 0 { c } else { small }
            }
            12 => ((u128::from(a) * u128::from(b) + u128::from(small)) >> 64) as u64,
            _ => ((u128::from(product) + u128::from(small)) >> 64) as u64,
        }
    }

    /// Each way has its own instance, so that the compiler cannot reuse one way's instructions for another.
    #[kernel(block = 2, instances(<0>, <1>, <2>, <3>, <4>, <5>, <6>, <7>, <8>, <9>, <10>, <11>, <12>, <13>))]
    pub fn overflow<const WAY: usize>(operands: &[[u64; 3]], results: Disjoint<[u64; 2]>) {
        for (i, result) in results {
            // The second result is uniform within a block, so AMD's scalar unit computes it.
            *result = [overflows(WAY, operands[i]), overflows(WAY, operands[this_block().index()[0]])];
        }
    }

    /// Sign-extends a byte to 16 bits, and then zero-extends the result.
    pub fn widened([a, b, _]: [u64; 3]) -> u64 {
        let byte = (a as i8).saturating_add(b as i8);
        u64::from((byte as u16).checked_rem((b >> 8) as u16).unwrap_or(1))
    }

    /// Uses a widening cast on only some of three paths that merge.
    pub fn merged(words: &[[u64; 3]], [a, b, c]: [u64; 3]) -> u64 {
        let word = |i: u64| words[i as usize % words.len()][0];
        let narrow = (a as u16).swap_bytes();
        let chosen = if a > b && (narrow > c as u16 || word(c) > b) { u32::from(narrow) } else { 182 };
        u64::from(chosen.wrapping_mul(c as u32))
    }

    /// Adds two products of bytes, but rotates one first, so that the sum is not a dot product.
    pub fn products([a, b, c]: [u64; 3]) -> u64 {
        let ([p, q, ..], [r, s, ..]) = (a.to_le_bytes(), b.to_le_bytes());
        u64::from(p.wrapping_mul(r).wrapping_add(q.wrapping_mul(s).rotate_left(c as u32)))
    }

    #[kernel]
    pub fn casts(operands: &[[u64; 3]], results: Disjoint<[u64; 3]>) {
        for (i, result) in results {
            *result = [widened(operands[i]), merged(operands, operands[i]), products(operands[i])];
        }
    }

    #[kernel]
    pub fn bytes(operands: &[[u32; 3]], results: Disjoint<[u32; 7]>) {
        for (i, result) in results {
            let [a, b, c] = operands[i];
            let [x, y] = [a, b].map(|bits| Vector::from(bits.to_le_bytes()));
            let [s, t] = [x, y].map(|bytes| bytes.map(u8::cast_signed));
            let unsigned = [x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y)];
            let signed = [s.wrapping_add(t), s.wrapping_sub(t), s.wrapping_mul(t)].map(|v| v.map(i8::cast_unsigned));
            let [[add, sub, mul], [add_s, sub_s, mul_s]] =
                [unsigned, signed].map(|all| all.map(|v| u32::from_le_bytes(v.into())));
            *result = [byte_permute(a, b, c), add, sub, mul, add_s, sub_s, mul_s];
        }
    }

    #[kernel(instances(<Vector2<i16>>, <Vector2<u16>>, <Vector4<i8>>, <Vector4<u8>>, <I4x8>, <U4x8>, <Vector2<f16>>, <Vector2<bf16>>))]
    pub fn dots<D: Dot>(a: &[D], b: &[D], sums: Disjoint<[D::Sum; 2]>) {
        for (i, [plain, saturated]) in sums {
            (*plain, *saturated) = (a[i].dot_add(b[i], *plain), a[i].saturating_dot_add(b[i], *saturated));
        }
    }

    #[kernel]
    pub fn wide(x: &[Vector4<f32>], y: Disjoint<Vector4<f32>>) {
        for (i, y) in y {
            *y = 2.0 * x[i] + Vector4::new(y.w, y.z, y.y, y.x);
        }
    }
}

/// Returns every triple of twelve edge values, and then 1,000 random triples.
fn operands() -> Vec<[u64; 3]> {
    let edges = [
        0,
        1,
        42,
        42u64.wrapping_neg(),
        !0,
        1 << 23,
        1 << 31,
        (1 << 31) - 1,
        1 << 63,
        !(1 << 63),
        0x8888_8888,
        0x8000_8000,
    ];
    let triples = edges.into_iter().flat_map(|a| edges.into_iter().flat_map(move |b| edges.map(|c| [a, b, c])));
    triples.chain(Random::new(1).values(1000)).collect()
}

/// Extracts the signed or unsigned bit field of `width` bits that starts at bit `start` of `bits`.
fn field(bits: u64, start: u32, width: u32, signed: bool) -> i128 {
    let value = i128::from(bits >> start) % (1 << width);
    if signed && value >= 1 << (width - 1) { value - (1 << width) } else { value }
}

#[test]
fn integer_operations_are_exact() -> Result<()> {
    let gpu = Device::best()?;
    let operands = operands();
    let (uploaded, mut results) = (gpu.upload(&operands)?, gpu.zeros(operands.len())?);
    for (width, signed) in [(32, true), (32, false), (64, true), (64, false)] {
        match (width, signed) {
            (32, true) => kernels::signed_32(&uploaded, &mut results).launch(&gpu),
            (32, false) => kernels::unsigned_32(&uploaded, &mut results).launch(&gpu),
            (_, true) => kernels::signed_64(&uploaded, &mut results).launch(&gpu),
            (_, false) => kernels::unsigned_64(&uploaded, &mut results).launch(&gpu),
        }?;
        for (row, got) in operands.iter().zip(results.to_vec()?) {
            let [a, b, c] = row.map(|bits| field(bits, 0, width, signed));
            let set: Vec<_> = (0..i128::from(width)).filter(|bit| a >> bit & 1 == 1).collect();
            let top = i128::from(width) - 1;
            let expected = [
                a.wrapping_mul(b) >> width,
                field(row[0], 0, 24, signed) * field(row[1], 0, 24, signed),
                (a + b).div_euclid(2),
                (a + b + 1).div_euclid(2),
                (a - b).abs() + c,
                set.iter().map(|bit| 1 << (top - bit)).sum(),
                set.first().map_or(0, |bit| bit + 1),
                top - set.last().unwrap_or(&-1),
                set.first().map_or(top + 1, |&bit| bit),
                set.len() as i128,
            ];
            assert_eq!(
                got,
                expected.map(|value| value.rem_euclid(1 << width) as u64),
                "{a}, {b}, {c} in {width} bits on {gpu}"
            );
        }
    }
    Ok(())
}

#[test]
fn overflow_is_seen_only_where_it_happens() -> Result<()> {
    let gpu = Device::best()?;
    let operands = operands();
    let (uploaded, mut results) = (gpu.upload(&operands)?, gpu.zeros(operands.len())?);
    macro_rules! check {
        ($($way:literal)*) => {$(
            kernels::overflow::<$way>(&uploaded, &mut results).launch(&gpu)?;
            for (i, got) in results.to_vec()?.into_iter().enumerate() {
                let rows = [operands[i], operands[i / 2]];
                assert_eq!(got, rows.map(|row| kernels::overflows($way, row)), "way {} of {rows:#x?} on {gpu}", $way);
            }
        )*};
    }
    check!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    Ok(())
}

#[test]
fn narrow_numbers_keep_their_width_their_branch_and_their_operator() -> Result<()> {
    let gpu = Device::best()?;
    let operands = operands();
    let mut results = gpu.zeros(operands.len())?;
    kernels::casts(&gpu.upload(&operands)?, &mut results).launch(&gpu)?;
    for (&row, got) in operands.iter().zip(results.to_vec()?) {
        let expected = [kernels::widened(row), kernels::merged(&operands, row), kernels::products(row)];
        assert_eq!(got, expected, "{row:#x?} on {gpu}");
    }
    Ok(())
}

#[test]
fn byte_operations_keep_bytes_apart() -> Result<()> {
    let gpu = Device::best()?;
    let operands: Vec<_> = operands().into_iter().map(|row| row.map(|bits| bits as u32)).collect();
    let mut results = gpu.zeros(operands.len())?;
    kernels::bytes(&gpu.upload(&operands)?, &mut results).launch(&gpu)?;
    for (&[a, b, c], got) in operands.iter().zip(results.to_vec()?) {
        let all = [a.to_le_bytes(), b.to_le_bytes()].concat();
        let word = |byte: &dyn Fn(usize) -> u8| u32::from_le_bytes(std::array::from_fn(byte));
        let [add, sub, mul] =
            [u8::wrapping_add, u8::wrapping_sub, u8::wrapping_mul].map(|op| word(&|k| op(all[k], all[k + 4])));
        let permuted = word(&|k| all[(c as usize >> (4 * k)) % 8]);
        assert_eq!(got, [permuted, add, sub, mul, add, sub, mul], "{a:#x}, {b:#x}, {c:#x} on {gpu}");
    }
    Ok(())
}

/// Runs [`kernels::dots`] on rows of bits, and evaluates to the bits of each row's plain and saturated sums.
macro_rules! dots {
    ($gpu:expr, $packed:ty, $rows:expr) => {{
        let column =
            |k: usize| $gpu.upload(&$rows.iter().map(|row| bytemuck::cast(row[k] as u32)).collect::<Vec<$packed>>());
        let mut sums = $gpu.upload(&$rows.iter().map(|row| bytemuck::cast([row[2] as u32; 2])).collect::<Vec<_>>())?;
        kernels::dots::<$packed>(&column(0)?, &column(1)?, &mut sums).launch(&$gpu)?;
        bytemuck::cast_slice::<_, [u32; 2]>(&sums.to_vec()?).to_vec()
    }};
}

#[test]
fn integer_dot_products_wrap_or_saturate() -> Result<()> {
    let gpu = Device::best()?;
    let operands = operands();
    let results = [
        (16, true, dots!(gpu, Vector2<i16>, operands)),
        (16, false, dots!(gpu, Vector2<u16>, operands)),
        (8, true, dots!(gpu, Vector4<i8>, operands)),
        (8, false, dots!(gpu, Vector4<u8>, operands)),
        (4, true, dots!(gpu, hipr::I4x8, operands)),
        (4, false, dots!(gpu, hipr::U4x8, operands)),
    ];
    for (width, signed, sums) in results {
        for (&[a, b, c], got) in operands.iter().zip(sums) {
            let product = |start| field(a, start, width, signed) * field(b, start, width, signed);
            let sum = field(c, 0, 32, signed) + (0..32).step_by(width as usize).map(product).sum::<i128>();
            let saturated = if signed { sum.clamp(-1 << 31, (1 << 31) - 1) } else { sum.min((1 << 32) - 1) };
            assert_eq!(
                got,
                [sum as u32, saturated as u32],
                "{a:#x}, {b:#x}, {c:#x} by {width} bits, {signed}, on {gpu}"
            );
        }
    }
    Ok(())
}

#[test]
fn half_dot_products_sum_in_f32() -> Result<()> {
    let gpu = Device::best()?;
    // The values are multiples of 1/8 below 16. An `f32` holds their sums of products exactly, and a 16-bit float does
    // not.
    let values: Vec<_> = Random::new(2).floats(5000).iter().map(|x| (x * x * x * 127.0).round() / 8.0).collect();
    let rows = |narrow: fn(f32) -> u16| -> Vec<_> {
        let pair = |two: &[f32]| u32::from(narrow(two[0])) | u32::from(narrow(two[1])) << 16;
        values.chunks(5).map(|v| [pair(&v[..2]), pair(&v[2..]), v[4].to_bits()].map(u64::from)).collect()
    };
    let (halves, brains) = (rows(|x| f16::from_f32(x).to_bits()), rows(|x| bf16::from_f32(x).to_bits()));
    for sums in [dots!(gpu, Vector2<f16>, halves), dots!(gpu, Vector2<bf16>, brains)] {
        for (v, got) in values.chunks(5).zip(sums) {
            let sum = v[0] * v[2] + v[1] * v[3] + v[4];
            assert_eq!(got.map(f32::from_bits), [sum, sum.clamp(0.0, 1.0)], "{v:?} on {gpu}");
        }
    }
    Ok(())
}

#[test]
fn a_buffer_of_scalars_is_read_as_vectors() -> Result<()> {
    let gpu = Device::best()?;
    let x = gpu.upload(&[9.0f32, 9.0, 9.0, 9.0, 1.0, 2.0, 3.0, 4.0])?;
    let mut y = gpu.upload(&[10.0f32, 20.0, 30.0, 40.0])?;
    kernels::wide(x.slice(4..)?.cast()?, y.view_mut().cast()?).launch(&gpu)?;
    assert_eq!(y.to_vec()?, [42.0, 34.0, 26.0, 18.0]);
    assert!(x.slice(1..5)?.cast::<Vector4<f32>>().is_err(), "a misaligned view was cast");
    assert!(x.slice(..6)?.cast::<Vector4<f32>>().is_err(), "a view with a part left over was cast");
    Ok(())
}
