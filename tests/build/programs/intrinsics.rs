//! One small kernel for each operation that some GPU has an instruction for.

#[hipr::module]
pub mod intrinsics {
    use hipr::prelude::*;
    use hipr::random::Philox;
    use hipr::{I4x8, U4x8};

    type Pair = Vector2<f16>;
    type BrainPair = Vector2<bf16>;

    macro_rules! kernels {
        ($($name:ident($($operand:ident: $type:ty),*) -> $result:ty = $value:expr;)*) => {$(
            #[kernel]
            pub fn $name($($operand: &[$type],)* mut out: Disjoint<$result>) {
                if let ($(Some(&$operand),)* Some(out),) = ($($operand.get(grid_rank()),)* out.first_mut(),) {
                    *out = $value;
                }
            }
        )*};
    }

    kernels! {
        singles(x: f32, y: f32) -> f32 = x.sin() + x.tan() + x.exp() + x.ln() + x.powf(y) + x.cbrt() + x.atan2(y)
            + x.asin() + x.sinh() + x.asinh() + x.exp_m1() + x.ln_1p() + x.exp10() + x % y + hipr::math::erf(x);
        doubles(x: f64, y: f64) -> f64 = x.sin() + x.powf(y) + x % y;
        random_singles(rng: Philox, words: u64) -> f32 = {
            let mut rng = rng;
            rng.skip(words);
            rng.uniform::<f32>() + rng.normal::<[f32; 3]>().iter().sum::<f32>()
        };
        random_doubles(rng: Philox, count: u32) -> f64 = {
            let mut rng = rng;
            (0..count).map(|_| rng.uniform::<f64>() * rng.normal::<f64>()).sum()
        };
        fast_sin(x: f32) -> f32 = fast::sin(x);
        fast_cos(x: f32) -> f32 = fast::cos(x);
        fast_exp(x: f32) -> f32 = fast::exp(x);
        fast_ln(x: f32) -> f32 = fast::ln(x);
        fast_div(x: f32, y: f32) -> f32 = fast::div(x, y);
        fast_rsqrt(x: f32) -> f32 = fast::rsqrt(x);
        saturate(x: f32) -> f32 = fast::saturate(x);

        add_up(x: f32, y: f32) -> f32 = Rounding::Up.add(x, y);
        mul_down(x: f64, y: f64) -> f64 = Rounding::Down.mul(x, y);
        div_toward_zero(x: f32, y: f32) -> f32 = Rounding::TowardZero.div(x, y);
        mul_add_up(x: f64, y: f64, z: f64) -> f64 = Rounding::Up.mul_add(x, y, z);
        recip_down(x: f32) -> f32 = Rounding::Down.recip(x);
        sqrt_up(x: f64) -> f64 = Rounding::Up.sqrt(x);
        floor_to_i32(x: f32) -> i32 = Rounding::Down.convert(x);
        u64_to_f32_up(x: u64) -> f32 = Rounding::Up.convert(x);
        truncate_to_f16(x: f32) -> f16 = Rounding::TowardZero.convert(x);
        f64_to_f16(x: f64) -> f16 = Rounding::Nearest.convert(x);

        to_f16(x: f32) -> f16 = f16::from_f32(x);
        from_f16(x: f16) -> f32 = x.to_f32();
        to_bf16(x: f32) -> bf16 = bf16::from_f32(x);
        add_f16(x: f16, y: f16) -> f16 = x + y;
        mul_add_f16(x: f16, y: f16, z: f16) -> f16 = x.mul_add(y, z);
        floor_f16(x: f16) -> f16 = x.floor();
        sqrt_f16(x: f16) -> f16 = x.sqrt();
        rsqrt_f16(x: f16) -> f16 = x.rsqrt();
        exp2_f16(x: f16) -> f16 = x.exp2();
        log2_f16(x: f16) -> f16 = x.log2();
        add_pairs(x: Pair, y: Pair) -> Pair = x + y;
        mul_pairs(x: Pair, y: Pair) -> Pair = x * y;
        mul_add_pairs(x: Pair, y: Pair, z: Pair) -> Pair = x.mul_add(y, z);
        max_pairs(x: Pair, y: Pair) -> Pair = x.max(y);
        pair_polynomial(x: Pair, y: Pair) -> f32 = ((x * x - y) * x + y).map(f16::to_f32).sum();
        add_bf16(x: bf16, y: bf16) -> bf16 = x + y;
        add_bf16_pairs(x: BrainPair, y: BrainPair) -> BrainPair = x + y;
        mul_add_bf16_pairs(x: BrainPair, y: BrainPair, z: BrainPair) -> BrainPair = x.mul_add(y, z);
        dot_f16(x: Pair, y: Pair, sum: f32) -> f32 = x.dot_add(y, sum);

        reverse(x: u32) -> u32 = x.reverse_bits();
        leading_zeros(x: u32) -> u32 = x.leading_zeros();
        first_set(x: u32) -> u32 = x.first_set();
        count_ones(x: u64) -> u32 = x.count_ones();
        permute(x: u32, y: u32, selector: u32) -> u32 = hipr::byte_permute(x, y, selector);
        mul24_i32(x: i32, y: i32) -> i32 = x.mul24(y);
        mul24_u32(x: u32, y: u32) -> u32 = x.mul24(y);
        mul_high_i32(x: i32, y: i32) -> i32 = x.mul_high(y);
        mul_high_u64(x: u64, y: u64) -> u64 = x.mul_high(y);
        abs_diff_add(x: u32, y: u32, sum: u32) -> u32 = x.abs_diff_add(y, sum);
        dot_i16(x: Vector2<i16>, y: Vector2<i16>, sum: i32) -> i32 = x.dot_add(y, sum);
        dot_u16(x: Vector2<u16>, y: Vector2<u16>, sum: u32) -> u32 = x.dot_add(y, sum);
        dot_i8(x: Vector4<i8>, y: Vector4<i8>, sum: i32) -> i32 = x.saturating_dot_add(y, sum);
        dot_u8(x: Vector4<u8>, y: Vector4<u8>, sum: u32) -> u32 = x.dot_add(y, sum);
        dot_i4(x: I4x8, y: I4x8, sum: i32) -> i32 = x.dot_add(y, sum);
        dot_u4(x: U4x8, y: U4x8, sum: u32) -> u32 = x.dot_add(y, sum);

        four_floats(x: Vector4<f32>) -> Vector4<f32> = x * 3.0;
        four_bytes(x: Vector4<u8>) -> Vector4<u8> = x.map(|byte| byte / 3);
        four_halves(x: Vector4<f16>) -> Vector4<f16> = x + x * x;
        four_roots(x: Vector4<f16>) -> Vector4<f16> = x.sqrt();
        two_doubles(x: Vector2<f64>) -> Vector2<f64> = x * 3.0;
    }
}
