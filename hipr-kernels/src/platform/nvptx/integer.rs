//! Integer instructions that LLVM does not find by itself.

use crate::dot::Packing;

intrinsics! {
    pub fn byte_permute(low: u32, high: u32, selector: u32) -> u32 = "nvvm.prmt";
    fn signed_sad(a: i32, b: i32, sum: u32) -> u32 = "nvvm.sad.i";
    fn unsigned_sad(a: u32, b: u32, sum: u32) -> u32 = "nvvm.sad.ui";
    fn signed_dot4(a: u32, b: u32, sum: u32) -> u32 = "nvvm.idp4a.s.s";
    fn unsigned_dot4(a: u32, b: u32, sum: u32) -> u32 = "nvvm.idp4a.u.u";
}

llvm! {
    /// The whole product. In a chain of them LLVM writes 64-bit multiplications, for each of which NVIDIA's assembler
    /// adds an instruction.
    pub safe fn wide_product(a: u32, b: u32) -> u64 = r#"i64 (i32 %a, i32 %b) {
        %product = call i64 asm "mul.wide.u32 $0, $1, $2;", "=l,r,r"(i32 %a, i32 %b) nounwind willreturn memory(none)
        ret i64 %product
    }"#;
}

inline! {
    pub abs_diff_add_i32(a: i32, b: i32, sum: u32) -> Option<u32> = Some(signed_sad(a, b, sum));
    pub abs_diff_add_u32(a: u32, b: u32, sum: u32) -> Option<u32> = Some(unsigned_sad(a, b, sum));
}

/// Adds the dot product of two registers of packed integers to `sum`, using `dp4a`. Returns `None` for 16-bit elements,
/// or if the processor lacks the instruction.
#[inline(always)]
pub fn dot_add(Packing { bits, signed }: Packing, a: u32, b: u32, sum: u32, saturate: bool) -> Option<u32> {
    if bits == 16 || !crate::platform::has(hipr_target::Feature::Dot) {
        return None;
    }
    let dot4 = |a, b, sum| if signed { signed_dot4(a, b, sum) } else { unsigned_dot4(a, b, sum) };
    let products = match bits {
        8 if !saturate => return Some(dot4(a, b, sum)),
        8 => dot4(a, b, 0),
        _ => {
            // Each nibble is moved to the top of a byte, where it keeps its sign and is 16 times as large. The final
            // shift divides the products by 256.
            const TOPS: u32 = 0xf0f0_f0f0;
            (dot4(a & TOPS, b & TOPS, dot4(a << 4 & TOPS, b << 4 & TOPS, 0)) as i32 >> 8) as u32
        }
    };
    Some(match (saturate, signed) {
        (false, _) => sum.wrapping_add(products),
        (true, false) => sum.saturating_add(products),
        (true, true) => (sum as i32).saturating_add(products as i32) as u32,
    })
}
