//! One lane's part of a tile.

use bytemuck::Pod;

use crate::platform::{self, LaneWord, Shuffle};

/// One lane's elements of a tile, packed in registers. It has room for the most that any device needs. On a GPU the
/// optimiser drops the rest.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Tile(pub [u32; 16]);

impl Tile {
    pub const ZERO: Self = Self([0; 16]);

    /// Returns the element at `index`, which wraps round at the end of the room.
    #[inline(always)]
    pub fn get<T: Pod>(&self, index: usize) -> T {
        // SAFETY: the element is aligned and within the words, and any bytes are a valid `T`.
        unsafe { self.0.as_ptr().cast::<T>().add(index % Self::room::<T>()).read() }
    }

    /// Sets the element at `index`, which wraps round at the end of the room.
    #[inline(always)]
    pub fn set<T: Pod>(&mut self, index: usize, value: T) {
        // SAFETY: the element is aligned and within the words, and `T` has no padding.
        unsafe { self.0.as_mut_ptr().cast::<T>().add(index % Self::room::<T>()).write(value) }
    }

    /// How many elements of `T` fit.
    #[inline(always)]
    const fn room<T>() -> usize {
        const { assert!(size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>()) };
        const { size_of::<Self>() / size_of::<T>() }
    }

    /// Returns the first `bytes` of the tile that lane `source` holds. The whole wave must be known to be here.
    #[inline(always)]
    pub fn of_lane(&self, source: u32, bytes: usize) -> Self {
        let mut copy = Self::ZERO;
        for word in 0..bytes.div_ceil(size_of::<LaneWord>()) {
            copy.set(word, platform::shuffle(Shuffle::Index, self.get(word), source, platform::wave_size(), u64::MAX));
        }
        copy
    }
}
