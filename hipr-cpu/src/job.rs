//! Runs the blocks of a launch. The host runtime decides on which OS threads.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;
use std::thread;

use hipr_kernels::abi::executor::BlockPlace;
use hipr_kernels::abi::{Entry, Signature, Word};

use crate::block_loop::{self, STRIDING};
use crate::checker::{Checker, Watcher};
use crate::place::{block, set_block, set_thread_rank, thread_rank};
use crate::rendezvous::Rendezvous;
use crate::scheduler::Scheduler;
use crate::stacks::{self, RESIDENT_THREADS, Reservation};
use crate::{crash, unwind};

/// A kernel as native code.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub(crate) signature: &'static Signature,
    pub(crate) thread: unsafe fn(*const u64),
    block: unsafe fn(&mut [MaybeUninit<u64>], &Scheduler<'_>),
}

impl Program {
    /// The native code of `E`.
    pub const fn of<E: Entry>() -> Self {
        Self { signature: &E::SIGNATURE, thread: E::run, block: block_loop::run_block::<E> }
    }
}

/// Why a launch stopped.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are those of the runtime's errors")]
pub enum Failure {
    /// A thread panicked.
    Panic { file: String, line: u32, block: [u32; 3], thread: [u32; 3], message: String },
    /// The kernel broke a rule of its groups, or the checker found a race.
    Misuse { message: String },
    /// The host had no room for a thread's stack.
    NoMemory { bytes: usize },
}

/// The most blocks of `block_size` threads in a cooperative launch.
pub fn resident_blocks(block_size: u32) -> u32 {
    // Several even on a small machine, so that a grid barrier has something to do. A third of the
    // process's threads at most, so that a few such launches can run together.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    cores.max(8).min(RESIDENT_THREADS / 3 / block_size as usize) as u32
}

/// One launch.
pub struct Job<'a> {
    pub(crate) program: Program,
    words: &'a [MaybeUninit<u64>],
    dynamic_shared: usize,
    place: BlockPlace,
    failure: OnceLock<Failure>,
    pub(crate) rendezvous: Rendezvous,
    checker: Option<Checker>,
}

impl<'a> Job<'a> {
    /// A launch of `blocks` with the arguments in `words`.
    pub fn new(
        program: Program,
        words: &'a [MaybeUninit<u64>],
        blocks: [u32; 3],
        dynamic_shared: usize,
        wave_size: u32,
    ) -> Self {
        let place = BlockPlace {
            dim: program.signature.block,
            size: program.signature.block_size(),
            grid_dim: blocks,
            count: blocks.iter().map(|&side| side as usize).product(),
            wave_size,
            ..BlockPlace::ALONE
        };
        Self {
            program,
            words,
            dynamic_shared,
            place,
            failure: OnceLock::new(),
            rendezvous: Rendezvous::default(),
            checker: None,
        }
    }

    /// The same launch, with the checker on or off.
    #[must_use]
    pub fn checked(self, is_checked: bool) -> Self {
        Self { checker: is_checked.then(Checker::start), ..self }
    }

    /// Runs the blocks with these ranks, one after another.
    ///
    /// # Safety
    ///
    /// The words must be arguments for the program, and no block may be run twice.
    pub unsafe fn run(&self, blocks: Range<u64>) {
        let _stacks = Reservation::new(self.place.size as usize);
        // SAFETY: the caller's promise.
        let run = || unsafe { self.run_reserved(blocks.start as usize..blocks.end as usize) };
        // On an OS thread that is unwinding already, a kernel could not tell that it had panicked itself.
        if thread::panicking() { thread::scope(|scope| _ = self.spawn(scope, run)) } else { run() }
    }

    /// Runs every block at once, each on an OS thread of its own.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run). There must be at most [`resident_blocks`].
    pub unsafe fn run_cooperative(&self) {
        let _stacks = Reservation::new(self.place.count * self.place.size as usize);
        thread::scope(|scope| {
            for block in 0..self.place.count {
                let leave = move || self.rendezvous.leave(self.index_of(block));
                let run = move || {
                    // SAFETY: the caller's promise.
                    unsafe { self.run_reserved(block..block + 1) };
                    leave();
                };
                if !self.spawn(scope, run) {
                    leave();
                    break;
                }
            }
        });
    }

    /// Starts an OS thread for some blocks and says so, or else fails the launch.
    fn spawn<'scope>(&self, scope: &'scope thread::Scope<'scope, '_>, blocks: impl FnOnce() + Send + 'scope) -> bool {
        let started = thread::Builder::new().name("hipr block".to_string()).spawn_scoped(scope, blocks);
        let fail = |error| self.fail(Failure::Misuse { message: format!("no OS thread for a block: {error}") });
        started.map_err(fail).is_ok()
    }

    /// The first failure of any block.
    ///
    /// # Errors
    ///
    /// That failure.
    pub fn finish(self) -> Result<(), Failure> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    fn fail(&self, failure: Failure) {
        self.failure.get_or_init(|| failure);
    }

    /// The x, y and z of the block with this rank.
    #[inline]
    pub(crate) fn index_of(&self, rank: usize) -> [u32; 3] {
        let [width, height, _] = self.place.grid_dim.map(|side| side as usize);
        let index =
            if rank < width { [rank, 0, 0] } else { [rank % width, rank / width % height, rank / width / height] };
        index.map(|along| along as u32)
    }

    /// Runs a block's threads one after another, until one has to wait and the scheduler takes over the rest.
    unsafe fn run_striding_block(&self, words: &[MaybeUninit<u64>], scheduler: &Scheduler<'_>) {
        for rank in (0..self.place.size).take_while(|_| !scheduler.has_fibers()) {
            set_thread_rank(rank);
            // SAFETY: the caller has the words.
            unsafe { (self.program.thread)(words.as_ptr().cast()) };
        }
    }

    /// Runs some blocks on a stack of the pool's, so that every thread has the same room whichever OS thread this is.
    unsafe fn run_reserved(&self, blocks: Range<usize>) {
        // SAFETY: the caller's promise.
        let run = || unsafe { self.run_here(blocks) };
        if let Err(failure) = stacks::on_own_stack(|| crash::as_kernel(self.program.signature.name, run)) {
            self.fail(failure);
        }
    }

    unsafe fn run_here(&self, blocks: Range<usize>) {
        // A kernel may be waiting below this frame, if it called host code that launches or that lets rayon steal.
        let (outer_block, outer_rank) = (block(), thread_rank());
        let memory = BlockMemory::new(self);
        let Range { start, end } = memory.bytes.as_ptr_range();
        let watcher = self.checker.as_ref().map(|checker| Watcher::new(checker, start.addr()..end.addr()));
        let scheduler = Scheduler::new(self, memory.words.as_ptr().cast(), watcher);
        let (mut own_words, size) = (memory.words.clone(), self.place.size as usize);
        // SAFETY: the caller's promise.
        let single = unsafe {
            block_loop::threads_with_one_element(self.program.signature, self.words, self.place.count * size)
        };
        let failure = scheduler.enter(|| {
            unwind::catch(|| {
                for rank in blocks.take_while(|_| !self.has_failed()) {
                    set_block(BlockPlace { index: self.index_of(rank), rank, ..self.place });
                    scheduler.tell(Watcher::start_block);
                    memory.start_block();
                    // SAFETY: the caller's promise, with this OS thread's shared memory put in the words.
                    unsafe {
                        if (rank + 1) * size <= single {
                            (self.program.block)(&mut own_words, &scheduler);
                        } else {
                            self.run_striding_block(&memory.words, &scheduler);
                        }
                    }
                    scheduler.finish_block();
                }
            })
        });
        if let Some(failure) = failure {
            self.fail(failure);
        }
        set_block(outer_block);
        set_thread_rank(outer_rank);
    }
}

/// One OS thread's shared memory, and the launch's words with its addresses filled in.
struct BlockMemory {
    words: Vec<MaybeUninit<u64>>,
    bytes: Vec<Cell<u8>>,
    /// What each block finds there.
    fill: u8,
}

impl BlockMemory {
    /// Not zero, so that a kernel marked `uninit_shared` that counts on zeros fails here as it would on a GPU.
    const UNINIT: u8 = 0xcd;

    fn new(job: &Job<'_>) -> Self {
        let kinds = || (0..job.words.len()).map(|index| job.program.signature.word(index));
        let room = |word| match word {
            Word::Shared { bytes, align } => (bytes + align) as usize,
            Word::SharedOffset { align } => align as usize,
            _ => 0,
        };
        let bytes = vec![Cell::new(0); job.dynamic_shared + kinds().map(room).sum::<usize>()];
        let mut next = bytes.as_ptr().expose_provenance();
        let mut take = |bytes: usize, align: u32| {
            let start = next.next_multiple_of(align as usize);
            next = start + bytes;
            start as u64
        };
        let (mut words, mut dynamic) = (job.words.to_vec(), None);
        words[..STRIDING.len()].copy_from_slice(&STRIDING);
        for (word, kind) in words.iter_mut().zip(kinds()) {
            let address = match kind {
                Word::Shared { bytes, align } => take(bytes as usize, align),
                Word::SharedOffset { align } => {
                    // SAFETY: the host passes an offset in such a word.
                    *dynamic.get_or_insert_with(|| take(job.dynamic_shared, align)) + unsafe { word.assume_init() }
                }
                _ => continue,
            };
            word.write(address);
        }
        Self { words, bytes, fill: if job.program.signature.uninit_shared { Self::UNINIT } else { 0 } }
    }

    #[inline]
    fn start_block(&self) {
        self.bytes.iter().for_each(|byte| byte.set(self.fill));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use hipr_kernels::abi::HIDDEN_WORDS;
    use hipr_kernels::{Group, grid_rank, this_block};

    use super::*;

    thread_local! {
        static BODY: Cell<fn()> = const { Cell::new(|| ()) };
        /// The rank that each [`Witness`] was made with, and the one that its destructor saw.
        static RANKS: RefCell<Vec<(usize, usize)>> = const { RefCell::new(Vec::new()) };
    }

    struct Witness(usize);

    impl Drop for Witness {
        fn drop(&mut self) {
            RANKS.with_borrow_mut(|ranks| ranks.push((self.0, grid_rank())));
        }
    }

    struct Probe;

    // SAFETY: it reads no words.
    unsafe impl Entry for Probe {
        const SIGNATURE: Signature = Signature {
            name: "probe",
            block: [4, 1, 1],
            min_blocks: 0,
            stack: 0,
            uninit_shared: false,
            parameters: &[],
        };

        unsafe fn run(_: *const u64) {
            BODY.get()();
        }
    }

    /// Runs `body` as the second of two blocks.
    fn launch(body: fn()) -> Result<(), Failure> {
        let (outer, words) = (BODY.replace(body), [MaybeUninit::new(0); HIDDEN_WORDS]);
        let job = Job::new(Program::of::<Probe>(), &words, [2, 1, 1], 0, 32);
        // SAFETY: the kernel takes no arguments, and the block runs once.
        unsafe { job.run(1..2) };
        BODY.set(outer);
        job.finish()
    }

    fn assert_ranks_were_kept() {
        let mut ranks = RANKS.take();
        ranks.sort_unstable();
        assert_eq!(ranks, [4, 5, 6, 7].map(|rank| (rank, rank)));
    }

    #[test]
    fn threads_that_a_panic_unwinds_keep_their_ranks() {
        let outcome = launch(|| {
            let _witness = Witness(grid_rank());
            this_block().sync();
            assert_ne!(this_block().rank(), 2);
            this_block().sync();
        });
        assert!(matches!(outcome, Err(Failure::Panic { thread: [2, 0, 0], .. })), "{outcome:?}");
        assert_ranks_were_kept();
    }

    #[test]
    fn a_thread_keeps_its_rank_across_a_launch_of_its_own() {
        let outcome = launch(|| {
            let _witness = Witness(grid_rank());
            launch(|| ()).unwrap();
        });
        outcome.unwrap();
        assert_ranks_were_kept();
    }
}
