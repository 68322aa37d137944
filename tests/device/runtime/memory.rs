//! Tests of buffers, views, pinned memory and the allocator's cache, and of opening devices by name.

use std::ops::Bound;

use hipr::prelude::*;
use hipr::{Error, Result};
use hipr_suite::Random;

use super::{increment, is_hardware, kernels};

#[test]
fn elements_survive_a_round_trip_at_odd_sizes() -> Result<()> {
    let gpu = Device::best()?;
    let mut random = Random::new(1);
    for len in [0, 1, 3, 511, 512, 513, 100_003] {
        let elements: Vec<[u8; 3]> = random.values(len);
        let buffer = gpu.upload(&elements)?;
        assert_eq!((buffer.len(), buffer.to_vec()?), (len, elements));
    }
    Ok(())
}

#[test]
fn elements_of_no_size_are_counted_and_take_no_memory() -> Result<()> {
    let gpu = Device::best()?;
    let units = gpu.zeros::<()>(1 << 40)?;
    assert_eq!(units.slice(5..9)?.to_vec()?, [(); 4]);
    Ok(())
}

#[test]
fn zeros_are_zero_in_memory_that_is_reused() -> Result<()> {
    let gpu = Device::best()?;
    drop(gpu.filled(777, u64::MAX)?);
    assert_eq!(gpu.zeros::<u64>(777)?.to_vec()?, [0; 777]);
    Ok(())
}

#[test]
fn a_fill_writes_exactly_its_view_whatever_the_element() -> Result<()> {
    fn check<T: DeviceCopy + Pod + PartialEq + std::fmt::Debug>(gpu: &Device, value: T) -> Result<()> {
        for range in [0..37, 1..2, 3..35, 5..5] {
            let mut expected: Vec<T> = Random::new(2).values(37);
            let mut buffer = gpu.upload(&expected)?;
            gpu.fill(buffer.slice_mut(range.clone())?, value)?;
            expected[range].fill(value);
            assert_eq!(buffer.to_vec()?, expected);
        }
        Ok(())
    }
    let gpu = Device::best()?;
    check(&gpu, 7u8)?;
    check(&gpu, 0x0102u16)?;
    check(&gpu, [1u8, 2, 3])?;
    check(&gpu, 0x0102_0304u32)?;
    check(&gpu, [1u16, 2, 3])?;
    check(&gpu, 0x0102_0304_0102_0304u64)?;
    check(&gpu, [1u64, 2, 1 << 60])?;
    // Four-byte elements at an odd address.
    let mut bytes = gpu.zeros::<u8>(10)?;
    gpu.fill(bytes.slice_mut(1..9)?.cast::<[u8; 4]>()?, [1, 2, 3, 4])?;
    assert_eq!(bytes.to_vec()?, [0, 1, 2, 3, 4, 1, 2, 3, 4, 0]);
    Ok(())
}

#[test]
fn views_of_views_address_the_right_elements() -> Result<()> {
    let gpu = Device::best()?;
    let mut buffer = gpu.upload(&[0u32, 10, 20, 30, 40, 50, 60])?;
    assert_eq!(buffer.slice(1..)?.slice(2..=3)?.to_vec()?, [30, 40]);
    let mut tail = buffer.slice_mut(1..)?;
    let (front, mut back) = tail.split_at_mut(3)?;
    kernels::mix(&front, &mut back).launch(&gpu)?;
    let mut host = [0; 7];
    buffer.copy_to(&mut host)?;
    assert_eq!(host, [0, 10, 20, 30, 130, 170, 210]);
    Ok(())
}

#[test]
fn bad_ranges_lengths_and_casts_are_errors_with_their_numbers() -> Result<()> {
    let gpu = Device::best()?;
    let (mut four, three) = (gpu.zeros::<u32>(4)?, gpu.zeros::<u32>(3)?);
    assert_eq!(four.slice(2..5).unwrap_err().to_string(), "the range 2..5 does not fit a length of 4");
    assert!(four.slice((Bound::Included(3), Bound::Excluded(2))).is_err());
    assert!(four.slice(..=usize::MAX).is_err());
    assert!(four.split_at_mut(5).is_err());
    assert_eq!(gpu.copy(&three, &mut four), Err(Error::LengthMismatch { from: 3, to: 4 }));
    assert_eq!(four.copy_from(&[1; 5]), Err(Error::LengthMismatch { from: 5, to: 4 }));
    assert_eq!(four.copy_to(&mut [0; 2]), Err(Error::LengthMismatch { from: 4, to: 2 }));
    assert_eq!(four.rows_mut(3).unwrap_err(), Error::RaggedRows { len: 4, width: 3 });
    assert_eq!(four.rows_mut(0).unwrap_err(), Error::RaggedRows { len: 4, width: 0 });
    assert_eq!(four.slice(1..3)?.cast::<u64>().unwrap_err(), Error::Cast { offset: 4, bytes: 8, size: 8, align: 8 });
    assert!(three.view().cast::<u64>().is_err());
    assert_eq!(four.view().cast::<u64>()?.to_vec()?, [0; 2]);
    Ok(())
}

#[test]
fn sizes_that_cannot_fit_are_errors_and_the_device_goes_on() -> Result<()> {
    let gpu = Device::best()?;
    let len = usize::MAX / 4 + 1;
    assert_eq!(gpu.zeros::<u32>(len).unwrap_err(), Error::SizeOverflow { len, size: 4 });
    assert_eq!(gpu.zeros::<u8>(1 << 63).unwrap_err(), Error::SizeOverflow { len: 1 << 63, size: 1 });
    for asked in [gpu.properties().memory + 1, isize::MAX as usize] {
        let error = gpu.zeros::<u8>(asked).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { bytes, .. } if bytes == asked), "{error}");
    }
    assert_eq!(gpu.filled(2, 1u8)?.to_vec()?, [1, 1]);
    Ok(())
}

#[test]
fn the_cache_reuses_memory_and_gives_it_back() -> Result<()> {
    // No other test uses this device, so its figures are exact.
    let cpu = Device::open("cpu:7")?;
    let usage = || cpu.memory_usage().map(|usage| (usage.allocated, usage.cached));
    let first = cpu.zeros::<u8>(4000)?.device_ptr().as_ptr();
    assert_eq!(usage()?, (0, 4096));
    let second = cpu.zeros::<u8>(4096)?;
    assert_eq!((second.device_ptr().as_ptr(), usage()?), (first, (4096, 0)));
    drop(second);
    cpu.trim();
    assert_eq!(usage()?, (0, 0));
    Ok(())
}

#[test]
fn pinned_memory_is_copied_and_launched_on() -> Result<()> {
    let gpu = Device::best()?;
    let mut host = gpu.pinned_zeros::<u32>(4)?;
    host.as_mut_slice()?[1..].copy_from_slice(&[1, 2, 3]);
    let mut buffer = gpu.duplicate(&host)?;
    kernels::mix(&host, &mut buffer).launch(&gpu)?;
    gpu.copy(buffer.slice(2..)?, host.slice_mut(..2)?)?;
    increment(&gpu, &mut host)?;
    assert_eq!(host.as_slice()?, [9, 13, 3, 4]);
    Ok(())
}

#[test]
fn pinned_memory_refuses_to_hand_out_atomics() -> Result<()> {
    let gpu = Device::best()?;
    let mut host = gpu.pinned_zeros::<u32>(4)?;
    let error = kernels::census(host.view_mut()).blocks(1).launch(&gpu).unwrap_err();
    assert!(error.to_string().ends_with("does not support `Cells` in pinned memory or in another device's"), "{error}");
    Ok(())
}

#[test]
fn an_upload_has_landed_before_another_stream_uses_it() -> Result<()> {
    let gpu = Device::best()?;
    let (len, runs) = if is_hardware(&gpu) { (16 << 20, 200) } else { (1000, 10) };
    let other = gpu.stream()?;
    let ones = vec![1u32; len];
    let twos = vec![2u32; len];
    let mut result = gpu.pinned_zeros(len)?;
    for run in 0..runs {
        let mut buffer = gpu.upload(&ones)?;
        increment(&other, &mut buffer)?;
        other.copy(&buffer, &mut result)?;
        assert!(result.as_slice()? == twos, "run {run}");
    }
    Ok(())
}

#[test]
fn a_second_handle_shares_memory_with_the_first() -> Result<()> {
    let (first, second) = (Device::best()?, Device::best()?);
    let mut buffer = first.filled(3, 1u32)?;
    increment(&second, &mut buffer)?;
    assert_eq!((first == second, buffer.to_vec()?), (true, vec![2; 3]));
    Ok(())
}

#[test]
fn unknown_devices_are_refused_by_name() {
    let error = |name| Device::open(name).unwrap_err().to_string();
    assert_eq!(error("cpu:99"), "cannot open `cpu:99`: the driver's devices are numbered from 0 to 15");
    for name in ["", "gpu", "cpu:", "cpu:-1", "hip:x", "cpu:wave16"] {
        assert!(error(name).contains("a device is hip, cuda, cpu"), "{name}");
    }
    assert_eq!(Device::open("cpu:wave64:3").map(|cpu| cpu.properties().wave_size), Ok(64));
}

#[test]
fn everything_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Device, Stream, Event, Error, hipr::Driver, hipr::Graph, hipr::Launch<'_>, hipr::ExternalKernel)>();
    shareable::<(Buffer<u8>, Pinned<u8>, View<'_, u8>, ViewMut<'_, u8>, hipr::Download<u8>, hipr::DevicePtr<u8>)>();
}

#[test]
fn scratch_shows_nothing_of_a_dropped_buffer() -> Result<()> {
    let gpu = Device::best()?;
    drop(gpu.filled(7777, 0x5ec2e7u32)?);
    assert_eq!(gpu.scratch::<u32>(7777)?.to_vec()?, [0; 7777]);
    Ok(())
}
