//! The generator: a place in a sequence of random words.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use super::block::{halves, philox4x32_10};
use super::draw::{Normal, Uniform};

/// A generator of random numbers, which gives the same bits on every device and on the host.
///
/// Each seed and stream name a sequence of 2^64 words of 32 bits, after which it repeats. Words `4 * n` to `4 * n + 3`
/// are [`philox4x32_10`] of the counter `[n, stream]` and the key `seed`, each number with its low half first. It is
/// not for cryptography.
///
/// A generator can be a kernel's parameter or a buffer's element. A copy repeats the draws of its original, so give
/// each thread its own stream, or its own part of one. All zeros are `Philox::new(0, 0)`.
///
/// ```
/// use hipr_kernels::random::Philox;
///
/// let mut rng = Philox::new(42, 0);
/// let share: f32 = rng.uniform();
/// let [dx, dy]: [f64; 2] = rng.normal();
/// assert!((0.0..1.0).contains(&share) && dx != dy);
/// assert_eq!((rng.seed(), rng.stream(), rng.position()), (42, 0, 5));
/// ```
#[doc(alias("curandStatePhilox4_32_10_t", "hiprandStatePhilox4_32_10_t"))]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Philox {
    seed: u64,
    stream: u64,
    position: u64,
    /// The four words among which `position` falls. They mean nothing while it is a multiple of 4.
    block: [u32; 4],
}

// SAFETY: the fields are integers.
unsafe impl Zeroable for Philox {}
// SAFETY: the fields are integers, which `repr(C)` lays out with no padding.
unsafe impl Pod for Philox {}

impl Philox {
    /// Returns a generator at the start of the sequence that `seed` and `stream` name.
    ///
    /// Any two pairs give independent sequences, however alike they are, so a stream can be an element's index.
    #[doc(alias("curand_init", "hiprand_init"))]
    #[inline]
    pub const fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, position: 0, block: [0; 4] }
    }

    /// The seed that the generator was made with.
    #[inline]
    pub const fn seed(&self) -> u64 {
        self.seed
    }

    /// The stream that the generator was made with.
    #[inline]
    pub const fn stream(&self) -> u64 {
        self.stream
    }

    /// The number of words that have been drawn or skipped, modulo 2^64.
    #[inline]
    pub const fn position(&self) -> u64 {
        self.position
    }

    /// Moves on by `words` words, in no more time than one draw takes.
    ///
    /// ```
    /// use hipr_kernels::random::Philox;
    ///
    /// let all: [f32; 10] = Philox::new(1, 2).uniform();
    /// let mut rng = Philox::new(1, 2);
    /// rng.skip(9);
    /// assert_eq!(rng.uniform::<f32>(), all[9]);
    /// ```
    #[doc(alias = "skipahead")]
    #[inline]
    pub fn skip(&mut self, words: u64) {
        self.position = self.position.wrapping_add(words);
        if !self.position.is_multiple_of(4) {
            self.block = self.block_at(self.position);
        }
    }

    /// Draws a float from `0.0..1.0`, an integer from all of its type's values, or an array of either.
    ///
    /// A 32-bit number takes one word, and a 64-bit number takes two, of which the first is its low half. A float is a
    /// multiple of 2^-24 or 2^-53, made of the top bits. An array has the values of as many single draws.
    ///
    /// ```
    /// use hipr_kernels::random::Philox;
    ///
    /// assert_eq!(Philox::new(0, 0).uniform::<[u32; 2]>(), [0x6627e8d5, 0xe169c58d]);
    /// assert_eq!(Philox::new(0, 0).uniform::<f32>(), 0x6627e8 as f32 / 16_777_216.0);
    /// ```
    #[doc(alias("curand_uniform", "curand_uniform4", "curand_uniform_double", "hiprand_uniform"))]
    #[inline]
    pub fn uniform<T: Uniform>(&mut self) -> T {
        T::uniform(self)
    }

    /// Draws a float, or an array of floats, from the normal distribution with mean 0 and standard deviation 1.
    ///
    /// Box and Muller's method makes them in pairs, from two words for `f32` and four for `f64`. A single draw, or the
    /// last of an odd number, drops the second of its pair, so two in an array cost hardly more than one. No `f32` is
    /// beyond ±6.77, and no `f64` beyond ±9.5.
    ///
    /// ```
    /// use hipr_kernels::random::Philox;
    ///
    /// let mut rng = Philox::new(3, 0);
    /// let variance = (0..5000).flat_map(|_| rng.normal::<[f32; 2]>()).map(|z| z * z).sum::<f32>() / 10_000.0;
    /// assert!((variance - 1.0).abs() < 0.05);
    /// ```
    #[doc(alias("curand_normal", "curand_normal2", "curand_normal4", "curand_normal_double", "hiprand_normal"))]
    #[inline]
    pub fn normal<T: Normal>(&mut self) -> T {
        T::normal(self)
    }

    /// Draws `count` words, which is at most 4, as the start of an array whose other words mean nothing.
    #[inline]
    pub(super) fn words(&mut self, count: usize) -> [u32; 4] {
        let left = self.position.wrapping_neg() as u32 % 4;
        let [_, x, y, z] = self.block;
        if left < count as u32 {
            self.block = self.block_at(self.position.wrapping_add(3));
        }
        self.position = self.position.wrapping_add(count as u64);
        // An index that is not a constant would move the words from registers to a stack.
        let [a, b, c, d] = self.block;
        let [p, q, r, s, t] = if left & 2 == 0 { [z, a, b, c, d] } else { [x, y, z, a, b] };
        if left & 1 == 0 { [q, r, s, t] } else { [p, q, r, s] }
    }

    /// The four words among which `position` falls.
    #[inline]
    fn block_at(&self, position: u64) -> [u32; 4] {
        let ([a, b], [c, d]) = (halves(position / 4), halves(self.stream));
        philox4x32_10([a, b, c, d], halves(self.seed))
    }
}

/// Two generators are equal if they are at the same place in the same sequence.
impl PartialEq for Philox {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.seed, self.stream, self.position) == (other.seed, other.stream, other.position)
    }
}

impl Eq for Philox {}

impl fmt::Debug for Philox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, stream, position, .. } = self;
        f.debug_struct("Philox").field("seed", seed).field("stream", stream).field("position", position).finish()
    }
}
