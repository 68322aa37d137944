//! The fast path for the commonest vector instructions: those from plain dwords (32 bits) to a dword or a lane mask.
//!
//! The general path widens every lane to 64 bits, in a separate loop for each operand. Here the same line of the
//! arithmetic tables is compiled once more, with its types and its rounding fixed, and the host's compiler reduces all
//! those loops to one over the registers themselves.

use super::operand::{Destination, Source};
use super::operation::{Formula, Operation};
use super::syntax::Place;
use super::value::Type;
use super::wave::{Row, Wave, each, gather, vectorised};

/// The bits of the MODE register that concern `f32`, and their value for rounding to nearest with subnormals kept.
const SINGLE_MODE: (u32, u32) = (0x33, 0x30);

/// An operation compiled for whole registers. It takes three source registers, and computes as many lanes as its slice
/// of results holds.
pub(super) type RowFunction = dyn Fn([&Row; 3], &mut [u32]) + Send + Sync;

/// Compiles `function` for whole registers. `types` returns the type of its sources, then that of its result. It is a
/// closure so that those are constants in the compiled loop.
pub(super) fn compile(
    function: impl Formula,
    types: impl Fn() -> [Type; 2] + Send + Sync + 'static,
) -> Box<RowFunction> {
    Box::new(move |[a, b, c], results| {
        vectorised(
            #[inline(always)]
            || {
                let [from, to] = types();
                let rounder = to.rounder(0);
                for (((result, a), b), c) in results.iter_mut().zip(a).zip(b).zip(c) {
                    let sources = [from.widen((*a).into()), from.widen((*b).into()), from.widen((*c).into()), 0];
                    *result = to.narrow(function(sources, rounder), rounder.mode) as u32;
                    // Widening makes a signalling NaN quiet, but the host's compiler may cancel the widening against
                    // the narrowing, so the quiet bit is set here.
                    *result |= u32::from(to == Type::F32 && f32::from_bits(*result).is_nan()) << 22;
                }
            },
        );
    })
}

/// An operation on the fast path, with its operands, none of which is wider than a dword.
pub(super) struct Dwords<'a> {
    pub function: &'a RowFunction,
    pub sources: &'a [Source],
    pub destination: Place,
}

impl Dwords<'_> {
    /// Whether an instruction can take the fast path: its operands have the types that `operation` was compiled for,
    /// and it has no output modifier.
    pub fn suit(operation: &Operation, sources: &[Source], destination: &Destination) -> bool {
        let Some(([from, to], _)) = operation.rows else { return false };
        let is_integer = |kind| kind == Type::U32;
        let suits = |source: &Source| {
            let is_narrower = is_integer(from) && matches!(source.kind, Type::U24 | Type::Mask);
            !source.sign_extend && (source.kind == from || is_narrower)
        };
        let is_plain = !destination.clamp && destination.scale.is_none() && destination.field.is_none();
        let fits = destination.kind == to || is_integer(to) && destination.kind == Type::Mask;
        sources.len() <= 3 && sources.iter().all(suits) && is_plain && fits
    }

    /// Whether `wave` has the `f32` mode that a kernel starts with, and VGPR indexing off. The fast path handles no
    /// other state.
    #[inline]
    pub fn can_run(wave: &Wave) -> bool {
        wave.mode & SINGLE_MODE.0 == SINGLE_MODE.1 && wave.indexing == 0
    }

    /// Computes every lane, active or not. A source that is not a plain vector register is first written out in
    /// `staged`.
    #[inline(always)]
    pub fn compute(&self, wave: &Wave, staged: &mut [Row; 3], results: &mut Row) {
        let mut rows = [&[0; 64]; 3];
        for ((row, source), staged) in rows.iter_mut().zip(self.sources).zip(staged) {
            *row = source.row(wave, staged);
        }
        (self.function)(rows, &mut results[..wave.size]);
    }

    /// Writes the `active` lanes of `results` to the destination.
    #[inline(always)]
    pub fn commit(&self, wave: &mut Wave, active: u64, results: &Row) {
        match self.destination {
            Place::Vector(register) if active == u64::MAX => wave.vgprs[register] = *results,
            Place::Vector(register) if active == u32::MAX.into() => {
                wave.vgprs[register][..32].copy_from_slice(&results[..32]);
            }
            Place::Vector(register) => each(active).for_each(|lane| wave.vgprs[register][lane] = results[lane]),
            Place::Scalar(register) => {
                wave.set_mask(register, gather(results.iter().map(|bit| u64::from(bit & 1))) & active);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array;
    use std::hint::black_box;

    use super::*;

    /// Zeros, ones, subnormals, the ends of each range, infinities, and a NaN of each kind.
    const EDGES: [u32; 12] = [
        0,
        1,
        33,
        0x007f_ffff,
        0x3f80_0000,
        0x7f7f_ffff,
        0x7f80_0000,
        0x7f80_0001,
        0x8000_0000,
        0xbfc0_0001,
        0xff80_0000,
        u32::MAX,
    ];

    #[test]
    fn rows_give_what_single_lanes_do() {
        let names = "add_f32 mul_f32 fma_f32 min_f32 max_f32 med3_f32 floor_f32 cmp_nlt_f32 add_u32 \
                     sub_u32 mul_lo_u32 mul_hi_u32 lshlrev_b32 lshl_add_u32 bfe_u32 min_u32 xor_b32 cmp_lt_u32";
        for name in names.split(' ') {
            let (operation, ..) = Operation::find(name).unwrap();
            let ([from, to], function) = operation.rows.unwrap();
            for first in (0..EDGES.len().pow(3)).step_by(64) {
                let row = |digit| array::from_fn(|lane| EDGES[(first + lane) / EDGES.len().pow(digit) % EDGES.len()]);
                let rows = [0, 1, 2].map(row);
                let mut results = [0; 64];
                function(rows.each_ref(), &mut results);
                for (lane, result) in results.into_iter().enumerate() {
                    let [a, b, c] = rows.each_ref().map(|row: &Row| row[lane]);
                    let rounder = to.rounder(0);
                    let sources = black_box([a, b, c, 0].map(|word| from.widen(word.into())));
                    let expected = to.narrow(operation.function.one(sources, rounder), rounder.mode) as u32;
                    // Which of several NaNs comes through is the host's choice.
                    let are_quiet_nans = to == Type::F32 && result & expected & 0x7fc0_0000 == 0x7fc0_0000;
                    assert!(result == expected || are_quiet_nans, "{name} {a:#x} {b:#x} {c:#x} gave {result:#x}");
                }
            }
        }
    }
}
