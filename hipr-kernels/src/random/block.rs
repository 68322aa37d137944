//! The keyed function that turns a counter into random words.

use crate::platform::integer::wide_product;

const ROUNDS: usize = 10;
const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// What each round adds to the key: the first 32 bits of the fractions of the golden ratio and of `sqrt(3)`.
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// Philox4x32-10: four random words for each counter and key.
///
/// This is the function of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (SC11).
/// [`Philox`](super::Philox) counts through it. Call it directly to lay out the counter yourself, such as by pixel,
/// frame and sample.
///
/// ```
/// use hipr_kernels::random::philox4x32_10;
///
/// assert_eq!(philox4x32_10([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
/// ```
#[inline]
#[must_use]
pub fn philox4x32_10(counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    let mut words = counter;
    for _ in 0..ROUNDS {
        let [low_0, high_0] = halves(wide_product(words[0], MULTIPLIERS[0]));
        let [low_2, high_2] = halves(wide_product(words[2], MULTIPLIERS[1]));
        words = [high_2 ^ words[1] ^ key[0], low_2, high_0 ^ words[3] ^ key[1], low_0];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    words
}

/// The low 32 bits of `value`, and then the high ones.
#[inline]
pub(super) fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
