//! Tests of a wave's shuffles and votes, and of atomics and fences.

use hipr::prelude::*;
use hipr_suite::Random;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;
    use hipr::{AtomicInteger, AtomicValue};

    #[kernel(block = (20, 5))]
    pub fn shapes(out: Disjoint<[usize; 5]>) {
        let wave = this_wave();
        out.into_iter().for_each(|(_, out)| *out = [wave_size(), wave.lane(), wave.id(), wave.count(), wave.size()]);
    }

    /// A value of six bytes, which a shuffle must move as one whole 32-bit register and part of another.
    pub type Odd = [u16; 3];

    #[kernel(block = 128)]
    pub fn shuffles(amount: usize, values: &[Odd], out: Disjoint<[Odd; 4]>) {
        let wave = this_wave();
        for (i, out) in out {
            let value = values[i];
            *out = [
                wave.shuffle(value, amount),
                wave.shuffle_up(value, amount),
                wave.shuffle_down(value, amount),
                wave.shuffle_xor(value, amount),
            ];
        }
    }

    #[kernel(block = 64)]
    pub fn votes(yes: u64, mut out: Disjoint<[u64; 6]>) {
        let (wave, rank) = (this_wave(), this_block().rank());
        let vote = yes >> rank & 1 == 1;
        let ballot = wave.ballot(vote);
        let mut scan = 1;
        for step in 0..wave_size().ilog2() {
            let below = wave.shuffle_up(scan, 1 << step);
            scan += if wave.lane() >= 1 << step { below } else { 0 };
        }
        let (any, all, before) = (wave.any(vote), wave.all(vote), ballot.count_below(wave.lane()));
        let last = ballot.last().map_or(99, |lane| lane as u64);
        *out.first_mut().unwrap() = [ballot.to_bits(), any.into(), all.into(), before as u64, last, scan];
    }

    /// Lanes that have returned cast no vote.
    #[kernel(block = 64)]
    pub fn votes_of_the_living(mut out: Disjoint<u64>) {
        if this_block().rank().is_multiple_of(3) {
            *out.first_mut().unwrap() = this_wave().ballot(true).to_bits();
        }
    }

    const SCOPES: [Scope; 3] = [Scope::Block, Scope::Device, Scope::System];

    /// Cells 0 to 3 get the sum, difference, minimum and maximum. Cells 4 to 7 get the same by way of shared memory.
    #[kernel(block = 128, instances(<u32>, <i32>, <u64>, <i64>, <f32>, <f64>))]
    pub fn arithmetic<T: AtomicValue + DeviceCopy>(scope: usize, values: &[T], cells: Cells<T>, local: Shared<T, 4>) {
        fn apply<T: AtomicValue, S: hipr::Space>(cells: Cells<T, S>, scope: Scope, value: T) {
            cells.atomic(0).scope(scope).fetch_add(value, Ordering::Relaxed);
            cells.atomic(1).scope(scope).fetch_sub(value, Ordering::Relaxed);
            cells.atomic(2).scope(scope).fetch_min(value, Ordering::Relaxed);
            cells.atomic(3).scope(scope).fetch_max(value, Ordering::Relaxed);
        }
        let block = this_block();
        block_stride(4).for_each(|i| local.set(i, cells.get(4 + i)));
        block.sync();
        for i in grid_stride(values.len()) {
            apply(cells, SCOPES[scope], values[i]);
            apply(*local, Scope::Block, values[i]);
        }
        block.sync();
        block_stride(4).for_each(|i| cells.set(4 + i, local.get(i)));
    }

    #[kernel(block = 64, instances(<u32>, <i64>))]
    pub fn bits<T: AtomicInteger + DeviceCopy>(values: &[T], cells: Cells<T>, swapped: Disjoint<T>) {
        for (i, swapped) in swapped {
            cells.fetch_and(0, values[i]);
            cells.fetch_or(1, values[i]);
            cells.atomic(2).scope(Scope::System).fetch_xor(values[i], Ordering::SeqCst);
            *swapped = cells.swap(3, values[i]);
        }
    }

    #[kernel(block = 64)]
    pub fn tickets(counters: Cells<u64>, out: Disjoint<[u64; 2]>) {
        for (_, out) in out {
            let mut seen = 0;
            while let Err(actual) = counters.compare_exchange(1, seen, seen + 1) {
                seen = actual;
            }
            *out = [counters.fetch_add(0, 1), seen];
        }
    }

    /// Each block adds 42 to what the one before it wrote. Tickets set the order, so none waits for a block yet to
    /// start.
    #[kernel(block = 1)]
    pub fn chain(culprit: usize, counters: Cells<u32>, values: Cells<u32>) {
        let me = counters.fetch_add(0, 1);
        counters.atomic(1).wait_until(|done| done == me);
        let me = me as usize;
        assert!(me != culprit, "the culprit");
        values.set(me + 1, values.get(me) + 42);
        counters.atomic(1).fetch_add(1, Ordering::Release);
    }

    /// The block's first thread waits for its last, which is in another wave.
    #[kernel(block = 128)]
    pub fn hand_back(out: Cells<u32>, local: Shared<u32, 2>) {
        let block = this_block();
        block_stride(2).for_each(|i| local.set(i, 0));
        block.sync();
        if block.rank() == 127 {
            local.set(0, 42);
            fence(Ordering::Release, Scope::Block);
            local.atomic(1).store(1, Ordering::Relaxed);
        } else if block.rank() == 0 {
            local.atomic(1).wait_until(|ready| ready == 1);
            out.set(0, local.get(0));
        }
    }
}

fn width(gpu: &Device) -> usize {
    gpu.properties().wave_size as usize
}

#[test]
fn the_kernel_and_the_device_agree_on_the_waves_of_a_block() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(100)?;
    let width = width(&gpu);
    kernels::shapes(&mut out).launch(&gpu)?;
    let size = |rank: usize| width.min(100 - rank / width * width);
    let expected = (0..100).map(|rank| [width, rank % width, rank / width, 100usize.div_ceil(width), size(rank)]);
    assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn shuffles_move_any_value_and_stay_inside_the_wave() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let values = Random::new(5).values::<kernels::Odd>(128);
    let width = width(&gpu);
    let (input, mut out) = (gpu.upload(&values)?, gpu.zeros(128)?);
    for amount in [0, 1, 5, 31, 32, 45, 64, 1 << 32] {
        kernels::shuffles(amount, &input, &mut out).launch(&gpu)?;
        for (rank, got) in out.to_vec()?.into_iter().enumerate() {
            let lane = rank % width;
            let from = |source: usize| values[if source < width { rank - lane + source } else { rank }];
            let sources = [amount % width, lane.wrapping_sub(amount), lane + amount, lane ^ amount];
            assert_eq!(got, sources.map(from), "thread {rank}, by {amount}");
        }
    }
    Ok(())
}

#[test]
fn votes_and_scans_cover_every_lane() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(64)?;
    let width = width(&gpu);
    for yes in [0, u64::MAX, 1 | 1 << 40 | 1 << 63, 0xffff_ffff] {
        kernels::votes(yes, &mut out).launch(&gpu)?;
        for (rank, got) in out.to_vec()?.into_iter().enumerate() {
            let lane = rank % width;
            let voters: Vec<u64> = (0..width as u64).filter(|other| yes >> (rank - lane) >> other & 1 == 1).collect();
            let expected = [
                voters.iter().map(|lane| 1 << lane).sum(),
                u64::from(!voters.is_empty()),
                u64::from(voters.len() == width),
                voters.iter().filter(|&&other| other < lane as u64).count() as u64,
                voters.last().copied().unwrap_or(99),
                lane as u64 + 1,
            ];
            assert_eq!(got, expected, "thread {rank}, votes {yes:#x}");
        }
    }
    Ok(())
}

#[test]
fn only_active_lanes_vote() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(64)?;
    let width = width(&gpu);
    kernels::votes_of_the_living(&mut out).launch(&gpu)?;
    let living =
        |first: usize| (0..width).filter(|lane| (first + lane).is_multiple_of(3)).map(|lane| 1u64 << lane).sum();
    let expected = (0..64).map(|rank| if rank % 3 == 0 { living(rank - rank % width) } else { 0 });
    assert_eq!(out.to_vec()?, expected.collect::<Vec<u64>>());
    Ok(())
}

#[test]
fn atomic_arithmetic_is_exact_in_every_type_scope_and_memory() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut random = Random::new(6);
    let numbers: Vec<i64> = (0..500).map(|_| random.below(2001) as i64 - 1000).collect();
    macro_rules! check {
        ($($type:ty: $shift:literal, $add:expr, $sub:expr;)*) => {$(
            let values: Vec<$type> = numbers.iter().map(|&number| (number << $shift) as $type).collect();
            let fold = |step: fn($type, $type) -> $type| values.iter().copied().fold(7 as $type, step);
            let expected = [fold($add), fold($sub), fold(<$type>::min), fold(<$type>::max)];
            for scope in 0..3 {
                let mut cells = gpu.upload(&[7 as $type; 8])?;
                kernels::arithmetic(scope, &gpu.upload(&values)?, &mut cells).blocks(1).launch(&gpu)?;
                assert_eq!(cells.to_vec()?, [expected; 2].concat(), "{} in scope {scope}", stringify!($type));
            }
        )*};
    }
    check! {
        u32: 0, u32::wrapping_add, u32::wrapping_sub;
        i32: 0, i32::wrapping_add, i32::wrapping_sub;
        u64: 30, u64::wrapping_add, u64::wrapping_sub;
        i64: 30, i64::wrapping_add, i64::wrapping_sub;
        f32: 0, |a, b| a + b, |a, b| a - b;
        f64: 30, |a, b| a + b, |a, b| a - b;
    }
    Ok(())
}

#[test]
fn atomic_bit_operations_and_swaps_lose_nothing() -> hipr::Result<()> {
    let gpu = Device::best()?;
    macro_rules! check {
        ($($type:ty),*) => {$(
            let values: Vec<$type> = Random::new(7).values::<$type>(300).iter().map(|value| (value | 0x0f) & !0xf0).collect();
            let mut cells = gpu.upload(&[!0, 0, 0, 0])?;
            let mut swapped = gpu.zeros::<$type>(300)?;
            kernels::bits(&gpu.upload(&values)?, &mut cells, &mut swapped).launch(&gpu)?;
            let fold = |start, step: fn($type, $type) -> $type| values.iter().copied().fold(start, step);
            let cells = cells.to_vec()?;
            assert_eq!(cells[..3], [fold(!0, |a, b| a & b), fold(0, |a, b| a | b), fold(0, |a, b| a ^ b)]);
            let (mut passed_through, mut offered) = ([swapped.to_vec()?, vec![cells[3]]].concat(), [values, vec![0]].concat());
            passed_through.sort_unstable();
            offered.sort_unstable();
            assert_eq!(passed_through, offered);
        )*};
    }
    check!(u32, i64);
    Ok(())
}

#[test]
fn contended_atomics_fit_a_serial_order() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut counters = gpu.zeros(2)?;
    let mut out = gpu.zeros(256)?;
    kernels::tickets(&mut counters, &mut out).launch(&gpu)?;
    let out = out.to_vec()?;
    for column in 0..2 {
        let mut tickets: Vec<u64> = out.iter().map(|row| row[column]).collect();
        tickets.sort_unstable();
        assert!(tickets.into_iter().eq(0..256));
    }
    assert_eq!(counters.to_vec()?, [256; 2]);
    Ok(())
}

#[test]
fn release_and_acquire_carry_plain_writes_between_blocks() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut counters = gpu.zeros(2)?;
    let mut values = gpu.zeros(201)?;
    kernels::chain(usize::MAX, &mut counters, &mut values).blocks(200).launch(&gpu)?;
    assert!(values.to_vec()?.into_iter().eq((0..=200).map(|links| 42 * links)));
    Ok(())
}

#[test]
fn a_fence_carries_plain_writes_between_waves() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    kernels::hand_back(&mut out).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [42]);
    Ok(())
}

#[test]
fn a_panic_ends_the_wait_of_every_other_block() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut counters = gpu.zeros(2)?;
    let mut values = gpu.zeros(201)?;
    kernels::chain(3, &mut counters, &mut values).blocks(200).launch(&gpu)?;
    assert!(matches!(values.to_vec(), Err(hipr::Error::KernelPanic { message, .. }) if message == "the culprit"));
    Ok(())
}

#[kernel(block = 1)]
fn order_zeros(narrow: Cells<f32>, wide: Cells<f64>) {
    for (index, zero) in [-0.0, 0.0].into_iter().enumerate() {
        _ = (narrow.fetch_min(index, zero), narrow.fetch_max(2 + index, zero));
        _ = (wide.fetch_min(index, zero.into()), wide.fetch_max(2 + index, zero.into()));
    }
}

#[test]
fn atomic_minima_and_maxima_put_negative_zero_below_zero() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let zeros = [0.0, -0.0, 0.0, -0.0f32];
    let (mut narrow, mut wide) = (gpu.upload(&zeros)?, gpu.upload(&zeros.map(f64::from))?);
    order_zeros(&mut narrow, &mut wide).blocks(1).launch(&gpu)?;
    let expected = [true, true, false, false];
    assert_eq!(Vec::from_iter(narrow.to_vec()?.into_iter().map(f32::is_sign_negative)), expected);
    assert_eq!(Vec::from_iter(wide.to_vec()?.into_iter().map(f64::is_sign_negative)), expected);
    Ok(())
}
