//! The input data of a launch.
//!
//! Each thread reads one *row* and writes another. A row is a struct with an array of each stored type, which the host
//! handles as plain 64-bit words. A thread's results start as a copy of its input row, so that a lost or stray store
//! shows. The *totals* are one more row, which all threads update with atomic operations.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::types::Type;

/// The length of each array in a row.
pub(crate) const SLOTS: usize = 8;

/// The size of a row in 64-bit words.
pub const ROW_WORDS: usize = 42;

/// One element of one of a row's arrays.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub ty: Type,
    pub index: usize,
    /// The element's offset from the start of the row, in bits.
    pub offset: usize,
}

impl Slot {
    /// Returns every element of a row, in the order of their addresses.
    pub fn all() -> impl Iterator<Item = Self> {
        let slots = Type::STORED.into_iter().flat_map(|ty| (0..SLOTS).map(move |index| (ty, index)));
        slots.scan(0, |end, (ty, index)| {
            let offset = *end;
            *end += ty.bits() as usize;
            Some(Self { ty, index, offset })
        })
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.ty.bits())
    }

    /// Returns the bits of this element in `row`.
    pub fn read(self, row: &[u64]) -> u64 {
        row[self.offset / 64] >> (self.offset % 64) & self.mask()
    }
}

/// All the data that one launch reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// [`ROW_WORDS`] words for each thread.
    pub rows: Vec<u64>,
    /// The kernel's scalar parameter.
    pub args: [u64; 2],
}

impl Inputs {
    /// Generates the inputs of launch number `launch` of the kernel of `seed`.
    ///
    /// The number of threads is a multiple of `multiple`, and is seldom a multiple of the wave size.
    pub fn draw(seed: u64, launch: u64, multiple: usize) -> Self {
        let rng = &mut Rng::with_seed(Rng::with_seed(!seed).u64(..) ^ launch);
        let threads: usize = [1, 3, 20, 31, 33, 63, 64, 65, 100, 150][rng.usize(..10)];
        let mut rows = vec![0; threads.next_multiple_of(multiple) * ROW_WORDS];
        for row in rows.chunks_mut(ROW_WORDS) {
            let mut previous = 0;
            for slot in Slot::all() {
                let repeats = slot.index > 0 && rng.u8(..16) == 0;
                let value = if repeats { previous } else { slot.ty.boundary_value(rng) as u64 & slot.mask() };
                row[slot.offset / 64] |= value << (slot.offset % 64);
                previous = value;
            }
        }
        Self { rows, args: [(); 2].map(|()| Type::Unsigned(64).boundary_value(rng) as u64) }
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.rows.len() / ROW_WORDS
    }
}

/// Describes the first element in which two rows differ, if any. All NaNs count as equal, and the two zeros as
/// different.
pub fn first_difference(expected: &[u64], found: &[u64]) -> Option<String> {
    if expected == found {
        return None;
    }
    Slot::all().filter(|slot| slot.read(expected) != slot.read(found)).find_map(|slot| {
        let [expected, found] = [expected, found].map(|row| slot.ty.show(slot.read(row)));
        (expected != found).then(|| format!("{}[{}] is {found}, and should be {expected}", slot.ty, slot.index))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_differ_by_a_zeros_sign_and_not_by_a_nans() {
        let with =
            |word: usize, bits: u64| -> [u64; ROW_WORDS] { std::array::from_fn(|i| if i == word { bits } else { 0 }) };
        let first_f64 = 2 * SLOTS;
        let difference =
            |a: f64, b: f64| first_difference(&with(first_f64, a.to_bits()), &with(first_f64, b.to_bits()));
        assert_eq!(difference(f64::NAN, -f64::NAN), None);
        assert_eq!(difference(0.0, -0.0).unwrap(), "f64[0] is -0.0, and should be 0.0");
        let last_byte = first_difference(&with(0, 0), &with(ROW_WORDS - 1, 1 << 63));
        assert_eq!(last_byte.unwrap(), "i8[7] is 0x80, and should be 0x0");
    }
}
