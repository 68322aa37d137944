//! Which earlier accesses a thread of the running block is ordered after.
//!
//! A block has one counter for its time, which moves on whenever any of its threads synchronises. Most questions are
//! settled by the time of the last barrier, so only acquires and the barriers of waves and tiles need a [`Clock`].

use hipr_kernels::abi::executor::{Site, acquires, releases};
use hipr_kernels::{Ordering, Scope};

use super::clock::Clock;
use super::shadow::{Access, Kind};
use crate::unwind::misuse;

/// What is passed on or learnt, for each reach that a scope can have.
#[derive(Clone, Default)]
pub struct Message {
    block: Clock,
    device: Clock,
}

/// What the releases on one element have left there.
#[derive(Default)]
pub struct Released {
    message: Message,
    /// The first thread of the block that `message.block` is for.
    block: u32,
}

#[derive(Clone, Default)]
struct Thread {
    /// What it has learnt since the block's last barrier.
    known: Clock,
    /// What it knew at its last release fences, which its relaxed writes pass on.
    fenced: Message,
    /// What its relaxed reads have met, which its next acquire fence will learn.
    seen: Message,
}

/// The order of events, as one block knows it.
#[derive(Default)]
pub struct Order {
    /// The rank in the grid of the block's first thread.
    first: u32,
    size: u32,
    now: u32,
    /// The first times after the block's last barrier and the grid's. Blocks set their times alike at the grid's.
    barrier: u32,
    grid_barrier: u32,
    /// What any of the block's threads had learnt by its last barrier.
    known: Clock,
    /// Empty until a thread does more than wait at barriers.
    threads: Vec<Thread>,
}

impl Order {
    pub fn new(first: u32, size: u32) -> Self {
        Self { first, size, now: 1, barrier: 1, grid_barrier: 1, ..Self::default() }
    }

    pub fn now(&self) -> u32 {
        self.now
    }

    /// An access that the thread at `rank` makes now.
    #[inline(always)]
    pub fn access(&self, rank: u32, kind: Kind, site: Site) -> Access {
        Access::new(self.first.wrapping_add(rank), self.now, kind, site)
    }

    #[inline(always)]
    pub fn is_of_block(&self, access: Access) -> bool {
        access.thread.wrapping_sub(self.first) < self.size
    }

    /// Whether a barrier, or being of the same thread, puts `earlier` before `current`.
    #[inline(always)]
    pub fn is_plainly_before(&self, earlier: Access, current: Access) -> bool {
        let barrier = if self.is_of_block(earlier) { self.barrier } else { self.grid_barrier };
        earlier.time() < barrier || earlier.thread == current.thread
    }

    /// Whether anything does.
    #[inline(always)]
    pub fn is_before(&self, earlier: Access, current: Access) -> bool {
        self.is_plainly_before(earlier, current) || self.has_learnt_of(earlier, current.thread.wrapping_sub(self.first))
    }

    fn has_learnt_of(&self, access: Access, rank: u32) -> bool {
        let keys = [thread_key(access.thread), block_key(access.thread - access.thread % self.size)];
        let knows = |clock: &Clock| keys.iter().any(|&key| clock.get(key) > access.time());
        self.threads.get(rank as usize).is_some_and(|thread| knows(&thread.known) || knows(&self.known))
    }

    pub fn sync_block(&mut self) {
        self.barrier = self.tick();
        for thread in &mut self.threads {
            self.known.join(&std::mem::take(&mut thread.known));
        }
    }

    /// `latest` is the greatest time of any block that arrived.
    pub fn sync_grid(&mut self, latest: u32) {
        *self = Self { now: latest, ..Self::new(self.first, self.size) };
        self.sync_block();
        self.grid_barrier = self.barrier;
    }

    pub fn sync_lanes(&mut self, ranks: impl Iterator<Item = u32> + Clone) {
        let (now, first, mut known) = (self.tick(), self.first, Clock::default());
        ranks.clone().for_each(|rank| known.join(&std::mem::take(&mut self.thread(rank).known)));
        ranks.clone().for_each(|rank| known.raise(thread_key(first.wrapping_add(rank)), now));
        ranks.for_each(|rank| self.thread(rank).known = known.clone());
    }

    pub fn fence(&mut self, rank: u32, order: Ordering, scope: Scope) {
        if acquires(order) {
            let Thread { known, seen, .. } = self.thread(rank);
            seen.within(scope).for_each(|clock| known.join(&std::mem::take(clock)));
        }
        if releases(order) {
            let past = self.past(rank);
            self.thread(rank).fenced.within(scope).for_each(|clock| clock.clone_from(&past));
        }
    }

    /// The reading half of an atomic.
    pub fn read(&mut self, rank: u32, released: &Released, order: Ordering, scope: Scope) {
        let mut message = released.message.clone();
        if released.block != self.first {
            message.block = Clock::default();
        }
        let Thread { known, seen, .. } = self.thread(rank);
        for (pending, clock) in seen.within(scope).zip(message.within(scope)) {
            if acquires(order) { known.join(clock) } else { pending.join(clock) }
        }
    }

    /// What the writing half of an atomic passes on, if anything.
    #[inline]
    pub fn write(&mut self, rank: u32, order: Ordering) -> Option<Message> {
        if releases(order) {
            let past = self.past(rank);
            return Some(Message { block: past.clone(), device: past });
        }
        self.threads.get(rank as usize).map(|thread| &thread.fenced).filter(|fenced| !fenced.block.is_empty()).cloned()
    }

    /// Adds what [`write`](Self::write) gave to an element.
    pub fn publish(&self, released: &mut Released, mut message: Message, scope: Scope) {
        if released.block != self.first {
            (released.block, released.message.block) = (self.first, Clock::default());
        }
        released.message.within(scope).zip(message.within(scope)).for_each(|(left, clock)| left.join(clock));
    }

    /// All that the thread is ordered after, its own accesses so far included.
    fn past(&mut self, rank: u32) -> Clock {
        let mut past = self.known.clone();
        past.join(&self.thread(rank).known);
        past.raise(block_key(self.first), self.barrier);
        past.raise(thread_key(self.first.wrapping_add(rank)), self.tick());
        past
    }

    fn thread(&mut self, rank: u32) -> &mut Thread {
        self.threads.resize_with(self.size as usize, Thread::default);
        &mut self.threads[rank as usize]
    }

    fn tick(&mut self) -> u32 {
        if self.now == Access::LAST_TIME {
            misuse(std::format!("a block synchronised {} times, and the checker can follow no more", self.now));
        }
        self.now += 1;
        self.now
    }
}

impl Message {
    /// The clocks that `scope` reaches, the block's first.
    fn within(&mut self, scope: Scope) -> impl Iterator<Item = &mut Clock> {
        [&mut self.block, &mut self.device].into_iter().take(if scope == Scope::Block { 1 } else { 2 })
    }
}

fn thread_key(thread: u32) -> u64 {
    2 * u64::from(thread)
}

fn block_key(first_thread: u32) -> u64 {
    thread_key(first_thread) + 1
}
