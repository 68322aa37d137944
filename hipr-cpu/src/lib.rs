//! hipr's CPU device: runs a launch's blocks on the host's cores, and checks them for races.
//!
//! Programs depend on `hipr`, whose CPU back end makes a [`Job`] for each launch and spreads its blocks over OS threads.
//! Kernels reach this crate only through the trait `hipr_kernels::abi::executor::Executor`.
//!
//! | Module | Job |
//! |---|---|
//! | `job`, `block_loop` | Run blocks, each as a plain loop over its threads |
//! | `executor` | Takes a kernel's calls, and passes each to the scheduler or the checker |
//! | `scheduler`, `stacks` | Turn a block's threads into fibers, once one of them has to wait |
//! | `meeting`, `rendezvous` | Shuffles and votes in a wave; the barrier of a grid |
//! | `checker` | Finds races |
//! | `unwind`, `crash` | Turn a panic into a [`Failure`]; name a kernel that ends the process |

mod block_loop;
mod checker;
mod crash;
mod executor;
mod job;
mod meeting;
mod place;
mod rendezvous;
mod scheduler;
mod stacks;
mod unwind;

pub use job::{Failure, Job, Program, resident_blocks};
pub use stacks::{RESIDENT_THREADS, free_idle_stacks};
