//! A kernel as native code, in the widest instructions that the processor has.

use std::mem::MaybeUninit;

use hipr_kernels::abi::{Entry, Signature};

use crate::block_loop::run_block;
use crate::scheduler::Scheduler;

/// One instance of a kernel as native code for the host, with its signature. A [`Job`](crate::Job) runs it.
///
/// The [crate's example](crate#example) makes one.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub(crate) signature: &'static Signature,
    /// Returns the code that suits this processor.
    pub(crate) code: fn() -> Code,
}

/// The two ways into a kernel's body.
#[derive(Clone, Copy)]
pub(crate) struct Code {
    /// Runs the body as one thread, given the launch's words. It is [`Entry::run`].
    pub thread: unsafe fn(*const u64),
    /// Runs a whole block with the body inlined. It is [`run_block`] for this kernel.
    pub block: unsafe fn(&mut [MaybeUninit<u64>], &Scheduler<'_>),
}

impl Program {
    /// Returns the native code of the kernel instance `E`, whose [`Entry`] is implemented by `#[kernel]`.
    pub const fn of<E: Entry>() -> Self {
        Self { signature: &E::SIGNATURE, code: code::<E> }
    }
}

/// Returns the code of `E` for this processor.
///
/// Rust builds for x86-64 without AVX2 and FMA by default, where `mul_add` is a call. So each kernel is built a second time with
/// them. A debug build, which is slow anyway, saves that time.
fn code<E: Entry>() -> Code {
    #[cfg(all(
        target_arch = "x86_64",
        not(all(target_feature = "avx2", target_feature = "fma")),
        not(debug_assertions)
    ))]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        unsafe fn thread<E: Entry>(words: *const u64) {
            // SAFETY: this has the requirements of `Entry::run`.
            unsafe { E::run(words) }
        }

        #[target_feature(enable = "avx2,fma")]
        unsafe fn block<E: Entry>(words: &mut [MaybeUninit<u64>], scheduler: &Scheduler<'_>) {
            // SAFETY: this has the requirements of `run_block`.
            unsafe { run_block::<E>(words, scheduler) }
        }

        return Code { thread: thread::<E>, block: block::<E> };
    }
    Code { thread: E::run, block: run_block::<E> }
}
