//! Lets the threads of one block wait for each other on one OS thread.
//!
//! A block starts as a plain loop over its threads, so a kernel that never waits never sees a fiber.
//! The first thread that does wait becomes the *root*: it stays on the OS stack, starts the later threads
//! as fibers, and runs them from inside each of its own waits. Fibers therefore never change OS thread.

use core::cell::{Cell, OnceCell};
use core::panic::Location;
use core::ptr;
use std::boxed::Box;
use std::format;
use std::string::String;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::executor::{Failure, Job};
use super::index::THREAD_RANK;
use super::stacks::Stacks;
use super::unwind::abandon;
use super::{block_index, block_size, thread_rank, wave_size};

/// The place in the source where a thread waits.
pub type Site = &'static Location<'static>;

/// What a thread is doing while another runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    /// Ready, but waiting for something that this block may have no part in.
    Spinning,
    AtBarrier(Site),
    /// Waiting for these lanes of its wave.
    AtMeeting(Site, u64),
    Done,
}

struct Thread {
    state: Cell<State>,
    fiber: Cell<Option<Box<Coroutine<(), (), ()>>>>,
    yielder: Cell<*const Yielder<(), ()>>,
    /// What it brings to its next meeting.
    offer: Cell<u32>,
    /// What it brought to its last, which the others may not have read yet.
    offered: Cell<u32>,
    /// The lanes at its last meeting, and those of them that offered other than 0.
    met: Cell<(u64, u64)>,
}

/// What a thread learns when the lanes of its wave meet.
pub struct Meeting<'a> {
    wave: &'a [Thread],
    present: u64,
    /// The lanes that offered other than 0.
    pub nonzero: u64,
}

impl Meeting<'_> {
    /// What `lane` offered, if it came.
    pub fn offer(&self, lane: u32) -> Option<u32> {
        (self.present >> lane & 1 == 1).then(|| self.wave[lane as usize].offered.get())
    }
}

/// The waiting threads of the block that this OS thread is running.
pub struct Scheduler<'a> {
    job: &'a Job<'a>,
    words: *const u64,
    threads: OnceCell<Box<[Thread]>>,
    root: Cell<Option<u32>>,
    /// The next rank to look at. Each pass over the ranks runs every ready thread once.
    cursor: Cell<u32>,
    stacks: Cell<Stacks>,
    /// Whether the OS thread was already unwinding when it launched the kernel.
    launched_in_panic: bool,
    closing: Cell<bool>,
}

std::thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

impl<'a> Scheduler<'a> {
    pub fn new(job: &'a Job<'a>, words: *const u64) -> Self {
        Self {
            job,
            words,
            threads: OnceCell::new(),
            root: Cell::new(None),
            cursor: Cell::new(0),
            stacks: Cell::default(),
            launched_in_panic: std::thread::panicking(),
            closing: Cell::new(false),
        }
    }

    /// Runs `blocks`, which must not unwind, as this OS thread's scheduler. Then unwinds any thread that a
    /// failure left waiting.
    pub fn enter<R>(&self, blocks: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(ptr::from_ref(self).cast());
        let result = blocks();
        self.closing.set(true);
        for thread in self.threads.get().into_iter().flatten() {
            drop(thread.fiber.take());
        }
        CURRENT.set(outer);
        result
    }

    /// Calls `f` with this OS thread's scheduler, unless the caller cannot wait: it is outside a kernel,
    /// or it is unwinding, which a fiber must not be suspended in.
    pub fn with<R>(f: impl FnOnce(&Scheduler<'_>) -> R) -> Option<R> {
        // SAFETY: `enter` sets the pointer only while it borrows the scheduler.
        let scheduler = unsafe { CURRENT.get().cast::<Scheduler<'_>>().as_ref() }?;
        let unwinding = scheduler.closing.get() || (std::thread::panicking() && !scheduler.launched_in_panic);
        (!unwinding).then(|| f(scheduler))
    }

    /// Whether a thread of this block has waited, so that the later ones now run as fibers.
    #[inline(always)]
    pub fn has_fibers(&self) -> bool {
        self.root.get().is_some()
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
            self.run_others(root);
            THREAD_RANK.set(root);
        } else {
            // SAFETY: this thread is a fiber, whose yielder lives as long as it does.
            unsafe { &*thread.yielder.get() }.suspend(());
        }
    }

    /// Waits for the `members` of this thread's wave, and trades `offer` with them.
    pub fn meet(&self, site: Site, members: u64, offer: u32) -> Meeting<'_> {
        let rank = thread_rank() as usize;
        let thread = &self.threads()[rank];
        thread.offer.set(offer);
        self.wait(State::AtMeeting(site, members));
        let (present, nonzero) = thread.met.get();
        Meeting { wave: &self.threads()[rank & !(wave_size() as usize - 1)..], present, nonzero }
    }

    fn threads(&self) -> &[Thread] {
        let idle = |_| Thread {
            state: Cell::new(State::Done),
            fiber: Cell::new(None),
            yielder: Cell::new(ptr::null()),
            offer: Cell::new(0),
            offered: Cell::new(0),
            met: Cell::new((0, 0)),
        };
        self.threads.get_or_init(|| (0..block_size()).map(idle).collect())
    }

    fn become_root(&self, rank: u32) -> u32 {
        for thread in &self.threads()[rank as usize..] {
            thread.state.set(State::Ready);
        }
        self.root.set(Some(rank));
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
        THREAD_RANK.set(rank);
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
        let stack = self.with_stacks(Stacks::take).unwrap_or_else(|error| {
            abandon(Some(Failure::Misuse { message: format!("no memory for a thread's stack: {error}") }))
        });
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
        let threads = self.threads();
        let waves = || threads.chunks(wave_size() as usize);
        let any = |wanted: fn(State) -> bool| threads.iter().any(|thread| wanted(thread.state.get()));
        if waves().fold(false, |met, wave| hold_full_meetings(wave) | met) {
            return true;
        }
        if any(|state| state == State::Spinning) {
            std::thread::yield_now();
            return true;
        }
        if waves().fold(false, |met, wave| hold_partial_meeting(wave) | met) {
            return true;
        }
        let Some(site) = threads.iter().find_map(barrier_site) else {
            return false;
        };
        if threads.iter().any(|thread| !barrier_site(thread).is_some_and(|other| same_site(site, other))) {
            abandon(Some(Failure::Misuse { message: describe_divergence(threads, site) }));
        }
        threads.iter().for_each(|thread| thread.state.set(State::Ready));
        true
    }
}

fn same_site(a: Site, b: Site) -> bool {
    ptr::eq(a, b) || a == b
}

fn barrier_site(thread: &Thread) -> Option<Site> {
    if let State::AtBarrier(site) = thread.state.get() { Some(site) } else { None }
}

fn lanes_where(wave: &[Thread], wanted: impl Fn(&Thread) -> bool) -> u64 {
    wave.iter().enumerate().fold(0, |lanes, (lane, thread)| lanes | u64::from(wanted(thread)) << lane)
}

fn lanes_at(wave: &[Thread], site: Site, members: u64) -> u64 {
    lanes_where(
        wave,
        |thread| matches!(thread.state.get(), State::AtMeeting(other, theirs) if theirs == members && same_site(site, other)),
    )
}

/// Holds each meeting at which every member that has not returned is present.
fn hold_full_meetings(wave: &[Thread]) -> bool {
    let (mut held, mut seen) = (false, 0u64);
    for (lane, thread) in wave.iter().enumerate() {
        if let (State::AtMeeting(site, members), 0) = (thread.state.get(), seen >> lane & 1) {
            let present = lanes_at(wave, site, members);
            seen |= present;
            if members & !present & lanes_where(wave, |thread| thread.state.get() != State::Done) == 0 {
                hold_meeting(wave, present);
                held = true;
            }
        }
    }
    held
}

/// With nothing else left to run, lets the lanes of one branch meet without the rest, as a GPU's active
/// lanes would. It takes the earliest place in the source, since branches mostly join further down.
fn hold_partial_meeting(wave: &[Thread]) -> bool {
    let meeting = |thread: &Thread| match thread.state.get() {
        State::AtMeeting(site, members) => Some((site, members)),
        _ => None,
    };
    wave.iter()
        .filter_map(meeting)
        .min()
        .map(|(site, members)| hold_meeting(wave, lanes_at(wave, site, members)))
        .is_some()
}

fn hold_meeting(wave: &[Thread], present: u64) {
    let nonzero = present & lanes_where(wave, |thread| thread.offer.get() != 0);
    for (_, thread) in wave.iter().enumerate().filter(|(lane, _)| present >> lane & 1 == 1) {
        thread.offered.set(thread.offer.get());
        thread.met.set((present, nonzero));
        thread.state.set(State::Ready);
    }
}

fn describe_divergence(threads: &[Thread], site: Site) -> String {
    let waits = |thread: &Thread| barrier_site(thread).is_some_and(|other| same_site(site, other));
    let waiting = threads.iter().position(waits).unwrap_or_default();
    let absent = threads.iter().position(|thread| !waits(thread)).unwrap_or_default();
    let elsewhere = match barrier_site(&threads[absent]) {
        Some(other) => format!("waits at the barrier at {other}"),
        None => "has returned".into(),
    };
    format!(
        "divergent barrier in block {:?}: thread {waiting} waits at {site}, but thread {absent} {elsewhere}; \
         every thread of a block must reach the same barrier",
        block_index()
    )
}
