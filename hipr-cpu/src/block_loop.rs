//! Lets the loop over a block's threads become the vectorised loop over elements that a CPU wants.
//!
//! Most launches give each thread exactly one element of each `Disjoint`. For a block in which that holds, the
//! thread's rank is handed to the body in the hidden words, which the CPU has no other use for, beside a flag
//! that is a constant once the body is inlined. The stride loop then folds away.

use std::cell::Cell;
use std::mem::MaybeUninit;

use hipr_kernels::abi::{Entry, HIDDEN_WORDS, Signature, Word};
use hipr_kernels::grid_rank;

use crate::place::set_thread_rank;
use crate::scheduler::Scheduler;

/// The hidden words of a thread that strides.
pub const STRIDING: [MaybeUninit<u64>; HIDDEN_WORDS] = [MaybeUninit::new(0); HIDDEN_WORDS];

/// The least length of the kernel's `Disjoint`s, or 0 if a grid of `threads` gives a thread several elements of one.
///
/// # Safety
///
/// `words` are arguments for `signature`.
pub(crate) unsafe fn threads_with_one_element(
    signature: &Signature,
    words: &[MaybeUninit<u64>],
    threads: usize,
) -> usize {
    let views = (0..words.len()).filter(|&index| matches!(signature.word(index), Word::Exclusive { .. }));
    // SAFETY: a length follows each such address. A `Disjoint2d` has its width there, and takes no `Share`.
    let lens = views.map(|index| unsafe { words[index + 1].assume_init() } as usize);
    lens.map(|len| if len <= threads { len } else { 0 }).min().unwrap_or(threads)
}

/// Runs a block's threads one after another, with the body inlined, until one of them has to wait.
///
/// # Safety
///
/// `words` are arguments for `E`, and each thread of the block has exactly one element of each `Disjoint`.
pub(crate) unsafe fn run_block<E: Entry>(words: &mut [MaybeUninit<u64>], scheduler: &Scheduler<'_>) {
    set_thread_rank(0);
    let (first, hidden) = (grid_rank(), words.as_mut_ptr().cast::<u64>());
    // A local of one byte, because LLVM knows that no wider store of the body's can be to it.
    let has_waited = Cell::new(false);
    // SAFETY: the watch ends below, or else the block has failed and no thread waits again.
    unsafe { scheduler.watch(&raw const has_waited) };
    for rank in 0..E::SIGNATURE.block_size() as usize {
        set_thread_rank(rank as u32);
        // SAFETY: the caller's promise, and the scheduler runs only the ranks that this loop does not.
        unsafe {
            hidden.write(first.unchecked_add(rank) as u64);
            hidden.add(1).write(1);
            E::run(hidden);
        }
        if has_waited.get() {
            break;
        }
    }
    // SAFETY: null is no flag.
    unsafe { scheduler.watch(std::ptr::null()) };
}
