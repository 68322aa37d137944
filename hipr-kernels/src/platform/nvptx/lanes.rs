//! Shuffles and votes, in the forms that wait for their `members` and so are defined under divergence.

use crate::platform::{Shuffle, thread_rank};

/// The value that one shuffle moves.
pub type LaneWord = u32;

macro_rules! shuffle_ir {
    ($mode:literal) => {
        concat!(
            "i32 (i32 %members, i32 %bits, i32 %amount, i32 %bounds) {
                %maybe = call i32 @llvm.nvvm.shfl.sync.",
            $mode,
            ".i32(i32 %members, i32 %bits, i32 %amount, i32 %bounds)
                %value = freeze i32 %maybe
                ret i32 %value
            }"
        )
    };
}

llvm! {
    safe fn shuffle_index(members: u32, bits: u32, amount: u32, bounds: u32) -> u32 = shuffle_ir!("idx");
    safe fn shuffle_up(members: u32, bits: u32, amount: u32, bounds: u32) -> u32 = shuffle_ir!("up");
    safe fn shuffle_down(members: u32, bits: u32, amount: u32, bounds: u32) -> u32 = shuffle_ir!("down");
    safe fn shuffle_xor(members: u32, bits: u32, amount: u32, bounds: u32) -> u32 = shuffle_ir!("bfly");
    safe fn votes(members: u32, vote: bool) -> u32 = "i32 (i32 %members, i1 zeroext %vote) {
        %votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 %members, i1 %vote)
        ret i32 %votes
    }";
    safe fn active_mask() -> u32 = "i32 () { %lanes = call i32 @llvm.nvvm.activemask()  ret i32 %lanes }";
    safe fn warp_barrier(members: u32) = "void (i32 %members) {
        call void @llvm.nvvm.bar.warp.sync(i32 %members)
        ret void
    }";
}

/// The calling thread's lane. Waves are filled in order of rank.
#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & 31
}

#[inline(always)]
pub fn shuffle(kind: Shuffle, bits: u32, amount: u32, width: u32, members: u64) -> u32 {
    // In the last operand of `shfl.sync`, bits 8 to 12 are the segment mask, which selects a lane's run of `width`.
    // Bits 0 to 4 are the clamp: the end of the run that the lane may read up to.
    let run = 32u32.wrapping_sub(width) << 8;
    match kind {
        Shuffle::Index | Shuffle::Broadcast | Shuffle::LowerHalf => {
            shuffle_index(members as u32, bits, amount, run | 31)
        }
        Shuffle::Up | Shuffle::UpInRow => shuffle_up(members as u32, bits, amount, run),
        Shuffle::Down => shuffle_down(members as u32, bits, amount, run | 31),
        Shuffle::Xor | Shuffle::OtherHalf => shuffle_xor(members as u32, bits, amount, run | 31),
    }
}

#[inline(always)]
pub fn ballot(vote: bool, members: u64) -> u64 {
    u64::from(votes(members as u32, vote) & members as u32)
}

#[inline(always)]
pub fn active_lanes() -> u64 {
    u64::from(active_mask())
}

#[inline(always)]
pub fn sync_lanes(members: u64) {
    warp_barrier(members as u32);
}
