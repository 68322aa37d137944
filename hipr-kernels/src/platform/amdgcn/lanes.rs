//! Shuffles and votes. A wave runs in lockstep, so the lanes that take part are those that are active.

use hipr_target::Feature;

use crate::platform::{Shuffle, has, thread_rank, wave_size};

/// The value that one shuffle moves.
pub type LaneWord = u32;

/// The IR of a function that is one cross-lane instruction on `%bits`, with any further parameters in `$more`. Reading
/// an inactive lane yields LLVM's `poison`, so the result is frozen.
macro_rules! lane_ir {
    ($more:literal, $($call:literal),+) => {
        concat!(
            "i32 (i32 %bits", $more, ") {
                %maybe = call i32 @llvm.amdgcn.", $($call,)+ "
                %value = freeze i32 %maybe
                ret i32 %value
            }"
        )
    };
}

/// Declares DPP (data-parallel primitive) moves by their control codes. LLVM folds such a move into the instruction
/// that uses its result.
macro_rules! dpp_moves {
    ($($function:ident = $control:literal;)*) => {
        llvm! {$(
            pub(super) safe fn $function(bits: u32) -> u32 =
                lane_ir!("", "update.dpp.i32(i32 0, i32 %bits, i32 ", $control, ", i32 15, i32 15, i1 true)");
        )*}
    };
}

dpp_moves! {
    swap_neighbours = 0xb1;
    swap_pairs = 0x4e;
    row_up_1 = 0x111;
    row_up_2 = 0x112;
    row_up_4 = 0x114;
    row_up_8 = 0x118;
    mirror_row = 0x140;
    mirror_half_row = 0x141;
    gfx9_end_of_row_below = 0x142;
}

llvm! {
    safe fn permute(bits: u32, byte: u32) -> u32 = lane_ir!(", i32 %byte", "ds.bpermute(i32 %byte, i32 %bits)");
    safe fn read_lane(bits: u32, lane: u32) -> u32 = lane_ir!(", i32 %lane", "readlane.i32(i32 %bits, i32 %lane)");
    safe fn swap_rows(bits: u32) -> u32 = lane_ir!("", "ds.swizzle(i32 %bits, i32 u0x401f)");
    safe fn rdna_end_of_other_row(bits: u32) -> u32 =
        lane_ir!("", "permlanex16.i32(i32 %bits, i32 %bits, i32 -1, i32 -1, i1 false, i1 false)");
    safe fn active_votes(vote: bool) -> u64 = "i64 (i1 zeroext %vote) {
        %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
        ret i64 %votes
    }";
    /// A barrier among a wave's lanes. A wave's accesses are made in order, so this only keeps the compiler from
    /// reordering them.
    safe fn wave_barrier() = r#"void () {
        call void asm sideeffect "", "~{memory}"()
        fence syncscope("wavefront") release
        call void @llvm.amdgcn.wave.barrier()
        fence syncscope("wavefront") acquire
        call void asm sideeffect "", "~{memory}"()
        ret void
    }"#;
}

/// The calling thread's lane. Waves are filled in order of rank.
#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & wave_size().wrapping_sub(1)
}

/// Moves `bits` between lanes, with a special instruction where `kind` has one, and otherwise with `ds_bpermute`.
#[inline(always)]
pub fn shuffle(kind: Shuffle, bits: u32, amount: u32, width: u32, _members: u64) -> u32 {
    let has_permlane = has(Feature::PermlaneX16);
    match kind {
        Shuffle::Broadcast if width == wave_size() => read_lane(bits, amount),
        Shuffle::UpInRow => match amount {
            1 => row_up_1(bits),
            2 => row_up_2(bits),
            4 => row_up_4(bits),
            _ => row_up_8(bits),
        },
        Shuffle::LowerHalf => match width {
            32 if has_permlane => rdna_end_of_other_row(bits),
            32 => gfx9_end_of_row_below(bits),
            _ => read_lane(bits, 31),
        },
        // All the lanes of the other half hold the same value, so any of them will do as the source.
        Shuffle::OtherHalf => match amount {
            1 => swap_neighbours(bits),
            2 => swap_pairs(bits),
            4 => mirror_half_row(bits),
            8 => mirror_row(bits),
            16 if has_permlane => rdna_end_of_other_row(bits),
            16 => swap_rows(bits),
            _ => {
                let (lower, upper) = (read_lane(bits, 0), read_lane(bits, 32));
                if lane() < 32 { upper } else { lower }
            }
        },
        _ => permute(bits, kind.source(lane(), amount, width) << 2),
    }
}

#[inline(always)]
pub fn ballot(vote: bool, members: u64) -> u64 {
    active_votes(vote) & members
}

#[inline(always)]
pub fn active_lanes() -> u64 {
    active_votes(true)
}

#[inline(always)]
pub fn sync_lanes(_members: u64) {
    wave_barrier();
}
