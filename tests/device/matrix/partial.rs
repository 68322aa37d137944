//! Tests that a matrix operation which only some lanes of a wave reach ends its launch with an error, and never hangs.

use std::fmt::Debug;

use hipr::prelude::*;
use hipr::{DeviceKind, Error};

#[hipr::module]
mod kernels {
    use hipr::matrix::{Accumulator, Left};
    use hipr::prelude::*;

    /// Adds `16 * value * value` to each sum, if every lane passes the same `value`.
    fn add_square(sums: &mut Accumulator<f32>, value: f32) {
        let left = Left::<f16>::from_fn(|_| f16::from_f32(value));
        sums.add_product(&left, &left.transposed());
    }

    /// Writes one of the calling lane's sums.
    fn finish(sums: &Accumulator<f32>, out: Cells<f32>) {
        sums.map(|_, sum| {
            out.set(grid_rank(), sum);
            sum
        });
    }

    /// Each thread's role says whether it multiplies (0), skips that (1), returns (2), or multiplies at another call of
    /// the same helper (3).
    #[kernel(block = 128)]
    pub fn play(roles: &[u32], out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        match roles[grid_rank()] {
            0 => add_square(&mut sums, 1.0),
            1 => {}
            2 => return,
            _ => {
                add_square(&mut sums, 2.0);
                return finish(&sums, out);
            }
        }
        finish(&sums, out);
    }

    #[kernel(block = 48)]
    pub fn in_an_odd_block(out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        add_square(&mut sums, 1.0);
        finish(&sums, out);
    }

    /// Each thread multiplies as often as `rounds` says for it.
    #[kernel(block = 128)]
    pub fn repeat(rounds: &[u32], out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        (0..rounds[grid_rank()]).for_each(|_| add_square(&mut sums, 1.0));
        finish(&sums, out);
    }

    /// Each thread looks its value up once, ahead of a loop that has no checks.
    #[kernel(block = 128)]
    pub fn look_up_first(indices: &[u32], values: &[f32], rounds: usize, out: Cells<f32>) {
        let (mut sums, value) = (Accumulator::zero(), values[indices[grid_rank()] as usize]);
        (0..rounds).for_each(|_| add_square(&mut sums, value));
        finish(&sums, out);
    }

    /// Each thread looks a value up in each round, and passes it through shared memory.
    #[kernel(block = 128)]
    pub fn look_up_each_round(
        indices: &[u32],
        values: &[f32],
        rounds: usize,
        out: Cells<f32>,
        tile: Shared2d<f16, 16, 16>,
    ) {
        let (mut sums, rank) = (Accumulator::zero(), grid_rank());
        for round in 0..rounds {
            let value = f16::from_f32(values[indices[round * 128 + rank] as usize]);
            [0, 8].into_iter().for_each(|y| tile.set(rank % 16, y + rank / 16, value));
            this_block().sync();
            let left = Left::<f16>::load(tile, (0, 0));
            sums.add_product(&left, &left.transposed());
            this_block().sync();
        }
        finish(&sums, out);
    }

    /// Like [`look_up_first`], where the look-up and one of the products are in a function that stays out of line.
    #[kernel(block = 128, unsafe(stack = 4096))]
    pub fn look_up_in_a_call(indices: &[u32], values: &[f32], rounds: usize, out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        descend(&mut sums, indices, values, rounds);
        finish(&sums, out);
    }

    fn descend(sums: &mut Accumulator<f32>, indices: &[u32], values: &[f32], rounds: usize) {
        if let Some(round) = rounds.checked_sub(1) {
            descend(sums, indices, values, round);
            add_square(sums, values[indices[round * 128 + grid_rank()] as usize]);
        }
    }

    /// The thread `rank` panics between two rounds, after it has looked for company.
    #[kernel(block = 128)]
    pub fn count_and_panic(rank: usize, rounds: u32, out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        for round in 0..rounds {
            if round == 1 && grid_rank() == rank {
                out.set(0, coalesced().size() as f32);
                panic!("out of bounds");
            }
            add_square(&mut sums, 1.0);
        }
        finish(&sums, out);
    }

    /// The lanes read a flag, which one of them sets with nothing to order the two.
    #[kernel(block = 64)]
    pub fn race(flag: Cells<u32>, out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        if grid_rank() == 5 {
            flag.set(0, 1);
        }
        if flag.get(0) == 1 {
            add_square(&mut sums, 1.0);
        }
        finish(&sums, out);
    }

    /// In each round the odd lanes wait for the first thread's signal. It sends none if `index` is out of bounds.
    #[kernel(block = 128)]
    pub fn wait_for_first(index: usize, rounds: u32, signal: Cells<u32>, out: Cells<f32>) {
        let mut sums = Accumulator::zero();
        if grid_rank() == 0 {
            signal.atomic(index).store(1, Ordering::Release);
        }
        for _ in 0..rounds {
            if grid_rank() % 2 == 1 {
                signal.atomic(0).wait_until(|value| value == 1);
            }
            add_square(&mut sums, 1.0);
        }
        finish(&sums, out);
    }
}

const THREADS: usize = 128;

/// Calls `launch` with an output that has an element for each thread, and returns what it comes to hold.
fn sums_of(gpu: &Device, launch: impl FnOnce(&mut Buffer<f32>) -> hipr::Result<()>) -> hipr::Result<Vec<f32>> {
    let mut out = gpu.zeros(THREADS)?;
    launch(&mut out)?;
    out.to_vec()
}

fn for_each_thread(gpu: &Device, value: impl Fn(usize) -> u32) -> hipr::Result<Buffer<u32>> {
    gpu.upload(&Vec::from_iter((0..THREADS).map(value)))
}

/// Returns `low` for each thread of the first half of the block, and `high` for each of the rest.
fn halves(low: f32, high: f32) -> Vec<f32> {
    [[low; THREADS / 2], [high; THREADS / 2]].concat()
}

#[track_caller]
fn assert_diverges(result: hipr::Result<Vec<f32>>, case: impl Debug) {
    let Err(Error::KernelMisuse { message, .. }) = result else { panic!("{case:?} gave {result:?}") };
    assert!(message.contains("divergent") && message.contains(file!()), "{case:?}: {message}");
}

/// Asserts that `result` is the panic of the thread `rank` at an index that is out of bounds.
#[track_caller]
fn assert_is_out_of_bounds(result: hipr::Result<Vec<f32>>, rank: usize) {
    let Err(Error::KernelPanic { thread, message, .. }) = result else { panic!("thread {rank} gave {result:?}") };
    assert!(thread == [rank as u32, 0, 0] && message.contains("out of bounds"), "{thread:?}, not {rank}: {message}");
}

fn play(gpu: &Device, role: impl Fn(usize) -> u32) -> hipr::Result<Vec<f32>> {
    sums_of(gpu, |out| kernels::play(&for_each_thread(gpu, role)?, out).blocks(1).launch(gpu))
}

#[test]
fn lanes_that_skip_a_product_or_have_returned_are_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for role in [1, 2] {
        for absent in [0..1, 127..128, 1..64, 80..96] {
            assert_diverges(play(&gpu, |rank| if absent.contains(&rank) { role } else { 0 }), (role, &absent));
        }
        assert_eq!(play(&gpu, |rank| if rank < 64 { role } else { 0 })?, halves(0.0, 16.0));
    }
    Ok(())
}

#[test]
fn lanes_at_two_calls_of_one_helper_are_an_error_on_a_gpu() -> hipr::Result<()> {
    let gpu = Device::best()?;
    // The CPU device knows a call only by its line, and has no instruction that the lanes must share.
    if gpu.properties().kind != DeviceKind::Cpu {
        assert_diverges(play(&gpu, |rank| rank as u32 % 2 * 3), "odd lanes");
    }
    assert_eq!(play(&gpu, |rank| if rank < 64 { 3 } else { 0 })?, halves(64.0, 16.0));
    Ok(())
}

#[test]
fn a_block_that_is_not_a_whole_number_of_waves_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let result = sums_of(&gpu, |out| kernels::in_an_odd_block(out).blocks(1).launch(&gpu));
    let Err(Error::KernelPanic { message, .. }) = result else { panic!("{result:?}") };
    assert_eq!(message, "matrix fragments need a block that is a whole number of waves");
    Ok(())
}

#[test]
fn lanes_that_go_round_a_loop_unequally_often_are_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run = |rounds: &dyn Fn(usize) -> u32| {
        sums_of(&gpu, |out| kernels::repeat(&for_each_thread(&gpu, rounds)?, out).blocks(1).launch(&gpu))
    };
    for rounds in [0, 2, 4] {
        assert_diverges(run(&|rank| if rank == 77 { rounds } else { 3 }), rounds);
    }
    assert_eq!(run(&|rank| if rank < 64 { 2 } else { 5 })?, halves(32.0, 80.0));
    Ok(())
}

#[test]
fn one_lanes_panic_is_reported_and_ends_its_wave() -> hipr::Result<()> {
    const ROUNDS: usize = 3;
    let gpu = Device::best()?;
    let values = gpu.upload(&[2.0])?;
    macro_rules! check {
        ($kernel:ident in $rounds:expr) => {
            let run = |bad: usize| {
                let indices = gpu.upload(&Vec::from_iter((0..ROUNDS * THREADS).map(|i| u32::from(i == bad))))?;
                sums_of(&gpu, |out| kernels::$kernel(&indices, &values, ROUNDS, out).blocks(1).launch(&gpu))
            };
            for (round, rank) in $rounds.flat_map(|round| [0, 77].map(|rank| (round, rank))) {
                assert_is_out_of_bounds(run(round * THREADS + rank), rank);
            }
            assert_eq!(run(usize::MAX)?, [192.0; THREADS]);
        };
    }
    check!(look_up_first in 0..1);
    check!(look_up_each_round in 0..ROUNDS);
    check!(look_up_in_a_call in 0..ROUNDS);
    Ok(())
}

#[test]
fn a_lane_that_has_more_to_do_before_its_panic_does_not_leave_its_wave_to_multiply() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run = |rank| sums_of(&gpu, |out| kernels::count_and_panic(rank, 3, out).blocks(1).launch(&gpu));
    // The others may find that it is missing before it has panicked.
    let error = run(77).unwrap_err();
    assert!(matches!(error, Error::KernelPanic { .. } | Error::KernelMisuse { .. }), "{error}");
    assert_eq!(run(THREADS)?, [48.0; THREADS]);
    Ok(())
}

#[test]
fn lanes_that_stop_waiting_because_of_a_panic_take_their_wave_with_them() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run =
        |index| sums_of(&gpu, |out| kernels::wait_for_first(index, 2, &mut gpu.zeros(1)?, out).blocks(1).launch(&gpu));
    assert_is_out_of_bounds(run(1), 0);
    assert_eq!(run(0)?, [32.0; THREADS]);
    Ok(())
}

#[test]
fn a_condition_that_races_is_an_error_unless_each_wave_happens_to_agree() -> hipr::Result<()> {
    let gpu = Device::best()?;
    match sums_of(&gpu, |out| kernels::race(&mut gpu.zeros(1)?, out).blocks(1).launch(&gpu)) {
        Ok(sums) => {
            // The lane that sets the flag reads its own store, so its wave multiplies.
            let (first, others) = sums[..64].split_at(gpu.properties().wave_size as usize);
            assert!(first.iter().all(|&sum| sum == 16.0) && others.windows(2).all(|it| it[0] == it[1]), "{sums:?}");
        }
        Err(error) => assert!(matches!(error, Error::KernelMisuse { .. }), "{error}"),
    }
    Ok(())
}
