//! Lets the threads of one block wait for each other on one OS thread.
//!
//! A block starts as a plain loop over its threads, so a kernel that never waits never sees a fiber.
//! The first thread that does wait becomes the *root*: it stays on its stack, starts the later threads
//! as fibers, and runs them from inside each of its own waits. Fibers therefore never change OS thread.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr;

use corosensei::{Coroutine, CoroutineResult, Yielder};
use hipr_kernels::abi::executor::{self, Call, LaneWord, Purpose, Site, Step};

use crate::checker::Watcher;
use crate::job::Job;
use crate::meeting::{self, Meeting, Seat};
use crate::place::{block, set_thread_rank, thread_rank};
use crate::stacks::Stacks;
use crate::unwind::{abandon, keeping_rank, misuse};

/// What a thread is doing while another runs.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// Ready, but waiting for something that this block may have no part in.
    Spinning,
    AtBarrier(Call),
    AtGridBarrier(Call),
    /// Waiting for these lanes of its wave.
    AtMeeting(Call, u64),
    Done,
}

impl State {
    /// What a thread in this state is doing, as the end of a sentence.
    pub fn describe(self) -> String {
        match self {
            Self::Ready | Self::Spinning => "runs on".into(),
            Self::AtBarrier(call) | Self::AtGridBarrier(call) | Self::AtMeeting(call, _) => call.to_string(),
            Self::Done => "has returned".into(),
        }
    }
}

pub struct Thread {
    pub state: Cell<State>,
    pub seat: Seat,
    fiber: Cell<Option<Box<Coroutine<(), (), ()>>>>,
    yielder: Cell<*const Yielder<(), ()>>,
}

/// The waiting threads of the block that this OS thread is running.
pub struct Scheduler<'a> {
    pub job: &'a Job<'a>,
    pub watcher: Option<RefCell<Watcher<'a>>>,
    words: *const u64,
    threads: OnceCell<Box<[Thread]>>,
    root: Cell<Option<u32>>,
    /// A flag to set when there comes to be a root, or null.
    wait_flag: Cell<*const Cell<bool>>,
    /// The next rank to look at. Each pass over the ranks runs every ready thread once.
    cursor: Cell<u32>,
    stacks: Cell<Stacks>,
    /// How many grid barriers this block has passed.
    pub grid_barriers: Cell<u32>,
    /// The lanes whose values the running thread's next meeting needs, and what it goes there for.
    pub expected: Cell<(u64, Purpose)>,
    closing: Cell<bool>,
}

impl<'a> Scheduler<'a> {
    pub fn new(job: &'a Job<'a>, words: *const u64, watcher: Option<RefCell<Watcher<'a>>>) -> Self {
        Self {
            job,
            watcher,
            words,
            threads: OnceCell::new(),
            root: Cell::new(None),
            wait_flag: Cell::new(ptr::null()),
            cursor: Cell::new(0),
            stacks: Cell::default(),
            grid_barriers: Cell::new(0),
            expected: Cell::new((0, Purpose::of::<()>(Step::Vote))),
            closing: Cell::new(false),
        }
    }

    /// Runs `blocks`, which must not unwind, as this OS thread's scheduler. Then unwinds any thread that a
    /// failure left waiting.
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

    /// Whether the running thread is being unwound. It cannot wait then, since a fiber must not be suspended in that state.
    #[inline(always)]
    pub fn is_unwinding(&self) -> bool {
        self.closing.get() || std::thread::panicking()
    }

    /// Whether a thread of this block has waited, so that the later ones now run as fibers.
    #[inline(always)]
    pub fn has_fibers(&self) -> bool {
        self.root.get().is_some()
    }

    /// Has `flag` set as soon as [`has_fibers`](Self::has_fibers) holds.
    ///
    /// # Safety
    ///
    /// It must be null, or live whenever a thread waits until the next call.
    #[inline(always)]
    pub unsafe fn watch(&self, flag: *const Cell<bool>) {
        self.wait_flag.set(flag);
    }

    /// Runs the fibers to their end, once the root has returned.
    #[inline]
    pub fn finish_block(&self) {
        if self.has_fibers() {
            self.wait(State::Done);
            self.root.set(None);
        }
    }

    /// Lets other threads run until this one can leave `state`.
    pub fn wait(&self, state: State) {
        let rank = thread_rank();
        let root = self.root.get().unwrap_or_else(|| self.become_root(rank));
        let thread = &self.threads()[rank as usize];
        thread.state.set(state);
        if rank == root {
            keeping_rank(|| self.run_others(root));
        } else {
            // SAFETY: this thread is a fiber, whose yielder lives as long as it does.
            unsafe { &*thread.yielder.get() }.suspend(());
        }
    }

    /// Waits for the `members` of this thread's wave, and trades `offer` with them.
    pub fn meet(&self, site: Site, members: u64, offer: LaneWord) -> Meeting<'_> {
        let (threads, rank, width) = (self.threads(), thread_rank() as usize, block().wave_size as usize);
        threads[rank].seat.offer.set(offer);
        let (needed, purpose) = self.expected.get();
        self.expected.set((0, purpose));
        let state = State::AtMeeting(Call { site, purpose }, members);
        self.wait(state);
        let first = rank & !(width - 1);
        let meeting = Meeting::of(&threads[first..threads.len().min(first + width)], rank - first);
        if let Some(lane) = meeting::lanes(needed & !meeting.present).next().filter(|&lane| lane < meeting.wave.len()) {
            threads[rank].state.set(state);
            self.report_divergence((rank, first + lane));
        }
        meeting
    }

    /// Waits for the `members` of this thread's wave, as a barrier.
    pub fn meet_as_barrier(&self, site: Site, members: u64) {
        let is_barrier = &self.threads()[thread_rank() as usize].seat.is_barrier;
        is_barrier.set(true);
        self.meet(site, members, 0);
        is_barrier.set(false);
    }

    /// One of the launch's words, as this block has it.
    ///
    /// # Safety
    ///
    /// It must exist, and hold no padding.
    pub unsafe fn word(&self, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.words.add(index).read() }
    }

    /// Tells the checker of something, if it is on.
    #[inline]
    pub fn tell<R>(&self, news: impl FnOnce(&mut Watcher<'a>) -> R) -> Option<R> {
        self.watcher.as_ref().map(|watcher| news(&mut watcher.borrow_mut()))
    }

    fn threads(&self) -> &[Thread] {
        let idle = |_| Thread {
            state: Cell::new(State::Done),
            fiber: Cell::new(None),
            yielder: Cell::new(ptr::null()),
            seat: Seat::default(),
        };
        self.threads.get_or_init(|| (0..block().size).map(idle).collect())
    }

    fn become_root(&self, rank: u32) -> u32 {
        for thread in &self.threads()[rank as usize..] {
            thread.state.set(State::Ready);
        }
        self.root.set(Some(rank));
        // SAFETY: the promise of `watch`.
        if let Some(flag) = unsafe { self.wait_flag.get().as_ref() } {
            flag.set(true);
        }
        self.cursor.set(rank + 1);
        rank
    }

    /// Returns when the root is ready again, or every thread is done.
    fn run_others(&self, root: u32) {
        let threads = self.threads();
        loop {
            let rank = self.cursor.get();
            let Some(thread) = threads.get(rank as usize) else {
                if !self.end_pass() {
                    return;
                }
                self.cursor.set(root);
                continue;
            };
            self.cursor.set(rank + 1);
            if matches!(thread.state.get(), State::Ready | State::Spinning) {
                if rank == root {
                    return;
                }
                self.resume(rank, thread);
            }
        }
    }

    fn resume(&self, rank: u32, thread: &Thread) {
        set_thread_rank(rank);
        let mut fiber = thread.fiber.take().unwrap_or_else(|| self.start(thread));
        // A panic in the fiber carries on from here, and unwinds the root as well.
        match fiber.resume(()) {
            CoroutineResult::Yield(()) => thread.fiber.set(Some(fiber)),
            CoroutineResult::Return(()) => {
                thread.state.set(State::Done);
                self.with_stacks(|stacks| stacks.put(fiber.into_stack()));
            }
        }
    }

    fn start(&self, thread: &Thread) -> Box<Coroutine<(), (), ()>> {
        let stack = self.with_stacks(Stacks::take);
        let stack = stack.unwrap_or_else(|failure| abandon(Some(failure)));
        let (run, words, slot) = (self.job.program.thread, self.words, thread.yielder.as_ptr());
        // SAFETY: `enter` ends every fiber before the scheduler or the words go, and each rank starts once.
        Box::new(Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| unsafe {
            slot.write(yielder);
            run(words);
        }))
    }

    fn with_stacks<R>(&self, f: impl FnOnce(&mut Stacks) -> R) -> R {
        let mut stacks = self.stacks.take();
        let result = f(&mut stacks);
        self.stacks.set(stacks);
        result
    }

    /// Readies the threads whose wait is over, now that every thread has had its turn. Says whether any
    /// thread is left.
    fn end_pass(&self) -> bool {
        if self.job.has_failed() {
            abandon(None);
        }
        let (threads, width) = (self.threads(), block().wave_size as usize);
        let waves = || threads.chunks(width).zip((0..).step_by(width));
        let hold_full = |wave: &[Thread], first: usize| {
            meeting::hold_full(wave, |present| {
                if wave[present.trailing_zeros() as usize].seat.is_barrier.get() {
                    let ranks = meeting::lanes(present).map(|lane| (first + lane) as u32);
                    self.tell(|watcher| watcher.order.sync_lanes(ranks));
                }
            })
        };
        // A meeting for anyone comes second, so that lanes which a branch delayed can catch up.
        if waves().fold(false, |met, (wave, first)| (hold_full(wave, first) || meeting::hold_open(wave)) | met) {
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
        let agrees = |thread: &Thread| thread.state.get() == state && !matches!(state, State::AtMeeting(..));
        if let Some(absent) = threads.iter().position(|thread| !agrees(thread)) {
            let stalled = waves().find_map(|(wave, first)| {
                meeting::stalled(wave).map(|(waiting, absent)| (first + waiting, first + absent))
            });
            self.report_divergence(stalled.unwrap_or((waiting, absent)));
        }
        if let State::AtGridBarrier(call) = state {
            let now = self.tell(|watcher| watcher.order.now()).unwrap_or(0);
            let latest = self.job.rendezvous.wait(block().index, call, block().count, now);
            let latest = latest.unwrap_or_else(|message| misuse(message));
            self.tell(|watcher| watcher.order.sync_grid(latest));
            self.grid_barriers.set(self.grid_barriers.get().wrapping_add(1));
        } else {
            self.tell(|watcher| watcher.order.sync_block());
        }
        threads.iter().for_each(|thread| thread.state.set(State::Ready));
        true
    }

    #[cold]
    fn report_divergence(&self, (waiting, absent): (usize, usize)) -> ! {
        let [state, other] = [waiting, absent].map(|rank| self.threads()[rank].state.get());
        let what = if let State::AtMeeting(..) = state { "call on a wave or a tile" } else { "barrier" };
        misuse(format!(
            "divergent {what} in block {:?}: thread {waiting} {}, but thread {absent} {}; \
             every thread of a group must reach the same call, on the same group and with the same type",
            block().index,
            state.describe(),
            other.describe(),
        ))
    }
}
