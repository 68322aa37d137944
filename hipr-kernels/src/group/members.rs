//! The steps that the lanes of any group take together. Each first says which lanes must come.

use bytemuck::Pod;

use crate::platform::{self, LaneWord, Purpose, Shuffle, Step};

/// Some `lanes` of a wave, which lie in one aligned run of `width`.
#[derive(Clone, Copy)]
pub(super) struct Members {
    pub lanes: u64,
    pub width: u32,
    /// Whether they are all of that run. If not, another group may be making the same call in the rest of it.
    pub fill_run: bool,
}

impl Members {
    /// Waits for those that have not returned, and orders their accesses to memory.
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        platform::expect_lanes(self.width, self.lanes, 0, Purpose::of::<()>(Step::LanesSync));
        platform::sync_lanes(self.lanes);
    }

    /// The lanes whose `vote` is true. One that has returned casts none.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u64 {
        platform::expect_lanes(self.width, self.lanes, 0, Purpose::of::<()>(Step::Vote));
        platform::uniform(platform::ballot(vote, self.lanes), if self.fill_run { self.width } else { 1 })
    }

    /// Moves `value` within each run of `width` lanes, a word at a time. No lane may read one that has returned.
    #[inline(always)]
    #[track_caller]
    pub fn exchange<T: Pod>(self, kind: Shuffle, mut value: T, amount: u32, width: u32) -> T {
        let source = kind.source(platform::lane(), amount, width);
        // The lower half makes no use of what it gets.
        let is_read = kind != Shuffle::LowerHalf || source < platform::lane();
        let purpose = Purpose::of::<T>(Step::Shuffle(kind));
        let purpose = if kind == Shuffle::Broadcast { purpose.with_rank(amount as usize) } else { purpose };
        platform::expect_lanes(self.width, self.lanes, u64::from(is_read).wrapping_shl(source), purpose);
        // A broadcast reads one lane for the whole run.
        let kind = if self.fill_run { kind } else { Shuffle::Index };
        if size_of::<T>() == 0 {
            // The lanes must meet all the same, since that is where the CPU device checks them.
            platform::shuffle(kind, 0, amount, width, self.lanes);
        }
        for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(size_of::<LaneWord>()) {
            let mut word = [0; size_of::<LaneWord>()];
            word[..bytes.len()].copy_from_slice(bytes);
            word = platform::shuffle(kind, LaneWord::from_ne_bytes(word), amount, width, self.lanes).to_ne_bytes();
            bytes.copy_from_slice(&word[..bytes.len()]);
        }
        value
    }
}
