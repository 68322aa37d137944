//! Indexes that wrap in a narrow type before they are widened.

use hipr::prelude::*;

#[hipr::module]
mod lookups {
    use hipr::prelude::*;

    /// The distance between the two elements, in bytes, is a multiple of 256.
    pub fn quarter_turn(table: &[u32; 256], [a, b]: [u32; 2]) -> u32 {
        let phase = (a as u8).wrapping_mul(b as u8) & 0x3f;
        table[usize::from(phase)] ^ table[usize::from(phase | 0x40)].rotate_left(16)
    }

    /// The second index is one more than the first only modulo 256.
    pub fn wrapped_neighbour(table: &[u32; 256], [a, b]: [u32; 2]) -> u32 {
        let last = a as u8 | b as u8;
        if last == 0 { 0 } else { table[usize::from(last)] ^ table[usize::from(last.wrapping_add(1))].rotate_left(16) }
    }

    /// The sum does not overflow, but it does not fit in the type that it is cast to.
    pub fn past_the_sign(table: &[u32; 256], [a, _]: [u32; 2]) -> u32 {
        let offset = ((a & 127) + 3) as i8;
        table[(128 + isize::from(offset)) as usize]
    }

    /// The two indexes differ by a constant only modulo 2^16.
    pub fn signed_steps(table: &[u32; 256], [a, b]: [u32; 2]) -> u32 {
        let first = (a ^ b) as i8;
        let at = |offset: i8| table[(128 + isize::from(offset)) as usize];
        at(first.wrapping_add(100)) ^ at(first.wrapping_add(120)).rotate_left(8) ^ at(first).rotate_left(16)
    }

    macro_rules! kernels {
        ($($kernel:ident: $lookup:ident),*) => {$(
            #[kernel(block = 64)]
            pub fn $kernel(table: &[u32], rows: &[[u32; 2]], out: Disjoint<u32>) {
                let table = table.first_chunk().unwrap();
                for (i, out) in out {
                    *out = $lookup(table, rows[i]);
                }
            }
        )*};
    }
    kernels!(turn: quarter_turn, neighbour: wrapped_neighbour, sign: past_the_sign, steps: signed_steps);
}

macro_rules! tests {
    ($($(#[$doc:meta])* $name:ident: $kernel:ident, $lookup:ident;)*) => {$(
        $(#[$doc])*
        #[test]
        fn $name() -> hipr::Result<()> {
            let gpu = Device::best()?;
            let table: [u32; 256] = std::array::from_fn(|i| i as u32 + 1);
            let rows: Vec<_> = (0..256).map(|i| [i, 1]).collect();
            let mut out = gpu.zeros(rows.len())?;
            lookups::$kernel(&gpu.upload(&table)?, &gpu.upload(&rows)?, &mut out).launch(&gpu)?;
            assert_eq!(out.to_vec()?, rows.iter().map(|&row| lookups::$lookup(&table, row)).collect::<Vec<_>>());
            Ok(())
        }
    )*};
}

tests! {
    /// `narrow_index`
    elements_256_bytes_apart_are_not_the_same: turn, quarter_turn;
    /// `narrow_index`
    the_element_after_the_last_is_the_first: neighbour, wrapped_neighbour;
    /// `narrow_index`
    a_sum_wraps_when_it_is_cast: sign, past_the_sign;
    /// `narrow_index`
    signed_offsets_wrap_one_by_one: steps, signed_steps;
}
