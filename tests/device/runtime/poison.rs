//! Tests that a kernel's panic poisons exactly what it could have written, and of how poison spreads and is cleared.

use std::thread;

use hipr::prelude::*;
use hipr::{Error, Result};

use super::{crash, increment, is_panic, is_poisoned, kernels};

#[test]
fn a_panic_comes_back_once_from_the_next_wait_with_its_place() -> Result<()> {
    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(200)?;
    kernels::increment(&mut data, 133).launch(&gpu)?;
    let panic = Error::KernelPanic {
        kernel: "increment".into(),
        file: "tests/device/runtime/kernels.rs".into(),
        line: kernels::INCREMENT_LINE,
        block: [2, 0, 0],
        thread: [5, 0, 0],
        message: "reached the forbidden element".into(),
    };
    assert_eq!(gpu.synchronize(), Err(panic.clone()));
    assert_eq!(gpu.synchronize(), Ok(()));
    assert_eq!(data.to_vec(), Err(Error::Poisoned { cause: panic.into() }));
    Ok(())
}

#[test]
fn a_failed_bounds_check_gives_the_index_and_the_length() -> Result<()> {
    let gpu = Device::best()?;
    let (from, mut to) = (gpu.zeros::<u32>(6)?, gpu.zeros::<u32>(7)?);
    kernels::mix(&from, &mut to).launch(&gpu)?;
    let error = to.to_vec().unwrap_err().to_string();
    assert!(error.ends_with("index out of bounds: the len is 6 but the index is 6"), "{error}");
    assert_eq!(from.to_vec()?, [0; 6]);
    Ok(())
}

#[test]
fn poison_follows_work_that_was_queued_before_anyone_knew() -> Result<()> {
    let (a, b, c) = (Device::best()?, Device::best()?, Device::best()?);
    let mut source = a.filled(9, 1u32)?;
    let mut before = a.zeros::<u32>(9)?;
    let mut copied = b.zeros::<u32>(9)?;
    let mut mixed = c.zeros::<u32>(9)?;
    let mut unrelated = a.zeros::<u32>(9)?;
    let mut host = c.pinned_zeros::<u32>(9)?;
    b.copy(&source, &mut before)?;
    crash(&a, &mut source)?;
    increment(&a, &mut unrelated)?;
    b.copy(&source, &mut copied)?;
    kernels::mix(&copied, &mut mixed).launch(&c)?;
    c.copy(&mixed, &mut host)?;
    a.fill(&mut source, 5)?;

    assert!(is_panic(host.as_slice()));
    assert!(is_poisoned(host.as_mut_slice()) && is_poisoned(mixed.to_vec()) && is_poisoned(copied.to_vec()));
    assert_eq!([source.to_vec()?, before.to_vec()?, unrelated.to_vec()?], [[5; 9], [1; 9], [1; 9]]);
    [a, b, c].iter().try_for_each(|stream| stream.synchronize())
}

#[test]
fn poison_passes_through_a_kernel_that_is_kept_from_half_written_enums() -> Result<()> {
    let gpu = Device::best()?;
    let start = [kernels::Reading::Flag(true), kernels::Reading::Count(4)];
    let (mut readings, mut flags) = (gpu.upload(&start)?, gpu.zeros(2)?);
    kernels::convert(&mut readings, 1).launch(&gpu)?;
    kernels::are_flags(&readings, &mut flags).launch(&gpu)?;
    assert!(is_panic(gpu.synchronize()) && is_poisoned(flags.to_vec()));
    assert!(is_poisoned(gpu.with_raw(&readings, |_, _| ())));

    readings.copy_from(&start)?;
    gpu.fill(&mut flags, false)?;
    kernels::convert(&mut readings, usize::MAX).launch(&gpu)?;
    kernels::are_flags(&readings, &mut flags).launch(&gpu)?;
    assert_eq!(flags.to_vec()?, [false, true]);
    Ok(())
}

#[test]
fn a_type_can_tear_if_a_mix_of_two_values_can_be_invalid() {
    #[derive(Clone, Copy, DeviceCopy)]
    #[repr(u32)]
    enum Narrow {
        _First,
        _Last = 0xff,
    }

    #[derive(Clone, Copy, DeviceCopy)]
    #[repr(u16)]
    enum Wide {
        _Low = 0xff,
        _High = 0x100,
    }

    #[derive(Clone, Copy, DeviceCopy)]
    struct Holder<T>(u64, [(bool, T); 2]);

    assert_eq!([u64::CAN_TEAR, bool::CAN_TEAR, Narrow::CAN_TEAR, Holder::<Narrow>::CAN_TEAR], [false; 4]);
    assert_eq!([char::CAN_TEAR, kernels::Reading::CAN_TEAR, Wide::CAN_TEAR, Holder::<Wide>::CAN_TEAR], [true; 4]);
}

#[test]
fn only_the_bytes_a_launch_could_write_are_poisoned_and_only_overwriting_cleans_them() -> Result<()> {
    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(8)?;
    crash(&gpu, data.slice_mut(2..6)?)?;
    assert!(is_panic(gpu.synchronize()));
    assert_eq!([data.slice(..2)?.to_vec()?, data.slice(6..)?.to_vec()?], [[0; 2]; 2]);
    increment(&gpu, data.slice_mut(2..6)?)?;
    data.slice_mut(2..4)?.copy_from(&[1, 2])?;
    gpu.fill(data.slice_mut(5..)?, 4)?;
    let mut host = [9; 8];
    assert!(is_poisoned(data.copy_to(&mut host)) && host == [9; 8]);
    gpu.copy(&gpu.filled(1, 3u32)?, data.slice_mut(4..5)?)?;
    assert_eq!(data.to_vec()?, [0, 0, 1, 2, 3, 4, 4, 4]);
    Ok(())
}

#[test]
fn poison_does_not_pass_to_the_next_owner_of_the_memory() -> Result<()> {
    let gpu = Device::best()?;
    crash(&gpu, &mut gpu.zeros(3333)?)?;
    crash(&gpu, &mut gpu.pinned_zeros(3333)?)?;
    let (buffer, pinned) = (gpu.zeros::<u32>(3333)?, gpu.pinned_zeros::<u32>(3333)?);
    assert!(is_panic(gpu.synchronize()));
    assert_eq!((buffer.to_vec()?, pinned.as_slice()?), (vec![0; 3333], &[0; 3333][..]));
    Ok(())
}

#[test]
fn each_of_several_panics_poisons_its_own_output_with_its_own_cause() -> Result<()> {
    let gpu = Device::best()?;
    let mut outputs = (0..4).map(|_| gpu.zeros::<u32>(4)).collect::<Result<Vec<_>>>()?;
    for (index, output) in outputs.iter_mut().enumerate() {
        kernels::increment(output, index).launch(&gpu)?;
    }
    assert!(matches!(gpu.synchronize(), Err(Error::KernelPanic { thread: [0, 0, 0], .. })));
    for (index, output) in outputs.iter().enumerate() {
        let Err(Error::Poisoned { cause }) = output.to_vec() else { panic!("output {index} is not poisoned") };
        assert!(matches!(*cause, Error::KernelPanic { thread, .. } if thread[0] as usize == index), "{cause}");
    }
    Ok(())
}

#[test]
fn a_panic_is_not_lost_behind_thousands_of_launches() -> Result<()> {
    let gpu = Device::best()?;
    let (mut bad, mut good) = (gpu.zeros::<u32>(1)?, gpu.zeros::<u32>(1)?);
    crash(&gpu, &mut bad)?;
    (0..2500).try_for_each(|_| increment(&gpu, &mut good))?;
    assert!(is_panic(good.to_vec()) && is_poisoned(bad.to_vec()));
    assert_eq!(good.to_vec()?, [2500]);
    Ok(())
}

#[test]
fn an_event_reports_only_the_panics_before_it() -> Result<()> {
    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(1)?;
    let before = gpu.event()?;
    crash(&gpu, &mut data)?;
    let after = gpu.event()?;
    assert_eq!(before.synchronize(), Ok(()));
    assert!(is_panic(after.synchronize()));
    assert_eq!(Device::best()?.synchronize(), Ok(()));
    Ok(())
}

#[test]
fn a_multi_grid_fails_even_if_another_thread_hears_of_the_panic_first() -> Result<()> {
    let gpu = Device::best()?;
    if !gpu.properties().cooperative {
        hipr_suite::skip(format!("{gpu} has no cooperative launches"));
        return Ok(());
    }
    let round = |_| -> Result<()> {
        let mut data = gpu.zeros::<u32>(1)?;
        assert!(is_panic(hipr::launch_multi_grid([(kernels::require_nonzero(&mut data).blocks(1), &gpu)])));
        assert!(is_poisoned(data.to_vec()));
        Ok(())
    };
    thread::scope(|scope| {
        let launcher = scope.spawn(|| (0..20).try_for_each(round));
        while !launcher.is_finished() {
            _ = gpu.synchronize();
            thread::yield_now();
        }
        launcher.join().expect("every round fails")
    })
}

#[test]
fn everything_can_be_dropped_after_a_panic_that_nobody_waited_for() -> Result<()> {
    let gpu = Device::best()?;
    let stream = gpu.stream()?;
    let mut data = gpu.zeros::<u32>(100)?;
    crash(&stream, &mut data)?;
    drop((stream.event()?, stream.zeros::<u8>(5)?, stream));
    assert!(is_poisoned(data.to_vec()));
    // A new stream reuses the dropped one's panic records, and its first launch may have the same ticket.
    let stream = gpu.stream()?;
    let mut data = gpu.zeros::<u32>(100)?;
    crash(&stream, &mut data)?;
    assert!(is_panic(stream.synchronize()));
    Ok(())
}
