//! `rand_core`'s traits, through which `rand` and `rand_distr` draw from a [`Philox`].

use rand_core::{Infallible, SeedableRng, TryRng, utils};

use super::Philox;

/// The integers are those of [`Philox::uniform`]. Bytes are those of whole words, with the lowest first.
///
/// ```
/// use hipr_kernels::random::Philox;
/// use hipr_kernels::random::rand_core::Rng;
///
/// let (mut rng, mut bytes) = (Philox::new(0, 0), [0; 3]);
/// rng.fill_bytes(&mut bytes);
/// assert_eq!((bytes, rng.next_u32()), ([0xd5, 0xe8, 0x27], 0xe169c58d));
/// ```
impl TryRng for Philox {
    type Error = Infallible;

    inline! {
        try_next_u32(&mut self) -> Result<u32, Infallible> = Ok(self.uniform());
        try_next_u64(&mut self) -> Result<u64, Infallible> = Ok(self.uniform());
        try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> =
            utils::fill_bytes_via_next_word(bytes, || self.try_next_u32());
    }
}

/// The 16 bytes are the seed and then the stream, each with its lowest byte first. `seed_from_u64(seed)` is
/// `Philox::new(seed, 0)`, since a seed needs no mixing.
impl SeedableRng for Philox {
    type Seed = [u8; 16];

    #[inline]
    fn from_seed(bytes: [u8; 16]) -> Self {
        let both = u128::from_le_bytes(bytes);
        Self::new(both as u64, (both >> 64) as u64)
    }

    #[inline]
    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed, 0)
    }
}
