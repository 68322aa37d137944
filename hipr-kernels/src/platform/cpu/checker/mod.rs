//! Finds races, and reads of shared memory that nothing wrote in kernels marked `uninit_shared`.
//!
//! Every access that may race comes here with its place in the source. It is compared with the element's history in
//! `shadow`, by what `order` knows to come before it. So a race is found whichever way the threads happened to run,
//! and a kernel that is in order is never accused.

mod clock;
mod order;
mod report;
mod shadow;

use core::cell::RefCell;
use core::ops::Range;
use core::panic::Location;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec;
use std::vec::Vec;

use order::Order;
use report::Target;
pub use shadow::Kind;
use shadow::{Fault, PAGE_BYTES, Page};

use super::scheduler::{Scheduler, Site};
use super::{block_rank, block_size, thread_rank};
use crate::{Ordering, Scope};

/// The checked launches in the process. While there is none, an access costs one load of this.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// The pages that an OS thread finds without the launch's table.
const RECENT_PAGES: usize = 1024;

type SharedPage = Arc<Mutex<Page>>;

/// What a launch's blocks share: the history of the device's memory.
pub struct Checker {
    pages: Mutex<HashMap<usize, SharedPage>>,
}

impl Checker {
    pub fn start() -> Self {
        RUNNING.fetch_add(1, Relaxed);
        Self { pages: Mutex::default() }
    }

    #[cold]
    fn page(&self, number: usize) -> SharedPage {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner).entry(number).or_default().clone()
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Relaxed);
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
        self.order = Order::new((block_rank() as u32).wrapping_mul(block_size()), block_size());
        self.memory.shared_pages.iter_mut().for_each(Page::clear);
        self.allowances.resize(block_size() as usize, 0);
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

#[inline(always)]
pub fn is_running() -> bool {
    RUNNING.load(Relaxed) != 0
}

/// Calls `f` if the caller is a thread of a checked launch.
#[inline(always)]
fn watch<R>(f: impl FnOnce(&mut Watcher<'_>, &Scheduler<'_>) -> R) -> Option<R> {
    Scheduler::with(|scheduler| Some(f(&mut scheduler.watcher.as_ref()?.borrow_mut(), scheduler))).flatten()
}

/// Checks a plain access that is about to be made.
#[inline(always)]
#[track_caller]
pub fn access<T>(address: *const T, kind: Kind) {
    if is_running() {
        check_plain(address.addr(), size_of::<T>(), kind, Location::caller());
    }
}

#[inline(never)]
fn check_plain(address: usize, bytes: usize, kind: Kind, site: Site) {
    watch(|watcher, scheduler| {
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
#[inline(always)]
pub fn name_texel(handle: u64, place: [u32; 3]) {
    if is_running() {
        watch(|watcher, _| watcher.texel = Some(Target::Texel(handle, place)));
    }
}

/// What an atomic turned out to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Load,
    Store,
    Update,
}

/// Makes an atomic access with `operate`, and checks it.
#[inline(always)]
#[track_caller]
pub fn atomic<B, R>(address: *mut B, order: Ordering, scope: Scope, operate: impl Fn() -> (R, Effect)) -> R {
    let mut result = None;
    if is_running() {
        let operate = &mut || result.insert(operate()).1;
        check_atomic((address.addr(), size_of::<B>()), order, scope, Location::caller(), operate);
    }
    result.unwrap_or_else(operate).0
}

/// The operation runs under the page's lock, so that what it reads and what it acquires belong together.
#[inline(never)]
fn check_atomic(
    (address, bytes): (usize, usize),
    ordering: Ordering,
    scope: Scope,
    site: Site,
    operate: &mut dyn FnMut() -> Effect,
) {
    watch(|watcher, scheduler| {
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

#[inline(always)]
pub fn fence(order: Ordering, scope: Scope) {
    if is_running() {
        watch(|watcher, _| watcher.order.fence(thread_rank(), order, scope));
    }
}

#[inline(always)]
pub fn allow_races<R>(accesses: impl FnOnce() -> R) -> R {
    let count = |change: i32| {
        if is_running() {
            watch(|watcher, _| {
                let depth = &mut watcher.allowances[thread_rank() as usize];
                *depth = depth.wrapping_add_signed(change);
            });
        }
    };
    count(1);
    let result = accesses();
    count(-1);
    result
}
