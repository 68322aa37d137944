//! Scratch memory in which the parts of a large group (waves, blocks or grids) exchange their values during a
//! collective.

use bytemuck::Pod;

use crate::abi::MAX_COLLECTIVE_BYTES;
use crate::platform;

/// An array with one slot for each part of a group. Threads can race on it only if they break a collective's rules.
#[derive(Clone, Copy)]
pub(super) struct Scratch<T> {
    start: *mut T,
    len: usize,
}

impl<T: Pod> Scratch<T> {
    /// Views the memory at `start` as `len` slots.
    ///
    /// # Safety
    ///
    /// `start` must be aligned for a `T` and have room for `len` of them, and only this type may access that memory.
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

    /// Returns one of two sets of `len` slots, which alternate with the number of `barriers` passed so far.
    ///
    /// A collective writes a set, waits at a barrier and then reads the set. Nothing writes that set again until after
    /// the next barrier, which no thread passes until all have finished reading.
    ///
    /// # Safety
    ///
    /// `sets` must be aligned to [`MAX_COLLECTIVE_BYTES`] and have room for `2 * len` values of that size, and only
    /// this type may access that memory.
    #[inline(always)]
    pub unsafe fn in_turn(sets: *mut u8, len: usize, barriers: u32) -> Self {
        // SAFETY: the caller ensures that `sets` holds two aligned sets, each large enough for `len` values of any `T`.
        unsafe { Self::new(sets.add(len.wrapping_mul((barriers % 2) as usize * MAX_COLLECTIVE_BYTES)), len) }
    }

    /// Returns a slot in shared memory for each wave of the block.
    #[inline(always)]
    pub fn of_waves() -> Self {
        let waves = super::this_wave().count();
        // SAFETY: a block has at most 32 waves, so the slots fit in what `block_scratch` can provide. It aligns that
        // memory for any value that fits in it.
        unsafe { Self::new(platform::block_scratch(waves.wrapping_mul(size_of::<T>().max(align_of::<T>()))), waves) }
    }

    #[inline(always)]
    pub fn get(self, slot: usize) -> T {
        super::check_rank(slot, self.len);
        // SAFETY: `check_rank` has checked the index, and any bytes are a valid `T`, since it is `Pod`.
        unsafe { platform::load_scratch(self.start.add(slot)) }
    }

    #[inline(always)]
    pub fn set(self, slot: usize, value: T) {
        super::check_rank(slot, self.len);
        // SAFETY: `check_rank` has checked the index, and this type lends no references to its slots.
        unsafe { platform::store_scratch(self.start.add(slot), value) }
    }

    /// Combines the slots in order. Returns the combination of those below `split`, or `None` if `split` is 0, and that
    /// of those below `end`, which must be at least 1.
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
