//! Tests of the runtime's own use of memory: its heap allocations, its cache and the size of the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::mock_cuda;

use super::{alone, increment, is_hardware, kernels};

thread_local! {
    /// The number of allocations that this thread has made, and the bytes it has allocated less those it has freed.
    static HEAP: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

/// The system's allocator, with each thread's use counted in [`HEAP`].
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each method passes its arguments unchanged to `System`, and the counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.with(|heap| heap.update(|(calls, bytes)| (calls + 1, bytes + layout.size() as isize)));
        // SAFETY: the caller of `alloc` ensures that `layout` has a size above zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        HEAP.with(|heap| heap.update(|(calls, bytes)| (calls + 1, bytes + layout.size() as isize)));
        // SAFETY: the caller of `alloc_zeroed` ensures that `layout` has a size above zero.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.with(|heap| heap.update(|(calls, bytes)| (calls, bytes - layout.size() as isize)));
        // SAFETY: the caller passes a live allocation from this allocator, and so from `System`, with its layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Asserts that launches on `gpu` make no heap allocation, once its stream has been warmed up.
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

/// Allocates a buffer, launches on it and drops it, `rounds` times, in four size classes. Returns how many different
/// chunks the buffers had.
fn churn(device: &Device, rounds: usize) -> Result<usize> {
    let mut chunks = BTreeSet::new();
    for round in 0..rounds {
        let mut buffer = device.zeros::<u32>(1 + round % 500)?;
        increment(device, buffer.slice_mut(..1)?)?;
        chunks.insert(buffer.device_ptr().as_ptr());
    }
    device.synchronize().map(|()| chunks.len())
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

/// Asserts that `rounds` rounds of [`churn`] keep reusing the same memory. No other test may use the CPU device that
/// `own_cpu` names, so that its figures are exact.
fn holds_memory_flat(rounds: usize, own_cpu: &str) -> Result<()> {
    let cpu = Device::open(own_cpu)?;
    churn(&cpu, 1500)?;
    let (_, warm) = HEAP.get();
    assert_eq!((churn(&cpu, rounds)?, HEAP.get().1), (4, warm));

    // On a GPU the bound is loose, since other tests take from its cache and empty it, a few hundred times in all.
    let gpu = Device::best()?;
    assert!(!is_hardware(&gpu) || churn(&gpu, rounds)? < 3000);
    Ok(())
}

#[test]
fn the_cache_stays_in_proportion_to_recent_use() -> Result<()> {
    alone(|| {
        const MIB: usize = 1 << 20;
        // The mock driver's fills touch no memory, and nothing else uses its cache.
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

/// Returns this process's resident set size. A test that uses it must have the process to itself.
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
        let cpu = Device::cpu()?;
        let before = resident_mebibytes();
        // Each stream has nearly 2 MiB of pinned memory, and a device keeps that of 8 dropped streams for reuse.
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
        let cpu = Device::cpu()?;
        let before = resident_mebibytes();
        // Once glibc has freed a mapping of this size, it serves smaller allocations from its heap instead of mapping
        // them.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(30 * MIB)));
        let large = (0..4).map(|_| cpu.filled(4 * MIB, 1u32)).collect::<Result<Vec<_>>>()?;
        let _small = cpu.zeros::<u8>(MIB / 2)?;
        drop(large);
        cpu.trim();
        assert!(resident_mebibytes() < before + 16, "{before} MiB became {}", resident_mebibytes());
        Ok(())
    })
}

#[test]
#[cfg(target_os = "linux")]
fn a_cooperative_launch_that_the_host_has_no_threads_for_is_an_error() -> Result<()> {
    alone(|| {
        let cpu = Device::open("cpu")?;
        let (mut count, mut spare) = (cpu.zeros(1)?, cpu.zeros(1)?);
        increment(&cpu, &mut spare)?;
        spare.to_vec()?;
        let limit = |bytes| {
            let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
            // SAFETY: the pointer is to a valid `rlimit`.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &raw const limit) }, 0);
        };
        // The process may grow by less than an OS thread's stack.
        let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
        limit(statm.split(' ').next().unwrap().parse::<u64>().unwrap() * 4096 + (1 << 20));
        let outcome = kernels::count_blocks(&mut count).blocks(2).launch(&cpu).and_then(|()| cpu.synchronize());
        limit(libc::RLIM_INFINITY);
        assert!(matches!(outcome, Err(hipr::Error::Driver { call: "pthread_create", .. })), "{outcome:?}");
        kernels::count_blocks(&mut spare).blocks(2).launch(&cpu)?;
        assert_eq!(spare.to_vec()?, [3]);
        Ok(())
    })
}
