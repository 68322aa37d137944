//! The memory in which the parts of a large group leave their values for each other.

use bytemuck::Pod;

use crate::abi::MAX_COLLECTIVE_BYTES;
use crate::platform;

/// A slot for each part of a group. Only threads that break a collective's rules can race on it.
#[derive(Clone, Copy)]
pub(super) struct Scratch<T> {
    start: *mut T,
    len: usize,
}

impl<T: Pod> Scratch<T> {
    /// # Safety
    ///
    /// `start` must be aligned for a `T`, have room for `len` of them, and be reached through this type only.
    #[inline(always)]
    unsafe fn new(start: *mut u8, len: usize) -> Self {
        const {
            assert!(
                size_of::<T>() <= MAX_COLLECTIVE_BYTES && align_of::<T>() <= MAX_COLLECTIVE_BYTES,
                "a block or a grid can combine values of at most 128 bytes"
            );
        }
        Self { start: start.cast(), len }
    }

    /// The one of two sets of slots whose turn it is after `barriers`.
    ///
    /// A collective writes a set, waits and then reads. Nothing writes that set again before the next barrier, which no
    /// thread passes until all have finished reading.
    ///
    /// # Safety
    ///
    /// `sets` must be as `new` asks, for twice `len` values of the largest size.
    #[inline(always)]
    pub unsafe fn in_turn(sets: *mut u8, len: usize, barriers: u32) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(sets.add(len.wrapping_mul((barriers % 2) as usize * MAX_COLLECTIVE_BYTES)), len) }
    }

    /// A slot in shared memory for each wave of the block.
    #[inline(always)]
    pub fn of_waves() -> Self {
        let waves = super::this_wave().count();
        // SAFETY: a block has at most 32 waves, and the platform aligns the bytes for any value that fits in them.
        unsafe { Self::new(platform::block_scratch(waves.wrapping_mul(size_of::<T>().max(align_of::<T>()))), waves) }
    }

    #[inline(always)]
    pub fn get(self, slot: usize) -> T {
        super::check_rank(slot, self.len);
        // SAFETY: the slot is in bounds, and any bytes are a `T`.
        unsafe { platform::load_scratch(self.start.add(slot)) }
    }

    #[inline(always)]
    pub fn set(self, slot: usize, value: T) {
        super::check_rank(slot, self.len);
        // SAFETY: the slot is in bounds, and nothing holds a reference to it.
        unsafe { platform::store_scratch(self.start.add(slot), value) }
    }

    /// Combines the slots below `end`, of which there is at least one. Gives those below `split` first.
    #[inline(always)]
    pub fn fold(self, split: usize, end: usize, combine: impl Fn(T, T) -> T) -> (Option<T>, T) {
        let (mut before, mut total) = (self.get(0), self.get(0));
        for slot in 1..self.len {
            if slot == split {
                before = total;
            }
            if slot < end {
                total = combine(total, self.get(slot));
            }
        }
        ((split > 0).then_some(before), total)
    }
}
