//! What the runtime asks of the host's allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::mock_cuda;

use super::{alone, increment, is_hardware, kernels};

thread_local! {
    /// This thread's allocations, and the bytes it has allocated less those it has freed.
    static HEAP: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.with(|heap| heap.update(|(calls, bytes)| (calls + 1, bytes + layout.size() as isize)));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        HEAP.with(|heap| heap.update(|(calls, bytes)| (calls + 1, bytes + layout.size() as isize)));
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.with(|heap| heap.update(|(calls, bytes)| (calls, bytes - layout.size() as isize)));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Fails if launches on `gpu` allocate, once its stream is warm.
fn launches_allocate_nothing(gpu: &Device) -> Result<()> {
    let (from, mut to) = (gpu.zeros::<u32>(64)?, gpu.zeros::<u32>(64)?);
    (0..20).try_for_each(|_| kernels::mix(&from, &mut to).launch(gpu))?;
    let (before, _) = HEAP.get();
    (0..5000).try_for_each(|_| kernels::mix(&from, &mut to).launch(gpu))?;
    assert_eq!(HEAP.get().0 - before, 0);
    Ok(())
}

#[test]
fn a_warm_launch_allocates_nothing() -> Result<()> {
    // The simulator and the CPU device allocate to run a kernel.
    if !is_hardware(&Device::best()?) {
        hipr_suite::skip("this needs a real GPU");
        return Ok(());
    }
    alone(|| launches_allocate_nothing(&Device::best()?))
}

#[test]
fn a_warm_launch_allocates_nothing_over_a_driver_that_runs_nothing() -> Result<()> {
    if option_env!("HIPR_TARGETS").is_some_and(|targets| !targets.contains("sm_")) {
        hipr_suite::skip("the tests were built without PTX");
        return Ok(());
    }
    alone(|| launches_allocate_nothing(&mock_cuda::open("sm_90")?))
}

/// Allocates, launches and drops, in four size classes. Gives how many different blocks the buffers had.
fn churn(device: &Device, rounds: usize) -> Result<usize> {
    let mut blocks = BTreeSet::new();
    for round in 0..rounds {
        let mut buffer = device.zeros::<u32>(1 + round % 500)?;
        increment(device, buffer.slice_mut(..1)?)?;
        blocks.insert(buffer.device_ptr().as_ptr());
    }
    device.synchronize().map(|()| blocks.len())
}

#[test]
fn rounds_of_allocating_launching_and_dropping_hold_memory_flat() -> Result<()> {
    holds_memory_flat(20_000, "cpu:8")
}

#[test]
#[ignore = "it takes a minute in a debug build"]
fn a_million_rounds_hold_memory_flat() -> Result<()> {
    holds_memory_flat(1_000_000, "cpu:6")
}

/// No other test may use `own_cpu`, so that its figures are exact.
fn holds_memory_flat(rounds: usize, own_cpu: &str) -> Result<()> {
    let cpu = Device::open(own_cpu)?;
    churn(&cpu, 1500)?;
    let (_, warm) = HEAP.get();
    assert_eq!((churn(&cpu, rounds)?, HEAP.get().1), (4, warm));

    // Other tests take from a GPU's cache and empty it, a few hundred times in all.
    let gpu = Device::best()?;
    assert!(!is_hardware(&gpu) || churn(&gpu, rounds)? < 3000);
    Ok(())
}

#[test]
fn the_cache_stays_in_proportion_to_recent_use() -> Result<()> {
    alone(|| {
        const MIB: usize = 1 << 20;
        // This driver's fills touch no memory, and nothing else uses its cache.
        let gpu = mock_cuda::open("sm_90")?;
        for mebibytes in (16..=100).step_by(2) {
            drop(gpu.zeros::<u8>(mebibytes * MIB)?);
            let cached = gpu.memory_usage()?.cached;
            assert!(
                (mebibytes * MIB..=(3 * mebibytes).max(64) * MIB).contains(&cached),
                "{cached} after {mebibytes} MiB"
            );
        }
        (0..10_000).try_for_each(|_| gpu.zeros::<u8>(1).map(drop))?;
        assert_eq!(gpu.memory_usage()?.cached, 512);
        Ok(())
    })
}

/// The memory of this process, which a test must have to itself.
#[cfg(target_os = "linux")]
fn resident_mebibytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() / 1024
}

#[cfg(target_os = "linux")]
#[test]
fn dropped_streams_leave_little_memory_and_none_after_a_trim() -> Result<()> {
    alone(|| {
        let (cpu, before) = (Device::cpu()?, resident_mebibytes());
        // Each has nearly 2 MiB, and a device keeps that of 8.
        drop((0..40).map(|_| cpu.stream()).collect::<Result<Vec<_>>>()?);
        let kept = resident_mebibytes();
        cpu.trim();
        let left = resident_mebibytes();
        assert!(kept < before + 24 && left < before + 8, "{before} MiB became {kept}, and then {left}");
        Ok(())
    })
}

#[cfg(target_os = "linux")]
#[test]
fn the_process_shrinks_when_the_cpu_device_frees_large_buffers() -> Result<()> {
    const MIB: usize = 1 << 20;
    alone(|| {
        let (cpu, before) = (Device::cpu()?, resident_mebibytes());
        // Once glibc has freed a mapping of this size, it takes smaller blocks from its heap.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(30 * MIB)));
        let large = (0..4).map(|_| cpu.filled(4 * MIB, 1u32)).collect::<Result<Vec<_>>>()?;
        let _small = cpu.zeros::<u8>(MIB / 2)?;
        drop(large);
        cpu.trim();
        assert!(resident_mebibytes() < before + 16, "{before} MiB became {}", resident_mebibytes());
        Ok(())
    })
}
