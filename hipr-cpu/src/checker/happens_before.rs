//! The happens-before relation: which earlier accesses are ordered before a thread of the running block.
//!
//! A block has one logical clock, which ticks whenever any of its threads synchronises, and each access is stamped with
//! its thread and that time (an *epoch*). Most questions are settled by comparing that time with the time of the last
//! barrier. Only acquires, and the barriers of waves and `Tile` groups, need a [`VectorClock`].
//!
//! A vector clock has a key for each thread and for each block. An access happens before the clock's owner if its time
//! is less than the entry for its thread or for its block.

use hipr_kernels::abi::executor::{Site, acquires, releases};
use hipr_kernels::{Ordering, Scope};

use super::shadow::{Access, Kind};
use super::vector_clock::VectorClock;
use crate::unwind::misuse;

/// The vector clocks that a release publishes or an acquire receives, one for each scope.
#[derive(Clone, Default)]
pub struct ScopedClocks {
    /// The clock for threads of the same block, which every scope reaches.
    block: VectorClock,
    /// The clock for threads of any block, which only a scope wider than the block reaches.
    device: VectorClock,
}

/// The clocks that releases have left on one element, for the acquires that read it.
#[derive(Default)]
pub struct ReleaseClocks {
    clocks: ScopedClocks,
    /// The block that `clocks.block` is for, as the grid rank of its first thread.
    block: u32,
}

/// The vector clocks of one thread of the block.
#[derive(Clone, Default)]
struct ThreadClocks {
    /// What the thread has acquired since the block's last barrier.
    acquired: VectorClock,
    /// The thread's clock at its last release fence of each scope. Its later relaxed writes publish these.
    release_fence: ScopedClocks,
    /// The clocks that the thread's relaxed reads have found. Its next acquire fence acquires them.
    pending_acquire: ScopedClocks,
}

/// The happens-before order, as the threads of one block know it.
#[derive(Default)]
pub struct HappensBefore {
    /// The rank in the grid of the block's first thread.
    first: u32,
    /// The threads in a block.
    size: u32,
    /// The block's logical time. It starts at 1.
    now: u32,
    /// The first time after the block's last barrier. The block's accesses with a lesser time are ordered before all
    /// its threads.
    barrier: u32,
    /// The first time after the last grid barrier. All blocks agree on their time at a grid barrier, so any block's
    /// accesses with a lesser time are ordered before this block.
    grid_barrier: u32,
    /// What any of the block's threads had acquired by its last barrier, and so all of them have.
    acquired: VectorClock,
    /// The clocks of each thread. It is empty until a thread synchronises other than at a barrier of the block or grid.
    threads: Vec<ThreadClocks>,
}

impl HappensBefore {
    pub fn new(first: u32, size: u32) -> Self {
        Self { first, size, now: 1, barrier: 1, grid_barrier: 1, ..Self::default() }
    }

    pub fn now(&self) -> u32 {
        self.now
    }

    /// Returns the record of an access that the thread at `rank` makes at the current time.
    #[inline(always)]
    pub fn access(&self, rank: u32, kind: Kind, site: Site) -> Access {
        Access::new(self.first.wrapping_add(rank), self.now, kind, site)
    }

    /// Whether a thread of this block made `access`.
    #[inline(always)]
    pub fn is_of_block(&self, access: Access) -> bool {
        access.thread.wrapping_sub(self.first) < self.size
    }

    /// Whether `earlier` happens before `current` by program order, or by a barrier of the block or the grid. No vector
    /// clock is consulted.
    #[inline(always)]
    pub fn trivially_happens_before(&self, earlier: Access, current: Access) -> bool {
        let barrier = if self.is_of_block(earlier) { self.barrier } else { self.grid_barrier };
        earlier.time() < barrier || earlier.thread == current.thread
    }

    /// Whether `earlier` happens before `current`, which a thread of this block makes.
    #[inline(always)]
    pub fn happens_before(&self, earlier: Access, current: Access) -> bool {
        self.trivially_happens_before(earlier, current)
            || self.has_acquired(earlier, current.thread.wrapping_sub(self.first))
    }

    /// Whether the vector clocks of the thread at `rank` order `access` before that thread.
    fn has_acquired(&self, access: Access, rank: u32) -> bool {
        let keys = [thread_key(access.thread), block_key(access.thread - access.thread % self.size)];
        let covers = |clock: &VectorClock| keys.iter().any(|&key| clock.get(key) > access.time());
        self.threads.get(rank as usize).is_some_and(|thread| covers(&thread.acquired) || covers(&self.acquired))
    }

    /// Applies a barrier of the block: every thread acquires what any of them had acquired.
    pub fn sync_block(&mut self) {
        self.barrier = self.tick();
        for thread in &mut self.threads {
            self.acquired.join(&std::mem::take(&mut thread.acquired));
        }
    }

    /// Applies a barrier of the grid, at which `latest` was the greatest time of any block. The barrier orders every
    /// earlier access, so the vector clocks are dropped.
    pub fn sync_grid(&mut self, latest: u32) {
        *self = Self { now: latest, ..Self::new(self.first, self.size) };
        self.sync_block();
        self.grid_barrier = self.barrier;
    }

    /// Applies a barrier among the threads at `ranks`, which are lanes of one wave: each gets the join of their clocks,
    /// and is ordered after the accesses that any of them has made.
    pub fn sync_lanes(&mut self, ranks: impl Iterator<Item = u32> + Clone) {
        let now = self.tick();
        let first = self.first;
        let mut acquired = VectorClock::default();
        ranks.clone().for_each(|rank| acquired.join(&std::mem::take(&mut self.thread(rank).acquired)));
        ranks.clone().for_each(|rank| acquired.raise(thread_key(first.wrapping_add(rank)), now));
        ranks.for_each(|rank| self.thread(rank).acquired = acquired.clone());
    }

    /// Applies a fence of the thread at `rank`, which may acquire, release or both.
    pub fn fence(&mut self, rank: u32, order: Ordering, scope: Scope) {
        if acquires(order) {
            let ThreadClocks { acquired, pending_acquire, .. } = self.thread(rank);
            pending_acquire.within(scope).for_each(|clock| acquired.join(&std::mem::take(clock)));
        }
        if releases(order) {
            let release_clock = self.release_clock(rank);
            self.thread(rank).release_fence.within(scope).for_each(|clock| clock.clone_from(&release_clock));
        }
    }

    /// Applies the read of an atomic whose element holds `released`. An acquire joins those clocks at once. A relaxed
    /// read keeps them for the thread's next acquire fence.
    pub fn read(&mut self, rank: u32, released: &ReleaseClocks, order: Ordering, scope: Scope) {
        let mut clocks = released.clocks.clone();
        if released.block != self.first {
            clocks.block = VectorClock::default();
        }
        let ThreadClocks { acquired, pending_acquire, .. } = self.thread(rank);
        for (pending, clock) in pending_acquire.within(scope).zip(clocks.within(scope)) {
            if acquires(order) { acquired.join(clock) } else { pending.join(clock) }
        }
    }

    /// Returns the clocks that the write of an atomic publishes: the thread's current clock for a release, and those of
    /// its last release fences, if any, for a relaxed write.
    #[inline]
    pub fn write(&mut self, rank: u32, order: Ordering) -> Option<ScopedClocks> {
        if releases(order) {
            let release_clock = self.release_clock(rank);
            return Some(ScopedClocks { block: release_clock.clone(), device: release_clock });
        }
        self.threads
            .get(rank as usize)
            .map(|thread| &thread.release_fence)
            .filter(|release_fence| !release_fence.block.is_empty())
            .cloned()
    }

    /// Joins the `clocks` that [`write`](Self::write) returned into those that an element holds, as far as `scope`
    /// reaches.
    pub fn publish(&self, released: &mut ReleaseClocks, mut clocks: ScopedClocks, scope: Scope) {
        if released.block != self.first {
            (released.block, released.clocks.block) = (self.first, VectorClock::default());
        }
        released.clocks.within(scope).zip(clocks.within(scope)).for_each(|(held, clock)| held.join(clock));
    }

    /// Ticks, and returns the clock for a release by the thread at `rank`. It covers everything that happens before the
    /// thread, including the thread's own accesses so far.
    fn release_clock(&mut self, rank: u32) -> VectorClock {
        let mut release_clock = self.acquired.clone();
        release_clock.join(&self.thread(rank).acquired);
        release_clock.raise(block_key(self.first), self.barrier);
        release_clock.raise(thread_key(self.first.wrapping_add(rank)), self.tick());
        release_clock
    }

    fn thread(&mut self, rank: u32) -> &mut ThreadClocks {
        self.threads.resize_with(self.size as usize, ThreadClocks::default);
        &mut self.threads[rank as usize]
    }

    /// Advances the block's logical time, and returns the new time. The block fails if that would not fit in an
    /// [`Access`].
    fn tick(&mut self) -> u32 {
        if self.now == Access::LAST_TIME {
            misuse(std::format!("a block synchronised {} times, and the checker can follow no more", self.now));
        }
        self.now += 1;
        self.now
    }
}

impl ScopedClocks {
    /// Iterates over the clocks that `scope` reaches, the block's first.
    fn within(&mut self, scope: Scope) -> impl Iterator<Item = &mut VectorClock> {
        [&mut self.block, &mut self.device].into_iter().take(if scope == Scope::Block { 1 } else { 2 })
    }
}

/// Returns the key in a [`VectorClock`] of the thread with this grid rank. Threads have the even keys.
fn thread_key(thread: u32) -> u64 {
    2 * u64::from(thread)
}

/// Returns the key in a [`VectorClock`] of the block whose first thread has this grid rank. Blocks have the odd keys.
fn block_key(first_thread: u32) -> u64 {
    thread_key(first_thread) + 1
}
