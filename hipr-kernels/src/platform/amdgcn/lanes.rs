//! Shuffles and votes. A wave runs in step, so the lanes that take part are those that are active.

use crate::platform::{Shuffle, fence, thread_rank, wave_size};
use crate::{Ordering, Scope};

llvm! {
    safe fn read_lane(bits: u32, lane: u32) -> u32 = "i32 (i32 %bits, i32 %lane) {
        %byte = shl i32 %lane, 2
        %maybe = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %bits)
        %value = freeze i32 %maybe
        ret i32 %value
    }";
    safe fn active_votes(vote: bool) -> u64 = "i64 (i1 zeroext %vote) {
        %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
        ret i64 %votes
    }";
    safe fn wave_barrier() = "void () { call void @llvm.amdgcn.wave.barrier()  ret void }";
}

/// Waves are filled in order of rank.
#[inline(always)]
pub fn lane() -> u32 {
    thread_rank() & wave_size().wrapping_sub(1)
}

#[inline(always)]
pub fn shuffle(kind: Shuffle, bits: u32, amount: u32, width: u32, _members: u64) -> u32 {
    read_lane(bits, kind.source(lane(), amount, width))
}

#[inline(always)]
pub fn ballot(vote: bool, members: u64) -> u64 {
    active_votes(vote) & members
}

#[inline(always)]
pub fn sync_lanes(_members: u64) {
    fence(Ordering::Release, Scope::Block);
    wave_barrier();
    fence(Ordering::Acquire, Scope::Block);
}
