//! Finding the lanes that hold the same value.

use super::{Group, LaneMask, Wave};
use crate::platform::{self, Purpose, Step};

impl Wave {
    /// Returns the lanes whose `value` has the same low `BITS` bits as this lane's. The set includes this lane.
    ///
    /// It is a collective that every lane of the wave must reach, and it costs one vote for each bit.
    ///
    /// ```
    /// use hipr_kernels::prelude::*;
    ///
    /// /// Counts a byte from each lane, with one atomic for each different byte.
    /// fn count(byte: u8, counts: Cells<u32>) {
    ///     let wave = this_wave();
    ///     let same = wave.matching::<8>(byte.into());
    ///     if same.first() == Some(wave.lane()) {
    ///         counts.fetch_add(byte.into(), same.count() as u32);
    ///     }
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__match_any", alias = "__match_any_sync", alias = "match_any")]
    pub fn matching<const BITS: u32>(self, value: u32) -> LaneMask {
        const { assert!(BITS <= u32::BITS, "a value has 32 bits") };
        let mut lanes = LaneMask::below(self.size()).to_bits();
        // The lanes must also agree on `BITS`, so it goes in the purpose where a broadcast's rank would.
        platform::expect_lanes(
            platform::wave_size(),
            u64::MAX,
            u64::MAX,
            Purpose::of::<()>(Step::Matching).with_rank(BITS as usize),
        );
        // With no bits there is still one vote, at which the CPU device checks the lanes.
        let (value, bits) = if BITS == 0 { (0, 1) } else { (value, BITS) };
        for pair in 0..bits.div_ceil(2) {
            lanes = platform::agreeing(lanes, value, [1 << (2 * pair), 1 << (2 * pair + 1).min(bits - 1)]);
        }
        LaneMask::from_bits(lanes)
    }
}
