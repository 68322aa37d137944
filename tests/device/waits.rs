//! Tests of kernels for which LLVM would leave out a wait that AMD's hardware needs, or put a shift's amount in a
//! register that the hardware misreads. It also has loops that lead only to a panic, which must compile.
//!
//! `tests/build/waits.rs` builds this file without the `waits` and `shift_amount` workarounds. A module's build stops
//! at its first fault, so each kind of fault has a module of its own.

use hipr::prelude::*;

#[hipr::module]
mod barriers {
    use hipr::prelude::*;

    /// Each round's store is still in flight when the next round comes to its first barrier.
    #[kernel(block = 256)]
    pub fn diffuse(tile: Shared<u32, 256>, out: Cells<u32>, steps: u32) {
        let block = this_block();
        let me = block.rank();
        tile.set(me, me as u32);
        for _ in 0..steps {
            block.sync();
            let theirs = tile.get((me + 64) % 256);
            block.sync();
            tile.set(me, theirs.wrapping_mul(3));
        }
        block.sync();
        out.set(me, tile.get(me));
    }
}

#[hipr::module]
mod out_of_line {
    use core::hint::black_box;

    use hipr::prelude::*;

    fn rounds(tile: Shared<u32, 256>, steps: u32) {
        let block = this_block();
        let me = block.rank() % 256;
        for _ in 0..steps {
            block.sync();
            let theirs = tile.get((me + 64) % 256);
            block.sync();
            tile.set(me, theirs.wrapping_mul(3));
        }
    }

    // SAFETY: the kernel makes one call, whose frame holds a few words, so the declared stack is enough.
    #[kernel(block = 256, unsafe(stack = 1024))]
    pub fn diffuse_by_call(tile: Shared<u32, 256>, out: Cells<u32>, steps: u32) {
        let me = this_block().rank();
        tile.set(me, me as u32);
        this_block().sync();
        black_box(rounds as fn(Shared<u32, 256>, u32))(tile, steps);
        this_block().sync();
        out.set(me, tile.get(me));
    }
}

#[test]
fn a_barrier_in_a_loop_orders_the_round_before() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let expected: Vec<u32> = (0..256).map(|me| (me + 3 * 64) % 256 * 27).collect();
    let [mut inline, mut called] = [gpu.zeros::<u32>(256)?, gpu.zeros::<u32>(256)?];
    barriers::diffuse(&mut inline, 3).blocks(1).launch(&gpu)?;
    out_of_line::diffuse_by_call(&mut called, 3).blocks(1).launch(&gpu)?;
    assert_eq!(inline.to_vec()?, expected);
    assert_eq!(called.to_vec()?, expected);
    Ok(())
}

#[hipr::module]
mod write_backs {
    use hipr::prelude::*;

    /// The load waits for the store, so the only access in flight at each release is the release's own cache
    /// write-back.
    #[kernel(block = 64)]
    pub fn publish(data: Cells<u32>, flags: Cells<u32>) {
        let me = grid_rank();
        let flag = |step: usize, scope| {
            data.set(me, step as u32);
            (data.get(data.len() - 1 - me) == 0).then(|| flags.atomic(64 * step + me).scope(scope))
        };
        for (first, scope) in [(0, Scope::Device), (3, Scope::System), (6, Scope::Block)] {
            if let Some(flag) = flag(first, scope) {
                flag.store(1, Ordering::Release);
            }
            if let Some(flag) = flag(first + 1, scope) {
                flag.fetch_add(2, Ordering::AcqRel);
            }
            if let Some(flag) = flag(first + 2, scope) {
                hipr::fence(Ordering::SeqCst, scope);
                flag.store(3, Ordering::Relaxed);
            }
        }
    }
}

#[hipr::module]
mod called_write_backs {
    use hipr::prelude::*;

    fn publish(data: Cells<u32>, flags: Cells<u32>) {
        let me = grid_rank();
        data.set(me, 1);
        if data.get(me + 64) == 0 {
            flags.atomic(me).store(4, Ordering::Release);
        }
    }

    // SAFETY: the kernel makes one call, whose frame holds a few words, so the declared stack is enough.
    #[kernel(block = 64, unsafe(stack = 1024))]
    pub fn publish_by_call(data: Cells<u32>, flags: Cells<u32>) {
        core::hint::black_box(publish as fn(Cells<u32>, Cells<u32>))(data, flags);
    }
}

#[test]
fn every_kind_of_release_publishes() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut flags = gpu.zeros::<u32>(9 * 64)?;
    write_backs::publish(&mut gpu.zeros::<u32>(128)?, &mut flags).blocks(1).launch(&gpu)?;
    assert_eq!(flags.to_vec()?, (0..9 * 64).map(|i| i / 64 % 3 + 1).collect::<Vec<u32>>());
    called_write_backs::publish_by_call(&mut gpu.zeros::<u32>(128)?, &mut flags).blocks(1).launch(&gpu)?;
    assert_eq!(flags.slice(..64)?.to_vec()?, [4; 64]);
    Ok(())
}

/// Defines a module whose kernel loops with a fence, and no barrier, at the top, and an atomic whose result is unused
/// at the bottom.
macro_rules! fence_in_a_loop {
    ($module:ident, $kernel:ident, $order:ident) => {
        #[hipr::module]
        mod $module {
            use hipr::prelude::*;

            #[kernel(block = 64)]
            pub fn $kernel(counts: Cells<u32>, rounds: u32) {
                let count = counts.atomic(grid_rank());
                for round in 0..rounds {
                    hipr::fence(Ordering::$order, Scope::Device);
                    count.fetch_xor(round.wrapping_mul(round), Ordering::Relaxed);
                }
            }
        }
    };
}
fence_in_a_loop!(releases, release_each_round, Release);
fence_in_a_loop!(acquires, acquire_each_round, Acquire);

#[test]
fn a_fence_in_a_loop_orders_the_round_before() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let [mut released, mut acquired] = [gpu.zeros::<u32>(64)?, gpu.zeros::<u32>(64)?];
    releases::release_each_round(&mut released, 21).blocks(1).launch(&gpu)?;
    acquires::acquire_each_round(&mut acquired, 21).blocks(1).launch(&gpu)?;
    let expected = [(0..21).fold(0, |count, round| count ^ (round * round)); 64];
    assert_eq!(released.to_vec()?, expected);
    assert_eq!(acquired.to_vec()?, expected);
    Ok(())
}

/// No kernel here may panic. The panic code would reserve more registers, and a shift's amount would not be in the
/// last.
#[hipr::module]
mod shifts {
    use hipr::prelude::*;

    pub fn by_own_top(value: u64, _: u32) -> u64 {
        value >> (value >> 32 & 63)
    }

    pub fn in_128_bits(value: u64, amount: u32) -> u64 {
        (u128::from(value) << (amount & 127) >> 32) as u64
    }

    macro_rules! shifting {
        ($($kernel:ident: $shift:ident, $len:literal;)*) => {$(
            #[kernel(block = 64)]
            pub fn $kernel(values: &[[u64; $len]], amounts: &[u32], out: Disjoint<[u64; $len]>) {
                for (i, out) in out {
                    if let (Some(values), Some(&amount)) = (values.get(i), amounts.get(i)) {
                        *out = core::array::from_fn(|j| $shift(values[j], amount));
                    }
                }
            }
        )*};
    }

    // With these lengths, each kernel uses every register of its allocation, which is made in whole granules.
    shifting! {
        five_by_own_top: by_own_top, 5;
        one_in_128_bits: in_128_bits, 1;
        five_in_128_bits: in_128_bits, 5;
    }
}

#[test]
fn a_wide_shift_may_have_its_amount_in_any_register() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let amounts: Vec<u32> = (0..128).collect();
    macro_rules! compare {
        ($kernel:ident: $shift:ident, $len:literal) => {
            let value = |i: usize| (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let values: Vec<[u64; $len]> = (0..128).map(|i| core::array::from_fn(|j| value($len * i + j))).collect();
            let mut out = gpu.zeros(128)?;
            shifts::$kernel(&gpu.upload(&values)?, &gpu.upload(&amounts)?, &mut out).launch(&gpu)?;
            let expected = values.iter().zip(&amounts).map(|(row, &amount)| row.map(|x| shifts::$shift(x, amount)));
            assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>(), stringify!($kernel));
        };
    }
    compare!(five_by_own_top: by_own_top, 5);
    compare!(one_in_128_bits: in_128_bits, 1);
    compare!(five_in_128_bits: in_128_bits, 5);
    Ok(())
}

#[hipr::module]
mod loops {
    use hipr::prelude::*;

    /// The logarithm compiles to a loop of one basic block, whose only exit leads to the panic.
    #[kernel(block = 64)]
    pub fn no_logarithm(values: &[u32], base: u32, out: Disjoint<u32>) {
        for (i, out) in out {
            assert!(values[i].checked_ilog(base).is_none());
            *out = 1;
        }
    }

    /// Has a loop whose only exit leads to a panic, and the panic's message includes the count that the loop computed.
    #[kernel(block = 64)]
    pub fn index_by_loop(values: &[u32], out: Disjoint<u32>) {
        for (i, out) in out {
            let (mut value, mut steps) = (values[i], 0usize);
            if value != 0 {
                while value != 0 {
                    (value, steps) = (value / 3, steps.wrapping_add(1));
                }
                *out = values[..0][steps];
            }
        }
    }
}

#[test]
fn a_loop_may_lead_straight_to_a_panic() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros::<u32>(2)?;
    loops::no_logarithm(&gpu.upload(&[0u32, 0])?, 4, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [1, 1]);

    let values = gpu.upload(&[0u32, 1000])?;
    let error = loops::index_by_loop(&values, &mut out).launch(&gpu).and_then(|_| gpu.synchronize()).unwrap_err();
    let message = format!("the len is 0 but the index is {}", 1000u32.ilog(3) + 1);
    assert!(error.to_string().contains(&message), "{error}");
    Ok(())
}
