//! Hopper's `wgmma`, by which a group of four waves adds a product of 64 rows to sums in its registers.
//!
//! The products run while the waves go on. Between [`begin_products`] and [`wait_for_products`] nothing else may use their
//! registers, and no thread may end, or else ptxas makes each product wait for the one before.

use hipr_target::Feature::Wgmma;

use super::pipeline::{shared_address, unknown_zero};
use crate::matrix::{Kind, Tile};
use crate::platform::fragments::repeat;
use crate::platform::has;

/// The IR of a function that is one `wgmma` on the registers at `%sums`, whose indices after 0 are listed. `$operands` is the
/// assembly after the sums, which numbers the function's other parameters from the number of registers.
macro_rules! wgmma_ir {
    ($shape:literal, $types:literal, $operands:literal, $parameters:literal, $constraints:literal, [$($index:literal)*]) => {
        concat!(
            "void (ptr %sums, ", $parameters, ") {
                ", loads_ir!("sums", "i32", 0 $($index)*),
                "%new = call { i32", $(wgmma_ir!(@ $index ", i32"),)* " } asm sideeffect \"wgmma.mma_async.sync.aligned.",
                    $shape, ".", $types, " {$0", $(", $", $index,)* "}, ", $operands, ";\", \"",
                    "=r,", $(wgmma_ir!(@ $index "=r,"),)* $constraints, ",0", $(",", $index,)* "\"(",
                    $parameters, ", i32 %sums0", $(", i32 %sums", $index,)* ") nounwind
                store { i32", $(wgmma_ir!(@ $index ", i32"),)* " } %new, ptr %sums, align 4
                ret void
            }"
        )
    };
    (@ $index:literal $text:literal) => { $text };
}

/// The IR of a product of 256 columns, whose factors are both in shared memory.
macro_rules! staged_ir {
    ($shape:literal, $types:literal, $operands:literal) => {
        wgmma_ir!($shape, $types, $operands, "i64 %a, i64 %b, i32 %a.down, i32 %b.down", "l,l,n,n", [
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
            39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73
            74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105
            106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127
        ])
    };
}

/// The IR of a product of 64 or 128 columns, whose left factor is in registers.
macro_rules! registers_ir {
    (64, $types:literal) => {
        registers_ir!("m64n64k16", $types, "{$32, $33, $34, $35}, $36, 1, 1, 1, $37", [
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
        ])
    };
    (128, $types:literal) => {
        registers_ir!("m64n128k16", $types, "{$64, $65, $66, $67}, $68, 1, 1, 1, $69", [
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
            39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
        ])
    };
    ($shape:literal, $types:literal, $operands:literal, $indices:tt) => {
        wgmma_ir!($shape, $types, $operands, "i32 %a0, i32 %a1, i32 %a2, i32 %a3, i64 %b, i32 %down", "r,r,r,r,l,n", $indices)
    };
}

llvm! {
    fn staged_f16(sums: *mut u32, a: u64, b: u64, a_down: u32, b_down: u32) =
        staged_ir!("m64n256k16", "f32.f16.f16", "$128, $129, 1, 1, 1, $130, $131");
    fn staged_bf16(sums: *mut u32, a: u64, b: u64, a_down: u32, b_down: u32) =
        staged_ir!("m64n256k16", "f32.bf16.bf16", "$128, $129, 1, 1, 1, $130, $131");
    fn staged_i8(sums: *mut u32, a: u64, b: u64, a_down: u32, b_down: u32) =
        staged_ir!("m64n256k32", "s32.s8.s8", "$128, $129, 1");
    fn f16_64(sums: *mut u32, a0: u32, a1: u32, a2: u32, a3: u32, b: u64, down: u32) = registers_ir!(64, "f32.f16.f16");
    fn f16_128(sums: *mut u32, a0: u32, a1: u32, a2: u32, a3: u32, b: u64, down: u32) = registers_ir!(128, "f32.f16.f16");
    fn bf16_64(sums: *mut u32, a0: u32, a1: u32, a2: u32, a3: u32, b: u64, down: u32) = registers_ir!(64, "f32.bf16.bf16");
    fn bf16_128(sums: *mut u32, a0: u32, a1: u32, a2: u32, a3: u32, b: u64, down: u32) = registers_ir!(128, "f32.bf16.bf16");

    /// Precedes a batch of products. The group's four waves must be here, as for each function below.
    pub fn begin_products() = assembly_ir!("", "wgmma.fence.sync.aligned;", "");
    /// Closes a batch of products.
    pub fn end_products() = assembly_ir!("", "wgmma.commit_group.sync.aligned;", "");
    /// Waits for all but the last `pending` batches, which must be a constant.
    pub fn wait_for_products(pending: u32) = assembly_ir!("i32 %pending", "wgmma.wait_group.sync.aligned $0;", "n,");
    safe fn pin_register(bits: u32) -> u32 = r#"i32 (i32 %bits) {
        %same = call i32 asm sideeffect "", "=r,0"(i32 %bits) nounwind
        ret i32 %same
    }"#;
}

/// Whether the target has `wgmma` for factors of this kind. Only 16-bit types may have their depth down the columns.
#[inline(always)]
pub fn has_wgmma_for(kind: Kind, is_depth_down: bool) -> bool {
    has(Wgmma) && (matches!(kind, Kind::F16 | Kind::Bf16) || kind == Kind::I8 && !is_depth_down)
}

/// The descriptor of a factor that is `offset` bytes into a swizzled rectangle at `start`, whose panels take `panel_bytes` each.
#[inline(always)]
pub fn descriptor(start: *const u8, offset: usize, panel_bytes: usize) -> u64 {
    const SWIZZLE_128: u64 = 1 << 62;
    const EIGHT_ROWS: u64 = (1024 / 16) << 32;
    // Addresses and strides are in units of 16 bytes, and each has 14 bits.
    let low = (shared_address(start) / 16 % (1 << 14)) | ((panel_bytes as u32 / 16) << 16);
    advance(SWIZZLE_128 | EIGHT_ROWS | u64::from(low), offset)
}

/// The descriptor of the factor that is some `bytes` further on.
#[inline(always)]
pub fn advance(descriptor: u64, bytes: usize) -> u64 {
    descriptor & !0xffff_ffff | u64::from((descriptor as u32).wrapping_add(bytes as u32 / 16))
}

/// Keeps the optimiser from moving any use of these sums across this point.
#[inline(always)]
pub fn pin(tiles: &mut [Tile]) {
    for tile in tiles {
        repeat::<8>(|index| tile.0[index] = pin_register(tile.0[index]));
    }
}

/// Moves a left factor to registers that are dead after the next batch of products.
///
/// ptxas 12.4 and 13.0 can take the registers of a left factor for dead after a batch, although a later turn of the loop reads
/// them again. It sees through a plain move.
#[inline(always)]
pub fn renew(tiles: &mut [Tile]) {
    let zero = unknown_zero();
    for tile in tiles {
        repeat::<4>(|index| tile.0[index] = pin_register(tile.0[index] ^ zero));
    }
}

/// Starts a product of two factors in shared memory, 32 bytes deep.
///
/// # Safety
///
/// The target must have `wgmma` for the kind, and `is_depth_down` must be constants. The descriptors must be of rectangles that
/// stay as they are until the wait.
#[inline(always)]
pub unsafe fn multiply_staged(kind: Kind, sums: &mut [Tile; 16], [a, b]: [u64; 2], is_depth_down: [bool; 2]) {
    let [a_down, b_down] = [is_depth_down[0].into(), is_depth_down[1].into()];
    // SAFETY: the caller ensures all that the instruction needs.
    with_registers(sums, |sums| unsafe {
        match kind {
            Kind::F16 => staged_f16(sums, a, b, a_down, b_down),
            Kind::Bf16 => staged_bf16(sums, a, b, a_down, b_down),
            _ => staged_i8(sums, a, b, a_down, b_down),
        }
    });
}

/// Starts a product of each wave's tile `left` and a factor in shared memory, for 4 or 8 tiles of sums.
///
/// # Safety
///
/// As for [`multiply_staged`], and the kind must have 16 bits.
#[inline(always)]
pub unsafe fn multiply_registers(kind: Kind, sums: &mut [Tile], left: &Tile, right: u64, is_depth_down: bool) {
    let ([a0, a1, a2, a3, ..], down, is_wide) = (left.0, is_depth_down.into(), sums.len() == 8);
    // SAFETY: the caller ensures all that the instruction needs.
    with_registers(sums, |sums| unsafe {
        match (kind, is_wide) {
            (Kind::F16, false) => f16_64(sums, a0, a1, a2, a3, right, down),
            (Kind::F16, true) => f16_128(sums, a0, a1, a2, a3, right, down),
            (_, false) => bf16_64(sums, a0, a1, a2, a3, right, down),
            (_, true) => bf16_128(sums, a0, a1, a2, a3, right, down),
        }
    });
}

/// Lends the registers of up to 16 tiles of sums, side by side.
#[inline(always)]
fn with_registers(tiles: &mut [Tile], update: impl FnOnce(*mut u32)) {
    let mut registers = [[0; 8]; 16];
    repeat::<16>(|index| registers[index] = tiles.get(index).map_or([0; 8], |tile| tile.get(0)));
    update(registers.as_mut_ptr().cast());
    repeat::<16>(|index| {
        if let Some(tile) = tiles.get_mut(index) {
            tile.set(0, registers[index]);
        }
    });
}
