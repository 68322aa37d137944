//! Tests of the workarounds for values that lanes carry through branches and out of loops.

use hipr::prelude::*;

#[hipr::module]
mod paths {
    use hipr::prelude::*;

    fn find(table: &[u32; 64], key: u64, [a, b, c]: [u32; 3]) -> Option<u32> {
        if a & 1 == 0 {
            if b & 1 == 0 {
                return Some(key as u32);
            }
        } else if c & 4 == 0 {
            return None;
        }
        let mut i = a as usize;
        loop {
            i += 1;
            if table[i % 64] & 4 == 0 {
                return None;
            }
            if table[(i + 9) % 64] & 1 == 0 {
                return Some((i as u32).count_ones());
            }
        }
    }

    /// Calls `find`, which casts the key on only one of two paths that merge.
    pub fn search(table: &[u32; 64], i: usize, out: &mut [u64; 3]) {
        let flags = [0, 1, 2].map(|k| table[(i + 7 * k) % 64]);
        let key = u64::from(flags[0]) * 0x1_2345_6789 + i as u64;
        out[2] = key;
        match find(table, key, flags) {
            Some(found) => out[0] = found.wrapping_mul(flags[2]).into(),
            None => out[1] = table[flags[1] as usize % 64].into(),
        }
    }

    /// Computes the same carry in a loop and again after it.
    pub fn last_carry(table: &[u32; 64], i: usize, out: &mut [u64; 3]) {
        let step = table[i % 64].wrapping_mul(0x9e37_79b9);
        let (mut value, mut j) = (step, i);
        loop {
            value = value.wrapping_mul(0x85eb_ca6b).wrapping_add(table[j % 64]);
            let sum = u64::from(value).wrapping_add(u64::from(step) | u64::from(table[j % 64]) << 32);
            j += 1;
            if sum >> 32 & 3 == 0 {
                break;
            }
        }
        out[0] = u64::from(value).wrapping_add(u64::from(step) | (j as u64) << 32);
    }

    macro_rules! kernels {
        ($($kernel:ident: $function:ident),*) => {$(
            #[kernel(block = 64)]
            pub fn $kernel(table: &[[u32; 64]], out: Disjoint<[u64; 3]>) {
                for (i, out) in out {
                    $function(&table[0], i, out);
                }
            }
        )*};
    }
    kernels!(search_each: search, last_carry_of_each: last_carry);

    /// Returns a constant for the exit by which the loop ends. The first exit's condition is uniform among active
    /// threads.
    pub fn exit_taken(table: &[u32; 64], key: u32, limit: u32) -> u32 {
        let mut round = 0u32;
        loop {
            if round.wrapping_mul(round) == limit {
                return 1000;
            }
            round = round.wrapping_add(1);
            if table[round as usize % 64] & 63 == key {
                return 1;
            }
        }
    }

    #[kernel(block = 64)]
    pub fn total_exits(table: &[[u32; 64]], limit: u32, totals: Cells<u32>) {
        let [table] = table else { return };
        if totals.len() == 2 {
            let exit = exit_taken(table, this_block().rank() as u32, limit);
            totals.fetch_add(0, exit);
            totals.fetch_max(1, this_tile::<32>().broadcast(exit, 0) ^ exit);
        }
    }
}

fn table() -> [u32; 64] {
    std::array::from_fn(|i| (i as u32).wrapping_mul(2_654_435_761) >> 13)
}

/// Defines tests that each compare a kernel of [`paths`] with the function that it calls, run on the host.
macro_rules! tests {
    ($($(#[$doc:meta])* $name:ident: $kernel:ident, $function:ident;)*) => {$(
        $(#[$doc])*
        #[test]
        fn $name() -> hipr::Result<()> {
            let gpu = Device::best()?;
            let mut out = gpu.zeros::<[u64; 3]>(64)?;
            let mut expected = [[0; 3]; 64];
            expected.iter_mut().enumerate().for_each(|(i, out)| paths::$function(&table(), i, out));
            paths::$kernel(&gpu.upload(&[table()])?, &mut out).launch(&gpu)?;
            assert_eq!(out.to_vec()?, expected);
            Ok(())
        }
    )*};
}

tests! {
    /// Tests the `merge` workaround.
    a_cast_on_one_of_two_paths_reaches_the_lanes_that_took_it: search_each, search;
    /// Tests the `machine_cse` workaround.
    a_carry_after_a_loop_is_right_for_lanes_that_left_early: last_carry_of_each, last_carry;
}

/// Tests the `loop_exit` workaround.
#[test]
fn lanes_that_leave_a_loop_by_different_exits_keep_their_own_constants() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let exits: Vec<_> = (0..64).map(|key| paths::exit_taken(&table(), key, 400)).collect();
    let mut totals = gpu.zeros::<u32>(2)?;
    paths::total_exits(&gpu.upload(&[table()])?, 400, &mut totals).blocks(1).launch(&gpu)?;
    assert_eq!(totals.to_vec()?, [exits.iter().sum(), 1 ^ 1000]);
    Ok(())
}

#[hipr::module]
mod rounds {
    use hipr::prelude::*;

    /// Returns the last number that a loop stored in a local array. It is uniform among the lanes still in the loop.
    pub fn last_stored(count: u32, [written, read]: [u32; 2]) -> [f32; 2] {
        let (mut slots, mut is_clear) = ([610.0, 0.0, 7.0], 1.0);
        for round in 0..count % 37 {
            slots[written as usize % 3] = round as f32;
            if slots[read as usize % 3] == 0.0 {
                is_clear = 0.0;
            }
        }
        [slots[written as usize % 3], is_clear]
    }

    #[kernel(block = 128)]
    pub fn last_stored_each(counts: &[u32], places: [u32; 2], out: Disjoint<[f32; 2]>) {
        for (i, out) in out {
            *out = last_stored(counts[i], places);
        }
    }
}

/// Tests the `exit_copy` workaround.
#[test]
fn lanes_that_leave_a_loop_in_different_rounds_keep_their_own_last_values() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let counts = Vec::from_iter(0..40);
    let places = [1, 2];
    let mut out = gpu.zeros(counts.len())?;
    rounds::last_stored_each(&gpu.upload(&counts)?, places, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, counts.iter().map(|&count| rounds::last_stored(count, places)).collect::<Vec<_>>());
    Ok(())
}
