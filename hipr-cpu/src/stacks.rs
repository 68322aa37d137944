//! The stacks that kernels run on, and the cap on how many exist.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use corosensei::stack::{DefaultStack, Stack};

use crate::job::Failure;

/// The most threads resident at once in the process. Each stack is two mappings, and Linux allows 65,530.
pub const RESIDENT_THREADS: usize = 24 * 1024;

/// Address space, of which a thread touches only what it uses. It is 16 times the most that a GPU gives a thread, since
/// unoptimised code keeps many copies of its locals.
const STACK_BYTES: usize = 8 << 20;

struct Pool {
    free: Vec<DefaultStack>,
    reserved: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), reserved: 0 });
static RELEASED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives back to the system the stacks that no thread is using.
pub fn free_idle_stacks() {
    let idle = std::mem::take(&mut pool().free);
    drop(idle);
}

/// Runs `blocks`, which must not unwind, on a stack that this OS thread keeps for its next launch too.
pub fn on_own_stack(blocks: impl FnOnce()) -> Result<(), Failure> {
    thread_local! {
        static KEPT: Cell<Stacks> = Cell::default();
    }
    // A destructor may launch after the thread's own variables have gone.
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

/// The right to a number of stacks. It is taken before a block starts, because a block that had started
/// and then waited for stacks could be waited for by those that hold them.
pub struct Reservation(usize);

impl Reservation {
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

/// The stacks that one OS thread has taken from the pool and is not using just now.
#[derive(Default)]
pub struct Stacks(Vec<DefaultStack>);

impl Stacks {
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
