//! Tests that every kernel's panic reaches the user: from a wait, or on standard error if nothing waits for it.

use std::sync::OnceLock;

use hipr::prelude::*;
use hipr::{Error, Result};

use super::{is_panic, is_poisoned, kernels, standard_error_of};

/// Queues a launch that shares no memory with any other, and that panics in the thread of rank `thread`.
fn crash_in(stream: &Stream, thread: u32) -> Result<()> {
    kernels::increment(&mut stream.zeros(64)?, thread as usize).launch(stream)
}

/// Returns the x index of the thread that panicked, if `result` is a kernel's panic.
fn panicking_thread(result: Result<()>) -> Option<u32> {
    if let Err(Error::KernelPanic { thread: [thread, ..], .. }) = result { Some(thread) } else { None }
}

#[test]
fn each_event_gives_the_panic_of_its_own_launch_in_any_order() -> Result<()> {
    let gpu = Device::best()?;
    for order in [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [2, 4, 0, 3, 1]] {
        let events = (0..5).map(|thread| crash_in(&gpu, thread).and(gpu.event())).collect::<Result<Vec<_>>>()?;
        // An upload waits for all five launches, and reports nothing.
        gpu.upload(&[0u8])?;
        assert_eq!(order.map(|index| panicking_thread(events[index as usize].synchronize())), order.map(Some));
        gpu.synchronize()?;
    }
    Ok(())
}

#[test]
fn each_launch_of_one_kernel_in_a_graph_has_its_own_panic() -> Result<()> {
    let gpu = Device::best()?;
    gpu.record(|stream| (3..6).try_for_each(|thread| crash_in(stream, thread)))?.replay(&gpu, ())?;
    let error = gpu.synchronize().unwrap_err();
    assert!(error.to_string().contains("2 other launches failed too"), "{error}");
    assert_eq!(panicking_thread(Err(error)), Some(3));
    Ok(())
}

#[test]
fn one_wait_for_many_panics_gives_the_first_and_counts_the_others() -> Result<()> {
    let gpu = Device::best()?;
    for thread in 0..40 {
        crash_in(&gpu, thread)?;
        let _event = gpu.event()?;
        gpu.upload(&[0u8])?;
    }
    let error = gpu.synchronize().unwrap_err();
    let text = error.to_string();
    assert!(text.contains("39 other launches failed too") && text.contains("thread [39, 0, 0]"), "{text}");
    assert_eq!((panicking_thread(Err(error)), gpu.synchronize()), (Some(0), Ok(())));
    Ok(())
}

#[test]
fn reading_poison_leaves_a_later_panic_to_its_event() -> Result<()> {
    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(1)?;
    super::crash(&gpu, &mut data)?;
    let first = gpu.event()?;
    crash_in(&gpu, 7)?;
    let second = gpu.event()?;
    gpu.upload(&[0u8])?;
    assert!(is_panic(data.to_vec()));
    assert_eq!((first.synchronize(), panicking_thread(second.synchronize())), (Ok(()), Some(7)));
    Ok(())
}

#[test]
fn a_launch_that_only_checks_poisoned_data_does_not_pass() -> Result<()> {
    #[kernel(block = 1)]
    fn require_small(values: &[u32]) {
        assert!(values[0] < 100);
    }

    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(1)?;
    super::crash(&gpu, &mut data)?;
    assert!(is_panic(gpu.synchronize()));
    require_small(&data).blocks(1).launch(&gpu)?;
    assert!(is_poisoned(gpu.synchronize()));
    gpu.synchronize()
}

#[test]
fn a_panic_that_nothing_waited_for_is_printed_when_its_stream_is_dropped() -> Result<()> {
    let Some(text) = standard_error_of(|| {
        let gpu = Device::best()?;
        crash_in(&gpu, 3)?;
        assert!(is_panic(gpu.synchronize()));
        crash_in(&gpu, 5)?;
        drop((gpu.completion(), gpu));
        eprintln!("dropped");
        Ok(())
    })?
    else {
        return Ok(());
    };
    assert!(text.ends_with("thread [5, 0, 0]: reached the forbidden element\ndropped\n"), "{text}");
    assert!(!text.contains("thread [3, 0, 0]"), "{text}");
    Ok(())
}

#[test]
fn a_panic_on_a_device_that_is_never_dropped_is_printed_at_exit() -> Result<()> {
    static GPU: OnceLock<Device> = OnceLock::new();
    let Some(text) = standard_error_of(|| {
        let gpu = GPU.get_or_init(|| Device::best().unwrap());
        crash_in(gpu, 5)?;
        gpu.upload(&[0u8]).map(drop)
    })?
    else {
        return Ok(());
    };
    assert_eq!(text.matches("thread [5, 0, 0]: reached the forbidden element").count(), 1, "{text}");
    Ok(())
}
