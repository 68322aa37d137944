//! The barrier, vote and shuffle that all groups within a wave are built on. Each first declares which lanes must take
//! part, for the divergence checks.

use bytemuck::Pod;

use super::{Mapper, Shareable};
use crate::platform::{self, LaneWord, Purpose, Shuffle, Step};

/// The mask of a group's `lanes` in a wave, all of which lie in one aligned run of `width` lanes.
#[derive(Clone, Copy)]
pub(super) struct Members {
    pub lanes: u64,
    pub width: u32,
    /// Whether the group is the whole of that run. If not, another group may be making the same call in the rest of it.
    pub fills_run: bool,
}

impl Members {
    /// Waits for the members that have not returned from the kernel, and orders their accesses to memory.
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        platform::expect_lanes(self.width, self.lanes, 0, Purpose::of::<()>(Step::LanesSync));
        platform::sync_lanes(self.lanes);
    }

    /// Returns the mask of the members whose `vote` is true. A lane that has returned from the kernel casts no vote.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u64 {
        platform::expect_lanes(self.width, self.lanes, 0, Purpose::of::<()>(Step::Vote));
        platform::uniform(platform::ballot(vote, self.lanes), if self.fills_run { self.width } else { 1 })
    }

    /// Shuffles `value` within each run of `width` lanes, one [`LaneWord`] at a time. No lane may read from a lane that
    /// has returned from the kernel.
    #[inline(always)]
    #[track_caller]
    pub fn exchange<T: Shareable<F>, F>(self, kind: Shuffle, value: T, amount: u32, width: u32) -> T {
        let source = kind.source(platform::lane(), amount, width);
        // In a `LowerHalf` shuffle, the lanes of the lower half ignore their result, so they do not need the source.
        let is_read = kind != Shuffle::LowerHalf || source < platform::lane();
        let purpose = Purpose::of::<T>(Step::Shuffle(kind));
        let purpose = if kind == Shuffle::Broadcast { purpose.with_rank(amount as usize) } else { purpose };
        platform::expect_lanes(self.width, self.lanes, u64::from(is_read).wrapping_shl(source), purpose);
        // `Broadcast` reads one lane for the whole run, so a group that is only part of the run must use `Index`.
        let kind = if self.fills_run { kind } else { Shuffle::Index };
        if T::BYTES == 0 {
            // There is nothing to move, but the CPU device checks the lanes at a shuffle, so they must still make one.
            platform::shuffle(kind, 0, amount, width, self.lanes);
        }
        value.map_parts(&mut Exchange { kind, amount, width, lanes: self.lanes })
    }
}

/// One shuffle, of each part of a value.
struct Exchange {
    kind: Shuffle,
    amount: u32,
    width: u32,
    lanes: u64,
}

impl Mapper for Exchange {
    #[inline(always)]
    fn map<P: Pod>(&mut self, mut value: P) -> P {
        let Self { kind, amount, width, lanes } = *self;
        for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(size_of::<LaneWord>()) {
            let mut word = [0; size_of::<LaneWord>()];
            word[..bytes.len()].copy_from_slice(bytes);
            word = platform::shuffle(kind, LaneWord::from_ne_bytes(word), amount, width, lanes).to_ne_bytes();
            bytes.copy_from_slice(&word[..bytes.len()]);
        }
        value
    }
}
