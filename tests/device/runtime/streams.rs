//! Tests that work on several streams, and the host's own accesses, are ordered wherever they use the same memory.

use hipr::Result;
use hipr::prelude::*;
use rayon::prelude::*;

use super::{increment, is_hardware, kernels, slow_copy};

#[test]
fn a_read_waits_for_a_write_on_another_stream() -> Result<()> {
    let (a, b) = (Device::best()?, Device::best()?);
    let sevens = a.filled(100, 7)?;
    let mut middle = a.zeros(100)?;
    let mut end = b.zeros::<u32>(100)?;
    slow_copy(&a, &sevens, &mut middle)?;
    b.copy(&middle, &mut end)?;
    assert_eq!(end.to_vec()?, [7; 100]);
    Ok(())
}

#[test]
fn a_write_waits_for_reads_on_every_other_stream() -> Result<()> {
    let (a, b, c) = (Device::best()?, Device::best()?, Device::best()?);
    let mut source = a.filled(100, 7)?;
    let mut on_b = b.zeros(100)?;
    let mut on_c = c.zeros(100)?;
    slow_copy(&b, &source, &mut on_b)?;
    slow_copy(&c, &source, &mut on_c)?;
    a.fill(source.slice_mut(50..)?, 9)?;
    assert_eq!((on_b.to_vec()?, on_c.to_vec()?), (vec![7; 100], vec![7; 100]));
    Ok(())
}

#[test]
fn a_write_waits_for_a_write_on_another_stream() -> Result<()> {
    let (a, b) = (Device::best()?, Device::best()?);
    let (sevens, mut target) = (a.filled(100, 7)?, a.zeros(100)?);
    slow_copy(&a, &sevens, &mut target)?;
    b.fill(&mut target, 9)?;
    a.synchronize()?;
    assert_eq!(target.to_vec()?, [9; 100]);
    Ok(())
}

#[test]
fn dropped_memory_is_not_reused_under_another_streams_work() -> Result<()> {
    let (a, b) = (Device::best()?, Device::best()?);
    let (sevens, mut out) = (a.filled(1234, 7)?, b.zeros(1234)?);
    slow_copy(&b, &sevens, &mut out)?;
    drop(sevens);
    let nines = a.filled(1234, 9u32)?;
    assert_eq!((out.to_vec()?, nines.to_vec()?), (vec![7; 1234], vec![9; 1234]));
    Ok(())
}

#[test]
fn the_host_waits_for_the_work_on_pinned_memory() -> Result<()> {
    let gpu = Device::best()?;
    let mut host = gpu.pinned(&[7; 100])?;
    let mut first = gpu.zeros(100)?;
    let mut second = gpu.zeros(100)?;
    slow_copy(&gpu, &host, &mut first)?;
    host.as_mut_slice()?.fill(8);
    slow_copy(&gpu, &host, &mut second)?;
    drop(host);
    let mut reused = gpu.pinned(&[9; 100])?;
    slow_copy(&gpu, &first, &mut reused)?;
    assert_eq!((reused.as_slice()?, second.to_vec()?), (&[7; 100][..], vec![8; 100]));
    Ok(())
}

#[test]
fn a_buffer_outlives_its_device_and_the_streams_that_wrote_it() -> Result<()> {
    let mut buffer = Device::best()?.zeros(100)?;
    let stream = buffer.device().stream()?;
    slow_copy(&stream, &stream.filled(100, 7)?, &mut buffer)?;
    drop(stream);
    increment(&buffer.device().stream()?, &mut buffer)?;
    assert_eq!(buffer.to_vec()?, [8; 100]);
    Ok(())
}

#[test]
fn thousands_of_launches_alternate_between_streams_in_order() -> Result<()> {
    let streams = [Device::best()?, Device::best()?];
    let mut total = streams[0].zeros::<u32>(1)?;
    let steps = streams[0].upload(&Vec::from_iter(0..3000u32))?;
    for step in 0..steps.len() {
        kernels::mix(steps.slice(step..=step)?, &mut total).launch(&streams[usize::from(step % 7 == 0)])?;
    }
    assert_eq!(total.to_vec()?, [(0..3000).fold(0u32, |total, step| total.wrapping_mul(3).wrapping_add(step))]);
    Ok(())
}

#[test]
fn rayon_tasks_can_share_one_stream() -> Result<()> {
    let gpu = Device::best()?;
    (0..16u32).into_par_iter().try_for_each(|task| {
        let mut buffer = gpu.filled(2000, task)?;
        increment(&gpu, &mut buffer)?;
        assert_eq!(buffer.to_vec()?, [task + 1; 2000]);
        Ok(())
    })
}

#[test]
fn events_order_streams_and_measure_forwards_only() -> Result<()> {
    let (a, b) = (Device::best()?, Device::best()?);
    let (from, mut to) = (a.zeros(1000)?, a.zeros(1000)?);
    let start = a.event()?;
    slow_copy(&a, &from, &mut to)?;
    let end = a.event()?;
    b.wait_for(&end)?;
    b.synchronize()?;
    assert!(end.is_complete()?);
    assert!(start.since(&end)?.is_zero());
    assert!(!end.since(&start)?.is_zero() || !is_hardware(&a));
    assert!(end.since(&Device::open("cpu:3")?.event()?).is_err());
    Ok(())
}

#[test]
fn raw_work_is_tracked_like_a_launch() -> Result<()> {
    let (a, b) = (Device::best()?, Device::best()?);
    let sevens = a.filled(1, 7)?;
    let mut from = a.zeros(1)?;
    let mut to = a.zeros::<u32>(1)?;
    slow_copy(&a, &sevens, &mut from)?;
    b.with_raw((&from, &mut to), |_, (from, to)| {
        let (from, to) = (hipr::DevicePtr::new(from.cast_mut()), hipr::DevicePtr::new(to));
        // SAFETY: both pointers are valid for one element, and `with_raw` lends them to the stream `b`.
        unsafe { kernels::double(from, to) }.blocks(1).launch(&b)
    })??;
    assert_eq!(to.to_vec()?, [14]);
    Ok(())
}
