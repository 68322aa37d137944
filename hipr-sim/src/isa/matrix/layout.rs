//! Which lane and which register hold each element of a matrix instruction's operands.
//!
//! A wave is cut into *groups* of 16 lanes. The lane at position `i` of its group holds parts of row `i` of A, and of
//! column `i` of B, C and D. A lane's *elements* are packed into its registers from the lowest bit up.

use crate::isa::wave::Wave;
use crate::processor::Generation;

/// The rows and the columns of C and D, which is also the number of lanes in a group.
pub(super) const SIDE: usize = 16;

/// The shape of one instruction's operands.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub generation: Generation,
    /// The columns of A, and the rows of B.
    pub depth: usize,
    /// The size of an element of A or B.
    pub factor_bits: usize,
}

impl Layout {
    pub fn groups(self) -> usize {
        if self.generation.is_cdna() { 4 } else { 2 }
    }

    /// Whether each group holds the whole of A and B, and not a share of them.
    pub fn repeats_factors(self) -> bool {
        self.generation == Generation::Rdna3
    }

    /// Returns how many registers A takes, as does B.
    pub fn factor_registers(self) -> usize {
        self.factors_in_lane() * self.factor_bits / 32
    }

    /// Returns how many registers C takes, as does D.
    pub fn sum_registers(self) -> usize {
        SIDE / self.groups() * self.factor_bits.div_ceil(32)
    }

    fn factors_in_lane(self) -> usize {
        if self.repeats_factors() { self.depth } else { self.depth / self.groups() }
    }

    /// Returns the group and the element that hold column `k` of A, and row `k` of B.
    #[inline(always)]
    pub fn factor(self, k: usize) -> (usize, usize) {
        // The groups take turns, each with a run of consecutive `k`. On RDNA 4 a run fills two registers.
        let run = if self.generation == Generation::Rdna4 { 64 / self.factor_bits } else { self.factors_in_lane() };
        (k / run % self.groups(), k / run / self.groups() * run + k % run)
    }

    /// Returns the group and the element that hold a row of C and D.
    #[inline(always)]
    pub fn sum(self, row: usize) -> (usize, usize) {
        let groups = self.groups();
        if self.generation == Generation::Rdna3 || self.factor_bits == 64 {
            (row % groups, row / groups)
        } else {
            (row / (SIDE / groups), row % (SIDE / groups))
        }
    }
}

/// Reads one element of `bits` bits from each lane of a group, in the operand that starts at `register`. Other elements
/// may remain in the bits above it.
#[inline(always)]
pub(super) fn read(wave: &Wave, register: usize, bits: usize, (group, element): (usize, usize)) -> [u64; SIDE] {
    let dwords = |next: usize| &wave.vgprs[register + element * bits / 32 + next].as_chunks::<SIDE>().0[group];
    let mut values = dwords(0).map(|low| u64::from(low >> (element * bits % 32)));
    if bits == 64 {
        values.iter_mut().zip(dwords(1)).for_each(|(value, high)| *value |= u64::from(*high) << 32);
    }
    values
}

/// Writes what [`read`] reads, for elements of 32 or 64 bits.
#[inline(always)]
pub(super) fn write(
    wave: &mut Wave,
    register: usize,
    bits: usize,
    (group, element): (usize, usize),
    values: [u64; SIDE],
) {
    for dword in 0..bits / 32 {
        let row = &mut wave.vgprs[register + element * bits / 32 + dword];
        row.as_chunks_mut().0[group] = values.map(|value| (value >> (32 * dword)) as u32);
    }
}
