//! Tests of a launch's configuration: the grid's shape and limits, shared memory, cooperative launches and pointer
//! arguments.

use hipr::prelude::*;
use hipr::{Error, GridUnknown, Launch, Result};

use super::{increment, is_hardware, kernels};

/// Launches [`kernels::census`], whose blocks have 8 × 4 threads, on the grid that `size` sets. Returns the number of
/// blocks along each axis, and then the number of threads.
fn census(gpu: &Device, size: impl FnOnce(Launch<'_, GridUnknown>) -> Launch<'_>) -> Result<Vec<u32>> {
    let mut out = gpu.zeros::<u32>(4)?;
    size(kernels::census(&mut out)).launch(gpu)?;
    out.to_vec()
}

#[test]
fn grids_have_one_two_or_three_axes() -> Result<()> {
    let gpu = Device::best()?;
    assert_eq!(census(&gpu, |launch| launch.blocks(5))?, [5, 1, 1, 160]);
    assert_eq!(census(&gpu, |launch| launch.blocks((2usize, 3u32)))?, [2, 3, 1, 192]);
    assert_eq!(census(&gpu, |launch| launch.blocks((2, 3, 4)))?, [2, 3, 4, 768]);
    assert_eq!(census(&gpu, |launch| launch.threads(65usize))?, [3, 1, 1, 96]);
    assert_eq!(census(&gpu, |launch| launch.threads((17, 8)))?, [3, 2, 1, 192]);
    assert_eq!(census(&gpu, |launch| launch.threads((8, 5, 2)))?, [1, 2, 2, 128]);
    Ok(())
}

#[test]
fn an_empty_grid_does_nothing() -> Result<()> {
    let gpu = Device::best()?;
    assert_eq!(census(&gpu, |launch| launch.blocks((4, 0)))?, [0; 4]);
    assert_eq!(census(&gpu, |launch| launch.threads(0))?, [0; 4]);
    let (from, mut to) = (gpu.upload::<u32>(&[])?, gpu.zeros::<u32>(0)?);
    kernels::mix(&from, &mut to).launch(&gpu)?;
    kernels::mix(&from, &mut to).blocks(2).launch(&gpu)?;
    assert!(to.to_vec()?.is_empty());
    gpu.synchronize()
}

#[test]
fn a_grid_beyond_the_limits_is_refused_and_the_device_goes_on() -> Result<()> {
    let gpu = Device::best()?;
    let refused = |blocks: (u64, u64, u64)| match census(&gpu, |launch| launch.blocks(blocks)) {
        Err(Error::GridTooLarge { axis, blocks, .. }) => (axis, blocks),
        other => panic!("{other:?}"),
    };
    assert_eq!(refused((1 << 31, 1, 1)), ("along x", 1 << 31));
    assert_eq!(refused(((1 << 32) + 1, 1, 1)), ("along x", (1 << 32) + 1));
    assert_eq!(refused((1, 65_536, 1)), ("along y", 65_536));
    assert_eq!(refused((1, 1, u64::MAX)), ("along z", u64::MAX));
    assert_eq!(refused((1 << 28, 1 << 15, 1 << 15)), ("in all", 1 << 58));
    assert_eq!(census(&gpu, |launch| launch.blocks(-1)), Err(Error::NegativeGrid { kernel: "census".into() }));
    assert_eq!(census(&gpu, |launch| launch.blocks(1))?, [1, 1, 1, 32]);
    Ok(())
}

#[test]
fn the_default_grid_has_a_thread_for_each_element_and_any_grid_covers_them() -> Result<()> {
    let gpu = Device::best()?;
    for len in [1, 255, 256, 257, 5000] {
        let mut bytes = gpu.zeros::<u8>(len)?;
        kernels::mark(&mut bytes).launch(&gpu)?;
        assert_eq!(bytes.to_vec()?, vec![1; len]);
    }
    let mut words = gpu.zeros::<u32>(1000)?;
    kernels::increment(&mut words, usize::MAX).blocks((2, 1, 3)).launch(&gpu)?;
    assert_eq!(words.to_vec()?, [1; 1000]);
    Ok(())
}

#[test]
fn every_byte_is_marked_around_four_billion_threads() -> Result<()> {
    let gpu = Device::best()?;
    if !is_hardware(&gpu) || gpu.properties().memory < 12 << 30 {
        hipr_suite::skip("this needs a real GPU with 12 GiB");
        return Ok(());
    }
    let ones = vec![1u8; 1 << 26];
    let mut host = gpu.pinned_zeros::<u8>(1 << 26)?;
    for len in [(1 << 32) - 256, 1 << 32, (1 << 32) + 1024] {
        let mut bytes = gpu.zeros::<u8>(len)?;
        kernels::mark(&mut bytes).launch(&gpu)?;
        for start in (0..len).step_by(ones.len()) {
            let count = ones.len().min(len - start);
            gpu.copy(bytes.slice(start..start + count)?, host.slice_mut(..count)?)?;
            assert!(host.as_slice()?[..count] == ones[..count], "{len} bytes, from {start}");
        }
    }
    Ok(())
}

#[test]
fn a_region_of_rows_is_written_and_nothing_around_it() -> Result<()> {
    let gpu = Device::best()?;
    let mut image = gpu.zeros::<u32>(40 * 13)?;
    kernels::coordinates(image.rows_mut(40)?.region(3..38, 2..11)?).launch(&gpu)?;
    kernels::coordinates(image.rows_mut(40)?.region(40.., ..)?).launch(&gpu)?;
    let inside = |x: u32, y: u32| (3..38).contains(&x) && (2..11).contains(&y);
    let expected = (0..13).flat_map(|y| (0..40).map(move |x| if inside(x, y) { 100 * (y - 2) + x - 2 } else { 0 }));
    assert_eq!(image.to_vec()?, Vec::from_iter(expected));
    assert!(image.rows_mut(40)?.region(..41, ..).is_err());
    Ok(())
}

#[test]
fn a_block_can_have_all_the_shared_memory_and_no_more() -> Result<()> {
    let gpu = Device::best()?;
    let limit = gpu.properties().shared_memory;
    let mut out = gpu.zeros::<u64>(3)?;
    let most = (limit - 16) / 8;
    kernels::through_shared(&mut out, 3, most).launch(&gpu)?;
    for (words, bytes) in [(most + 1, limit + 8), (usize::MAX / 8 + 1, usize::MAX)] {
        let error = kernels::through_shared(&mut out, 3, words).launch(&gpu).unwrap_err();
        assert!(matches!(error, Error::BlockTooLarge { needed, .. } if needed == bytes), "{error}");
    }
    assert_eq!(out.to_vec()?, [200, 201, 202]);
    Ok(())
}

#[test]
fn a_cooperative_grid_runs_up_to_the_resident_blocks_and_no_further() -> Result<()> {
    let gpu = Device::best()?;
    let mut count = gpu.zeros::<u32>(1)?;
    if !gpu.properties().cooperative {
        assert!(matches!(kernels::count_blocks(&mut count).launch(&gpu), Err(Error::Unsupported { .. })));
        hipr_suite::skip_part(format!("{gpu} has no cooperative launches"));
        return Ok(());
    }
    let occupancy = kernels::count_blocks(&mut count).occupancy(&gpu)?;
    assert!((1..=gpu.properties().threads_per_multiprocessor / 64).contains(&occupancy.blocks_per_multiprocessor));
    let most = occupancy.resident_blocks;
    let error = kernels::count_blocks(&mut count).blocks(most + 1).launch(&gpu).unwrap_err();
    assert!(matches!(error, Error::NotResident { limit, .. } if limit == most), "{error}");
    kernels::count_blocks(&mut count).blocks(most).launch(&gpu)?;
    kernels::count_blocks(&mut count).launch(&gpu)?;
    assert_eq!(count.to_vec()?, [most + gpu.properties().multiprocessors.min(most)]);
    Ok(())
}

#[test]
fn views_can_be_passed_for_pointers() -> Result<()> {
    let gpu = Device::best()?;
    let (from, mut to) = (gpu.upload(&[1u32, 21])?, gpu.zeros::<u32>(2)?);
    // SAFETY: both views have at least one element, as `double` requires.
    unsafe { kernels::double(from.slice(1..)?, &mut to) }.blocks(1).launch(&gpu)?;
    increment(&gpu, &mut to)?;
    assert_eq!(to.to_vec()?, [43, 1]);
    Ok(())
}
