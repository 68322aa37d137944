//! Scratch memory in which the parts of a large group (waves, blocks or grids) exchange their values during a
//! collective.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{Mapper, Shareable};
use crate::abi::MAX_COLLECTIVE_BYTES;
use crate::platform;

/// An array with one slot for each part of a group. Threads can race on it only if they break a collective's rules.
pub(super) struct Scratch<T, F> {
    start: *mut u8,
    len: usize,
    value: PhantomData<(T, F)>,
}

impl<T, F> Clone for Scratch<T, F> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, F> Copy for Scratch<T, F> {}

impl<T: Shareable<F>, F> Scratch<T, F> {
    /// The size of a slot.
    const BYTES: usize = T::BYTES.next_multiple_of(T::ALIGN);

    /// Views the memory at `start` as `len` slots.
    ///
    /// # Safety
    ///
    /// `start` must be aligned for a `T` and have room for `len` of them, and only this type may access that memory.
    #[inline(always)]
    unsafe fn new(start: *mut u8, len: usize) -> Self {
        const {
            assert!(
                Self::BYTES <= MAX_COLLECTIVE_BYTES && T::ALIGN.is_power_of_two() && T::ALIGN <= MAX_COLLECTIVE_BYTES,
                "a block or a grid can combine values of at most 128 bytes"
            );
        }
        Self { start, len, value: PhantomData }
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
        unsafe { Self::new(platform::block_scratch(waves.wrapping_mul(Self::BYTES.max(T::ALIGN))), waves) }
    }

    #[inline(always)]
    pub fn get(self, slot: usize) -> T {
        super::check_rank(slot, self.len);
        // SAFETY: `check_rank` has checked the index.
        T::blank().map_parts(&mut unsafe {
            Slot::<false>::new(self.start.add(slot.unchecked_mul(Self::BYTES)), Self::BYTES, T::ALIGN)
        })
    }

    #[inline(always)]
    pub fn set(self, slot: usize, value: T) {
        super::check_rank(slot, self.len);
        // SAFETY: `check_rank` has checked the index.
        value.map_parts(&mut unsafe {
            Slot::<true>::new(self.start.add(slot.unchecked_mul(Self::BYTES)), Self::BYTES, T::ALIGN)
        });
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

/// One slot, which the parts of a value are stored in if `STORES`, and otherwise loaded from.
struct Slot<const STORES: bool> {
    start: *mut u8,
    bytes: usize,
    align: usize,
    /// The end of the parts so far.
    used: usize,
}

impl<const STORES: bool> Slot<STORES> {
    /// # Safety
    ///
    /// `start` must be the address of a slot of [`Scratch`], which has this size and alignment.
    #[inline(always)]
    unsafe fn new(start: *mut u8, bytes: usize, align: usize) -> Self {
        Self { start, bytes, align, used: 0 }
    }
}

impl<const STORES: bool> Mapper for Slot<STORES> {
    #[inline(always)]
    fn map<P: Pod>(&mut self, part: P) -> P {
        let offset = self.used.next_multiple_of(align_of::<P>());
        self.used = offset + size_of::<P>();
        // All of this is constant. It fails only for a `Shareable` that was written by hand, and wrongly.
        assert!(self.used <= self.bytes && align_of::<P>() <= self.align, "a value's parts do not fit its size");
        // SAFETY: the part is inside the slot and aligned. Any bytes are a valid `P`, and nothing lends a reference to a slot.
        unsafe {
            let address = self.start.add(offset).cast();
            if !STORES {
                return platform::load_scratch(address);
            }
            platform::store_scratch(address, part);
        }
        part
    }
}
