//! Integer instructions that LLVM does not find by itself.

use hipr_target::Feature;

use crate::dot::Packing;
use crate::platform::has;

intrinsics! {
    fn permute(high: u32, low: u32, selector: u32) -> u32 = "amdgcn.perm";
}

#[inline]
pub fn byte_permute(low: u32, high: u32, selector: u32) -> u32 {
    // `v_perm_b32` takes a byte of selector for each byte of the result, where HIP takes a nibble.
    let pairs = (selector | selector << 8) & 0x00ff_00ff;
    permute(high, low, (pairs | pairs << 4) & 0x0707_0707)
}

// LLVM selects `v_sad_u32` from the portable code by itself, and there is no signed form.
inline! {
    pub wide_product(a: u32, b: u32) -> u64 = u64::from(a).wrapping_mul(b.into());
    pub abs_diff_add_i32(_a: i32, _b: i32, _sum: u32) -> Option<u32> = None;
    pub abs_diff_add_u32(_a: u32, _b: u32, _sum: u32) -> Option<u32> = None;
}

/// Adds the dot product of two registers of packed integers to `sum`, or returns `None` if the processor has no such
/// instruction.
#[inline(always)]
pub fn dot_add(Packing { bits, signed }: Packing, a: u32, b: u32, sum: u32, saturate: bool) -> Option<u32> {
    macro_rules! dot {
        ($intrinsic:literal, $packed:literal) => {
            if saturate { dot!($intrinsic, $packed, true) } else { dot!($intrinsic, $packed, false) }
        };
        ($intrinsic:literal, $packed:literal, $clamp:literal) => {{
            llvm! {
                safe fn dot(a: u32, b: u32, sum: u32) -> u32 = concat!(
                    "i32 (i32 %a.bits, i32 %b.bits, i32 %sum) {
                        %a = bitcast i32 %a.bits to ", $packed, "
                        %b = bitcast i32 %b.bits to ", $packed, "
                        %total = call i32 @llvm.amdgcn.", $intrinsic,
                            "(", $packed, " %a, ", $packed, " %b, i32 %sum, i1 ", $clamp, ")
                        ret i32 %total
                    }"
                );
            }
            dot(a, b, sum)
        }};
    }
    if !has(Feature::Dot) || bits == 16 && !has(Feature::DotI16) {
        return None;
    }
    Some(match (bits, signed) {
        (16, true) => dot!("sdot2", "<2 x i16>"),
        (16, false) => dot!("udot2", "<2 x i16>"),
        (8, true) => dot!("sdot4", "i32"),
        (8, false) => dot!("udot4", "i32"),
        (_, true) => dot!("sdot8", "i32"),
        (_, false) => dot!("udot8", "i32"),
    })
}
