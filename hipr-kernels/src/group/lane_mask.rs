//! A set of lanes that works for waves of both 32 and 64.

use core::ops::{BitAnd, BitOr, BitXor, Sub};

/// A set of the lanes of a wave, as a bit mask. It always has room for 64 lanes, so no vote is ever truncated.
///
/// ```
/// use hipr_kernels::LaneMask;
///
/// let votes = LaneMask::from_bits(1 | 1 << 40 | 1 << 63);
/// assert_eq!((votes.count(), votes.last(), votes.count_below(41)), (3, Some(63), 2));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "lane_mask_type")]
pub struct LaneMask(u64);

impl LaneMask {
    /// Makes the set that contains lane `n` if bit `n` of `bits` is set.
    #[inline(always)]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// Returns the set of all the lanes below `lane`.
    #[inline(always)]
    #[doc(alias = "__lanemask_lt")]
    pub const fn below(lane: usize) -> Self {
        Self(if lane < 64 { !(u64::MAX << lane) } else { u64::MAX })
    }

    /// Returns the set as bits, in which bit `n` is lane `n`.
    #[inline(always)]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The number of lanes in the set.
    #[inline(always)]
    pub const fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The number of lanes in the set that are below `lane`.
    #[inline(always)]
    #[doc(alias = "masked_bit_count", alias = "mbcnt")]
    pub const fn count_below(self, lane: usize) -> usize {
        Self(self.0 & Self::below(lane).0).count()
    }

    /// Whether the set has no lane.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `lane` is in the set.
    #[inline(always)]
    pub const fn contains(self, lane: usize) -> bool {
        lane < 64 && self.0 >> lane & 1 == 1
    }

    /// The lowest lane in the set.
    #[inline(always)]
    pub const fn first(self) -> Option<usize> {
        if self.is_empty() { None } else { Some(self.0.trailing_zeros() as usize) }
    }

    /// The highest lane in the set.
    #[inline(always)]
    pub const fn last(self) -> Option<usize> {
        if self.is_empty() { None } else { Some(self.0.ilog2() as usize) }
    }
}

// There is no `Not`, since it would add lanes that a wave of 32 does not have. Subtract from another set instead.
macro_rules! set_operator {
    ($($operator:ident::$method:ident = |$a:ident, $b:ident| $bits:expr;)*) => {$(
        impl $operator for LaneMask {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                Self($bits)
            }
        }
    )*};
}

set_operator! {
    BitAnd::bitand = |a, b| a & b;
    BitOr::bitor = |a, b| a | b;
    BitXor::bitxor = |a, b| a ^ b;
    Sub::sub = |a, b| a & !b;
}
