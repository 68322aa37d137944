//! A pipeline's copies and barriers: `cp.async` from Ampere on, and Hopper's tensor memory accelerator (TMA).
//!
//! A copy must not outlive its block, whose shared memory another block then gets. A pipeline waits for all its copies before
//! it returns, and the compiler has a thread that ends in between call [`hipr_drain_copies`] first.

use core::panic::Location;

use hipr_target::Feature::{AsyncCopy, Wgmma};

pub use super::wgmma::*;
use crate::abi::{PIPELINE_THREADS, pipeline_bytes};
use crate::platform::panic::diverge;
use crate::platform::{self, Purpose, Shuffle, Step, WHOLE_BLOCK, has, thread_rank};

/// The number of `mbarrier`s, and so the most stages that may be in flight. The copy engine's *fills* are numbered from 0 in
/// each launch, and use them in turn.
pub const BARRIERS: u32 = 4;

/// The alignment at which the swizzle of 128 bytes starts over.
const ALIGN: usize = 1024;

unsafe extern "C" {
    #[link_name = "hipr.marker.copies"]
    safe fn mark_copies();
}

shared_variables! {
    /// The `mbarrier`s, the number of fills that have been started, and a word that stays zero.
    fn copy_state() -> *mut u64 = [40, align 8];
}

/// The IR of a function that is one piece of assembly, which may access any memory.
macro_rules! assembly_ir {
    ($parameters:literal, $text:literal, $constraints:literal) => {
        concat!(
            "void (",
            $parameters,
            ") {
                call void asm sideeffect \"",
            $text,
            "\", \"",
            $constraints,
            "~{memory}\"(",
            $parameters,
            ") nounwind
                ret void
            }"
        )
    };
}

llvm! {
    /// Converts a pointer into shared memory to the address that instructions on that memory take.
    pub(super) safe fn shared_address(pointer: *const u8) -> u32 = "i32 (ptr %pointer) {
        %shared = addrspacecast ptr %pointer to ptr addrspace(3)
        %address = ptrtoint ptr addrspace(3) %shared to i32
        ret i32 %address
    }";
    fn copy_16(to: u32, from: *const u8, bytes: u32) =
        assembly_ir!("i32 %to, ptr %from, i32 %bytes", "{ .reg .b64 from; cvta.to.global.u64 from, $1; cp.async.cg.shared.global [$0], [from], 16, $2; }", "r,l,r,");
    safe fn commit_group() = assembly_ir!("", "cp.async.commit_group;", "");
    fn wait_group(pending: u32) = assembly_ir!("i32 %pending", "cp.async.wait_group $0;", "n,");
    safe fn wait_all() = assembly_ir!("", "cp.async.wait_all;", "");
    /// Orders the thread's ordinary accesses to shared memory before those of the copy engine and `wgmma`.
    safe fn proxy_fence() = assembly_ir!("", "fence.proxy.async.shared::cta;", "");
    fn init_barrier(barrier: u32) = assembly_ir!("i32 %barrier", "mbarrier.init.shared::cta.b64 [$0], 1;", "r,");
    fn expect_bytes(barrier: u32, bytes: u32) =
        assembly_ir!("i32 %barrier, i32 %bytes", "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", "r,r,");
    fn copy_tensor(to: u32, map: *const u8, x: u32, y: u32, z: u32, barrier: u32) = assembly_ir!(
        "i32 %to, ptr %map, i32 %x, i32 %y, i32 %z, i32 %barrier",
        "{ .reg .pred chosen; elect.sync _|chosen, -1;
            @chosen cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {$2, $3, $4}], [$5]; }",
        "r,l,r,r,r,r,"
    );
    fn wait_parity(barrier: u32, parity: u32) = assembly_ir!(
        "i32 %barrier, i32 %parity",
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; @!done bra again; }",
        "r,r,"
    );
    /// A barrier of the block, with no check. Every thread that has not ended must be at this very one.
    pub fn rejoin_block() = assembly_ir!("", "barrier.sync.aligned 0;", "");
    /// Like [`rejoin_block`], and returns the number of threads that have not ended.
    fn count_block() -> u32 = r#"i32 () {
        %count = call i32 asm sideeffect "barrier.red.popc.aligned.u32 $0, 0, 1;", "=r,~{memory}"() nounwind
        ret i32 %count
    }"#;
    /// Like [`count_block`], and the compiler removes it where it can prove the result.
    fn only_count_block() -> u32 = r#"i32 () {
        %count = call i32 asm sideeffect "barrier.red.popc.aligned.u32 $0, 0, 1; // roll call", "=r,~{memory}"() nounwind
        ret i32 %count
    }"#;
}

inline! {
    pub has_async_copies() -> bool = has(AsyncCopy);
    pub has_copy_engine() -> bool = has(Wgmma);
}

/// The bytes that the stages may take.
#[inline(always)]
pub fn capacity() -> usize {
    if has(Wgmma) { pipeline_bytes(true) - ALIGN } else { pipeline_bytes(false) }
}

/// The index of the calling thread's wave. A shuffle shows ptxas that it is uniform, as descriptors must be.
#[inline(always)]
pub fn wave_index() -> usize {
    let own = thread_rank() / 32;
    if !has(Wgmma) {
        return own as usize;
    }
    (platform::uniform(platform::shuffle(Shuffle::Broadcast, own, 0, 32, u64::MAX), 32) % (PIPELINE_THREADS / 32))
        as usize
}

/// Readies the copy engine's barriers, and returns the start of the stages in a pipeline's `memory`.
///
/// # Safety
///
/// Each thread must call this once, before the kernel's body runs.
#[inline(always)]
pub unsafe fn set_up(memory: *mut u8) -> *mut u8 {
    if !has(Wgmma) {
        return memory;
    }
    if thread_rank() == 0 {
        // SAFETY: the state is the block's, and no other thread uses it before a barrier.
        unsafe {
            (0..BARRIERS).for_each(|number| init_barrier(barrier(number)));
            started().cast::<u64>().write_volatile(0);
        }
        proxy_fence();
    }
    memory.wrapping_add(shared_address(memory).wrapping_neg() as usize % ALIGN)
}

/// Waits at a barrier for the whole block, which is also a [`call_roll`].
#[inline(always)]
#[track_caller]
pub fn meet_block() {
    require_block(true);
}

/// Fails the launch unless the whole block is here. That need not order memory.
///
/// On Hopper it also ends the calling thread if any other has ended, since `wgmma` needs whole groups of waves, and nobody may
/// wait for a copy that was never started.
#[inline(always)]
#[track_caller]
pub fn call_roll() {
    require_block(false);
}

#[inline(always)]
#[track_caller]
fn require_block(is_barrier: bool) {
    let purpose = Purpose::of::<()>(Step::Matrix);
    if !has(Wgmma) {
        return platform::sync_block(purpose);
    }
    platform::expect_block(purpose);
    // SAFETY: the compiler proves or checks that every running thread is at this call.
    let count = unsafe { if is_barrier { count_block() } else { only_count_block() } };
    if platform::uniform(count, WHOLE_BLOCK) != PIPELINE_THREADS {
        diverge(Location::caller());
    }
}

/// Returns a zero that neither LLVM nor ptxas knows, or can tell from that of another call. The target must have `wgmma`, and
/// the block must have passed a barrier.
#[inline(always)]
pub(super) fn unknown_zero() -> u32 {
    // SAFETY: the word is in the block's shared memory, and was last written before the barrier.
    unsafe { started().add(1).read_volatile() }
}

/// Starts a copy of 16 bytes to shared memory, or of zeros unless `is_inside`.
///
/// # Safety
///
/// The target must have asynchronous copies. Both addresses must be aligned to 16, and `from` must be readable device memory
/// if `is_inside`.
#[inline(always)]
pub unsafe fn copy_chunk(to: *mut u8, from: *const u8, is_inside: bool) {
    mark_copies();
    // SAFETY: the caller ensures that the addresses are valid. A copy of no bytes reads nothing.
    unsafe { copy_16(shared_address(to), from, if is_inside { 16 } else { 0 }) }
}

/// Closes the group of chunks that the thread has started to copy since the last call.
#[inline(always)]
pub fn end_copies() {
    if has(AsyncCopy) {
        commit_group();
    }
}

/// Waits for all but the thread's last `pending` groups of chunks, and readies what it has stored for `wgmma`.
#[inline(always)]
pub fn publish_copies(pending: u32) {
    if has(AsyncCopy) {
        // SAFETY: each count is a constant.
        unsafe {
            match pending {
                0 => wait_group(0),
                1 => wait_group(1),
                _ => wait_group(2),
            }
        }
    }
    if has(Wgmma) {
        proxy_fence();
    }
}

/// Starts fill `number`, whose boxes will have this many `bytes`.
///
/// # Safety
///
/// The target must have a copy engine, and the caller must be the block's first thread. This must be the next number, and the
/// whole block must have waited for the fill that is [`BARRIERS`] before it.
#[inline(always)]
pub unsafe fn expect_boxes(number: u32, bytes: u32) {
    mark_copies();
    // SAFETY: the caller ensures that the barrier is free.
    unsafe {
        started().write_volatile(number.wrapping_add(1));
        expect_bytes(barrier(number), bytes);
    }
}

/// Copies the box at a position of a tensor map, as part of fill `number`. One lane starts it, and the whole wave must be here.
///
/// # Safety
///
/// The first thread must be sure to count the box in [`expect_boxes`], whose conditions must hold. `to` must be its room in shared memory, aligned to 1024. The position must be
/// below 2^31, and its column at a multiple of 16 bytes.
#[inline(always)]
pub unsafe fn copy_box(number: u32, to: *mut u8, map: *const u8, [x, y, z]: [u32; 3]) {
    // SAFETY: the caller ensures all that the instruction needs.
    unsafe { copy_tensor(shared_address(to), map, x, y, z, barrier(number)) }
}

/// Waits until fill `number` is complete.
///
/// # Safety
///
/// The target must have a copy engine. The fill must be sure to start, and no later one may have used its barrier.
#[inline(always)]
pub unsafe fn wait_for_boxes(number: u32) {
    // SAFETY: the caller ensures that this is the barrier's current phase or its last.
    unsafe { wait_parity(barrier(number), number / BARRIERS % 2) }
}

/// Waits for the copies that the calling thread has started.
#[unsafe(no_mangle)]
extern "C" fn hipr_drain_copies() {
    if has(AsyncCopy) {
        wait_all();
    }
    if has(Wgmma) && thread_rank() == 0 {
        // SAFETY: these are the last fills on each barrier. A number below 0 has the parity that a new barrier has passed.
        unsafe {
            let started = started().read_volatile();
            (1..=BARRIERS).for_each(|age| wait_for_boxes(started.wrapping_sub(age)));
        }
    }
}

/// The address of the `mbarrier` of fill `number`.
#[inline(always)]
fn barrier(number: u32) -> u32 {
    shared_address(copy_state().cast()).wrapping_add(number % BARRIERS * 8)
}

/// The number of fills that have been started, which only the block's first thread uses.
#[inline(always)]
fn started() -> *mut u32 {
    copy_state().wrapping_add(BARRIERS as usize).cast()
}
