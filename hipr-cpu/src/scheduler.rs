//! Lets the threads of one block wait for each other on one OS thread.
//!
//! A block starts as a plain loop over its threads, so a kernel that never waits never uses a fiber. The first thread
//! that does wait becomes the *dispatcher*: it stays on its stack, starts the later threads as fibers, and runs them
//! from inside each of its own waits. Fibers therefore never change OS thread.
//!
//! Scheduling is round robin. In one *pass*, every ready thread runs until it waits or returns. At the end of a pass,
//! the scheduler completes the collectives or the barrier that threads wait at, or reports that they have diverged.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr;

use corosensei::{Coroutine, CoroutineResult, Yielder};
use hipr_kernels::abi::executor::{self, Call, LaneWord, Purpose, Site, Step};

use crate::checker::BlockChecker;
use crate::collective::{self, Collective, LaneSlot};
use crate::job::Job;
use crate::place::{block, set_thread_rank, thread_rank};
use crate::stacks::Stacks;
use crate::unwind::{abandon, keeping_rank, misuse};

/// What a thread of the block is doing while another one runs.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// Ready to run, but in a spin loop, waiting for something that may come from outside this block.
    Spinning,
    /// Waiting at a barrier of the block.
    AtBarrier(Call),
    /// Waiting at a barrier of the grid.
    AtGridBarrier(Call),
    /// Waiting at a wave collective, for the lanes in this mask.
    AtCollective(Call, u64),
    /// Returned from the kernel.
    Done,
}

impl State {
    /// Returns what a thread in this state is doing, in words that follow "thread 3" in an error message.
    pub fn describe(self) -> String {
        match self {
            Self::Ready | Self::Spinning => "runs on".into(),
            Self::AtBarrier(call) | Self::AtGridBarrier(call) | Self::AtCollective(call, _) => call.to_string(),
            Self::Done => "has returned".into(),
        }
    }
}

/// The scheduler's record of one thread of the block.
pub struct Thread {
    pub state: Cell<State>,
    pub slot: LaneSlot,
    /// The thread's fiber while it is suspended. The dispatcher has none.
    fiber: Cell<Option<Box<Coroutine<(), (), ()>>>>,
    /// The handle through which the thread's fiber suspends itself. It is set when the fiber starts.
    yielder: Cell<*const Yielder<(), ()>>,
}

/// Schedules the threads of the block that this OS thread is running. One scheduler serves many blocks in turn.
pub struct Scheduler<'a> {
    pub job: &'a Job<'a>,
    /// The race checker's state for the running block, if the launch is checked.
    pub block_checker: Option<RefCell<BlockChecker<'a>>>,
    /// The launch's words, with the addresses of this OS thread's shared memory.
    words: *const u64,
    /// A record for each rank in the block. They are made when a thread first waits.
    threads: OnceCell<Box<[Thread]>>,
    /// The rank of the thread that runs the fibers, once a thread of the running block has waited.
    dispatcher: Cell<Option<u32>>,
    /// A flag to set when a thread becomes the dispatcher, or null. See [`Self::set_wait_flag`].
    wait_flag: Cell<*const Cell<bool>>,
    /// The next rank to look at in the current pass.
    cursor: Cell<u32>,
    /// The stacks of fibers that have ended, for later fibers to use.
    stacks: Cell<Stacks>,
    /// How many grid barriers this block has passed.
    pub grid_barriers: Cell<u32>,
    /// The lanes whose values the running thread's next collective needs, and the purpose of that collective.
    pub expected: Cell<(u64, Purpose)>,
    /// Whether [`Self::enter`] is dropping the fibers that a failure left suspended, which unwinds them.
    closing: Cell<bool>,
}

impl<'a> Scheduler<'a> {
    pub fn new(job: &'a Job<'a>, words: *const u64, block_checker: Option<RefCell<BlockChecker<'a>>>) -> Self {
        Self {
            job,
            block_checker,
            words,
            threads: OnceCell::new(),
            dispatcher: Cell::new(None),
            wait_flag: Cell::new(ptr::null()),
            cursor: Cell::new(0),
            stacks: Cell::default(),
            grid_barriers: Cell::new(0),
            expected: Cell::new((0, Purpose::of::<()>(Step::Vote))),
            closing: Cell::new(false),
        }
    }

    /// Calls `blocks`, which must not unwind, with this scheduler as the OS thread's executor. Then unwinds any fiber
    /// that a failure left suspended.
    pub fn enter<R>(&self, blocks: impl FnOnce() -> R) -> R {
        let run_and_close = || {
            let result = blocks();
            self.closing.set(true);
            for (thread, rank) in self.threads.get().into_iter().flatten().zip(0..) {
                set_thread_rank(rank);
                drop(thread.fiber.take());
            }
            result
        };
        // SAFETY: `blocks` does not unwind, and every fiber is dropped after it.
        unsafe { executor::run_with(self, run_and_close) }
    }

    /// Whether the running thread is being unwound. Such a thread cannot wait, since a fiber must not be suspended
    /// while it unwinds.
    #[inline(always)]
    pub fn is_unwinding(&self) -> bool {
        self.closing.get() || std::thread::panicking()
    }

    /// Whether a thread of this block has waited, so that the later ones now run as fibers.
    #[inline(always)]
    pub fn has_fibers(&self) -> bool {
        self.dispatcher.get().is_some()
    }

    /// Registers `flag`, which is set to true as soon as [`has_fibers`](Self::has_fibers) holds. It replaces any
    /// earlier flag.
    ///
    /// # Safety
    ///
    /// `flag` must be null, or else point to a live `Cell` whenever a thread waits, until the next call of this method.
    #[inline(always)]
    pub unsafe fn set_wait_flag(&self, flag: *const Cell<bool>) {
        self.wait_flag.set(flag);
    }

    /// Runs the block's fibers to their end, if it has any. It is called once the dispatcher has returned from the
    /// kernel.
    #[inline]
    pub fn finish_block(&self) {
        if self.has_fibers() {
            self.wait(State::Done);
            self.dispatcher.set(None);
        }
    }

    /// Puts the running thread in `state`, and runs the block's other threads until this one can go on.
    pub fn wait(&self, state: State) {
        let rank = thread_rank();
        let dispatcher = self.dispatcher.get().unwrap_or_else(|| self.become_dispatcher(rank));
        let thread = &self.threads()[rank as usize];
        thread.state.set(state);
        if rank == dispatcher {
            keeping_rank(|| self.run_others(dispatcher));
        } else {
            // SAFETY: every running thread but the dispatcher is a fiber, which stored its yielder when it started. The
            // yielder lives as long as the fiber.
            unsafe { &*thread.yielder.get() }.suspend(());
        }
    }

    /// Takes part in a wave collective: waits for the lanes in `members`, gives them `input`, and returns the result.
    ///
    /// The block fails with a report of divergence if a lane whose value is [needed](Self::expected) did not take part.
    pub fn wave_collective(&self, site: Site, members: u64, input: LaneWord) -> Collective<'_> {
        let threads = self.threads();
        let rank = thread_rank() as usize;
        let width = block().wave_size as usize;
        threads[rank].slot.input.set(input);
        let (needed, purpose) = self.expected.get();
        self.expected.set((0, purpose));
        let state = State::AtCollective(Call { site, purpose }, members);
        self.wait(state);
        let first = rank & !(width - 1);
        let collective = Collective::of(&threads[first..threads.len().min(first + width)], rank - first);
        if let Some(lane) =
            collective::lanes(needed & !collective.present).next().filter(|&lane| lane < collective.wave.len())
        {
            threads[rank].state.set(state);
            self.report_divergence((rank, first + lane));
        }
        collective
    }

    /// Waits for the `members` of this thread's wave, in a collective that the checker treats as a barrier.
    pub fn wave_barrier(&self, site: Site, members: u64) {
        let is_barrier = &self.threads()[thread_rank() as usize].slot.is_barrier;
        is_barrier.set(true);
        self.wave_collective(site, members, 0);
        is_barrier.set(false);
    }

    /// Returns the launch's word at `index`, with the addresses of this block's shared memory filled in.
    ///
    /// # Safety
    ///
    /// `index` must be less than the number of words, and all 8 bytes of that word must be initialised: it may hold no
    /// padding.
    pub unsafe fn word(&self, index: usize) -> u64 {
        // SAFETY: the words outlive the scheduler, and the caller ensures that this one exists and is initialised.
        unsafe { self.words.add(index).read() }
    }

    /// Calls `f` with the race checker's state for the running block. Returns `None` if the launch is not checked.
    #[inline]
    pub fn with_checker<R>(&self, f: impl FnOnce(&mut BlockChecker<'a>) -> R) -> Option<R> {
        self.block_checker.as_ref().map(|block_checker| f(&mut block_checker.borrow_mut()))
    }

    fn threads(&self) -> &[Thread] {
        let idle = |_| Thread {
            state: Cell::new(State::Done),
            fiber: Cell::new(None),
            yielder: Cell::new(ptr::null()),
            slot: LaneSlot::default(),
        };
        self.threads.get_or_init(|| (0..block().size).map(idle).collect())
    }

    /// Makes the thread at `rank` the dispatcher, and the later threads ready to start. The earlier ones have returned.
    fn become_dispatcher(&self, rank: u32) -> u32 {
        for thread in &self.threads()[rank as usize..] {
            thread.state.set(State::Ready);
        }
        self.dispatcher.set(Some(rank));
        // SAFETY: a thread is waiting, so the caller of `set_wait_flag` ensures that the pointer is null or live.
        if let Some(flag) = unsafe { self.wait_flag.get().as_ref() } {
            flag.set(true);
        }
        self.cursor.set(rank + 1);
        rank
    }

    /// Runs the fibers, pass after pass, until the dispatcher's turn comes and it is ready, or every thread is done.
    fn run_others(&self, dispatcher: u32) {
        let threads = self.threads();
        loop {
            let rank = self.cursor.get();
            let Some(thread) = threads.get(rank as usize) else {
                if !self.end_pass() {
                    return;
                }
                self.cursor.set(dispatcher);
                continue;
            };
            self.cursor.set(rank + 1);
            if matches!(thread.state.get(), State::Ready | State::Spinning) {
                if rank == dispatcher {
                    return;
                }
                self.resume(rank, thread);
            }
        }
    }

    /// Runs the fiber of the thread at `rank` until it waits or returns. The fiber is made on the first call.
    fn resume(&self, rank: u32, thread: &Thread) {
        set_thread_rank(rank);
        let mut fiber = thread.fiber.take().unwrap_or_else(|| self.start(thread));
        // A panic in the fiber propagates from this call, and unwinds the dispatcher as well.
        match fiber.resume(()) {
            CoroutineResult::Yield(()) => thread.fiber.set(Some(fiber)),
            CoroutineResult::Return(()) => {
                thread.state.set(State::Done);
                self.with_stacks(|stacks| stacks.put(fiber.into_stack()));
            }
        }
    }

    /// Makes the fiber for `thread`. The block fails if there is no memory for its stack.
    fn start(&self, thread: &Thread) -> Box<Coroutine<(), (), ()>> {
        let stack = self.with_stacks(Stacks::take);
        let stack = stack.unwrap_or_else(|failure| abandon(Some(failure)));
        let run = self.job.code.thread;
        let words = self.words;
        let yielder_place = thread.yielder.as_ptr();
        // SAFETY: `enter` ends every fiber before the scheduler or the words are dropped, so both pointers stay valid.
        // Each rank starts once, as `Entry::run` requires.
        Box::new(Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| unsafe {
            yielder_place.write(yielder);
            run(words);
        }))
    }

    fn with_stacks<R>(&self, f: impl FnOnce(&mut Stacks) -> R) -> R {
        let mut stacks = self.stacks.take();
        let result = f(&mut stacks);
        self.stacks.set(stacks);
        result
    }

    /// Ends a pass, in which every thread has had its turn: makes ready the threads whose wait is over. Returns whether
    /// any thread has yet to return.
    ///
    /// Wave collectives go first, then threads that spin. If there are neither, all the threads must be at one barrier,
    /// or else the block fails with a report of divergence. The block is also abandoned here if another has failed.
    fn end_pass(&self) -> bool {
        if self.job.has_failed() {
            abandon(None);
        }
        let threads = self.threads();
        let width = block().wave_size as usize;
        let waves = || threads.chunks(width).zip((0..).step_by(width));
        let complete_arrived = |wave: &[Thread], first: usize| {
            collective::complete_arrived(wave, |present| {
                if wave[present.trailing_zeros() as usize].slot.is_barrier.get() {
                    let ranks = collective::lanes(present).map(|lane| (first + lane) as u32);
                    self.with_checker(|block_checker| block_checker.order.sync_lanes(ranks));
                }
            })
        };
        // A collective for `ANYONE` is completed only in a wave that can complete no other, so that lanes which a
        // branch delayed can catch up.
        if waves().fold(false, |any_completed, (wave, first)| {
            (complete_arrived(wave, first) || collective::complete_for_anyone(wave)) | any_completed
        }) {
            return true;
        }
        if threads.iter().any(|thread| thread.state.get() == State::Spinning) {
            std::thread::yield_now();
            return true;
        }
        let Some(waiting) = threads.iter().position(|thread| thread.state.get() != State::Done) else {
            return false;
        };
        let state = threads[waiting].state.get();
        let agrees = |thread: &Thread| thread.state.get() == state && !matches!(state, State::AtCollective(..));
        if let Some(absent) = threads.iter().position(|thread| !agrees(thread)) {
            let stalled = waves().find_map(|(wave, first)| {
                collective::stalled(wave).map(|(waiting, absent)| (first + waiting, first + absent))
            });
            self.report_divergence(stalled.unwrap_or((waiting, absent)));
        }
        if let State::AtGridBarrier(call) = state {
            let now = self.with_checker(|block_checker| block_checker.order.now()).unwrap_or(0);
            let latest = self.job.grid_barrier.wait(block().index, call, block().count, now);
            let latest = latest.unwrap_or_else(|message| misuse(message));
            self.with_checker(|block_checker| block_checker.order.sync_grid(latest));
            self.grid_barriers.set(self.grid_barriers.get().wrapping_add(1));
        } else {
            self.with_checker(|block_checker| block_checker.order.sync_block());
        }
        threads.iter().for_each(|thread| thread.state.set(State::Ready));
        true
    }

    /// Fails the block, because the thread at rank `waiting` waits for the thread at rank `absent`, which will not
    /// arrive.
    #[cold]
    fn report_divergence(&self, (waiting, absent): (usize, usize)) -> ! {
        let [state, other] = [waiting, absent].map(|rank| self.threads()[rank].state.get());
        let what = if let State::AtCollective(..) = state { "call on a wave or a tile" } else { "barrier" };
        misuse(format!(
            "divergent {what} in block {:?}: thread {waiting} {}, but thread {absent} {}; \
             every thread of a group must reach the same call, on the same group and with the same type",
            block().index,
            state.describe(),
            other.describe(),
        ))
    }
}
