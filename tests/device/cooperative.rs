//! Tests of cooperative launches and the grid barrier.

use hipr::Error;
use hipr::prelude::*;
use hipr_suite::is_hardware;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    #[kernel(block = 64)]
    pub fn rotate(grid: Grid, a: Cells<u32>, b: Cells<u32>, steps: u32) {
        let (mut from, mut to) = (a, b);
        for _ in 0..steps {
            for i in grid_stride(from.len()) {
                to.set((i + 1) % from.len(), from.get(i));
            }
            grid.sync();
            (from, to) = (to, from);
        }
    }

    #[kernel(block = (4, 3, 2))]
    pub fn places(grid: Grid, out: Cells<[usize; 8]>) {
        let ([x, y, z], [i, j, k]) = (this_block().thread_index(), this_block().index());
        out.set(grid.rank(), [x, y, z, i, j, k, grid.size(), this_block().id()]);
    }

    /// In each round, each block takes a ticket from `counters[0]`. One block, in turn, wastes time before it does.
    #[kernel(block = 64)]
    pub fn tickets(grid: Grid, counters: Cells<u32>, taken: Cells<u32>) {
        let block = this_block();
        for round in 0..taken.len() / block.count() {
            if block.rank() == 63 {
                for _ in 0..if block.id() == round % block.count() { 100 } else { 0 } {
                    counters.fetch_add(1, 1);
                }
                taken.set(round * block.count() + block.id(), counters.fetch_add(0, 1));
            }
            grid.sync();
        }
    }

    /// How [`relay`] synchronises its blocks between rounds.
    #[derive(Clone, Copy, Debug, DeviceCopy)]
    pub enum Between {
        Barrier,
        /// Holds every block back as the barrier does, but orders no memory.
        Unfenced,
        Nothing,
    }

    /// In each round, a block's last thread reads the next block's number and writes its own, by plain loads and
    /// stores. `counters[0]` counts the numbers read that were not written in the round before.
    #[kernel(block = 128)]
    pub fn relay(grid: Grid, between: Between, rounds: u32, numbers: Cells<u32>, counters: Cells<u32>) {
        let block = this_block();
        let (me, blocks) = (block.id(), block.count());
        for round in 0..rounds {
            if block.rank() == 127 {
                let half = round as usize % 2;
                let number = numbers.get(half * blocks + (me + 1) % blocks);
                numbers.set((1 - half) * blocks + me, round + 1);
                if number != round {
                    counters.fetch_add(0, 1);
                }
            }
            match between {
                Between::Barrier => grid.sync(),
                Between::Unfenced => {
                    block.sync();
                    if block.rank() == 0 {
                        counters.fetch_add(1, 1);
                        while counters.atomic(1).load(Ordering::Relaxed) < (round + 1) * blocks as u32 {}
                    }
                    block.sync();
                }
                Between::Nothing => {}
            }
        }
    }

    /// Loops until every thread has added itself to `present`. That never happens if the thread of rank `culprit`
    /// panics.
    #[kernel(block = 128)]
    pub fn roll_call(grid: Grid, culprit: &[usize], present: Cells<usize>) {
        grid.sync();
        assert!(grid.rank() != culprit[0], "the culprit");
        present.fetch_add(0, 1);
        loop {
            grid.sync();
            if present.get(0) == grid.size() {
                break;
            }
        }
    }
}

use kernels::Between;

/// Runs [`kernels::relay`], and returns how many stale or early numbers it read.
fn relay(gpu: &Device, between: Between, blocks: usize, rounds: u32) -> hipr::Result<u32> {
    let mut numbers = gpu.zeros(2 * blocks)?;
    let mut counters = gpu.zeros(2)?;
    kernels::relay(between, rounds, &mut numbers, &mut counters).blocks(blocks).launch(gpu)?;
    assert_eq!(numbers.to_vec()?.into_iter().max(), Some(rounds));
    Ok(counters.to_vec()?[0])
}

#[test]
fn values_rotate_through_the_whole_grid() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut a = gpu.upload(&(0..1000u32).collect::<Vec<_>>())?;
    let mut b = gpu.zeros::<u32>(1000)?;
    kernels::rotate(&mut a, &mut b, 10).launch(&gpu)?;
    assert!(a.to_vec()?.into_iter().eq((990..1000).chain(0..990)));
    Ok(())
}

#[test]
fn ranks_run_x_fastest_in_a_block_and_then_block_by_block() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(192)?;
    kernels::places(&mut out).blocks((2, 2, 2)).launch(&gpu)?;
    let place = |r: usize| [r % 4, r / 4 % 3, r / 12 % 2, r / 24 % 2, r / 48 % 2, r / 96, 192, r / 24];
    assert_eq!(out.to_vec()?, (0..192).map(place).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn no_block_runs_a_round_ahead() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for (blocks, rounds) in [(2, 2), (7, 16)] {
        let mut counters = gpu.zeros(2)?;
        let mut taken = gpu.zeros(blocks * rounds)?;
        kernels::tickets(&mut counters, &mut taken).blocks(blocks).launch(&gpu)?;
        for (place, ticket) in taken.to_vec()?.into_iter().enumerate() {
            assert_eq!(ticket as usize / blocks, place / blocks, "block {}", place % blocks);
        }
    }
    Ok(())
}

#[test]
fn the_barrier_carries_plain_writes_round_after_round() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let most =
        kernels::relay(Between::Barrier, 0, &mut gpu.zeros(0)?, &mut gpu.zeros(0)?).occupancy(&gpu)?.resident_blocks;
    let rounds = if is_hardware(&gpu) { 1_000_000 } else { 40 };
    for blocks in [gpu.properties().multiprocessors.min(most), most] {
        assert_eq!(relay(&gpu, Between::Barrier, blocks as usize, rounds)?, 0, "{blocks} blocks");
    }
    Ok(())
}

#[test]
fn one_block_more_than_is_resident_is_refused_before_anything_runs() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let culprit = gpu.upload(&[usize::MAX])?;
    let mut present = gpu.zeros(1)?;
    let most = kernels::roll_call(&culprit, &mut present).occupancy(&gpu)?.resident_blocks;
    let refusal = kernels::roll_call(&culprit, &mut present).blocks(most + 1).launch(&gpu);
    assert!(matches!(refusal, Err(Error::NotResident { limit, .. }) if limit == most));
    assert_eq!(present.to_vec()?, [0]);
    kernels::roll_call(&culprit, &mut present).blocks(most).launch(&gpu)?;
    assert_eq!(present.to_vec()?, [128 * most as usize]);
    Ok(())
}

#[test]
fn a_panic_in_any_thread_ends_the_grid_and_spares_the_next_launch() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let most = kernels::roll_call(&gpu.zeros(0)?, &mut gpu.zeros(0)?).occupancy(&gpu)?.resident_blocks as usize;
    for blocks in [3, if is_hardware(&gpu) { most } else { 1 }] {
        for culprit in [0, 1, 128 * (blocks - 1), 128 * blocks - 1] {
            let mut present = gpu.zeros(1)?;
            kernels::roll_call(&gpu.upload(&[culprit])?, &mut present).blocks(blocks).launch(&gpu)?;
            let expected = ([culprit as u32 / 128, 0, 0], [culprit as u32 % 128, 0, 0]);
            assert!(
                matches!(present.to_vec(), Err(Error::KernelPanic { block, thread, .. }) if (block, thread) == expected)
            );
            assert_eq!(relay(&gpu, Between::Barrier, 3, 4)?, 0);
        }
    }
    Ok(())
}

#[test]
fn a_graph_replays_a_cooperative_launch_even_after_a_panic() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut culprit = gpu.zeros(1)?;
    let mut present = gpu.zeros(1)?;
    let mut graph = gpu.record(|stream| {
        stream.fill(&mut present, 0)?;
        kernels::roll_call(&culprit, &mut present).blocks(3).launch(stream)
    })?;
    for thread in [usize::MAX, 128, usize::MAX, usize::MAX] {
        culprit.copy_from(&[thread])?;
        graph.replay(&gpu, (&culprit, &mut present))?;
        match present.to_vec() {
            Err(Error::KernelPanic { .. }) => assert_eq!(thread, 128),
            outcome => assert_eq!((thread, outcome?), (usize::MAX, vec![384])),
        }
    }
    Ok(())
}

/// The simulator keeps caches stale for as long as AMD's memory model allows, so a missing barrier or fence gives wrong
/// results there every time.
#[cfg(feature = "sim")]
mod simulated {
    use hipr::sim::{Config, Gpu, Machine};

    use super::*;

    fn open(gpu: Gpu) -> Device {
        hipr::sim::driver(&Machine::new(Config::new([gpu])).unwrap()).unwrap().best().unwrap()
    }

    #[test]
    fn the_relay_fails_without_the_barrier_or_without_its_fences() -> hipr::Result<()> {
        for processor in ["gfx942", "gfx1100"] {
            let gpu = open(Gpu::new(processor));
            assert_eq!(relay(&gpu, Between::Barrier, 4, 10)?, 0, "{processor}");
            assert_ne!(relay(&gpu, Between::Unfenced, 4, 10)?, 0, "{processor}");
            assert_ne!(relay(&gpu, Between::Nothing, 4, 10)?, 0, "{processor}");
        }
        Ok(())
    }

    #[test]
    fn the_barrier_of_a_grid_as_large_as_a_real_one_holds() -> hipr::Result<()> {
        for processor in ["gfx942", "gfx1100"] {
            let gpu = open(Gpu { multiprocessors: 132, ..Gpu::new(processor) });
            assert_eq!(relay(&gpu, Between::Barrier, 650, 3)?, 0, "{processor}");
        }
        Ok(())
    }
}
