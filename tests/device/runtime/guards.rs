//! Tests of the guard: a kernel whose loops depend on its data does not run on poison, and every other launch does run.

use hipr::prelude::*;
use hipr::{Error, Result};
use hipr_suite::Random;

use super::{alone, is_panic, is_poisoned, second_device};

#[hipr::module]
mod sequences {
    use hipr::prelude::*;

    /// Copies an element of `table`, or panics and leaves `out` as it was.
    #[kernel(block = 1)]
    pub fn look_up(table: &[u32], key: usize, out: Disjoint<u32>) {
        for (_, out) in out {
            *out = table[key];
        }
    }

    /// Counts the steps of the Collatz sequence, which never ends if it starts at 0. It panics in place of that hang.
    #[kernel(block = 1)]
    pub fn collatz(starts: &[u32], steps: Disjoint<u32>) {
        for (i, steps) in steps {
            let (mut n, mut count) = (starts[i], 0);
            while n != 1 {
                assert!(count < 200, "it ran on poison");
                n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
                count += 1;
            }
            *steps = count;
        }
    }

    /// Each `SHAPE` is a loop that uses a loaded value in another way. In the last three, only `rounds` sets its
    /// length.
    #[kernel(block = 1, instances(<0>, <1>, <2>, <3>, <4>, <5>, <6>))]
    pub fn stir<const SHAPE: u32>(input: &[u32], rounds: u32, out: Cells<u32>) {
        let step = |round: u32| _ = out.fetch_add(0, round);
        match SHAPE {
            0 => (0..input[0]).for_each(step),
            1 if input[0] == 0 => (0..rounds).for_each(step),
            2 => (0..rounds).take_while(|round| input[0] != *round).for_each(step),
            3 => {
                let mut count = rounds;
                if input[0] == 0 {
                    step(1);
                    count /= 2;
                }
                (0..count).for_each(step);
            }
            4 => (0..rounds).filter(|round| input[0] != *round).for_each(step),
            5 => (0..rounds).for_each(|round| step(input[input[round as usize] as usize])),
            6 => (0..rounds).for_each(|round| step(this_wave().shuffle_xor(input[0] ^ round, 0))),
            _ => {}
        }
    }

    /// In each `ROUTE` but the last, the loop's length depends on `second` in another way. Panics if `second[0]` is 0.
    #[kernel(block = 1, instances(<0>, <1>, <2>, <3>, <4>))]
    pub fn steer<const ROUTE: u32>(first: &[u32], second: &[u32], zero: usize, out: Cells<u32>) {
        let rounds = match ROUTE {
            0 => second[0],
            1 => first[second[0] as usize],
            2 => [second, first][zero][0],
            3 => {
                out.set(0, second[0]);
                out.get(zero)
            }
            _ => first[0],
        };
        (0..rounds).for_each(|round| _ = out.fetch_add(0, round));
        assert_ne!(second[0], 0, "it ran on poison");
    }

    /// The loop's length depends on `count`, which it may write, and on `out` only if `READS`. Always panics if it
    /// runs.
    #[kernel(block = 1, instances(<false>, <true>))]
    pub fn store<const READS: bool>(count: Cells<u32>, out: Cells<u32>) {
        let rounds = count.get(0) + if READS { out.get(0) } else { 0 };
        (0..rounds).for_each(|round| _ = count.fetch_add(0, round));
        out.set(0, 1);
        assert_eq!(out.len(), 0, "it ran");
    }
}

use sequences::{collatz, look_up};

/// The start of a Collatz sequence. The sequence from 27 has 111 steps (OEIS A006577).
const TABLE: [u32; 1] = [27];
const STEPS: [u32; 1] = [111];
/// An index beyond the end of [`TABLE`], which makes `look_up` panic.
const BAD_KEY: usize = 5;

/// Asserts that `result` is the panic of `look_up` at [`BAD_KEY`], and not that of a kernel which ran on poison.
#[track_caller]
fn assert_only_the_look_up_failed(result: Result<()>) {
    let Err(Error::KernelPanic { kernel, message, .. }) = &result else { panic!("{result:?}") };
    assert_eq!((&**kernel, &**message), ("look_up", "index out of bounds: the len is 1 but the index is 5"));
}

#[test]
fn a_loop_does_not_run_on_what_a_panic_left_and_does_on_all_else() -> Result<()> {
    let gpu = Device::best()?;
    let table = gpu.upload(&TABLE)?;
    let mut starts = gpu.zeros(2)?;
    let mut copy = gpu.zeros(1)?;
    let mut passed_on = gpu.zeros(1)?;
    let mut steps = [gpu.zeros(1)?, gpu.zeros(1)?, gpu.zeros(1)?, gpu.zeros(1)?];
    look_up(&table, BAD_KEY, &mut starts).launch(&gpu)?;
    let failure = gpu.event()?;
    collatz(&starts, &mut steps[0]).launch(&gpu)?;
    gpu.copy(starts.slice(..1)?, &mut copy)?;
    look_up(&copy, 0, &mut passed_on).launch(&gpu)?;
    gpu.fill(starts.slice_mut(1..)?, 27)?;
    collatz(&passed_on, &mut steps[1]).launch(&gpu)?;
    collatz(starts.slice(1..)?, &mut steps[2]).launch(&gpu)?;
    collatz(&table, &mut steps[3]).launch(&gpu)?;
    assert_only_the_look_up_failed(failure.synchronize());
    gpu.synchronize()?;
    assert!(is_poisoned(steps[0].to_vec()) && is_poisoned(steps[1].to_vec()));
    assert_eq!([steps[2].to_vec()?, steps[3].to_vec()?], [STEPS; 2]);

    // The host has waited, so this time it knows of the poison before the launch.
    collatz(&passed_on, &mut steps[3]).launch(&gpu)?;
    gpu.synchronize()?;
    assert!(is_poisoned(steps[3].to_vec()));
    Ok(())
}

/// The host skips any guarded kernel that uses memory which it knows to be poisoned, so it must not learn of the panic
/// before the second launch. Reusing another test's memory could make it wait and learn, so this test runs alone.
#[test]
fn a_gpu_leaves_a_kernel_out_only_for_poison_that_steers_its_loops() -> Result<()> {
    alone(|| {
        let gpu = Device::best()?;
        let table = gpu.upload(&TABLE)?;
        // Each route gets fresh elements. Reused ones would hold known poison, and the host would skip the kernel.
        let mut seconds = gpu.zeros(5)?;
        let mut outs = gpu.zeros(5)?;
        macro_rules! has_run {
            ($($route:literal)*) => {[$({
                let mut second = seconds.slice_mut($route..=$route)?;
                let mut out = outs.slice_mut($route..=$route)?;
                look_up(&table, BAD_KEY, &mut second).launch(&gpu)?;
                let failure = gpu.event()?;
                sequences::steer::<$route>(&table, &second, 0, &mut out).blocks(1).launch(&gpu)?;
                assert_only_the_look_up_failed(failure.synchronize());
                let outcome = gpu.synchronize();
                assert!(is_poisoned(out.to_vec()));
                outcome.is_err()
            }),*]};
        }
        let is_gpu = gpu.properties().kind != hipr::DeviceKind::Cpu;
        assert_eq!(has_run!(0 1 2 3 4), [false, false, false, false, is_gpu]);
        Ok(())
    })
}

/// The host skips any guarded kernel that uses memory which it knows to be poisoned, so it must not learn of the panic
/// before the second launch. Reusing another test's memory could make it wait and learn, so this test runs alone.
#[test]
fn a_gpu_runs_a_kernel_whose_poisoned_output_it_never_reads() -> Result<()> {
    alone(|| {
        let gpu = Device::best()?;
        let table = gpu.upload(&TABLE)?;
        let mut counts = gpu.zeros(2)?;
        let mut outs = gpu.zeros(2)?;
        macro_rules! has_run {
            ($($index:literal $reads:literal),*) => {[$({
                let count = counts.slice_mut($index..=$index)?;
                let mut out = outs.slice_mut($index..=$index)?;
                look_up(&table, BAD_KEY, &mut out).launch(&gpu)?;
                let failure = gpu.event()?;
                sequences::store::<$reads>(count, &mut out).blocks(1).launch(&gpu)?;
                assert_only_the_look_up_failed(failure.synchronize());
                gpu.synchronize().is_err()
            }),*]};
        }
        assert_eq!(has_run!(0 false, 1 true), [gpu.properties().kind != hipr::DeviceKind::Cpu, false]);
        Ok(())
    })
}

#[test]
fn a_loop_does_not_run_on_poison_from_another_stream_or_device() -> Result<()> {
    let gpu = Device::best()?;
    for other in [Device::best()?, second_device(&gpu)?] {
        for key in [0, BAD_KEY] {
            let table = gpu.upload(&TABLE)?;
            let mut starts = gpu.zeros(1)?;
            let mut copy = other.zeros(1)?;
            let mut steps = other.zeros(1)?;
            look_up(&table, key, &mut starts).launch(&gpu)?;
            // A copy that goes through the host returns the panic itself, and then there is nothing more to check.
            if other.copy(starts.view().peer(), &mut copy).is_ok() {
                collatz(&copy, &mut steps).launch(&other)?;
                other.synchronize()?;
                assert_eq!(gpu.synchronize().is_ok(), key == 0);
                assert_eq!(steps.to_vec().ok(), (key == 0).then_some(STEPS.to_vec()));
            }
        }
    }
    Ok(())
}

#[test]
fn a_loop_in_a_graph_does_not_run_on_poison_from_its_own_replay_or_an_earlier_one() -> Result<()> {
    let gpu = Device::best()?;
    let table = gpu.upload(&TABLE)?;
    let (mut starts, mut steps) = (gpu.upload(&TABLE)?, gpu.zeros(1)?);
    let mut graph = gpu.record(|stream| {
        collatz(&starts, &mut steps).launch(stream)?;
        stream.fill(&mut starts, 0)?;
        look_up(&table, BAD_KEY, &mut starts).launch(stream)?;
        collatz(&starts, &mut steps).launch(stream)
    })?;
    for _ in 0..2 {
        gpu.fill(&mut starts, 27).and(gpu.fill(&mut steps, 0))?;
        (0..5).try_for_each(|_| graph.replay(&gpu, (&table, &mut starts, &mut steps)))?;
        collatz(&starts, &mut gpu.zeros(1)?).launch(&gpu)?;
        let error = gpu.synchronize().unwrap_err().to_string();
        assert!(error.starts_with("kernel `look_up`") && !error.contains("collatz"), "{error}");
    }
    Ok(())
}

#[test]
fn a_graph_runs_again_once_its_input_is_clean() -> Result<()> {
    let gpu = Device::best()?;
    let table = gpu.upload(&TABLE)?;
    let (mut starts, mut steps) = (gpu.zeros(1)?, gpu.zeros(1)?);
    let mut graph = gpu.record(|stream| stream.fill(&mut steps, 0).and(collatz(&starts, &mut steps).launch(stream)))?;
    look_up(&table, BAD_KEY, &mut starts).launch(&gpu)?;
    let failure = gpu.event()?;
    graph.replay(&gpu, (&starts, &mut steps))?;
    gpu.fill(&mut starts, 27)?;
    graph.replay(&gpu, (&starts, &mut steps))?;
    assert_only_the_look_up_failed(failure.synchronize());
    assert_eq!(steps.to_vec()?, STEPS);
    Ok(())
}

#[test]
fn random_launches_are_left_out_exactly_where_a_sequential_model_has_poison() -> Result<()> {
    let gpu = Device::best()?;
    let mut random = Random::new(12);
    let other = gpu.stream()?;
    let table = gpu.upload(&TABLE)?;
    // Each element is either 27, or 0 and poisoned. The test queues more operations than a stream can have in flight.
    let mut data = gpu.filled(16, 27u32)?;
    let mut is_clean = [true; 16];
    let mut steps = gpu.zeros::<u32>(1500)?;
    let mut expected = Vec::new();
    let mut failures = Vec::new();
    while expected.len() < 600 {
        let stream = if expected.len() > 500 && random.below(8) == 0 { &other } else { &*gpu };
        let (low, high) = (random.below(8), 8 + random.below(8));
        let (mut left, mut right) = data.split_at_mut(8)?;
        let mut pair = [(low, left.slice_mut(low..=low)?), (high, right.slice_mut(high - 8..=high - 8)?)];
        pair.rotate_left(random.below(2));
        let [(source, from), (target, mut to)] = pair;
        match random.below(16) {
            0 => {
                stream.fill(&mut to, 0)?;
                look_up(&table, BAD_KEY, to).launch(stream)?;
                is_clean[target] = false;
                failures.push(stream.event()?);
            }
            1..4 => stream.fill(to, 27).map(|()| is_clean[target] = true)?,
            4..7 => stream.copy(&from, to).map(|()| is_clean[target] = is_clean[source])?,
            7..10 => look_up(&from, 0, to).launch(stream).map(|()| is_clean[target] &= is_clean[source])?,
            _ => {
                collatz(&from, steps.slice_mut(expected.len()..=expected.len())?).launch(stream)?;
                expected.push(is_clean[source].then_some(STEPS.to_vec()));
            }
        }
    }
    failures.iter().for_each(|failure| assert_only_the_look_up_failed(failure.synchronize()));
    assert!(!is_panic(gpu.synchronize()) && !is_panic(other.synchronize()));
    assert!(expected.contains(&None) && expected.iter().any(Option::is_some));
    for (index, expected) in expected.into_iter().enumerate() {
        assert_eq!(steps.slice(index..=index)?.to_vec().ok(), expected, "launch {index}");
    }
    Ok(())
}

#[cfg(feature = "sim")]
#[test]
fn the_host_waits_for_no_launch_on_its_own_stream_nor_for_an_upload_or_the_last_replay() -> Result<()> {
    super::simulated::on_machine(
        |gpu| gpu,
        |machine, [gpu, _]| {
            let other = gpu.stream()?;
            let host = gpu.pinned(&TABLE)?;
            let table = gpu.upload(&TABLE)?;
            let mut uploaded = gpu.zeros(1)?;
            let mut starts = gpu.zeros(1)?;
            let mut steps = gpu.zeros(1)?;
            let mut copy = gpu.zeros(1)?;
            let mut replayed = gpu.zeros(1)?;
            let mut graph =
                gpu.record(|stream| (0..2).try_for_each(|_| collatz(&table, &mut replayed).launch(stream)))?;
            let waits = || machine.calls_to("hipEventSynchronize") + machine.calls_to("hipStreamSynchronize");
            let before = waits();
            other.copy(&host, &mut uploaded)?;
            look_up(&uploaded, 0, &mut starts).launch(&gpu)?;
            collatz(&starts, &mut steps).launch(&gpu)?;
            look_up(&steps, 0, &mut copy).launch(&other)?;
            (0..3).try_for_each(|_| graph.replay(&gpu, (&table, &mut replayed)))?;
            assert_eq!(waits(), before);
            assert_eq!([copy.to_vec()?, replayed.to_vec()?], [STEPS; 2]);
            Ok(())
        },
    )
}

#[cfg(feature = "sim")]
#[test]
fn only_a_kernel_whose_loop_depends_on_data_waits_for_another_streams_launch() -> Result<()> {
    use sequences::stir;

    super::simulated::on_machine(
        |gpu| gpu,
        |machine, [gpu, _]| {
            let other = gpu.stream()?;
            let table = gpu.zeros(1)?;
            let mut input = gpu.zeros(1)?;
            let waits = || machine.calls_to("hipEventSynchronize") + machine.calls_to("hipStreamSynchronize");
            macro_rules! has_waited {
                ($($shape:literal)*) => {[$({
                    look_up(&table, 0, &mut input).launch(&other)?;
                    let before = waits();
                    stir::<$shape>(&input, 1, &mut gpu.zeros(1)?).blocks(1).launch(&gpu)?;
                    waits() > before
                }),*]};
            }
            assert_eq!(has_waited!(0 1 2 3 4 5 6), [true, true, true, true, false, false, false]);
            gpu.synchronize()
        },
    )
}
