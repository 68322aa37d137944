//! Integer instructions. The CPU device returns `None` for most, so that the caller uses its portable code.

use crate::dot::Packing;

inline! {
    pub wide_product(a: u32, b: u32) -> u64 = u64::from(a).wrapping_mul(b.into());
    pub abs_diff_add_i32(_a: i32, _b: i32, _sum: u32) -> Option<u32> = None;
    pub abs_diff_add_u32(_a: u32, _b: u32, _sum: u32) -> Option<u32> = None;
    pub dot_add(_packing: Packing, _a: u32, _b: u32, _sum: u32, _saturate: bool) -> Option<u32> = None;
}

#[inline]
pub fn byte_permute(low: u32, high: u32, selector: u32) -> u32 {
    let bytes = u64::from(high) << 32 | u64::from(low);
    u32::from_le_bytes([0, 4, 8, 12].map(|place| (bytes >> (8 * (selector >> place & 7))) as u8))
}
