//! `f16` and `bf16` as LLVM's own `half` and `bfloat`, which stable Rust cannot name.

use half::{bf16, f16};

use crate::half_precision::{Pairwise, fused_in_f32};
use crate::platform::half::can_fuse_bf16;

macro_rules! half_types {
    ($($half:ident is $ir:literal, $suffix:literal: $widen:ident $narrow:ident $fused:ident;)*) => {llvm! {$(
        pub safe fn $widen(x: $half) -> f32 = concat!(
            "float (i16 %bits) {
                %x = bitcast i16 %bits to ", $ir, "
                %wide = fpext ", $ir, " %x to float
                ret float %wide
            }"
        );
        pub safe fn $narrow(x: f32) -> $half = concat!(
            "i16 (float %x) {
                %narrow = fptrunc float %x to ", $ir, "
                %bits = bitcast ", $ir, " %narrow to i16
                ret i16 %bits
            }"
        );
        pub safe fn $fused(a: $half, b: $half, c: $half) -> $half = concat!(
            "i16 (i16 %a.bits, i16 %b.bits, i16 %c.bits) {
                %a = bitcast i16 %a.bits to ", $ir, "
                %b = bitcast i16 %b.bits to ", $ir, "
                %c = bitcast i16 %c.bits to ", $ir, "
                %fused = call ", $ir, " @llvm.fma.", $suffix, "(", $ir, " %a, ", $ir, " %b, ", $ir, " %c)
                %bits = bitcast ", $ir, " %fused to i16
                ret i16 %bits
            }"
        );
    )*}};
}

half_types! {
    f16 is "half", "f16": widen_f16 narrow_f16 fused_f16;
    bf16 is "bfloat", "bf16": widen_bf16 narrow_bf16 native_fused_bf16;
}

/// `a * b + c`, rounded once. On a processor with no instruction for it, LLVM's own expansion would round twice.
#[inline]
pub fn fused_bf16(a: bf16, b: bf16, c: bf16) -> bf16 {
    if can_fuse_bf16() {
        return native_fused_bf16(a, b, c);
    }
    // Rounding twice is wrong only if the `f32` result lands exactly halfway between two `bf16` values.
    let single = widen_bf16(a).mul_add(widen_bf16(b), widen_bf16(c));
    if single.to_bits() as u16 == 0x8000 { fused_in_f32(a, b, c) } else { narrow_bf16(single) }
}

/// Does a [`Pairwise`] operation on three registers that each hold two 16-bit floats, of the IR vector type `$pair`.
macro_rules! pairwise {
    ($operation:ident, $operands:ident, $pair:literal, $suffix:literal) => {
        match $operation {
            Pairwise::Add => pairwise!($operands, $pair = "fadd ", $pair, " %a, %b"),
            Pairwise::Sub => pairwise!($operands, $pair = "fsub ", $pair, " %a, %b"),
            Pairwise::Mul => pairwise!($operands, $pair = "fmul ", $pair, " %a, %b"),
            Pairwise::MulAdd => pairwise!(
                $operands, $pair = "call ", $pair, " @llvm.fma.", $suffix, "(", $pair, " %a, ", $pair, " %b, ", $pair, " %c)"
            ),
        }
    };
    ($operands:ident, $pair:literal = $($instruction:literal),*) => {{
        llvm! {
            safe fn operate(a: u32, b: u32, c: u32) -> u32 = concat!(
                "i32 (i32 %a.bits, i32 %b.bits, i32 %c.bits) {
                    %a = bitcast i32 %a.bits to ", $pair, "
                    %b = bitcast i32 %b.bits to ", $pair, "
                    %c = bitcast i32 %c.bits to ", $pair, "
                    %result = ", $($instruction,)* "
                    %bits = bitcast ", $pair, " %result to i32
                    ret i32 %bits
                }"
            );
        }
        operate($operands[0], $operands[1], $operands[2])
    }};
}

#[inline(always)]
pub fn pairwise_f16(operation: Pairwise, operands: [u32; 3]) -> Option<u32> {
    Some(pairwise!(operation, operands, "<2 x half>", "v2f16"))
}

/// Does an operation on packed pairs of `bf16`. Returns `None` for a fused multiply-add that LLVM would round twice.
#[inline(always)]
pub fn pairwise_bf16(operation: Pairwise, operands: [u32; 3]) -> Option<u32> {
    let is_exact = can_fuse_bf16() || !matches!(operation, Pairwise::MulAdd);
    if is_exact { Some(pairwise!(operation, operands, "<2 x bfloat>", "v2bf16")) } else { None }
}

/// Exports the conversions that the compiler substitutes for the `half` crate's own. They have the same signatures as
/// those.
macro_rules! exports {
    ($($half:ident: $widen:ident $narrow:ident;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("hipr_", stringify!($widen)))]
            fn widen(bits: u16) -> f32 {
                $widen($half::from_bits(bits))
            }

            #[unsafe(export_name = concat!("hipr_", stringify!($narrow)))]
            fn narrow(x: f32) -> u16 {
                $narrow(x).to_bits()
            }
        };
    )*};
}

exports! {
    f16: widen_f16 narrow_f16;
    bf16: widen_bf16 narrow_bf16;
}
