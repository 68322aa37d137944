//! Tests that a launch fails if some threads miss a barrier or a collective. A call that all threads reach must return
//! the right values, whether or not the compiler can prove that they all reach it.

use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    #[kernel(block = 128)]
    pub fn count_block(counts: Disjoint<u32>) {
        for (_, count) in counts {
            *count = this_block().reduce(1, |a, b| a + b);
        }
    }

    /// Calls a collective that moves no data. The lanes below `absent` skip it, and go straight to the wave's barrier.
    #[kernel(block = 32)]
    pub fn move_nothing(is_matching: bool, absent: usize, _: u8, argument_2: u8) {
        let wave = this_wave();
        if wave.lane() >= absent && is_matching {
            assert_eq!(wave.matching::<0>(wave.lane() as u32).count(), 32 + usize::from(argument_2));
        } else if wave.lane() >= absent {
            wave.shuffle((), 0);
        }
        wave.sync();
    }

    /// Calls the collective or barrier that `call` selects. Each thread's role says whether it makes the call (0),
    /// returns (1), makes the same call at another line (2), or goes straight to the block's barrier (3).
    #[kernel(block = 96)]
    pub fn play(call: u32, roles: &[u32], mut results: Disjoint<u32>) {
        let (block, wave, tile) = (this_block(), this_wave(), this_tile::<8>());
        let (rank, mut result) = (block.rank() as u32, 0);
        macro_rules! calls {
            () => {
                match call {
                    0 => block.reduce(rank, |a, b| a + b),
                    1 => wave.reduce(rank, |a, b| a + b),
                    2 => tile.reduce(rank, |a, b| a + b),
                    3 => wave.ballot(true).count() as u32,
                    4 => wave.exclusive_scan(1, 0, |a, b| a + b),
                    5 => tile.shuffle_xor(rank, 1),
                    6 => wave.matching::<1>(rank).count() as u32,
                    _ => {
                        block.sync();
                        7
                    }
                }
            };
        }
        match roles[block.rank()] {
            0 => result = calls!(),
            1 => return,
            2 => result = 1000 + calls!(),
            _ => block.sync(),
        }
        results.first_mut().into_iter().for_each(|out| *out = result);
    }

    /// Broadcasts in a `Tile` group, a wave, a block or the grid, from the rank that `ranks` holds for each thread.
    #[kernel(block = 128)]
    pub fn name_ranks(grid: Grid, group: u32, ranks: &[u32], mut results: Disjoint<[u64; 2]>) {
        let (value, rank) = ([grid.rank() as u64; 2], ranks[grid.rank()] as usize);
        *results.first_mut().unwrap() = match group {
            0 => this_tile::<4>().broadcast(value, rank),
            1 => this_wave().broadcast(value, rank),
            2 => this_block().broadcast(value, rank),
            _ => grid.broadcast(value, rank),
        };
    }

    /// Each block's plan is `[rounds, extra]`. It makes `rounds` grid reductions, and one more at another line if
    /// `extra`.
    #[kernel(block = 32)]
    pub fn count_grid(grid: Grid, plans: &[[u32; 2]], mut totals: Disjoint<u32>) {
        let ([rounds, extra], total) = (plans[this_block().id()], totals.first_mut().unwrap());
        for _ in 0..rounds {
            *total += grid.reduce(1, |a, b| a + b);
        }
        if extra != 0 {
            *total += grid.reduce(2, |a, b| a + b);
        }
    }

    /// All threads reach the same number of barriers, but in each round only half of them reach the first.
    #[kernel(block = 128)]
    pub fn take_turns(rounds: usize) {
        let block = this_block();
        for round in 0..rounds {
            if block.rank() / 64 == round {
                block.sync();
            }
            block.sync();
        }
    }

    fn from_first<T: Pod>(group: impl Group, value: T) -> T {
        group.broadcast(value, 0)
    }

    fn wait(group: impl Group) {
        group.sync();
    }

    /// The threads diverge, and reach the same line of a helper with different value types or different groups.
    #[kernel(block = 128)]
    pub fn share_a_line(grid: Grid, case: u32, out: Cells<u32>) {
        let (block, wave) = (this_block(), this_wave());
        match (case, block.rank() < 64, wave.lane() % 2 == 0) {
            (0, true, _) => out.set(0, from_first(block, [1; 16])[15]),
            (1, true, _) => out.set(0, from_first(grid, 1)),
            (0 | 1, false, _) => out.set(1, from_first(block, 1)),
            (2, _, true) => wait(wave),
            (2, _, false) => wait(block),
            (_, _, true) => out.set(grid_rank(), from_first(wave, [1, 2])[1]),
            (_, _, false) => out.set(grid_rank(), from_first(wave, 1)),
        }
    }

    /// Each side of a branch forms a coalesced group, and uses it after the branch. With `then_tiles`, the odd lanes
    /// alone go on to a reduction of a `Tile` group, which is an error.
    #[kernel(block = 32)]
    #[expect(clippy::if_same_then_else, reason = "each call has the lanes of its own side")]
    pub fn sides(then_tiles: bool, mut out: Disjoint<[u32; 4]>) {
        let rank = this_block().rank() as u32;
        let side = if rank.is_multiple_of(2) { coalesced() } else { coalesced() };
        let lanes = side.lanes().to_bits() as u32;
        *out.first_mut().unwrap() = [lanes, side.broadcast(rank, 0), side.reduce(rank, |a, b| a + b), 0];
        if then_tiles && side.any(rank % 2 == 1) {
            out.first_mut().unwrap()[3] = this_tile::<4>().reduce(1, |a, b| a + b);
        }
    }

    /// Each `Tile` group loops as often as `rounds` says for its lanes, so the groups of a wave are seldom in step.
    #[kernel(block = 72)]
    pub fn tiles_out_of_step(rounds: &[u32], mut totals: Disjoint<u32>) {
        let (tile, mut total) = (this_tile::<8>(), 0);
        for round in 0..rounds[grid_rank()] {
            total += tile.reduce(round + tile.rank() as u32, |a, b| a + b);
            tile.sync();
        }
        *totals.first_mut().unwrap() = this_block().exclusive_scan(total, 0, |a, b| a + b);
    }
}

const THREADS: usize = 96;

/// Asserts that `result` is a report of divergence that names this file. `case` identifies the case if it is not.
#[track_caller]
fn assert_diverges<T: std::fmt::Debug>(result: hipr::Result<T>, case: impl std::fmt::Debug) {
    let Err(hipr::Error::KernelMisuse { message, .. }) = result else { panic!("{case:?} gave {result:?}") };
    assert!(message.contains("divergent") && message.contains(file!()), "{case:?}: {message}");
}

#[test]
fn a_call_that_moves_no_data_is_checked_too() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for is_matching in [false, true] {
        let run =
            |absent| kernels::move_nothing(is_matching, absent, 0, 0).blocks(1).launch(&gpu).and(gpu.synchronize());
        run(0)?;
        assert_diverges(run(3), is_matching);
    }
    Ok(())
}

/// Runs [`kernels::play`] on one block, with the role `role(rank)` for each thread, and returns the threads' results.
fn play(gpu: &Device, call: u32, role: impl Fn(usize) -> u32) -> hipr::Result<Vec<u32>> {
    let (roles, mut results) = (gpu.upload(&Vec::from_iter((0..THREADS).map(role)))?, gpu.zeros(THREADS)?);
    kernels::play(call, &roles, &mut results).launch(gpu)?;
    results.to_vec()
}

/// The result that [`play`] should return for the thread `rank`, if only the first `running` threads make the call.
/// `wave` is the wave size.
fn expected(call: u32, rank: usize, running: usize, wave: usize) -> u32 {
    let run = |len: usize| rank / len * len..running.min((rank / len + 1) * len);
    let results = [run(THREADS).sum(), run(wave).sum(), run(8).sum(), run(wave).len(), rank % wave, rank ^ 1];
    let result = results.into_iter().chain([run(wave).len() / 2, 7]).nth(call as usize).unwrap();
    if rank < running { result as u32 } else { 0 }
}

#[test]
fn a_reduction_in_a_loop_that_some_threads_skip_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let count = |len| {
        let mut counts = gpu.zeros(len)?;
        kernels::count_block(&mut counts).launch(&gpu)?;
        counts.to_vec()
    };
    [100, 64, 40, 1, 129].into_iter().for_each(|len| assert_diverges(count(len), len));
    assert_eq!(count(256)?, [128; 256]);
    Ok(())
}

#[test]
fn calls_that_every_thread_reaches_pass_their_checks() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let wave = gpu.properties().wave_size as usize;
    for call in 0..8 {
        let expected = Vec::from_iter((0..THREADS).map(|rank| expected(call, rank, THREADS, wave)));
        assert_eq!(play(&gpu, call, |_| 0)?, expected, "call {call}");
    }
    Ok(())
}

#[test]
fn threads_may_return_if_no_other_needs_their_values() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let wave = gpu.properties().wave_size as usize;
    for (call, running) in [(1, 64), (2, 40), (3, 13), (4, 13), (4, 45), (5, 10), (6, 64)] {
        let expected = Vec::from_iter((0..THREADS).map(|rank| expected(call, rank, running, wave)));
        assert_eq!(play(&gpu, call, |rank| u32::from(rank >= running))?, expected, "call {call}");
    }
    Ok(())
}

#[test]
fn a_call_that_needs_a_thread_which_has_returned_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for call in [0, 1, 2, 4, 5, 6, 7] {
        for absent in [0, 70] {
            assert_diverges(play(&gpu, call, |rank| u32::from(rank == absent)), (call, absent));
        }
    }
    for call in [0, 7] {
        assert_diverges(play(&gpu, call, |rank| u32::from(rank >= 64)), call);
        assert_diverges(play(&gpu, call, |rank| u32::from(rank < 64)), call);
    }
    Ok(())
}

#[test]
fn a_call_whose_threads_are_at_other_calls_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for call in 0..8 {
        for role in [2, 3] {
            assert_diverges(play(&gpu, call, |rank| if rank % 8 < 4 { role } else { 0 }), (call, role));
        }
    }
    for (call, role) in [(0, 2), (0, 3), (7, 2), (7, 3)] {
        assert_diverges(play(&gpu, call, |rank| if rank >= 64 { role } else { 0 }), (call, role));
    }
    Ok(())
}

#[test]
fn a_broadcast_from_differing_ranks_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let name = |group: u32, rank: &dyn Fn(u32) -> u32| {
        let (ranks, mut results) = (gpu.upload(&Vec::from_iter((0..256).map(rank)))?, gpu.zeros(256)?);
        kernels::name_ranks(group, &ranks, &mut results).blocks(2).launch(&gpu)?;
        results.to_vec()
    };
    for (group, size) in (0..).zip([4, gpu.properties().wave_size, 128, 256]) {
        // The rank may differ between groups, as long as it is uniform within each.
        let expected = (0..256).map(|thread| [u64::from(thread / size * size + thread / size % 4); 2]);
        assert_eq!(name(group, &|thread| thread / size % 4)?, Vec::from_iter(expected));
        assert_diverges(name(group, &|thread| (thread + size / 2) % size), group);
        assert_diverges(name(group, &|thread| thread % size / (size / 2)), group);
        assert_diverges(name(group, &|thread| u32::from(thread == 255)), group);
    }
    Ok(())
}

#[test]
fn a_grid_barrier_that_a_block_misses_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let count = |plans: [[u32; 2]; 3]| {
        let mut totals = gpu.zeros(96)?;
        kernels::count_grid(&gpu.upload(&plans)?, &mut totals).blocks(3).launch(&gpu)?;
        totals.to_vec()
    };
    for odd in 0..3 {
        for (usual, other) in [([2, 0], [1, 0]), ([2, 0], [3, 0]), ([1, 0], [0, 0]), ([2, 0], [1, 1])] {
            let plans = std::array::from_fn(|block| if block == odd { other } else { usual });
            assert_diverges(count(plans), plans);
        }
    }
    assert_eq!(count([[3, 1]; 3])?, [5 * 96; 96]);
    assert_eq!(count([[0, 0]; 3])?, [0; 96]);
    Ok(())
}

#[test]
fn the_tiles_of_a_wave_may_go_their_own_ways() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let rounds = Vec::from_iter((0..72).map(|rank| rank / 8 * 5 % 7));
    let mut totals = gpu.zeros(72)?;
    kernels::tiles_out_of_step(&gpu.upload(&rounds)?, &mut totals).launch(&gpu)?;
    let own = |rounds: &u32| (0..*rounds).map(|round| 8 * round + 28).sum::<u32>();
    assert_eq!(totals.to_vec()?, Vec::from_iter((0..72).map(|rank| rounds[..rank].iter().map(own).sum::<u32>())));
    Ok(())
}

#[test]
fn waves_that_miss_a_barrier_by_turns_are_an_error_in_every_run() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for run in 0..30 {
        assert_diverges(kernels::take_turns(2).blocks(1).launch(&gpu).and_then(|()| gpu.synchronize()), run);
    }
    Ok(())
}

#[test]
fn calls_at_one_line_with_different_types_or_groups_are_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for case in 0..4 {
        kernels::share_a_line(case, &mut gpu.zeros(128)?).blocks(1).launch(&gpu)?;
        assert_diverges(gpu.synchronize(), case);
    }
    Ok(())
}

#[test]
fn the_groups_of_a_branch_keep_to_themselves_after_it() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(32)?;
    kernels::sides(false, &mut out).launch(&gpu)?;
    for (rank, [lanes, first, sum, _]) in out.to_vec()?.into_iter().enumerate() {
        let members = (0..32).filter(|lane| lanes >> lane & 1 == 1);
        assert!(lanes >> rank & 1 == 1 && members.clone().all(|lane| lane % 2 == rank as u32 % 2));
        assert_eq!((Some(first), sum), (members.clone().next(), members.sum()));
    }
    kernels::sides(true, &mut out).launch(&gpu)?;
    assert_diverges(gpu.synchronize(), "a tile after a group's vote");
    Ok(())
}
