//! The fast path for a block, on which LLVM can turn the loop over its threads into a vectorised loop over elements.
//!
//! Most launches give each thread exactly one element of each `Disjoint`. For a block in which that holds, the thread's
//! rank in the grid is passed to the body in the first hidden word, which the CPU has no other use for. The second is a
//! flag that says so, and is a constant once the body is inlined. The body's stride loop then folds away.

use std::cell::Cell;
use std::mem::MaybeUninit;

use hipr_kernels::abi::{Entry, HIDDEN_WORDS, Signature, Word};
use hipr_kernels::grid_rank;

use crate::place::set_thread_rank;
use crate::scheduler::Scheduler;

/// The hidden words for the general path: the flag is 0, so the thread strides over the elements of a `Disjoint`.
pub const STRIDING: [MaybeUninit<u64>; HIDDEN_WORDS] = [MaybeUninit::new(0); HIDDEN_WORDS];

/// Returns how many of a grid's `threads`, counted from rank 0, have exactly one element of each `Disjoint`.
///
/// That is the least length of the kernel's `Disjoint`s, or 0 if one of them is longer than the grid, or all the
/// threads if there is none.
///
/// # Safety
///
/// `words` must be valid arguments for `signature`.
pub(crate) unsafe fn threads_with_one_element(
    signature: &Signature,
    words: &[MaybeUninit<u64>],
    threads: usize,
) -> usize {
    let is_length = |&index: &usize| {
        matches!([index - 1, index].map(|it| signature.word(it)), [Word::Exclusive { .. }, Word::Length { .. }])
    };
    // SAFETY: a word that holds a length is initialised.
    let lens = (1..words.len()).filter(is_length).map(|index| unsafe { words[index].assume_init() } as usize);
    lens.map(|len| if len <= threads { len } else { 0 }).min().unwrap_or(threads)
}

/// Runs a block's threads one after another, with the body inlined, until one of them has to wait. The scheduler then
/// runs the rest.
///
/// # Safety
///
/// `words` must be valid arguments for `E`, with the addresses of this block's shared memory. Each thread of the block
/// must have exactly one element of each `Disjoint`, and the block must not have run before.
#[inline(always)]
pub(crate) unsafe fn run_block<E: Entry>(words: &mut [MaybeUninit<u64>], scheduler: &Scheduler<'_>) {
    set_thread_rank(0);
    let first = grid_rank();
    let hidden = words.as_mut_ptr().cast::<u64>();
    // The loop tests a local flag of one byte, and not the scheduler, because LLVM knows that no wider store in the
    // body can alias that local.
    let has_waited = Cell::new(false);
    // SAFETY: the flag is withdrawn below, before it goes out of scope. If a panic skips that, the block has failed and
    // no thread waits again.
    unsafe { scheduler.set_wait_flag(&raw const has_waited) };
    for rank in 0..E::SIGNATURE.block_size() as usize {
        set_thread_rank(rank as u32);
        // SAFETY: the caller ensures that the words are valid, so they start with the hidden ones, and that this thread
        // has exactly one element. The sum is a rank in the grid, which does not overflow. Each thread runs once, since
        // the scheduler runs only the ranks that this loop does not.
        unsafe {
            hidden.write(first.unchecked_add(rank) as u64);
            hidden.add(1).write(1);
            E::run(hidden);
        }
        if has_waited.get() {
            break;
        }
    }
    // SAFETY: a null pointer is always allowed, and means that there is no flag.
    unsafe { scheduler.set_wait_flag(std::ptr::null()) };
}
