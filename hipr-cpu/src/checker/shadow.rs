//! What the checker remembers of each element: its last plain write, and two of the other accesses since.

use std::collections::BTreeMap;
use std::iter;

use hipr_kernels::abi::executor::Site;

use super::order::{Order, Released};

/// The bytes of memory that one [`Page`] covers.
pub const PAGE_BYTES: usize = 1024;

/// What an access does, as a set of the flags below.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind(u32);

impl Kind {
    pub const READ: Self = Self(0);
    pub const WRITE: Self = Self(1);
    const ATOMIC: u32 = 2;
    /// It is atomic only among the threads of its block.
    const NARROW: u32 = 4;
    const BITS: u32 = 3;

    pub fn atomic(writes: bool, is_narrow: bool) -> Self {
        Self(u32::from(writes) | Self::ATOMIC | if is_narrow { Self::NARROW } else { 0 })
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
    pub fn is_narrow(self) -> bool {
        self.0 & Self::NARROW != 0
    }
}

/// One access. The default is none, and at time 0 it comes before everything.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub site: Option<Site>,
    /// Its thread's rank in the grid. In a grid of over 2^32 threads, those that share a number are taken for one.
    pub thread: u32,
    time_and_kind: u32,
}

impl Access {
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

    /// Whether it races with `current`, which the running block makes.
    #[inline(always)]
    fn races_with(self, current: Self, order: &Order) -> bool {
        let (a, b) = (self.kind(), current.kind());
        let are_atomic =
            || a.is_atomic() && b.is_atomic() && (!a.is_narrow() && !b.is_narrow() || order.is_of_block(self));
        (a.writes() || b.writes()) && !are_atomic() && !order.is_before(self, current)
    }
}

/// What is wrong with an access.
pub enum Fault {
    RacesWith(Access),
    Unwritten,
}

/// The history of [`PAGE_BYTES`] of memory, in cells as large as the accesses so far allow.
pub struct Page {
    /// The logarithm of a cell's size.
    shift: u32,
    /// Each of these two is empty until it is needed, or else has an entry for each cell.
    writes: Vec<Access>,
    others: Vec<[Access; 2]>,
    /// By the offset of the element.
    pub released: BTreeMap<usize, Released>,
}

impl Default for Page {
    fn default() -> Self {
        Self { shift: PAGE_BYTES.ilog2(), writes: Vec::new(), others: Vec::new(), released: BTreeMap::new() }
    }
}

impl Page {
    /// Forgets everything.
    pub fn clear(&mut self) {
        self.writes.clear();
        self.others.clear();
        self.released.clear();
    }

    /// Checks an access to some of the page's bytes against their history, and adds it.
    #[inline(always)]
    pub fn record(
        &mut self,
        (offset, bytes): (usize, usize),
        access: Access,
        needs_value: bool,
        order: &Order,
    ) -> Result<(), Fault> {
        let (cells, is_plain_write) = (self.cells(offset, bytes), access.kind() == Kind::WRITE);
        let len = PAGE_BYTES >> self.shift;
        if is_plain_write && self.writes.is_empty() {
            grow(&mut self.writes, len);
        } else if !is_plain_write && self.others.is_empty() {
            grow(&mut self.others, len);
        }
        for cell in cells {
            let write = self.writes.get(cell).copied().unwrap_or_default();
            if !order.is_before(write, access) {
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
                    others[least_needed(others, access, order)] = access;
                }
            }
            if is_plain_write {
                self.writes[cell] = access;
            }
        }
        Ok(())
    }

    /// Notes that the bytes have a value, though no plain write that could race gave it to them.
    pub fn mark_written(&mut self, (offset, bytes): (usize, usize), site: Site) {
        let cells = self.cells(offset, bytes);
        grow(&mut self.writes, PAGE_BYTES >> self.shift);
        self.writes[cells].iter_mut().for_each(|write| _ = write.site.get_or_insert(site));
    }

    /// The cells that are exactly these bytes.
    #[inline(always)]
    fn cells(&mut self, offset: usize, bytes: usize) -> std::ops::Range<usize> {
        let shift = (offset | bytes).trailing_zeros();
        if shift < self.shift {
            self.split(shift);
        }
        offset >> self.shift..(offset + bytes) >> self.shift
    }

    #[cold]
    fn split(&mut self, shift: u32) {
        fn repeat<T: Copy>(cells: &[T], times: usize) -> Vec<T> {
            cells.iter().flat_map(|&cell| iter::repeat_n(cell, times)).collect()
        }
        let parts = 1 << (self.shift - shift);
        (self.shift, self.writes, self.others) = (shift, repeat(&self.writes, parts), repeat(&self.others, parts));
    }
}

#[cold]
fn grow<T: Copy + Default>(cells: &mut Vec<T>, len: usize) {
    if cells.capacity() == 0 { *cells = vec![T::default(); len] } else { cells.resize(len, T::default()) }
}

/// Which of two accesses gives way to a third: one that it supersedes, or else the one most like it. That keeps threads
/// that are far apart, of which a later write is least likely to be ordered after both.
#[inline(always)]
fn least_needed(others: &[Access; 2], access: Access, order: &Order) -> usize {
    let is_superseded = |other: Access| {
        (other.kind() == access.kind() || other.site.is_none()) && order.is_plainly_before(other, access)
    };
    let distance = |other: Access| (other.kind() != access.kind(), other.thread.abs_diff(access.thread));
    usize::from(!is_superseded(others[0]) && (is_superseded(others[1]) || distance(others[1]) <= distance(others[0])))
}
