//! Runs the blocks of a launch. The host runtime chooses the OS threads that they run on.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;
use std::thread;

use hipr_kernels::abi::Word;
use hipr_kernels::abi::executor::BlockPlace;

use crate::block_loop::{self, STRIDING};
use crate::checker::{BlockChecker, Checker};
use crate::grid_barrier::GridBarrier;
use crate::place::{block, set_block, set_thread_rank, thread_rank};
use crate::program::{Code, Program};
use crate::scheduler::Scheduler;
use crate::stacks::{self, RESIDENT_THREADS, Reservation};
use crate::{crash, unwind};

/// Why a launch stopped early. [`Job::finish`] returns it.
///
/// ```
/// # use std::mem::MaybeUninit;
/// # use hipr_kernels::abi::{Entry, HIDDEN_WORDS, Signature};
/// use hipr_cpu::{Failure, Job, Program};
///
/// struct Picky;
///
/// // SAFETY: `run` reads no words, and the signature has no parameters.
/// unsafe impl Entry for Picky {
/// #   const SIGNATURE: Signature = Signature {
/// #       name: "picky", block: [4, 1, 1], min_blocks: 0, stack: 0, uninit_shared: false, fma: false, parameters: &[],
/// #   };
///     unsafe fn run(_words: *const u64) {
///         assert_ne!(hipr_kernels::grid_rank(), 2);
///     }
/// }
///
/// let words = [MaybeUninit::new(0); HIDDEN_WORDS];
/// let job = Job::new(Program::of::<Picky>(), &words, [1, 1, 1], 0, 32);
/// // SAFETY: the kernel takes no arguments, and its one block runs once.
/// unsafe { job.run(0..1) };
/// assert!(matches!(job.finish(), Err(Failure::Panic { thread: [2, 0, 0], .. })));
/// ```
#[derive(Clone, Debug)]
pub enum Failure {
    /// A thread of the kernel panicked.
    Panic {
        /// The source file of the panic, or an empty string if it is not known.
        file: String,
        /// The line in that file, or 0 if it is not known.
        line: u32,
        /// The x, y and z of the thread's block in the grid.
        block: [u32; 3],
        /// The x, y and z of the thread in its block.
        thread: [u32; 3],
        /// The panic's message, or an empty string if its payload was not text.
        message: String,
    },
    /// The kernel broke a rule of its groups, as a divergent barrier does, or the checker found a race or a read of
    /// unwritten shared memory.
    Misuse {
        /// What happened, as the user should read it.
        message: String,
    },
    /// The host could not start an OS thread for a block of a cooperative launch.
    NoThread {
        /// The operating system's error number.
        code: i32,
    },
    /// The host had no memory for a thread's stack.
    NoMemory {
        /// The size of the stack that could not be mapped.
        bytes: usize,
    },
}

/// Returns the most blocks of `block_size` threads that [`Job::run_cooperative`] may be given.
///
/// ```
/// let blocks = hipr_cpu::resident_blocks(256);
/// assert!(blocks >= 8);
/// assert!(blocks as usize * 256 <= hipr_cpu::RESIDENT_THREADS);
/// ```
///
/// # Panics
///
/// If `block_size` is 0.
pub fn resident_blocks(block_size: u32) -> u32 {
    // Even a machine with few cores allows several blocks, so that a grid barrier has blocks to wait for. One launch
    // may take at most a third of `RESIDENT_THREADS`, so that a few cooperative launches can run together.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    cores.max(8).min(RESIDENT_THREADS / 3 / block_size as usize) as u32
}

/// One launch of a kernel on the CPU device: its code, its arguments, its grid and its first failure.
///
/// Make it with [`new`](Self::new), run its blocks with [`run`](Self::run) or
/// [`run_cooperative`](Self::run_cooperative), and take the result with [`finish`](Self::finish). Several OS threads
/// may run different blocks of one job at once. The [crate's example](crate#example) shows a whole launch.
pub struct Job<'a> {
    pub(crate) program: Program,
    pub(crate) code: Code,
    /// The launch's arguments, hidden words first, without the addresses of shared memory.
    words: &'a [MaybeUninit<u64>],
    /// The bytes of dynamic shared memory in each block.
    dynamic_shared: usize,
    /// The sizes of the grid, its blocks and their waves. The index and the rank are filled in for each block.
    place: BlockPlace,
    /// The first failure of any block. Once it is set, the other blocks stop.
    failure: OnceLock<Failure>,
    pub(crate) grid_barrier: GridBarrier,
    /// The race checker's state, if this launch is checked.
    checker: Option<Checker>,
}

impl<'a> Job<'a> {
    /// Prepares a launch of `program`, with the checker off. Nothing runs yet.
    ///
    /// `words` holds the arguments, after the hidden words. `blocks` is the size of the grid along x, y and z,
    /// `dynamic_shared` is the bytes of dynamic shared memory in each block, and `wave_size` is the lanes in a wave.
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
            code: (program.code)(),
            words,
            dynamic_shared,
            place,
            failure: OnceLock::new(),
            grid_barrier: GridBarrier::default(),
            checker: None,
        }
    }

    /// Returns this launch with the race checker on or off. A race ends a checked launch with [`Failure::Misuse`].
    #[must_use]
    pub fn checked(self, is_checked: bool) -> Self {
        Self { checker: is_checked.then(Checker::start), ..self }
    }

    /// Runs the blocks whose ranks are in `blocks`, one after another, and returns when they have ended.
    ///
    /// Once any block of the job has failed, no more are started. The call first waits until the process has room for
    /// one block's threads under [`RESIDENT_THREADS`].
    ///
    /// # Safety
    ///
    /// The words given to [`new`](Self::new) must be valid arguments for the program, as its signature describes them.
    /// No block may be run twice, whether by this call or another.
    pub unsafe fn run(&self, blocks: Range<u64>) {
        let _stacks = Reservation::new(self.place.size as usize);
        // SAFETY: the caller ensures that the words are valid arguments, and that these blocks run only here.
        let run = || unsafe { self.run_reserved(blocks.start as usize..blocks.end as usize) };
        // A kernel's own panic is detected with `thread::panicking`, which is true throughout on an OS thread that is
        // unwinding already. In that case the blocks run on a new OS thread.
        if thread::panicking() { thread::scope(|scope| _ = self.spawn(scope, run)) } else { run() }
    }

    /// Runs every block at once, each on an OS thread of its own, so that they can wait at a grid barrier. Returns when
    /// all have ended.
    ///
    /// # Safety
    ///
    /// The words given to [`new`](Self::new) must be valid arguments for the program, and no other call may run a block
    /// of this job. The grid must have at most [`resident_blocks`] blocks.
    pub unsafe fn run_cooperative(&self) {
        let _stacks = Reservation::new(self.place.count * self.place.size as usize);
        thread::scope(|scope| {
            for block in 0..self.place.count {
                let leave = move || self.grid_barrier.leave(self.index_of(block));
                let run = move || {
                    // SAFETY: the caller ensures that the words are valid arguments, and the loop starts each block
                    // once.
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

    /// Starts an OS thread that runs `blocks`, and returns whether it started. If it did not, the launch fails.
    fn spawn<'scope>(&self, scope: &'scope thread::Scope<'scope, '_>, blocks: impl FnOnce() + Send + 'scope) -> bool {
        let started = thread::Builder::new().name("hipr block".to_string()).spawn_scoped(scope, blocks);
        let fail = |error: std::io::Error| self.fail(Failure::NoThread { code: error.raw_os_error().unwrap_or(0) });
        started.map_err(fail).is_ok()
    }

    /// Ends the launch, and returns its result.
    ///
    /// # Errors
    ///
    /// The first [`Failure`] of any block that was run.
    pub fn finish(self) -> Result<(), Failure> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Records `failure`, unless the launch has failed already.
    fn fail(&self, failure: Failure) {
        self.failure.get_or_init(|| failure);
    }

    /// Returns the x, y and z of the block with this rank.
    #[inline]
    pub(crate) fn index_of(&self, rank: usize) -> [u32; 3] {
        let [width, height, _] = self.place.grid_dim.map(|side| side as usize);
        let index =
            if rank < width { [rank, 0, 0] } else { [rank % width, rank / width % height, rank / width / height] };
        index.map(|along| along as u32)
    }

    /// Runs a block's threads one after another, until one has to wait and the scheduler takes over the rest.
    ///
    /// This is the general path, on which each thread strides over the elements of a `Disjoint`. [`block_loop`] is the
    /// fast one.
    ///
    /// # Safety
    ///
    /// `words` must be valid arguments for the program, with the addresses of this block's shared memory and with
    /// [`STRIDING`] as the hidden words. The current block must not have run before.
    unsafe fn run_striding_block(&self, words: &[MaybeUninit<u64>], scheduler: &Scheduler<'_>) {
        for rank in (0..self.place.size).take_while(|_| !scheduler.has_fibers()) {
            set_thread_rank(rank);
            // SAFETY: the caller ensures that the words are valid, and the scheduler runs only the ranks that this loop
            // does not reach.
            unsafe { (self.code.thread)(words.as_ptr().cast()) };
        }
    }

    /// Runs `blocks` on a stack from the pool, so that a kernel's thread has the same room on every OS thread. The
    /// caller holds a [`Reservation`] for their threads.
    ///
    /// # Safety
    ///
    /// The job's words must be valid arguments for the program, and these blocks must run nowhere else.
    unsafe fn run_reserved(&self, blocks: Range<usize>) {
        // SAFETY: the caller ensures that the words are valid arguments, and that these blocks run only here.
        let run = || unsafe { self.run_here(blocks) };
        if let Err(failure) = stacks::on_own_stack(|| crash::as_kernel(self.program.signature.name, run)) {
            self.fail(failure);
        }
    }

    /// Runs `blocks` on the current stack, with one scheduler and one shared memory for them all, and records a
    /// failure.
    ///
    /// # Safety
    ///
    /// The job's words must be valid arguments for the program, and these blocks must run nowhere else.
    unsafe fn run_here(&self, blocks: Range<usize>) {
        // Another kernel may be in progress further up this OS thread, if it called host code that launches or that
        // lets rayon steal work. Its block and its thread's rank are restored at the end.
        let outer_block = block();
        let outer_rank = thread_rank();
        let memory = BlockMemory::new(self);
        let Range { start, end } = memory.bytes.as_ptr_range();
        let block_checker = self.checker.as_ref().map(|checker| BlockChecker::new(checker, start.addr()..end.addr()));
        let scheduler = Scheduler::new(self, memory.words.as_ptr().cast(), block_checker);
        let mut own_words = memory.words.clone();
        let size = self.place.size as usize;
        // SAFETY: the caller ensures that the words are valid arguments for this signature.
        let one_element_threads = unsafe {
            block_loop::threads_with_one_element(self.program.signature, self.words, self.place.count * size)
        };
        let failure = scheduler.enter(|| {
            unwind::catch(|| {
                for rank in blocks.take_while(|_| !self.has_failed()) {
                    set_block(BlockPlace { index: self.index_of(rank), rank, ..self.place });
                    scheduler.with_checker(BlockChecker::start_block);
                    memory.start_block();
                    // SAFETY: the words are the caller's valid arguments, with the addresses of this OS thread's shared
                    // memory filled in, and the loop runs each block once. The inlined loop runs only a block in which
                    // every thread has exactly one element of each `Disjoint`.
                    unsafe {
                        if (rank + 1) * size <= one_element_threads {
                            (self.code.block)(&mut own_words, &scheduler);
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

/// The shared memory of the blocks that one OS thread runs, and a copy of the launch's words that points into it.
struct BlockMemory {
    words: Vec<MaybeUninit<u64>>,
    bytes: Vec<Cell<u8>>,
    /// The value of every byte when a block starts.
    fill: u8,
}

impl BlockMemory {
    /// The fill for a kernel marked `uninit_shared`. It is not zero, so that such a kernel which relies on zeros fails
    /// here as it would on a GPU.
    const UNINIT: u8 = 0xcd;

    /// Allocates the shared memory that `job`'s signature asks for, and puts each part's address in its word.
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
        let mut words = job.words.to_vec();
        let mut dynamic = None;
        words[..STRIDING.len()].copy_from_slice(&STRIDING);
        for (word, kind) in words.iter_mut().zip(kinds()) {
            let address = match kind {
                Word::Shared { bytes, align } => take(bytes as usize, align),
                Word::SharedOffset { align } => {
                    // SAFETY: a `SharedOffset` word is initialised, since the host passes an offset in it.
                    *dynamic.get_or_insert_with(|| take(job.dynamic_shared, align)) + unsafe { word.assume_init() }
                }
                _ => continue,
            };
            word.write(address);
        }
        Self { words, bytes, fill: if job.program.signature.uninit_shared { Self::UNINIT } else { 0 } }
    }

    /// Resets the shared memory for the next block.
    #[inline]
    fn start_block(&self) {
        self.bytes.iter().for_each(|byte| byte.set(self.fill));
    }
}

#[cfg(test)]
mod tests {
    use hipr_kernels::abi::{Entry, Signature};
    use std::cell::RefCell;

    use hipr_kernels::abi::HIDDEN_WORDS;
    use hipr_kernels::{Group, grid_rank, this_block};

    use super::*;

    thread_local! {
        static BODY: Cell<fn()> = const { Cell::new(|| ()) };
        /// For each [`Witness`], the grid rank that it was made with and the one that its destructor saw.
        static RANKS: RefCell<Vec<(usize, usize)>> = const { RefCell::new(Vec::new()) };
    }

    /// Records in `RANKS` which thread its destructor ran as.
    struct Witness(usize);

    impl Drop for Witness {
        fn drop(&mut self) {
            RANKS.with_borrow_mut(|ranks| ranks.push((self.0, grid_rank())));
        }
    }

    /// A kernel of four threads a block, whose body is the function in `BODY`.
    struct Probe;

    // SAFETY: `run` reads no words, and the signature has no parameters.
    unsafe impl Entry for Probe {
        const SIGNATURE: Signature = Signature {
            name: "probe",
            block: [4, 1, 1],
            min_blocks: 0,
            stack: 0,
            uninit_shared: false,
            fma: false,
            parameters: &[],
        };

        unsafe fn run(_: *const u64) {
            BODY.get()();
        }
    }

    /// Runs `body` as the second of two blocks.
    fn launch(body: fn()) -> Result<(), Failure> {
        let outer = BODY.replace(body);
        let words = [MaybeUninit::new(0); HIDDEN_WORDS];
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
