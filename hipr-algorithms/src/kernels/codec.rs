//! Keys as unsigned integers in the same order, so that one kernel serves every type of a size.

use core::ops::{BitAnd, BitXor};

use hipr::prelude::*;

/// The bits of a key: `u32` or `u64`.
pub trait Bits: Pod + DeviceCopy + Ord + Into<u64> + BitAnd<Output = Self> + BitXor<Output = Self> {
    /// The low bits of `bits`.
    fn truncate(bits: u64) -> Self;
    /// The top bit, copied to all the others.
    fn sign_mask(self) -> Self;
    /// The 32 bits from `shift` up.
    fn bits_from(self, shift: u32) -> u32;
    /// The difference, modulo the type's range.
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

/// The bits to flip between a key and its code. Codes compare as unsigned integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub struct Codec {
    /// Flipped in every key.
    pub always: u64,
    /// Flipped too in a key whose top bit is set. The top bit is never among them.
    pub if_negative: u64,
}

impl Codec {
    /// Each key is its own code.
    pub const NONE: Self = Self { always: 0, if_negative: 0 };

    /// The code of a key.
    #[inline(always)]
    pub fn encode<B: Bits>(self, key: B) -> B {
        key ^ (key.sign_mask() & B::truncate(self.if_negative)) ^ B::truncate(self.always)
    }

    /// The codec that turns codes back into keys.
    pub fn inverse(self) -> Self {
        // `if_negative` reaches to just below the top bit, or is 0.
        let flips_sign = self.always & (self.if_negative + 1) != 0;
        Self { always: self.always ^ if flips_sign { self.if_negative } else { 0 }, ..self }
    }
}
