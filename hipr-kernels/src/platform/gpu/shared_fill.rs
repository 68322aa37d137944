//! Fills a kernel's shared memory with zeros.
//!
//! Kernels only call the marker. The compiler's `passes/shared_fill.rs` removes it where the fill is dead or the kernel
//! has opted out, and otherwise turns it into a call of [`hipr_fill_shared`].

use super::{block_size, thread_rank};
use crate::platform::barrier;

unsafe extern "C" {
    #[link_name = "hipr.marker.fill"]
    fn mark_fill(start: *mut u8, bytes: u32, rank: u32, threads: u32);
}

/// The IR of a store of zeros. The fill is optimised before it is inlined, so it must name the address space itself.
macro_rules! clear_ir {
    ($type:literal, $bytes:literal) => {
        concat!(
            "void (ptr %start, i32 %offset) {
                %shared = addrspacecast ptr %start to ptr addrspace(3)
                %at = getelementptr inbounds i8, ptr addrspace(3) %shared, i32 %offset
                store ",
            $type,
            " zeroinitializer, ptr addrspace(3) %at, align ",
            $bytes,
            "
                ret void
            }"
        )
    };
}

llvm! {
    fn clear_16(start: *mut u8, offset: u32) = clear_ir!("<4 x i32>", 16);
    fn clear_1(start: *mut u8, offset: u32) = clear_ir!("i8", 1);
}

/// Requests that the `bytes` of shared memory at `start` hold zeros before the kernel's body runs.
///
/// # Safety
///
/// The bytes must be those of a shared-memory parameter, which is aligned to 16, and every thread of the block must
/// call this as it starts.
#[inline(always)]
pub unsafe fn fill_shared(start: *mut u8, bytes: usize) {
    // SAFETY: the caller ensures that the bytes are a parameter's 16-aligned shared memory, as `hipr_fill_shared`
    // needs.
    unsafe { mark_fill(start, bytes as u32, thread_rank(), block_size()) }
}

/// Zeroes one thread's share of the `bytes` at `start`: runs of 16 bytes in a block-stride loop, and then the bytes
/// left over.
///
/// # Safety
///
/// The arguments must be those that [`fill_shared`] passed to its marker.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipr_fill_shared(start: *mut u8, bytes: u32, rank: u32, threads: u32) {
    // SAFETY: the marker was given a parameter's 16-aligned shared memory, and each store lies within it.
    unsafe {
        let runs = bytes / 16;
        let mut run = rank;
        while run < runs {
            clear_16(start, run.unchecked_mul(16));
            run = run.unchecked_add(threads);
        }
        let mut byte = rank;
        while byte < bytes % 16 {
            clear_1(start, (bytes & !15) | byte);
            byte = byte.unchecked_add(threads);
        }
    }
}

/// The barrier after a kernel's last fill, which makes the zeros visible to the whole block.
#[unsafe(no_mangle)]
extern "C" fn hipr_fill_end() {
    barrier();
}
