//! Tests of the HIP back end on unusual simulated hardware, and with a driver that fails.

use hip_sys::{hipErrorOutOfMemory, hipErrorUnknown};
use hipr::prelude::*;
use hipr::sim::{self, Config, Gpu, Live, Machine};
use hipr::{DeviceKind, Error, Result};

use super::{is_built, kernels, open, processors, start};

fn tripled(gpu: &Stream, values: &[u32]) -> Result<Vec<u32>> {
    let mut data = gpu.upload(values)?;
    kernels::triple(&mut data).launch(gpu)?;
    data.to_vec()
}

/// Asserts that the machine has had no fault, and that everything allocated from it has been freed.
#[track_caller]
fn assert_clean(machine: &Machine, context: impl std::fmt::Display) {
    assert_eq!((machine.live(), machine.faults()), (Live::default(), Vec::new()), "{context}");
}

#[test]
fn a_device_reports_its_processor_and_its_wave() -> Result<()> {
    for (processor, wave_size) in [("gfx90a", 64), ("gfx1030", 32)] {
        let (_machine, gpu) = open(Gpu::new(processor))?;
        assert_eq!((&*gpu.properties().target, gpu.properties().wave_size), (processor, wave_size));
    }
    Ok(())
}

#[test]
fn a_discrete_gpu_is_preferred_to_an_integrated_one_listed_first() -> Result<()> {
    if !is_built("gfx1100") {
        return Ok(());
    }
    let gpus = [Gpu { integrated: true, ..Gpu::new("gfx1100") }, Gpu::new("gfx1100")];
    let (_machine, driver) = start(Config::new(gpus))?;
    let best = driver.best()?;
    assert_eq!((best.properties().kind, &*best.properties().id), (DeviceKind::Discrete, "sim:1"));
    assert_eq!(tripled(&best, &[1, 2])?, [3, 6]);
    Ok(())
}

#[test]
fn without_cooperative_launch_that_is_refused_and_others_work() -> Result<()> {
    for processor in processors() {
        let (machine, gpu) = open(Gpu { cooperative: false, ..Gpu::new(processor) })?;
        let launched = kernels::rendezvous(&mut gpu.zeros(1)?, &mut gpu.zeros(1)?).blocks(1).launch(&gpu);
        assert!(matches!(launched, Err(Error::Unsupported { .. })), "{launched:?}");
        assert_eq!(machine.calls_to("hipModuleLaunchCooperativeKernel"), 0);
        assert_eq!(tripled(&gpu, &[5])?, [15]);
    }
    Ok(())
}

#[test]
fn overstated_occupancy_does_not_lead_to_a_hang() -> Result<()> {
    for processor in processors() {
        let (_machine, gpu) = open(Gpu { occupancy_surplus: 1, ..Gpu::new(processor) })?;
        let mut count = gpu.zeros(1)?;
        let mut probe = gpu.zeros(1)?;
        let blocks = kernels::rendezvous(&mut count, &mut probe).occupancy(&gpu)?.resident_blocks;
        let mut seen = gpu.zeros(blocks as usize)?;
        kernels::rendezvous(&mut count, &mut seen).blocks(blocks).launch(&gpu)?;
        assert_eq!(seen.to_vec()?, vec![blocks; blocks as usize]);
        let one_more = kernels::rendezvous(&mut count, &mut seen).blocks(blocks + 1).launch(&gpu);
        assert!(matches!(one_more, Err(Error::NotResident { .. })), "{one_more:?}");
    }
    Ok(())
}

#[test]
fn nothing_of_size_zero_reaches_the_driver() -> Result<()> {
    for processor in processors() {
        let (machine, gpu) = open(Gpu::new(processor))?;
        assert!(tripled(&gpu, &[])?.is_empty());
        assert!(gpu.zeros::<u32>(0)?.to_vec()?.is_empty());
        drop(gpu);
        assert_clean(&machine, processor);
    }
    Ok(())
}

#[test]
fn two_devices_and_a_buffer_can_be_dropped_in_any_order_on_any_thread() -> Result<()> {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for elsewhere in [false, true] {
            let (machine, driver) = start(Config::new(vec![Gpu::new("gfx942"); 2]))?;
            // The buffer is on device 1, whereas a new thread's current device is 0.
            let (owner, other) = (driver.open(1)?, driver.open(0)?);
            let buffer = owner.upload(&[7u32; 100])?;
            other.zeros::<u8>(1)?;
            let mut parts: [Option<Box<dyn Send>>; 3] =
                [Some(Box::new(owner)), Some(Box::new(other)), Some(Box::new(buffer))];
            for part in order.map(|index| parts[index].take()) {
                if elsewhere { std::thread::spawn(|| drop(part)).join().unwrap() } else { drop(part) }
            }
            assert_clean(&machine, format_args!("{order:?}"));
        }
    }
    Ok(())
}

#[test]
fn a_failed_allocation_is_retried_once_cached_memory_is_given_back() -> Result<()> {
    let (machine, gpu) = open(Gpu { memory: 40 << 20, ..Gpu::new("gfx942") })?;
    for mebibytes in [20, 30, 25] {
        gpu.zeros::<u8>(mebibytes << 20)?;
    }
    assert!(matches!(gpu.zeros::<u8>(41 << 20), Err(Error::OutOfMemory { .. })));
    drop(gpu);
    assert_clean(&machine, "after running out");
    Ok(())
}

/// Exercises most of the back end on a machine with two GPUs, and checks the results unless a call returns an error.
fn session(machine: &Machine) -> Result<()> {
    let driver = sim::driver(machine)?;
    let (gpu, peer) = (driver.open(0)?, driver.open(1)?);
    let stream = gpu.stream()?;
    let start = gpu.event()?;
    let mut data = gpu.upload(&[1u32, 2, 3])?;
    let mut pinned = gpu.pinned_zeros::<u32>(3)?;
    kernels::triple(&mut data).launch(&stream)?;
    stream.copy(&data, &mut pinned)?;
    let mut copy = peer.zeros::<u32>(3)?;
    peer.copy(data.view().peer(), &mut copy)?;
    let mut seen = gpu.zeros(2)?;
    kernels::rendezvous(&mut gpu.zeros(1)?, &mut seen).blocks(2).launch(&gpu)?;
    gpu.event()?.since(&start)?;
    let mut graph = stream.record(|stream| kernels::triple(&mut data).launch(stream))?;
    graph.replay(&stream, &mut data)?;
    drop(graph);
    // If no call has returned an error, the data must be right, whatever failure was injected.
    assert_eq!((pinned.to_vec()?, copy.to_vec()?), (vec![3, 6, 9], vec![3, 6, 9]));
    assert_eq!((data.to_vec()?, seen.to_vec()?), (vec![9, 18, 27], vec![2, 2]));
    Ok(())
}

#[test]
fn failing_each_driver_call_in_turn_leaks_nothing() -> Result<()> {
    let Some(processor) = processors().next() else { return Ok(()) };
    let new_machine = |seed| Machine::new(Config { seed, ..Config::new(vec![Gpu::new(processor); 2]) }).unwrap();
    let healthy = new_machine(0);
    session(&healthy)?;
    assert_clean(&healthy, "with no failure");
    let mut failed_sessions = 0;
    for call in 0..healthy.calls() {
        for status in [hipErrorUnknown, hipErrorOutOfMemory] {
            let machine = new_machine(call);
            machine.fail_call(call, status);
            let result = session(&machine);
            assert_clean(&machine, format_args!("call {call} failed with {status}, and the session gave {result:?}"));
            failed_sessions += u64::from(result.is_err());
        }
    }
    assert!(failed_sessions > healthy.calls() / 2, "only {failed_sessions} sessions noticed");
    Ok(())
}

#[test]
fn once_a_device_is_lost_everything_is_an_error_and_can_be_dropped() -> Result<()> {
    for processor in processors() {
        let (machine, gpu) = open(Gpu::new(processor))?;
        let stream = gpu.stream()?;
        let mut data = gpu.upload(&[1u32; 100])?;
        let hold = machine.hold();
        kernels::triple(&mut data).launch(&stream)?;
        let event = stream.event()?;
        machine.lose_devices();
        drop(hold);
        let results =
            [data.to_vec().map(drop), event.synchronize(), stream.synchronize(), tripled(&gpu, &[1]).map(drop)];
        assert!(results.iter().all(|result| matches!(result, Err(Error::Driver { code: 700, .. }))), "{results:?}");
    }
    Ok(())
}
