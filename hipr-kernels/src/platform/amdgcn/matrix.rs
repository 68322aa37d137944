//! The matrix instructions: MFMA on CDNA, and WMMA on RDNA.
//!
//! Each instruction is given the right factor first, and so computes the transpose of the product. A lane then holds part of
//! a row of the sums, just as it holds part of a row of a left factor.

use hipr_target::Feature::{Mfma2, Mfma3, Mfma4, MfmaXf32, Wmma, Wmma2};

pub use super::transpose::{layout_to_transpose, transpose};
use crate::matrix::{Kind, Layout, Tile};
use crate::platform::fragments::register;
pub use crate::platform::fragments::{MOVES_RUNS, load_run, meet_wave, narrow_pair, store_run};
use crate::platform::has;
pub use crate::platform::lane_loads::*;

/// Whether an access of several elements may have any alignment.
pub const MOVES_UNALIGNED_RUNS: bool = true;

/// Declares functions that add the product of the registers at `a` and `b` to those at `sums`, in one instruction. Each has
/// the IR types of the sums and of a factor, and then the intrinsic's name and any text before, between and after the factors.
macro_rules! instructions {
    ($($name:ident: $sums:literal, $factor:literal = $intrinsic:literal $(, $sign:literal)? ; $after:literal;)*) => {llvm! {$(
        fn $name(sums: *mut Tile, a: *const u32, b: *const u32) = concat!(
            "void (ptr %sums, ptr %left, ptr %right) {
                %a = load ", $factor, ", ptr %left, align 4
                %b = load ", $factor, ", ptr %right, align 4
                %c = load ", $sums, ", ptr %sums, align 4
                %d = call ", $sums, " @llvm.amdgcn.", $intrinsic, "(",
                    $($sign,)? $factor, " %b, ", $($sign,)? $factor, " %a, ", $sums, " %c", $after, ")
                store ", $sums, " %d, ptr %sums, align 4
                ret void
            }"
        );
    )*}};
}

instructions! {
    mfma_f16: "<4 x float>", "<4 x half>" = "mfma.f32.16x16x16f16"; ", i32 0, i32 0, i32 0";
    mfma_bf16: "<4 x float>", "<4 x i16>" = "mfma.f32.16x16x16bf16.1k"; ", i32 0, i32 0, i32 0";
    mfma_f16_32: "<4 x float>", "<8 x half>" = "mfma.f32.16x16x32.f16"; ", i32 0, i32 0, i32 0";
    mfma_bf16_32: "<4 x float>", "<8 x bfloat>" = "mfma.f32.16x16x32.bf16"; ", i32 0, i32 0, i32 0";
    mfma_i8: "<4 x i32>", "i32" = "mfma.i32.16x16x16i8"; ", i32 0, i32 0, i32 0";
    mfma_i8_32: "<4 x i32>", "i64" = "mfma.i32.16x16x32.i8"; ", i32 0, i32 0, i32 0";
    mfma_i8_64: "<4 x i32>", "<4 x i32>" = "mfma.i32.16x16x64.i8"; ", i32 0, i32 0, i32 0";
    mfma_xf32: "<4 x float>", "<2 x float>" = "mfma.f32.16x16x8.xf32"; ", i32 0, i32 0, i32 0";
    mfma_f32: "<4 x float>", "float" = "mfma.f32.16x16x4f32"; ", i32 0, i32 0, i32 0";
    mfma_f64: "<4 x double>", "double" = "mfma.f64.16x16x4f64"; ", i32 0, i32 0, i32 0";
    wmma_f16: "<8 x float>", "<16 x half>" = "wmma.f32.16x16x16.f16.v8f32.v16f16"; "";
    wmma_bf16: "<8 x float>", "<16 x i16>" = "wmma.f32.16x16x16.bf16.v8f32.v16i16"; "";
    wmma_i8: "<8 x i32>", "<4 x i32>" = "wmma.i32.16x16x16.iu8.v8i32.v4i32", "i1 true, "; ", i1 false";
    wmma2_f16: "<8 x float>", "<8 x half>" = "wmma.f32.16x16x16.f16.v8f32.v8f16"; "";
    wmma2_bf16: "<8 x float>", "<8 x i16>" = "wmma.f32.16x16x16.bf16.v8f32.v8i16"; "";
    wmma2_i8: "<8 x i32>", "<2 x i32>" = "wmma.i32.16x16x16.iu8.v8i32.v2i32", "i1 true, "; ", i1 false";
}

llvm! {
    /// Returns `value`, which the optimiser takes to depend on `anchor`, so that nothing made from it leaves a loop.
    pub safe fn anchored(value: u32, anchor: u32) -> u32 = r#"i32 (i32 %value, i32 %anchor) {
        %same = call i32 asm "", "=v,0,v"(i32 %value, i32 %anchor) nounwind willreturn memory(none)
        ret i32 %same
    }"#;
    /// Needs the first eight registers of `tile` to be ready, and keeps later loads from starting earlier.
    fn finish_eight(tile: *mut Tile) = r#"void (ptr %tile) {
        %before = load <8 x float>, ptr %tile, align 4
        %after = call <8 x float> asm sideeffect "", "=v,0,~{memory}"(<8 x float> %before) nounwind willreturn
        store <8 x float> %after, ptr %tile, align 4
        ret void
    }"#;
    /// Returns `count`, which the optimiser cannot see, so that a loop up to it stays a loop.
    pub safe fn hidden(count: u32) -> u32 = r#"i32 (i32 %count) {
        %zero = call i32 asm "s_mov_b32 $0, 0", "=s"() nounwind willreturn memory(none)
        %same = or disjoint i32 %count, %zero
        ret i32 %same
    }"#;
}

/// Whether the target has the first form of WMMA.
#[inline(always)]
fn is_rdna3() -> bool {
    has(Wmma) & !has(Wmma2)
}

/// The layout of sums that each have this many `bytes`.
#[inline(always)]
pub fn layout_of_sums(bytes: usize) -> Layout {
    if is_rdna3() | (has(Mfma2) & (bytes == 8)) { Layout::Interleaved } else { Layout::Runs }
}

/// The layout of a factor. Its depths may be in another order than the instruction's, since both factors share it.
#[inline(always)]
pub fn layout_of_factor(kind: Kind) -> Layout {
    match kind {
        Kind::F64 => layout_of_sums(8),
        Kind::Tf32 => layout_of_sums(4),
        _ if is_rdna3() => Layout::Whole,
        _ => Layout::Runs,
    }
}

/// How many tiles deep [`multiply`] goes, or `None` if the target has no instruction for the kind.
#[inline(always)]
pub fn depth(kind: Kind) -> Option<usize> {
    match kind {
        Kind::I8 if has(Mfma4) => Some(4),
        Kind::I8 if has(Mfma3) => Some(2),
        Kind::F16 | Kind::Bf16 if has(Mfma4) => Some(2),
        Kind::Tf32 | Kind::F64 => has(Mfma2).then_some(1),
        _ => (has(Mfma2) | has(Wmma)).then_some(1),
    }
}

/// Adds the products of the first [`depth`] tiles of `left` and `right`, or of as many as they have. The target must have
/// a depth for the kind, and the whole wave must be known to be here.
#[inline(always)]
pub fn multiply(kind: Kind, sums: &mut Tile, left: &[Tile], right: &[Tile]) {
    // A deeper instruction takes the registers of several tiles, one after the other.
    let join = |tiles: &[Tile]| {
        let [first, second] = [register(tiles, 0, 0), register(tiles, 1, 0)];
        match kind {
            Kind::I8 => [first, second, register(tiles, 2, 0), register(tiles, 3, 0)],
            _ => [first, register(tiles, 0, 1), second, register(tiles, 1, 1)],
        }
    };
    let (joined_left, joined_right) = (join(left), join(right));
    let (deep_a, deep_b) = (joined_left.as_ptr(), joined_right.as_ptr());
    let (a, b) = (left[0].0.as_ptr(), right[0].0.as_ptr());
    // SAFETY: the target has each instruction that it reaches, and the tiles hold the registers that it reads.
    unsafe {
        match kind {
            Kind::F16 if has(Mfma4) => mfma_f16_32(sums, deep_a, deep_b),
            Kind::F16 if has(Mfma2) => mfma_f16(sums, a, b),
            Kind::F16 if has(Wmma2) => wmma2_f16(sums, a, b),
            Kind::F16 => wmma_f16(sums, a, b),
            Kind::Bf16 if has(Mfma4) => mfma_bf16_32(sums, deep_a, deep_b),
            Kind::Bf16 if has(Mfma2) => mfma_bf16(sums, a, b),
            Kind::Bf16 if has(Wmma2) => wmma2_bf16(sums, a, b),
            Kind::Bf16 => wmma_bf16(sums, a, b),
            Kind::I8 if has(Mfma4) => mfma_i8_64(sums, deep_a, deep_b),
            Kind::I8 if has(Mfma3) => mfma_i8_32(sums, deep_a, deep_b),
            Kind::I8 if has(Mfma2) => mfma_i8(sums, a, b),
            Kind::I8 if has(Wmma2) => wmma2_i8(sums, a, b),
            Kind::I8 => wmma_i8(sums, a, b),
            Kind::Tf32 if has(MfmaXf32) => [0, 2].into_iter().for_each(|at| mfma_xf32(sums, a.add(at), b.add(at))),
            Kind::Tf32 => (0..4).for_each(|at| mfma_f32(sums, a.add(at), b.add(at))),
            Kind::F64 => [0, 2, 4, 6].into_iter().for_each(|at| mfma_f64(sums, a.add(at), b.add(at))),
        }
    }
}

/// Keeps the loads that follow from overtaking the products that make `sums`, where their factors would not fit in the registers.
#[inline(always)]
pub fn hold_back_loads(sums: &mut Tile) {
    // A factor takes twice as many registers there as anywhere else.
    if is_rdna3() {
        // SAFETY: the tile has eight registers, which stay as they are.
        unsafe { finish_eight(sums) }
    }
}
