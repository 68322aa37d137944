//! The matrix instructions of one wave: `mma.sync`, `ldmatrix` and `movmatrix`.
//!
//! An instruction makes 16 by 8 sums or 8 by 8, so a tile takes several. All are undefined if a lane of the wave has ended,
//! which the compiler sees to.

use hipr_target::Feature::{Mma, Mma2, Wgmma};

use crate::matrix::{Kind, Layout, Tile};
pub use crate::platform::fragments::{MOVES_RUNS, load_run, meet_wave, narrow_pair, store_run};
use crate::platform::fragments::{register, repeat};
use crate::platform::{Shuffle, has, lane, shuffle};

/// Whether an access of several elements may have any alignment.
pub const MOVES_UNALIGNED_RUNS: bool = false;

/// IR that loads the elements of the array at `%$array`, as `%$array0` and so on.
macro_rules! loads_ir {
    ($array:literal, $type:literal, $($index:literal)*) => {
        concat!($(
            "%", $array, $index, ".at = getelementptr ", $type, ", ptr %", $array, ", i32 ", $index, "
            %", $array, $index, " = load ", $type, ", ptr %", $array, $index, ".at, align 4
            ",
        )*)
    };
}

/// Declares functions that add the product of the registers at `a` and `b` to those at `sums`, in one instruction. Each has
/// the IR type and the indices of the sums' registers, and then the same for the two factors.
macro_rules! instructions {
    ($($name:ident: $sum:literal [0 $($c:literal)*], $factor:literal [$($a:literal)*] [$($b:literal)*] = $intrinsic:literal;)*) => {
        llvm! {$(
            fn $name(sums: *mut u32, a: *const u32, b: *const u32) = concat!(
                "void (ptr %c, ptr %a, ptr %b) {
                    ", loads_ir!("a", $factor, $($a)*), loads_ir!("b", $factor, $($b)*), loads_ir!("c", $sum, 0 $($c)*),
                    "%d = call { ", $sum, $(", ", instructions!(@ $c $sum),)* " } @llvm.nvvm.mma.", $intrinsic, "(",
                        $($factor, " %a", $a, ", ",)* $($factor, " %b", $b, ", ",)* $sum, " %c0", $(", ", $sum, " %c", $c,)*
                    ") convergent
                    store { ", $sum, $(", ", instructions!(@ $c $sum),)* " } %d, ptr %c, align 4
                    ret void
                }"
            );
        )*}
    };
    (@ $index:literal $type:literal) => { $type };
}

instructions! {
    f16_8: "float" [0 1 2 3], "<2 x half>" [0 1] [0] = "m16n8k8.row.col.f32.f32";
    f16_16: "float" [0 1 2 3], "<2 x half>" [0 1 2 3] [0 1] = "m16n8k16.row.col.f32.f32";
    bf16_16: "float" [0 1 2 3], "i32" [0 1 2 3] [0 1] = "m16n8k16.row.col.bf16";
    tf32_8: "float" [0 1 2 3], "i32" [0 1 2 3] [0 1] = "m16n8k8.row.col.tf32";
    i8_16: "i32" [0 1], "i32" [0] [0] = "m8n8k16.row.col.s8";
    i8_32: "i32" [0 1 2 3], "i32" [0 1 2 3] [0 1] = "m16n8k32.row.col.s8";
    f64_4: "double" [0 1], "double" [0] [0] = "m8n8k4.row.col.f64";
    f64_8: "double" [0 1 2 3], "double" [0 1 2 3] [0 1] = "m16n8k8.row.col.f64";
}

/// The IR of a function that loads squares of 8 by 8 pairs of bytes into the registers at `%to`.
macro_rules! squares_ir {
    ($form:literal, $registers:literal) => {
        concat!(
            "void (ptr %row, ptr %to) {
                %shared = addrspacecast ptr %row to ptr addrspace(3)
                %racy = call ",
            $registers,
            " @llvm.nvvm.ldmatrix.sync.aligned.m8n8.",
            $form,
            ".b16.p3(ptr addrspace(3) %shared) convergent
                store ",
            $registers,
            " %racy, ptr %to, align 4
                ret void
            }"
        )
    };
}

llvm! {
    fn load_2(row: *const u8, to: *mut Tile) = squares_ir!("x2", "{ i32, i32 }");
    fn load_4(row: *const u8, to: *mut Tile) = squares_ir!("x4", "{ i32, i32, i32, i32 }");
    fn load_4_transposed(row: *const u8, to: *mut Tile) = squares_ir!("x4.trans", "{ i32, i32, i32, i32 }");
    /// Returns `value`, which the optimiser takes to depend on `anchor`, so that nothing made from it leaves a loop.
    pub safe fn anchored(value: u32, anchor: u32) -> u32 = r#"i32 (i32 %value, i32 %anchor) {
        %same = call i32 asm "", "=r,0,r"(i32 %value, i32 %anchor) nounwind willreturn memory(none)
        ret i32 %same
    }"#;
    /// Returns `count`, which the optimiser cannot see, so that a loop up to it stays a loop.
    pub safe fn hidden(count: u32) -> u32 = r#"i32 (i32 %count) {
        %same = call i32 asm "", "=r,0"(i32 %count) nounwind willreturn memory(none)
        ret i32 %same
    }"#;
    safe fn join_halves(low: u16, high: u16) -> u32 = r#"i32 (i16 zeroext %low, i16 zeroext %high) {
        %both = call i32 asm "mov.b32 $0, {$1, $2};", "=r,h,h"(i16 %low, i16 %high) nounwind willreturn memory(none)
        ret i32 %both
    }"#;
    safe fn transpose_square(bits: u32) -> u32 = r#"i32 (i32 %bits) {
        %turned = call i32 asm "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r"(i32 %bits) convergent nounwind willreturn memory(none)
        ret i32 %turned
    }"#;
}

/// The layout of sums, whatever their size.
#[inline(always)]
pub fn layout_of_sums(_bytes: usize) -> Layout {
    Layout::Pairs
}

/// The layout of a factor. For the wider types its depths are in another order than the instruction's, which both factors share.
#[inline(always)]
pub fn layout_of_factor(kind: Kind) -> Layout {
    if kind == Kind::I8 && has(Mma) { Layout::Quartets } else { Layout::Pairs }
}

/// How many tiles deep [`multiply`] goes, or `None` if the target has no instruction for the kind.
#[inline(always)]
pub fn depth(kind: Kind) -> Option<usize> {
    match kind {
        Kind::I8 if has(Mma2) => Some(2),
        Kind::I8 | Kind::F16 => has(Mma).then_some(1),
        _ => has(Mma2).then_some(1),
    }
}

/// Adds the products of the first [`depth`] tiles of `left` and `right`, or of as many as they have. The target must have
/// a depth for the kind, and the whole wave must be known to be here.
#[inline(always)]
pub fn multiply(kind: Kind, sums: &mut Tile, left: &[Tile], right: &[Tile]) {
    let (a, b) = (&left[0], &right[0]);
    let sums = sums.0.as_mut_ptr();
    // `half` chooses 8 columns of the sums, and so 8 rows of the right factor's transpose.
    // SAFETY: the target has each instruction that it reaches, and the arrays hold the registers that it reads.
    repeat::<2>(|half| unsafe {
        let to = sums.add(if kind == Kind::F64 { 8 * half } else { 4 * half });
        let both = [b.get::<u32>(half), b.get(half + 2)];
        match kind {
            Kind::F16 if has(Mma2) => f16_16(to, a.0.as_ptr(), both.as_ptr()),
            Kind::F16 => repeat::<2>(|k| f16_8(to, a.0.as_ptr().add(2 * k), &both[k])),
            Kind::Bf16 => bf16_16(to, a.0.as_ptr(), both.as_ptr()),
            Kind::I8 if has(Mma2) => {
                let a = [a.get(0), a.get(1), register(left, 1, 0), register(left, 1, 1)];
                i8_32(to, a.as_ptr(), [b.get(half), register(right, 1, half)].as_ptr());
            }
            Kind::I8 => repeat::<2>(|row| i8_16(to.add(2 * row), &a.0[row], &b.0[half])),
            Kind::Tf32 => repeat::<2>(|k| tf32_8(to, by_columns(a, k).as_ptr(), b.0.as_ptr().add(4 * k + 2 * half))),
            Kind::F64 if has(Wgmma) => repeat::<2>(|k| {
                f64_8(to, by_columns::<f64>(a, k).as_ptr().cast(), b.0.as_ptr().add(8 * k + 4 * half));
            }),
            Kind::F64 => repeat::<4>(|k| {
                let at = |tile: &Tile, row| tile.0.as_ptr().add(2 * Layout::Pairs.element(row, k));
                repeat::<2>(|row| f64_4(to.add(4 * row), at(a, row), at(b, half)));
            }),
        }
    });
}

/// Returns a lane's elements in the first or the second 8 columns of a tile, column by column.
#[inline(always)]
fn by_columns<T: bytemuck::Pod>(tile: &Tile, k: usize) -> [T; 4] {
    [tile.get(4 * k), tile.get(4 * k + 2), tile.get(4 * k + 1), tile.get(4 * k + 3)]
}

/// Whether a wave can load a factor's tile from shared memory together, if its elements have this many `bytes`.
#[inline(always)]
pub fn loads_together(bytes: usize, is_transposed: bool) -> bool {
    has(Mma) && (bytes == 2 || bytes == 1 && !is_transposed)
}

/// The position in the tile of the first of the 16 bytes that the calling lane points to for [`load_together`].
#[inline(always)]
pub fn own_row(bytes: usize, is_transposed: bool) -> (usize, usize) {
    let lane = lane() as usize;
    match (bytes, is_transposed) {
        (1, _) => (0, lane % 16),
        (_, false) => (lane / 16 * 8, lane % 16),
        (_, true) => (lane / 16 * 8 + lane % 8, lane & 8),
    }
}

/// Loads a factor's tile from shared memory.
///
/// # Safety
///
/// [`loads_together`] must be true, and the whole wave must be here. In each lane, `row` must point to 16 aligned bytes of
/// shared memory.
#[inline(always)]
pub unsafe fn load_together(row: *const u8, bytes: usize, is_transposed: bool) -> Tile {
    let mut tile = Tile::ZERO;
    // SAFETY: the caller ensures all that the instruction needs.
    unsafe {
        match (bytes, is_transposed) {
            (1, _) => load_2(row, &mut tile),
            (_, false) => load_4(row, &mut tile),
            (_, true) => load_4_transposed(row, &mut tile),
        }
    }
    tile
}

/// The layout from which a wave can [`transpose`] a factor's tile into `layout`, if its elements have this many `bytes`.
#[inline(always)]
pub fn layout_to_transpose(layout: Layout, bytes: usize) -> Option<Layout> {
    (has(Mma) && bytes == 2).then_some(layout)
}

/// Transposes a tile. It must have a [`layout_to_transpose`], and the whole wave must be known to be here.
#[inline(always)]
pub fn transpose(tile: &Tile, _bytes: usize) -> Tile {
    let mut turned = Tile::ZERO;
    repeat::<4>(|square| turned.0[square] = transpose_square(tile.0[square % 2 * 2 + square / 2]));
    turned
}

/// The layout in which elements of this many `bytes` move in wider runs, if there is one.
///
/// An access takes a turn of the cache for each of its 8 rows. Runs of four halve the accesses, and fill whole sectors.
#[inline(always)]
pub fn layout_to_cross(bytes: usize) -> Option<Layout> {
    (bytes == 2).then_some(Layout::Crossed)
}

/// Turns a tile of 16-bit elements from `Pairs` into `Crossed`. The whole wave must be known to be here.
#[inline(always)]
pub fn cross(tile: &Tile) -> Tile {
    let mut new = Tile::ZERO;
    repeat::<2>(|row| [new.0[2 * row], new.0[2 * row + 1]] = trade(tile.0[row], tile.0[row + 2]));
    new
}

/// Undoes [`cross`].
#[inline(always)]
pub fn uncross(tile: &Tile) -> Tile {
    let mut new = Tile::ZERO;
    repeat::<2>(|row| [new.0[row], new.0[row + 2]] = trade(tile.0[2 * row], tile.0[2 * row + 1]));
    new
}

/// Swaps the second register of each even lane with the first of the odd lane after it.
#[inline(always)]
fn trade(first: u32, second: u32) -> [u32; 2] {
    let is_odd = lane() % 2 == 1;
    let other = shuffle(Shuffle::Xor, if is_odd { first } else { second }, 1, 32, u64::MAX);
    // ptxas would move a plain choice into the loop that uses it, and so keep all three values in registers.
    let choose = |even, odd| super::integer::byte_permute(even, odd, if is_odd { 0x7654 } else { 0x3210 });
    [choose(first, other), choose(other, second)]
}

/// Makes a tile of 16-bit elements, in the form that lets ptxas round each two with one instruction. LLVM then keeps whole
/// registers too, where two ways of loading meet.
#[inline(always)]
pub fn pack(elements: [u16; 16]) -> Tile {
    let mut tile = Tile::ZERO;
    repeat::<4>(|index| tile.0[index] = join_halves(elements[2 * index], elements[2 * index + 1]));
    tile
}

/// Keeps the loads that follow from overtaking the products that make `sums`. Only some AMD GPUs need that.
#[inline(always)]
pub fn hold_back_loads(_sums: &mut Tile) {}
