//! Finds races, and reads of shared memory that nothing wrote in kernels marked `uninit_shared`.
//!
//! Every access that may race comes here with its place in the source. It is compared with the element's history in
//! `shadow`, by what `order` knows to come before it. So a race is found whichever way the threads happened to run,
//! and a kernel that is in order is never accused.

mod clock;
mod order;
mod report;
mod shadow;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use hipr_kernels::abi::executor::{CHECKED_LAUNCHES, Effect, Site};
use hipr_kernels::{Ordering, Scope};
use order::Order;
use report::Target;
pub use shadow::Kind;
use shadow::{Fault, PAGE_BYTES, Page};

use crate::place::{block, thread_rank};
use crate::scheduler::Scheduler;

/// The pages that an OS thread finds without the launch's table.
const RECENT_PAGES: usize = 1024;

type SharedPage = Arc<Mutex<Page>>;

/// What a launch's blocks share: the history of the device's memory.
pub struct Checker {
    pages: Mutex<HashMap<usize, SharedPage>>,
}

impl Checker {
    pub fn start() -> Self {
        CHECKED_LAUNCHES.fetch_add(1, Relaxed);
        Self { pages: Mutex::default() }
    }

    #[cold]
    fn page(&self, number: usize) -> SharedPage {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner).entry(number).or_default().clone()
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        CHECKED_LAUNCHES.fetch_sub(1, Relaxed);
    }
}

/// The checker's view of the block that one OS thread is running.
pub struct Watcher<'a> {
    pub order: Order,
    memory: Memory<'a>,
    /// For each thread, how many calls of `allow_races` it is in.
    allowances: Vec<u32>,
    /// The texel that the next access is to.
    texel: Option<Target>,
}

struct Memory<'a> {
    checker: &'a Checker,
    recent: Vec<Option<(usize, SharedPage)>>,
    /// The addresses of the block's shared memory, and its history, which needs no lock.
    shared: Range<usize>,
    shared_pages: Vec<Page>,
}

impl<'a> Watcher<'a> {
    pub fn new(checker: &'a Checker, shared: Range<usize>) -> RefCell<Self> {
        let shared_pages = (shared.start / PAGE_BYTES..=shared.end / PAGE_BYTES).map(|_| Page::default()).collect();
        let memory = Memory { checker, recent: vec![None; RECENT_PAGES], shared, shared_pages };
        RefCell::new(Self { order: Order::default(), memory, allowances: Vec::new(), texel: None })
    }

    pub fn start_block(&mut self) {
        self.order = Order::new((block().rank as u32).wrapping_mul(block().size), block().size);
        self.memory.shared_pages.iter_mut().for_each(Page::clear);
        self.allowances.resize(block().size as usize, 0);
    }

    fn is_allowed(&self) -> bool {
        self.allowances[thread_rank() as usize] > 0
    }
}

impl Memory<'_> {
    /// Lends the page of `address`, and says whether it is in shared memory.
    #[inline(always)]
    fn with_page<R>(&mut self, address: usize, f: impl FnOnce(&mut Page, bool) -> R) -> R {
        let number = address / PAGE_BYTES;
        if self.shared.contains(&address) {
            return f(&mut self.shared_pages[number - self.shared.start / PAGE_BYTES], true);
        }
        // Mixed, since rows and buffers tend to lie a power of two apart.
        let slot = &mut self.recent[(number ^ number >> 10 ^ number >> 20) % RECENT_PAGES];
        let (_, page) = match slot {
            Some(entry) if entry.0 == number => entry,
            _ => slot.insert((number, self.checker.page(number))),
        };
        f(&mut page.lock().unwrap_or_else(PoisonError::into_inner), false)
    }
}

/// Calls `f` if the running thread is checked: its launch has the checker on, and it is not unwinding.
#[inline(always)]
fn watch(scheduler: &Scheduler<'_>, f: impl FnOnce(&mut Watcher<'_>)) {
    if !scheduler.is_unwinding() {
        scheduler.tell(f);
    }
}

/// Checks a plain access that is about to be made.
pub fn check_plain(scheduler: &Scheduler<'_>, address: usize, bytes: usize, kind: Kind, site: Site) {
    watch(scheduler, |watcher| {
        let (is_allowed, texel) = (watcher.is_allowed(), watcher.texel.take());
        let Watcher { order, memory, .. } = watcher;
        let needs_value = !kind.writes() && scheduler.job.program.signature.uninit_shared;
        let access = order.access(thread_rank(), kind, site);
        let mut next = address;
        while next < address + bytes {
            let offset = next % PAGE_BYTES;
            let part = (offset, (address + bytes - next).min(PAGE_BYTES - offset));
            let outcome = memory.with_page(next, |page, is_shared| {
                if kind.writes() && !page.released.is_empty() {
                    page.released.extract_if(offset..offset + part.1, |_, _| true).for_each(drop);
                }
                if is_allowed && is_shared && kind.writes() {
                    page.mark_written(part, site);
                }
                if is_allowed { Ok(()) } else { page.record(part, access, is_shared && needs_value, order) }
            });
            if let Err(fault) = outcome {
                report::fault(scheduler, texel.unwrap_or(Target::Element { address, bytes }), access, fault);
            }
            next += part.1;
        }
    });
}

/// Says that the caller's next access is to this texel of the surface with this handle.
pub fn name_texel(scheduler: &Scheduler<'_>, handle: u64, place: [u32; 3]) {
    watch(scheduler, |watcher| watcher.texel = Some(Target::Texel(handle, place)));
}

/// Makes an atomic access with `operate`, and checks it.
///
/// The operation runs under the page's lock, so that what it reads and what it acquires belong together.
pub fn check_atomic(
    scheduler: &Scheduler<'_>,
    (address, bytes): (usize, usize),
    ordering: Ordering,
    scope: Scope,
    site: Site,
    operate: &mut dyn FnMut() -> Effect,
) {
    watch(scheduler, |watcher| {
        let (is_allowed, rank, offset) = (watcher.is_allowed(), thread_rank(), address % PAGE_BYTES);
        let Watcher { order, memory, .. } = watcher;
        let outcome: Result<(), (_, Fault)> = memory.with_page(address, |page, is_shared| {
            let effect = operate();
            match effect {
                Effect::Store => drop(page.released.remove(&offset)),
                _ => page.released.get(&offset).into_iter().for_each(|left| order.read(rank, left, ordering, scope)),
            }
            let access = order.access(rank, Kind::atomic(effect != Effect::Load, scope == Scope::Block), site);
            if !is_allowed {
                let needs_value = is_shared && effect != Effect::Store && scheduler.job.program.signature.uninit_shared;
                page.record((offset, bytes), access, needs_value, order).map_err(|fault| (access, fault))?;
            }
            if is_shared && (effect == Effect::Store || is_allowed && effect == Effect::Update) {
                page.mark_written((offset, bytes), site);
            }
            if effect != Effect::Load
                && let Some(message) = order.write(rank, ordering)
            {
                order.publish(page.released.entry(offset).or_default(), message, scope);
            }
            Ok(())
        });
        if let Err((access, fault)) = outcome {
            report::fault(scheduler, Target::Element { address, bytes }, access, fault);
        }
    });
}

/// Notes a fence of the running thread.
pub fn fence(scheduler: &Scheduler<'_>, order: Ordering, scope: Scope) {
    watch(scheduler, |watcher| watcher.order.fence(thread_rank(), order, scope));
}

/// Adds `change` to the number of calls of `allow_races` that the running thread is in.
pub fn allow_races(scheduler: &Scheduler<'_>, change: i32) {
    watch(scheduler, |watcher| {
        let depth = &mut watcher.allowances[thread_rank() as usize];
        *depth = depth.wrapping_add_signed(change);
    });
}
