//! What the two vendors' code for matrix fragments shares.

use super::memory::frozen_copy_ir;
use crate::matrix::{Kind, Tile};
use crate::platform::{Purpose, Step, expect_lanes, wave_size};

/// Whether one access can move several elements.
pub const MOVES_RUNS: bool = true;

/// Declares that every lane of the wave must be at the caller's call. Origins that differ do no harm, and are not checked.
#[inline(always)]
#[track_caller]
pub fn meet_wave(_origin: (usize, usize)) {
    expect_lanes(wave_size(), u64::MAX, u64::MAX, Purpose::of::<()>(Step::Matrix));
}

/// Calls `body` with each index below `COUNT`, which is at most 16, in code that has no loop.
#[inline(always)]
pub fn repeat<const COUNT: usize>(mut body: impl FnMut(usize)) {
    macro_rules! calls {
        ($($index:literal)*) => {$(
            if const { $index < COUNT } {
                body($index);
            }
        )*};
    }
    calls!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

/// Returns register `index` of the tile at depth `k`, or zeros if there is no such tile.
#[inline(always)]
pub fn register(tiles: &[Tile], k: usize, index: usize) -> u32 {
    tiles.get(k).map_or(0, |tile| tile.get(index))
}

/// Rounds the bits of two `f32` to a pair of 16-bit floats in one step. Returns `None` for any other kind.
#[inline(always)]
pub fn narrow_pair(kind: Kind, low: u32, high: u32) -> Option<u32> {
    macro_rules! narrow_ir {
        ($type:literal) => {
            concat!(
                "i32 (float %low, float %high) {
                    %one = insertelement <2 x float> poison, float %low, i32 0
                    %both = insertelement <2 x float> %one, float %high, i32 1
                    %narrow = fptrunc <2 x float> %both to <2 x ",
                $type,
                ">
                    %bits = bitcast <2 x ",
                $type,
                "> %narrow to i32
                    ret i32 %bits
                }"
            )
        };
    }
    llvm! {
        safe fn to_f16(low: f32, high: f32) -> u32 = narrow_ir!("half");
        safe fn to_bf16(low: f32, high: f32) -> u32 = narrow_ir!("bfloat");
    }
    match kind {
        Kind::F16 => Some(to_f16(f32::from_bits(low), f32::from_bits(high))),
        Kind::Bf16 => Some(to_bf16(f32::from_bits(low), f32::from_bits(high))),
        _ => None,
    }
}

/// Copies `$bytes` bytes, which is 2, 4, 8 or 16, in one frozen piece. Each `align` is the alignments at which such a piece
/// is read and written.
macro_rules! copy_run {
    ($from:expr, $to:expr, $bytes:expr, $($size:pat => $type:literal align $read:literal, $written:literal;)*) => {
        match $bytes {$(
            $size => {
                llvm! {
                    fn copy(from: *const u8, to: *mut u8) = frozen_copy_ir!($type, $read, $written);
                }
                copy($from, $to)
            }
        )*}
    };
}

/// Loads `count` elements, of 4, 8 or 16 bytes in all, into `tile` from its element `first` on.
///
/// # Safety
///
/// The elements must be readable, and fit in the tile. They must be aligned to their whole size, unless the vendor
/// `MOVES_UNALIGNED_RUNS`.
#[inline(always)]
pub unsafe fn load_run<T>(address: *const T, count: usize, tile: &mut Tile, first: usize) {
    let (from, bytes) = (address.cast::<u8>(), count.wrapping_mul(size_of::<T>()));
    let to = tile.0.as_mut_ptr().cast::<T>().wrapping_add(first).cast::<u8>();
    // SAFETY: the caller ensures that both sides are valid, and aligned as the vendor needs.
    unsafe {
        if crate::platform::matrix::MOVES_UNALIGNED_RUNS {
            copy_run!(from, to, bytes, 2 => "i16" align 1, 1; 4 => "i32" align 1, 1; 8 => "<2 x i32>" align 1, 1; _ => "<4 x i32>" align 1, 1;)
        } else {
            copy_run!(from, to, bytes, 2 => "i16" align 2, 1; 4 => "i32" align 4, 1; 8 => "<2 x i32>" align 8, 1; _ => "<4 x i32>" align 16, 1;)
        }
    }
}

/// Stores `count` elements, of 2, 4, 8 or 16 bytes in all, from `values`.
///
/// # Safety
///
/// The elements must be valid for [`store`](crate::platform::store), and aligned as for [`load_run`]. `values` must hold
/// that many.
#[inline(always)]
pub unsafe fn store_run<T>(address: *mut T, count: usize, values: *const T) {
    let (from, to, bytes) = (values.cast::<u8>(), address.cast::<u8>(), count.wrapping_mul(size_of::<T>()));
    // SAFETY: the caller ensures that both sides are valid, and aligned as the vendor needs.
    unsafe {
        if crate::platform::matrix::MOVES_UNALIGNED_RUNS {
            copy_run!(from, to, bytes, 2 => "i16" align 1, 1; 4 => "i32" align 1, 1; 8 => "<2 x i32>" align 1, 1; _ => "<4 x i32>" align 1, 1;)
        } else {
            copy_run!(from, to, bytes, 2 => "i16" align 1, 2; 4 => "i32" align 1, 4; 8 => "<2 x i32>" align 1, 8; _ => "<4 x i32>" align 1, 16;)
        }
    }
}
