//! Tests of `Tile` groups, coalesced groups, and the collectives of every kind of group.

use hipr::prelude::*;
use hipr_suite::Random;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// The map `x -> a * x + b`, as `[a, b]`. Composing such maps is associative, but not commutative.
    pub type Affine = [u32; 2];

    pub const FIRST: Affine = [3, 7];

    pub fn then([a, b]: Affine, [c, d]: Affine) -> Affine {
        [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
    }

    /// What `ask` returns: the thread's rank and the group's size, two votes, a broadcast, a reduction and three scans.
    pub type Answers = [[u32; 2]; 7];

    fn ask(group: impl Group, value: Affine) -> Answers {
        [
            [group.rank() as u32, group.size() as u32],
            [group.any(value[1].is_multiple_of(16)).into(), group.all(!value[1].is_multiple_of(64)).into()],
            group.broadcast(value, group.size() * 2 / 3),
            group.reduce(value, then),
            group.inclusive_scan(value, then),
            group.exclusive_scan(value, FIRST, then),
            group.scan(value, then).total,
        ]
    }

    /// What `trade` returns: the results of four shuffles, and the two halves of a ballot.
    pub type Trades = [[u32; 2]; 5];

    fn trade(lanes: impl Lanes, value: Affine, amount: usize) -> Trades {
        let ballot = lanes.ballot(value[1] % 2 == 1).to_bits();
        [
            lanes.shuffle(value, lanes.rank() * 3 + amount),
            lanes.shuffle_up(value, amount),
            lanes.shuffle_down(value, amount),
            lanes.shuffle_xor(value, amount),
            [ballot as u32, (ballot >> 32) as u32],
        ]
    }

    #[kernel(block = (32, 4), instances(<1>, <4>, <16>, <32>, <64>))]
    pub fn tiles<const N: usize>(amount: usize, values: &[Affine], answers: Disjoint<Answers>, trades: Cells<Trades>) {
        let tile = this_tile::<N>();
        assert!(tile.id() == this_block().rank() / N && tile.count() == 128 / N);
        for (i, answers) in answers {
            *answers = ask(tile, values[i]);
            trades.set(i, trade(tile, values[i], amount));
        }
    }

    #[kernel(block = 105)]
    pub fn waves(amount: usize, values: &[Affine], answers: Disjoint<Answers>, trades: Cells<Trades>) {
        for (i, answers) in answers {
            *answers = ask(this_wave(), values[i]);
            trades.set(i, trade(this_wave(), values[i], amount));
        }
    }

    #[kernel(block = 128)]
    pub fn branches(
        amount: usize,
        values: &[Affine],
        answers: Disjoint<Answers>,
        trades: Cells<Trades>,
        lanes: Cells<u64>,
    ) {
        for (i, answers) in answers {
            if !values[i][1].is_multiple_of(3) {
                let active = coalesced();
                lanes.set(i, active.lanes().to_bits());
                *answers = ask(active, values[i]);
                trades.set(i, trade(active, values[i], amount));
            }
        }
    }

    #[kernel(block = N, instances(<20>, <200>, <1024>))]
    pub fn blocks<const N: usize>(values: &[Affine], answers: Disjoint<Answers>) {
        for (i, answers) in answers {
            *answers = ask(this_block(), values[i]);
        }
    }

    #[kernel(block = N, instances(<3>, <96>))]
    pub fn grids<const N: usize>(grid: Grid, values: &[Affine], answers: Disjoint<Answers>) {
        for (i, answers) in answers {
            *answers = ask(grid, values[i]);
        }
    }

    #[kernel]
    pub fn float_sums(grid: Grid, values: &[f32], sums: Disjoint<[f32; 3]>) {
        let add = |a, b| a + b;
        for (i, sums) in sums {
            *sums =
                [this_wave().reduce(values[i], add), this_block().reduce(values[i], add), grid.reduce(values[i], add)];
        }
    }

    /// The grid's sum fits in a `u32`, but overflows if the operator is ever given the last thread's value twice.
    #[kernel(block = 100)]
    pub fn tight_sums(grid: Grid, sums: Disjoint<[u32; 2]>) {
        let add = |a: u32, b| a.checked_add(b).unwrap();
        for (i, sums) in sums {
            let value = if i == grid.size() - 1 { 1 << 31 } else { 1 };
            *sums = [grid.reduce(value, add), grid.inclusive_scan(value, add)];
        }
    }

    #[kernel(block = 64)]
    pub fn ones(sums: Disjoint<[usize; 2]>) {
        for (_, sums) in sums {
            *sums = [this_block().reduce(1, |a, b| a + b), this_wave().inclusive_scan(1, |a, b| a + b)];
        }
    }

    /// Each thread reads the slot of the thread opposite it in its `Tile` group, and then of the one opposite in its
    /// block.
    #[kernel]
    pub fn opposites(out: Disjoint<[usize; 2]>, slots: Shared<usize, 256>) {
        let (block, tile) = (this_block(), this_tile::<8>());
        for (_, out) in out {
            slots.set(block.rank(), block.rank());
            tile.sync();
            out[0] = slots.get(block.rank() ^ 7);
            block.sync();
            out[1] = slots.get(255 - block.rank());
        }
    }
}

use kernels::{Affine, Answers, FIRST, Trades, then};

/// Returns random maps. Their factors are odd, so that a composition depends on every map in it, however long it is.
fn maps(len: usize) -> Vec<Affine> {
    Random::new(len as u64).values::<Affine>(len).into_iter().map(|[a, b]| [a | 1, b]).collect()
}

/// Computes on the host the [`Answers`] of each thread of a group, given the threads' values.
fn answers(group: &[Affine]) -> impl Iterator<Item = Answers> {
    let compose = |start, maps: &[Affine]| maps.iter().copied().fold(start, then);
    let votes = [group.iter().any(|map| map[1] % 16 == 0).into(), group.iter().all(|map| map[1] % 64 != 0).into()];
    let total = compose([1, 0], group);
    let chosen = group[group.len() * 2 / 3];
    let mut before = [1, 0];
    group.iter().enumerate().map(move |(rank, &map)| {
        let exclusive = then(FIRST, before);
        before = then(before, map);
        [[rank as u32, group.len() as u32], votes, chosen, total, before, exclusive, total]
    })
}

/// Computes on the host the [`Trades`] of each lane of a group, given the lanes' values.
fn trades(group: &[Affine], amount: usize) -> impl Iterator<Item = Trades> {
    let ballot: u64 = group.iter().enumerate().map(|(rank, map)| u64::from(map[1] % 2) << rank).sum();
    (0..group.len()).map(move |rank| {
        let sources = [(rank * 3 + amount) % group.len(), rank.wrapping_sub(amount), rank + amount, rank ^ amount];
        let [any, up, down, xor] = sources.map(|source| *group.get(source).unwrap_or(&group[rank]));
        [any, up, down, xor, [ballot as u32, (ballot >> 32) as u32]]
    })
}

/// Runs a kernel on one block of `threads` threads, whose groups are consecutive runs of `size`. Compares its results
/// with [`answers`] and [`trades`].
fn check_lanes(
    gpu: &Device,
    (threads, size): (usize, usize),
    launch: impl Fn(usize, &Buffer<Affine>, &mut Buffer<Answers>, &mut Buffer<Trades>) -> hipr::Result<()>,
) -> hipr::Result<()> {
    let values = maps(threads);
    let (mut answered, mut traded) = (gpu.zeros(threads)?, gpu.zeros(threads)?);
    for amount in [1, 3, 21, 40] {
        launch(amount, &gpu.upload(&values)?, &mut answered, &mut traded)?;
        assert_eq!(answered.to_vec()?, values.chunks(size).flat_map(answers).collect::<Vec<_>>(), "groups of {size}");
        let expected: Vec<_> = values.chunks(size).flat_map(|group| trades(group, amount)).collect();
        assert_eq!(traded.to_vec()?, expected, "groups of {size}, by {amount}");
    }
    Ok(())
}

#[test]
fn tiles_of_every_size_keep_to_themselves() -> hipr::Result<()> {
    let gpu = Device::best()?;
    check_lanes(&gpu, (128, 1), |by, values, a, t| kernels::tiles::<1>(by, values, a, t).launch(&gpu))?;
    check_lanes(&gpu, (128, 4), |by, values, a, t| kernels::tiles::<4>(by, values, a, t).launch(&gpu))?;
    check_lanes(&gpu, (128, 16), |by, values, a, t| kernels::tiles::<16>(by, values, a, t).launch(&gpu))?;
    check_lanes(&gpu, (128, 32), |by, values, a, t| kernels::tiles::<32>(by, values, a, t).launch(&gpu))
}

#[test]
fn a_tile_of_64_needs_a_wave_of_64() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let outcome = check_lanes(&gpu, (128, 64), |by, values, a, t| kernels::tiles::<64>(by, values, a, t).launch(&gpu));
    if gpu.properties().wave_size == 64 {
        return outcome;
    }
    assert!(matches!(outcome, Err(hipr::Error::KernelPanic { message, .. }) if message.contains("needs a wave of 64")));
    Ok(())
}

#[test]
fn the_short_wave_at_the_end_of_a_block_is_a_group_too() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let shape = (105, gpu.properties().wave_size as usize);
    check_lanes(&gpu, shape, |by, values, a, t| kernels::waves(by, values, a, t).launch(&gpu))
}

#[test]
fn the_lanes_of_a_branch_form_a_group() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let values = maps(128);
    let width = gpu.properties().wave_size as usize;
    let mut answered = gpu.zeros(128)?;
    let mut traded = gpu.zeros(128)?;
    let mut lanes = gpu.zeros(128)?;
    for amount in [1, 6, 30] {
        kernels::branches(amount, &gpu.upload(&values)?, &mut answered, &mut traded, &mut lanes).launch(&gpu)?;
        let (answered, traded, lanes) = (answered.to_vec()?, traded.to_vec()?, lanes.to_vec()?);
        for first in (0..128).step_by(width) {
            let active: Vec<_> = (first..first + width).filter(|&i| !values[i][1].is_multiple_of(3)).collect();
            let group: Vec<_> = active.iter().map(|&i| values[i]).collect();
            let mask: u64 = active.iter().map(|i| 1 << (i - first)).sum();
            let expected: Vec<_> = answers(&group).zip(trades(&group, amount)).map(|(a, t)| (mask, a, t)).collect();
            assert_eq!(active.iter().map(|&i| (lanes[i], answered[i], traded[i])).collect::<Vec<_>>(), expected);
        }
    }
    Ok(())
}

#[test]
fn blocks_of_any_size_combine_in_order_of_rank() -> hipr::Result<()> {
    let gpu = Device::best()?;
    macro_rules! check {
        ($($size:literal),*) => {$(
            let values = maps(2 * $size);
            let mut out = gpu.zeros(2 * $size)?;
            kernels::blocks::<$size>(&gpu.upload(&values)?, &mut out).launch(&gpu)?;
            assert_eq!(out.to_vec()?, values.chunks($size).flat_map(answers).collect::<Vec<_>>(), "blocks of {}", $size);
        )*};
    }
    check!(20, 200, 1024);
    Ok(())
}

#[test]
fn grids_of_any_size_combine_in_order_of_rank() -> hipr::Result<()> {
    let gpu = Device::best()?;
    macro_rules! check {
        ($($size:literal: $cap:literal),*) => {$(
            let most = kernels::grids::<$size>(&gpu.zeros(0)?, &mut gpu.zeros(0)?).occupancy(&gpu)?.resident_blocks;
            let cap = if gpu.properties().multiprocessors > 16 { usize::MAX } else { $cap };
            for blocks in [1, 3, cap.min(most as usize)] {
                let values = maps(blocks * $size);
                let mut out = gpu.zeros(blocks * $size)?;
                kernels::grids::<$size>(&gpu.upload(&values)?, &mut out).blocks(blocks).launch(&gpu)?;
                assert!(out.to_vec()?.into_iter().eq(answers(&values)), "{blocks} blocks of {}", $size);
            }
        )*};
    }
    check!(3: 14, 96: 5);
    Ok(())
}

#[test]
fn float_sums_have_the_same_bits_in_every_thread_and_run() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut random = Random::new(8);
    let values: Vec<f32> = (0..768).map(|_| random.below(1 << 20) as f32 / 977.0).collect();
    let input = gpu.upload(&values)?;
    let mut out = gpu.zeros(768)?;
    let mut runs = Vec::new();
    for _ in 0..3 {
        kernels::float_sums(&input, &mut out).blocks(3).launch(&gpu)?;
        runs.push(out.to_vec()?);
    }
    assert!(runs.iter().all(|run| *run == runs[0]));
    for (level, size) in [gpu.properties().wave_size as usize, 256, 768].into_iter().enumerate() {
        for (sums, values) in runs[0].chunks(size).zip(values.chunks(size)) {
            let exact: f64 = values.iter().copied().map(f64::from).sum();
            assert!(sums.iter().all(|sum| sum[level] == sums[0][level]), "groups of {size}");
            assert!((f64::from(sums[0][level]) / exact - 1.0).abs() < 1e-6, "groups of {size}");
        }
    }
    Ok(())
}

#[test]
fn an_operator_sees_only_true_partial_results() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(300)?;
    kernels::tight_sums(&mut out).blocks(3).launch(&gpu)?;
    let total = 299 + (1 << 31);
    assert!(out.to_vec()?.into_iter().eq((1..300).chain([total]).map(|inclusive| [total, inclusive])));
    Ok(())
}

#[test]
fn ones_add_up_to_the_size_of_the_group_at_either_wave_size() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(64)?;
    let width = gpu.properties().wave_size as usize;
    kernels::ones(&mut out).launch(&gpu)?;
    assert!(out.to_vec()?.into_iter().eq((0..64).map(|rank| [64, rank % width + 1])));
    Ok(())
}

#[test]
fn barriers_of_tiles_and_blocks_order_shared_memory() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let blocks = if gpu.properties().multiprocessors > 16 { 1000 } else { 20 };
    let mut out = gpu.zeros(256 * blocks)?;
    kernels::opposites(&mut out).launch(&gpu)?;
    assert!(out.to_vec()?.into_iter().eq((0..256).map(|rank| [rank ^ 7, 255 - rank]).cycle().take(256 * blocks)));
    Ok(())
}
