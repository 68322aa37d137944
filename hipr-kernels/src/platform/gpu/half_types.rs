//! `f16` and `bf16` as LLVM's own `half` and `bfloat`, which stable Rust cannot name.

use half::{bf16, f16};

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
        #[allow(dead_code, reason = "where there is no instruction, LLVM would round twice")]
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
