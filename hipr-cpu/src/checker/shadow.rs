//! Shadow memory: what the checker remembers of each element. That is its last plain write, and two of the reads and
//! atomics since that write.

use std::collections::BTreeMap;
use std::iter;

use hipr_kernels::abi::executor::Site;

use super::happens_before::{HappensBefore, ReleaseClocks};

/// The bytes of memory that one [`ShadowPage`] covers.
pub const PAGE_BYTES: usize = 1024;

/// What an access does, as a set of flags: whether it writes, whether it is atomic, and whether its scope is one block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind(u32);

impl Kind {
    pub const READ: Self = Self(0);
    pub const WRITE: Self = Self(1);
    const ATOMIC: u32 = 2;
    /// The access has `Scope::Block`, so it is atomic only among the threads of its block.
    const BLOCK_SCOPE: u32 = 4;
    /// The bits that the flags take in an [`Access`].
    const BITS: u32 = 3;

    pub fn atomic(writes: bool, is_block_scope: bool) -> Self {
        Self(u32::from(writes) | Self::ATOMIC | if is_block_scope { Self::BLOCK_SCOPE } else { 0 })
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & Self::WRITE.0 != 0
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        self.0 & Self::ATOMIC != 0
    }

    #[inline(always)]
    pub fn is_block_scope(self) -> bool {
        self.0 & Self::BLOCK_SCOPE != 0
    }
}

/// The record of one access: its place in the source, its epoch (thread and logical time) and its kind.
///
/// The default value means no access. Its time is 0, so it happens before everything.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub site: Option<Site>,
    /// The thread's rank in the grid. In a grid of over 2^32 threads the rank wraps, and threads that share a number
    /// are treated as one.
    pub thread: u32,
    /// The logical time of the thread's block, above [`Kind::BITS`] bits of [`Kind`].
    time_and_kind: u32,
}

impl Access {
    /// The greatest logical time that an access can hold.
    pub const LAST_TIME: u32 = u32::MAX >> Kind::BITS;

    #[inline(always)]
    pub fn new(thread: u32, time: u32, kind: Kind, site: Site) -> Self {
        Self { site: Some(site), thread, time_and_kind: time << Kind::BITS | kind.0 }
    }

    #[inline(always)]
    pub fn time(self) -> u32 {
        self.time_and_kind >> Kind::BITS
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        Kind(self.time_and_kind % (1 << Kind::BITS))
    }

    /// Whether this earlier access races with `current`, which the running block makes. They race if one writes, they
    /// are not atomic with respect to each other, and this one does not happen before `current`.
    #[inline(always)]
    fn races_with(self, current: Self, order: &HappensBefore) -> bool {
        let (a, b) = (self.kind(), current.kind());
        let are_atomic = || {
            a.is_atomic() && b.is_atomic() && (!a.is_block_scope() && !b.is_block_scope() || order.is_of_block(self))
        };
        (a.writes() || b.writes()) && !are_atomic() && !order.happens_before(self, current)
    }
}

/// What is wrong with an access.
pub enum Fault {
    /// The access races with this earlier one.
    RacesWith(Access),
    /// The access needs the value of shared memory that nothing has written.
    Unwritten,
}

/// The shadow of [`PAGE_BYTES`] of memory.
///
/// The page is divided into *cells* of equal size, each with its own history. They are as large as the sizes and the
/// alignments of the accesses so far allow, and are split when a finer access comes.
pub struct ShadowPage {
    /// The base-2 logarithm of a cell's size in bytes.
    shift: u32,
    /// The last plain write to each cell. It is empty until the page is first written.
    writes: Vec<Access>,
    /// Two of the reads and atomics of each cell since its last plain write. It is empty until the page has one.
    others: Vec<[Access; 2]>,
    /// The clocks that releases have left on the page's elements, by each element's offset in the page.
    pub released: BTreeMap<usize, ReleaseClocks>,
}

impl Default for ShadowPage {
    fn default() -> Self {
        Self { shift: PAGE_BYTES.ilog2(), writes: Vec::new(), others: Vec::new(), released: BTreeMap::new() }
    }
}

impl ShadowPage {
    /// Forgets every access and release. The size of the cells is kept.
    pub fn clear(&mut self) {
        self.writes.clear();
        self.others.clear();
        self.released.clear();
    }

    /// Checks `access`, which is to `bytes` bytes from `offset`, against the history of those bytes, and adds it to
    /// that history. With `needs_value`, it is also a fault if the bytes have never been written.
    #[inline(always)]
    pub fn record(
        &mut self,
        (offset, bytes): (usize, usize),
        access: Access,
        needs_value: bool,
        order: &HappensBefore,
    ) -> Result<(), Fault> {
        let cells = self.cells(offset, bytes);
        let is_plain_write = access.kind() == Kind::WRITE;
        let len = PAGE_BYTES >> self.shift;
        if is_plain_write && self.writes.is_empty() {
            grow(&mut self.writes, len);
        } else if !is_plain_write && self.others.is_empty() {
            grow(&mut self.others, len);
        }
        for cell in cells {
            let write = self.writes.get(cell).copied().unwrap_or_default();
            if !order.happens_before(write, access) {
                return Err(Fault::RacesWith(write));
            } else if needs_value && write.site.is_none() {
                return Err(Fault::Unwritten);
            }
            if let Some(others) = self.others.get_mut(cell) {
                if let Some(&other) = others.iter().find(|other| other.races_with(access, order)) {
                    return Err(Fault::RacesWith(other));
                }
                if is_plain_write {
                    *others = Default::default();
                } else {
                    others[entry_to_evict(others, access, order)] = access;
                }
            }
            if is_plain_write {
                self.writes[cell] = access;
            }
        }
        Ok(())
    }

    /// Records that the bytes have a value, without recording a write that could race. This is for atomic stores, and
    /// for writes inside `allow_races`.
    pub fn mark_written(&mut self, (offset, bytes): (usize, usize), site: Site) {
        let cells = self.cells(offset, bytes);
        grow(&mut self.writes, PAGE_BYTES >> self.shift);
        self.writes[cells].iter_mut().for_each(|write| _ = write.site.get_or_insert(site));
    }

    /// Returns the indices of the cells that cover exactly these bytes. It splits the page's cells first if need be.
    #[inline(always)]
    fn cells(&mut self, offset: usize, bytes: usize) -> std::ops::Range<usize> {
        let shift = (offset | bytes).trailing_zeros();
        if shift < self.shift {
            self.split(shift);
        }
        offset >> self.shift..(offset + bytes) >> self.shift
    }

    /// Splits every cell into cells of `1 << shift` bytes, each with a copy of its history.
    #[cold]
    fn split(&mut self, shift: u32) {
        fn repeat<T: Copy>(cells: &[T], times: usize) -> Vec<T> {
            cells.iter().flat_map(|&cell| iter::repeat_n(cell, times)).collect()
        }
        let parts = 1 << (self.shift - shift);
        (self.shift, self.writes, self.others) = (shift, repeat(&self.writes, parts), repeat(&self.others, parts));
    }
}

/// Extends `cells` to `len` entries, each of which means no access.
#[cold]
fn grow<T: Copy + Default>(cells: &mut Vec<T>, len: usize) {
    if cells.capacity() == 0 { *cells = vec![T::default(); len] } else { cells.resize(len, T::default()) }
}

/// Returns the index of the entry in `others` that `access` replaces: one that it supersedes, or else the one most like
/// it in kind and in thread rank.
///
/// That keeps the accesses of threads that are far apart. A later write is least likely to be ordered after both of
/// those, so a race is most likely to be found.
#[inline(always)]
fn entry_to_evict(others: &[Access; 2], access: Access, order: &HappensBefore) -> usize {
    let is_superseded = |other: Access| {
        (other.kind() == access.kind() || other.site.is_none()) && order.trivially_happens_before(other, access)
    };
    let distance = |other: Access| (other.kind() != access.kind(), other.thread.abs_diff(access.thread));
    usize::from(!is_superseded(others[0]) && (is_superseded(others[1]) || distance(others[1]) <= distance(others[0])))
}
