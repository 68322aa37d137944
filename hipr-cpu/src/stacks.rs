//! The stacks that kernels run on, and the cap on how many exist.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use corosensei::stack::{DefaultStack, Stack};

use crate::job::Failure;

/// The most kernel threads that can be resident at once in the process, over all launches. A launch that would exceed
/// it waits for others to end.
///
/// Each thread may need a stack, which is two memory mappings, and by default Linux allows a process 65,530 of those.
pub const RESIDENT_THREADS: usize = 24 * 1024;

/// The size of each stack. It is only address space, of which a thread touches what it uses. It is 16 times the most
/// that a GPU gives a thread, since unoptimised code keeps many copies of its locals.
const STACK_BYTES: usize = 8 << 20;

/// The process's idle stacks, and the count that keeps threads within [`RESIDENT_THREADS`].
struct Pool {
    free: Vec<DefaultStack>,
    /// The threads of all live [`Reservation`]s.
    reserved: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), reserved: 0 });
/// Notified when a [`Reservation`] is dropped.
static RELEASED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the pool's idle stacks to the operating system. The runtime calls it to recover memory.
///
/// Stacks are otherwise kept for later launches. It is safe to call while kernels run, since stacks in use are not in
/// the pool. Nor is the one stack that each OS thread keeps for its next launch.
pub fn free_idle_stacks() {
    let idle = std::mem::take(&mut pool().free);
    drop(idle);
}

/// Calls `blocks`, which must not unwind, on a separate stack. This OS thread keeps that stack for its next launch.
pub fn on_own_stack(blocks: impl FnOnce()) -> Result<(), Failure> {
    thread_local! {
        static KEPT: Cell<Stacks> = Cell::default();
    }
    // A thread-local's destructor may launch a kernel after `KEPT` has been destroyed.
    let mut stacks = KEPT.try_with(Cell::take).unwrap_or_default();
    let mut stack = stacks.take()?;
    corosensei::on_stack(&mut stack, blocks);
    stacks.put(stack);
    _ = KEPT.try_with(|kept| kept.set(stacks));
    Ok(())
}

fn new_stack() -> Result<DefaultStack, Failure> {
    let stack = DefaultStack::new(STACK_BYTES).map_err(|_| Failure::NoMemory { bytes: STACK_BYTES })?;
    // With huge pages, the first touch of each stack would take 2 MiB.
    #[cfg(target_os = "linux")]
    // SAFETY: the range is the stack's own mapping, and the advice changes none of its bytes.
    unsafe {
        libc::madvise(stack.limit().get() as *mut _, stack.base().get() - stack.limit().get(), libc::MADV_NOHUGEPAGE)
    };
    Ok(stack)
}

/// The right to use a number of stacks, which counts towards [`RESIDENT_THREADS`] until it is dropped.
///
/// It is taken before a block starts, to avoid a deadlock: a block that had started and then waited for stacks could
/// itself be waited for by the blocks that hold them.
pub struct Reservation(usize);

impl Reservation {
    /// Reserves stacks for `threads`, and waits for other reservations to be dropped if there is no room.
    pub fn new(threads: usize) -> Self {
        let full = |pool: &mut Pool| pool.reserved + threads > RESIDENT_THREADS;
        RELEASED.wait_while(pool(), full).unwrap_or_else(PoisonError::into_inner).reserved += threads;
        Self(threads)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        pool().reserved -= self.0;
        RELEASED.notify_all();
    }
}

/// The stacks that one OS thread has taken from the pool and is not using at present. They return to it on drop.
#[derive(Default)]
pub struct Stacks(Vec<DefaultStack>);

impl Stacks {
    /// Returns a stack from this set, or else from the pool, or else a new one.
    pub fn take(&mut self) -> Result<DefaultStack, Failure> {
        self.0.pop().or_else(|| pool().free.pop()).map_or_else(new_stack, Ok)
    }

    pub fn put(&mut self, stack: DefaultStack) {
        self.0.push(stack);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            pool().free.append(&mut self.0);
        }
    }
}
