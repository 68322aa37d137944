//! Maps keys to *codes*: unsigned integers that have the same order. One kernel then serves all the key types of one
//! size.

use core::ops::{BitAnd, BitXor};

use hipr::prelude::*;

/// The bits of a key: `u32` or `u64`.
pub trait Bits: Pod + DeviceCopy + Ord + Into<u64> + BitAnd<Output = Self> + BitXor<Output = Self> {
    /// Returns the low bits of `bits`.
    fn truncate(bits: u64) -> Self;
    /// Returns all ones if the top bit is set, and otherwise zero.
    fn sign_mask(self) -> Self;
    /// Returns the 32 bits that start at bit `shift`.
    fn bits_from(self, shift: u32) -> u32;
    /// Wrapping subtraction.
    fn minus(self, other: Self) -> Self;
}

macro_rules! bits {
    ($($bits:ty),*) => {$(
        impl Bits for $bits {
            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn sign_mask(self) -> Self {
                (self.cast_signed() >> (Self::BITS - 1)).cast_unsigned()
            }

            #[inline(always)]
            fn bits_from(self, shift: u32) -> u32 {
                self.wrapping_shr(shift) as u32
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}
bits!(u32, u64);

/// Says which bits to flip to turn a key into its code. Codes compare as unsigned integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub struct Codec {
    /// The bits that are flipped in every key.
    pub always: u64,
    /// The bits that are also flipped in a key whose top bit is set. They never include the top bit.
    pub if_negative: u64,
}

impl Codec {
    /// The codec that flips nothing, so that each key is its own code.
    pub const NONE: Self = Self { always: 0, if_negative: 0 };

    /// Returns the code of a key.
    #[inline(always)]
    pub fn encode<B: Bits>(self, key: B) -> B {
        key ^ (key.sign_mask() & B::truncate(self.if_negative)) ^ B::truncate(self.always)
    }

    /// Returns the codec that turns codes back into keys.
    pub fn inverse(self) -> Self {
        // `if_negative` is either 0 or all the bits below the top one. In the second case, adding 1 gives the top bit.
        let flips_sign = self.always & (self.if_negative + 1) != 0;
        Self { always: self.always ^ if flips_sign { self.if_negative } else { 0 }, ..self }
    }
}
