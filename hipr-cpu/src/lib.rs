//! hipr's CPU device: runs a launch's blocks on the host's cores, and checks them for races.
//!
//! Programs depend on `hipr`, whose CPU back end makes a [`Job`] for each launch and spreads its blocks over OS
//! threads. Kernels reach this crate only through the trait `hipr_kernels::abi::executor::Executor`.
//!
//! | Module | What it does |
//! |---|---|
//! | `job`, `block_loop` | Run blocks, each as a plain loop over its threads |
//! | `place` | Sets which block and thread an OS thread is running |
//! | `executor` | Takes a kernel's calls, and passes each to the scheduler or the checker |
//! | `scheduler`, `stacks` | Turn a block's threads into fibers, once one of them has to wait |
//! | `collective` | Shuffles, votes and barriers among the lanes of a wave |
//! | `grid_barrier` | The barrier among the blocks of a cooperative launch |
//! | `checker` | Finds races, with shadow memory and vector clocks |
//! | `unwind`, `crash` | Turn a panic into a [`Failure`]; name a kernel that ends the process |
//!
//! # Example
//!
//! This launch has two blocks of four threads, each of which adds its rank to a sum. The kernel's `Entry` is written by
//! hand here, where `#[kernel]` would usually implement it.
//!
//! ```
//! use std::mem::MaybeUninit;
//! use std::sync::atomic::{AtomicUsize, Ordering};
//!
//! use hipr_cpu::{Job, Program};
//! use hipr_kernels::abi::{Entry, HIDDEN_WORDS, Signature};
//!
//! static SUM: AtomicUsize = AtomicUsize::new(0);
//!
//! struct AddRanks;
//!
//! // SAFETY: `run` reads no words, and the signature has no parameters.
//! unsafe impl Entry for AddRanks {
//!     const SIGNATURE: Signature = Signature {
//!         name: "add_ranks",
//!         block: [4, 1, 1],
//!         min_blocks: 0,
//!         stack: 0,
//!         uninit_shared: false,
//!         fma: false,
//!         parameters: &[],
//!     };
//!
//!     unsafe fn run(_words: *const u64) {
//!         SUM.fetch_add(hipr_kernels::grid_rank(), Ordering::Relaxed);
//!     }
//! }
//!
//! let words = [MaybeUninit::new(0); HIDDEN_WORDS];
//! let job = Job::new(Program::of::<AddRanks>(), &words, [2, 1, 1], 0, 32).checked(true);
//! // SAFETY: the kernel takes no arguments, and each block runs once.
//! unsafe { job.run(0..2) };
//! job.finish().unwrap();
//! assert_eq!(SUM.load(Ordering::Relaxed), 28);
//! ```

mod block_loop;
mod checker;
mod collective;
mod crash;
mod executor;
mod grid_barrier;
mod job;
mod place;
mod program;
mod scheduler;
mod stacks;
mod unwind;

pub use job::{Failure, Job, resident_blocks};
pub use program::Program;
pub use stacks::{RESIDENT_THREADS, free_idle_stacks};
