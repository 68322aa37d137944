//! The steps that the lanes of any group take together. Each first says which lanes must come.

use bytemuck::Pod;

use crate::platform::{self, LaneWord, NO_RANK, Shuffle};

/// Some `lanes` of a wave, which lie in one aligned run of `width`.
#[derive(Clone, Copy)]
pub(super) struct Members {
    pub lanes: u64,
    pub width: u32,
}

impl Members {
    /// Waits for those that have not returned, and orders their accesses to memory.
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        platform::expect_lanes(self.width, self.lanes, 0, NO_RANK);
        platform::sync_lanes(self.lanes);
    }

    /// The lanes whose `vote` is true. One that has returned casts none.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u64 {
        platform::expect_lanes(self.width, self.lanes, 0, NO_RANK);
        platform::uniform(platform::ballot(vote, self.lanes), self.width)
    }

    /// Moves `value` within each run of `width` lanes, a word at a time. No lane may read one that has returned.
    #[inline(always)]
    #[track_caller]
    pub fn exchange<T: Pod>(self, kind: Shuffle, mut value: T, amount: u32, width: u32) -> T {
        let source = kind.source(platform::lane(), amount, width);
        // The lower half makes no use of what it gets.
        let is_read = kind != Shuffle::LowerHalf || source < platform::lane();
        let rank = if kind == Shuffle::Broadcast { amount as usize } else { NO_RANK };
        platform::expect_lanes(self.width, self.lanes, u64::from(is_read).wrapping_shl(source), rank);
        for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(size_of::<LaneWord>()) {
            let mut word = [0; size_of::<LaneWord>()];
            word[..bytes.len()].copy_from_slice(bytes);
            word = platform::shuffle(kind, LaneWord::from_ne_bytes(word), amount, width, self.lanes).to_ne_bytes();
            bytes.copy_from_slice(&word[..bytes.len()]);
        }
        value
    }
}
