//! A happens-before race detector. It also finds reads of unwritten shared memory in kernels marked `uninit_shared`.
//!
//! Every access that may race is reported here with its place in the source. [`shadow`] memory holds the earlier
//! accesses to the same element, and [`happens_before`] decides whether each of them is ordered before the new one,
//! with the help of a [`vector_clock`]. So a race is found whichever way the threads happened to interleave, and a
//! correctly synchronised kernel is never reported.

mod happens_before;
mod report;
mod shadow;
mod vector_clock;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use happens_before::HappensBefore;
use hipr_kernels::abi::executor::{Access, CheckedLaunch, Effect};
use hipr_kernels::{Ordering, Scope};
use report::Accessed;
pub use shadow::Kind;
use shadow::{Fault, PAGE_BYTES, ShadowPage};

use crate::place::{block, thread_rank};
use crate::scheduler::Scheduler;

/// The entries in each OS thread's direct-mapped cache of shadow pages. A hit avoids locking the launch's table.
const RECENT_PAGES: usize = 1024;

type GlobalPage = Arc<Mutex<ShadowPage>>;

/// The checker's state that all the blocks of a launch share: the shadow memory for the device's global memory.
pub struct Checker {
    /// The shadow pages, by their address divided by [`PAGE_BYTES`].
    pages: Mutex<HashMap<usize, GlobalPage>>,
    _counted: CheckedLaunch,
}

impl Checker {
    /// Makes the checker for one launch. Kernels report their accesses for as long as any checker exists.
    pub fn start() -> Self {
        Self { pages: Mutex::default(), _counted: CheckedLaunch::start() }
    }

    /// Returns the shadow page with this number, which is made on first use.
    #[cold]
    fn page(&self, number: usize) -> GlobalPage {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner).entry(number).or_default().clone()
    }
}

/// The checker's state for the block that one OS thread is running.
pub struct BlockChecker<'a> {
    pub order: HappensBefore,
    memory: ShadowMemory<'a>,
    /// For each thread, how many nested calls of `allow_races` it is in.
    allowances: Vec<u32>,
    /// The texel that the next access is to, if [`name_texel`] has named one for the report.
    texel: Option<Accessed>,
}

/// One OS thread's access to shadow memory.
struct ShadowMemory<'a> {
    checker: &'a Checker,
    /// A cache of the pages of `checker`, each with its number.
    recent: Vec<Option<(usize, GlobalPage)>>,
    /// The addresses of the block's shared memory.
    shared: Range<usize>,
    /// The shadow pages of the block's shared memory. No other OS thread uses them, so they need no lock.
    shared_pages: Vec<ShadowPage>,
}

impl<'a> BlockChecker<'a> {
    /// Makes the state for blocks whose shared memory is at the addresses in `shared`.
    pub fn new(checker: &'a Checker, shared: Range<usize>) -> RefCell<Self> {
        let shared_pages =
            (shared.start / PAGE_BYTES..=shared.end / PAGE_BYTES).map(|_| ShadowPage::default()).collect();
        let memory = ShadowMemory { checker, recent: vec![None; RECENT_PAGES], shared, shared_pages };
        RefCell::new(Self { order: HappensBefore::default(), memory, allowances: Vec::new(), texel: None })
    }

    /// Resets the happens-before order and the shadow of shared memory, for the block that is about to start.
    pub fn start_block(&mut self) {
        self.order = HappensBefore::new((block().rank as u32).wrapping_mul(block().size), block().size);
        self.memory.shared_pages.iter_mut().for_each(ShadowPage::clear);
        self.allowances.resize(block().size as usize, 0);
    }

    /// Whether the running thread is inside `allow_races`.
    fn is_allowed(&self) -> bool {
        self.allowances[thread_rank() as usize] > 0
    }
}

impl ShadowMemory<'_> {
    /// Calls `f` with the shadow page of `address`, and with whether that address is in the block's shared memory.
    #[inline(always)]
    fn with_page<R>(&mut self, address: usize, f: impl FnOnce(&mut ShadowPage, bool) -> R) -> R {
        let number = address / PAGE_BYTES;
        if self.shared.contains(&address) {
            return f(&mut self.shared_pages[number - self.shared.start / PAGE_BYTES], true);
        }
        // The higher bits are hashed into the index, since rows and buffers tend to lie a power of two apart.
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
fn if_checked(scheduler: &Scheduler<'_>, f: impl FnOnce(&mut BlockChecker<'_>)) {
    if !scheduler.is_unwinding() {
        scheduler.with_checker(f);
    }
}

/// Checks and records a plain (non-atomic) access that is about to be made. The block fails if there is a finding.
pub fn check_plain(scheduler: &Scheduler<'_>, Access { address, bytes, site }: Access, kind: Kind) {
    if_checked(scheduler, |block_checker| {
        let is_allowed = block_checker.is_allowed();
        let texel = block_checker.texel.take();
        let BlockChecker { order, memory, .. } = block_checker;
        let needs_value = !kind.writes() && scheduler.job.program.signature.uninit_shared;
        let access = order.access(thread_rank(), kind, site);
        let mut next = address;
        while next < address + bytes {
            let offset = next % PAGE_BYTES;
            let part = (offset, (address + bytes - next).min(PAGE_BYTES - offset));
            let outcome = memory.with_page(next, |page, is_shared| {
                // A plain write ends the release sequence of each element that it overwrites.
                if kind.writes() && !page.released.is_empty() {
                    page.released.extract_if(offset..offset + part.1, |_, _| true).for_each(drop);
                }
                if is_allowed && is_shared && kind.writes() {
                    page.mark_written(part, site);
                }
                if is_allowed { Ok(()) } else { page.record(part, access, is_shared && needs_value, order) }
            });
            if let Err(fault) = outcome {
                report::fault(scheduler, texel.unwrap_or(Accessed::Element { address, bytes }), access, fault);
            }
            next += part.1;
        }
    });
}

/// Records that the running thread's next access is to the texel at `place` in the surface `handle`, so that a report
/// can name that texel.
pub fn name_texel(scheduler: &Scheduler<'_>, handle: u64, place: [u32; 3]) {
    if_checked(scheduler, |block_checker| block_checker.texel = Some(Accessed::Texel(handle, place)));
}

/// Makes an atomic access by calling `operate`, checks it, and applies its acquire and its release. If the running
/// thread is not checked, `operate` is not called.
///
/// The operation runs under the shadow page's lock, so that the clock that it acquires is that of the write whose value
/// it reads.
pub fn check_atomic(
    scheduler: &Scheduler<'_>,
    Access { address, bytes, site }: Access,
    ordering: Ordering,
    scope: Scope,
    operate: &mut dyn FnMut() -> Effect,
) {
    if_checked(scheduler, |block_checker| {
        let is_allowed = block_checker.is_allowed();
        let rank = thread_rank();
        let offset = address % PAGE_BYTES;
        let BlockChecker { order, memory, .. } = block_checker;
        let outcome: Result<(), (_, Fault)> = memory.with_page(address, |page, is_shared| {
            let effect = operate();
            // An atomic store ends the element's release sequence, and a read-modify-write continues it.
            match effect {
                Effect::Store => drop(page.released.remove(&offset)),
                _ => {
                    page.released.get(&offset).into_iter().for_each(|clocks| order.read(rank, clocks, ordering, scope))
                }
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
                && let Some(clocks) = order.write(rank, ordering)
            {
                order.publish(page.released.entry(offset).or_default(), clocks, scope);
            }
            Ok(())
        });
        if let Err((access, fault)) = outcome {
            report::fault(scheduler, Accessed::Element { address, bytes }, access, fault);
        }
    });
}

/// Applies a fence of the running thread to the happens-before order.
pub fn fence(scheduler: &Scheduler<'_>, order: Ordering, scope: Scope) {
    if_checked(scheduler, |block_checker| block_checker.order.fence(thread_rank(), order, scope));
}

/// Adds `change` to the number of nested calls of `allow_races` that the running thread is in.
pub fn allow_races(scheduler: &Scheduler<'_>, change: i32) {
    if_checked(scheduler, |block_checker| {
        let depth = &mut block_checker.allowances[thread_rank() as usize];
        *depth = depth.wrapping_add_signed(change);
    });
}
