//! Tests of thread indices, stride loops, block barriers and the views that kernels write through.

use hipr::prelude::*;
use hipr_suite::Random;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    #[kernel(block = (4, 3, 2))]
    pub fn places(mut out: Disjoint<[usize; 13]>) {
        let block = this_block();
        let ([tx, ty, tz], [bx, by, bz], [gx, gy, gz]) = (block.thread_index(), block.index(), grid_index());
        let volume = |sides: [usize; 3]| sides.iter().product::<usize>();
        assert!(volume(block.dim()) == block.size() && volume(block.grid_dim()) == block.count());
        if let Some(out) = out.first_mut() {
            *out = [tx, ty, tz, bx, by, bz, gx, gy, gz, block.rank(), block.id(), grid_rank(), grid_size()];
        }
    }

    #[kernel(block = (8, 2, 2))]
    pub fn visit_twice(mut out: Disjoint<u32>) {
        fn add_index(out: Disjoint<u32>) {
            out.into_iter().for_each(|(i, out)| *out += i as u32);
        }
        add_index(out.reborrow());
        for (_, out) in &mut out {
            *out += 1;
        }
    }

    #[kernel(block = (8, 2, 2))]
    pub fn visit_tiles(mut out: Disjoint2d<u32, 3, 2>) {
        out.for_each(|(x, y), out| *out += (1000 * y + x + 1) as u32);
    }

    #[kernel(block = (8, 2, 2))]
    pub fn visit_strides(width: usize, height: usize, visits: Cells<u32>) {
        for (x, y) in grid_stride_2d(width, height) {
            visits.fetch_add(y * width + x, 1);
        }
        for i in grid_stride(visits.len()) {
            visits.fetch_add(i, 10);
        }
        for i in grid_stride_uniform(visits.len()).flatten() {
            visits.fetch_add(i, 100);
        }
        for i in block_stride(visits.len()) {
            visits.fetch_add(i, 1000);
        }
    }

    /// Sets each element to the next one in its run of 64, wrapping round, or to 0 if that one is beyond the buffer's
    /// end.
    #[kernel(block = 64)]
    pub fn shift_runs(mut values: Disjoint<u32>, staged: Shared<u32, 64>) {
        let block = this_block();
        for element in values.iter_uniform() {
            staged.set(block.rank(), element.as_ref().map_or(0, |(_, value)| **value));
            block.sync();
            if let Some((_, value)) = element {
                *value = staged.get((block.rank() + 1) % 64);
            }
            block.sync();
        }
    }

    #[kernel]
    pub fn reverse(mut out: Disjoint<u32>, staged: Shared<u32, 256>) {
        let block = this_block();
        staged.set(block.rank(), block.rank() as u32);
        block.sync();
        *out.first_mut().unwrap() = staged.get(255 - block.rank());
    }

    #[inline(never)]
    fn put(array: SharedSlice<u32>, value: u32) {
        array.set(3, value);
    }

    #[kernel(block = 2)]
    pub fn two_arrays(swap: &[u32], out: Cells<u32>, first: Shared<u32, 4>, second: Shared<u32, 4>) {
        let block = this_block();
        if swap[block.rank()] == 0 {
            put(*first, 11)
        } else {
            put(*second, 22)
        }
        block.sync();
        out.set(block.rank(), [first, second][block.rank()].get(3));
    }

    #[kernel(block = 32)]
    pub fn mixed_shared(out: Cells<u64>, bytes: SharedSlice<u8>, fixed: Shared<u16, 3>, words: SharedSlice<u64>) {
        block_stride(bytes.len()).for_each(|i| bytes.set(i, 1));
        block_stride(fixed.len()).for_each(|i| fixed.set(i, 100));
        block_stride(words.len()).for_each(|i| words.set(i, 1 << 40));
        this_block().sync();
        if grid_rank() == 31 {
            out.set(0, (0..bytes.len()).map(|i| u64::from(bytes.get(i))).sum());
            out.set(1, (0..fixed.len()).map(|i| u64::from(fixed.get(i))).sum());
            out.set(2, (0..words.len()).map(|i| words.get(i)).sum());
        }
    }

    #[kernel(block = 1)]
    pub fn swap_quads(skip: usize, values: Cells<u32>) {
        let quads = values.slice(skip..).cast::<Vector4<u32>>();
        let (first, last) = (quads.get(0), quads.get(quads.len() - 1));
        quads.set(0, last);
        quads.set(quads.len() - 1, first);
    }

    #[kernel(block = 1)]
    pub fn poke(index: usize, cells: Cells<u32>) {
        cells.set(index, 1);
    }
    pub const POKE_LINE: u32 = line!() - 2;

    /// In each round thread 64 writes a cell, and then every thread reads it, at an address that is uniform in the
    /// wave.
    #[kernel(block = 128)]
    pub fn relay(rounds: u32, cell: Cells<u32>, mut seen: Disjoint<u32>) {
        let (block, mut sum) = (this_block(), 0);
        for round in 1..=rounds {
            if block.rank() == 64 {
                cell.set(0, round);
            }
            block.sync();
            sum += cell.get(0);
            block.sync();
        }
        *seen.first_mut().unwrap() = sum;
    }

    #[kernel(block = 64)]
    #[expect(clippy::if_same_then_else, reason = "that is the fault")]
    pub fn diverge(mode: u32) {
        let block = this_block();
        if block.rank() < 40 {
            block.sync();
        } else if mode == 1 {
            block.sync();
        }
    }
    pub const DIVERGE_LINE: u32 = line!() - 5;

    #[kernel(block = 64)]
    pub fn panic_between_barriers(culprit: usize) {
        let block = this_block();
        block.sync();
        assert!(grid_rank() != culprit, "the culprit");
        block.sync();
    }
}

/// Grids of one to three dimensions. Some are smaller than the data, some do not divide it evenly, and some are larger.
const GRIDS: [(u32, u32, u32); 4] = [(1, 1, 1), (3, 1, 1), (2, 3, 2), (40, 2, 1)];

#[test]
fn ranks_run_x_fastest_in_a_block_and_then_block_by_block() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(24 * 12)?;
    kernels::places(&mut out).blocks((2, 3, 2)).launch(&gpu)?;
    for (rank, place) in out.to_vec()?.into_iter().enumerate() {
        let (t, b) = (rank % 24, rank / 24);
        let ([tx, ty, tz], [bx, by, bz]) = ([t % 4, t / 4 % 3, t / 12], [b % 2, b / 2 % 3, b / 6]);
        assert_eq!(place, [tx, ty, tz, bx, by, bz, bx * 4 + tx, by * 3 + ty, bz * 2 + tz, t, b, rank, 288]);
    }
    Ok(())
}

#[test]
fn any_grid_gives_each_disjoint_element_to_one_thread() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for grid in GRIDS {
        let mut out = gpu.zeros(1001)?;
        kernels::visit_twice(&mut out).blocks(grid).launch(&gpu)?;
        assert!(out.to_vec()?.into_iter().eq(1..=1001), "in a grid of {grid:?}");
    }
    Ok(())
}

#[test]
fn any_grid_gives_each_element_of_a_clipped_tile_to_one_thread() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for grid in GRIDS.map(Some).into_iter().chain([None]) {
        let mut out = gpu.zeros(53 * 19)?;
        let launch = kernels::visit_tiles(out.rows_mut(53)?);
        match grid {
            Some(grid) => launch.blocks(grid).launch(&gpu)?,
            None => launch.launch(&gpu)?,
        }
        let expected = (0..19).flat_map(|y| (0..53).map(move |x| 1000 * y + x + 1));
        assert!(out.to_vec()?.into_iter().eq(expected), "in a grid of {grid:?}");
    }
    Ok(())
}

#[test]
fn stride_loops_visit_each_index_once() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for (x, y, z) in GRIDS {
        let mut visits = gpu.zeros(21 * 13)?;
        kernels::visit_strides(21, 13, &mut visits).blocks((x, y, z)).launch(&gpu)?;
        assert_eq!(visits.to_vec()?, [111 + 1000 * x * y * z; 21 * 13]);
    }
    Ok(())
}

#[test]
fn a_uniform_loop_may_hold_barriers_at_a_ragged_end() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let values: Vec<u32> = Random::new(4).values(300);
    let mut shifted = gpu.upload(&values)?;
    kernels::shift_runs(&mut shifted).blocks(2).launch(&gpu)?;
    let expected = (0..300).map(|i| values.get(i / 64 * 64 + (i + 1) % 64).copied().unwrap_or(0));
    assert!(shifted.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn a_barrier_orders_shared_memory() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(256 * 1000)?;
    kernels::reverse(&mut out).launch(&gpu)?;
    assert!(out.to_vec()?.chunks(256).all(|block| block.iter().copied().eq((0..256).rev())));
    Ok(())
}

#[test]
fn a_barrier_orders_device_memory() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut cell = gpu.zeros(1)?;
    let mut seen = gpu.zeros(128)?;
    kernels::relay(50, &mut cell, &mut seen).launch(&gpu)?;
    assert_eq!(seen.to_vec()?, [1275; 128]);
    Ok(())
}

#[test]
fn two_alike_shared_arrays_stay_apart_through_a_helper() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(2)?;
    kernels::two_arrays(&gpu.upload(&[1, 0])?, &mut out).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [11, 22]);
    Ok(())
}

#[test]
fn fixed_and_host_sized_shared_memory_do_not_overlap() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(3)?;
    kernels::mixed_shared(&mut out, 37, 7000).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [37, 300, 7000 << 40]);
    Ok(())
}

#[test]
fn cells_cast_to_vectors_only_where_aligned() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut values = gpu.upload(&(0..14).collect::<Vec<u32>>())?;
    kernels::swap_quads(4, &mut values).blocks(1).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13]);
    kernels::swap_quads(1, &mut values).blocks(1).launch(&gpu)?;
    assert!(values.to_vec().unwrap_err().to_string().contains("not aligned"));
    Ok(())
}

#[test]
fn a_bad_index_into_cells_reports_the_callers_line() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut cells = gpu.zeros(3)?;
    kernels::poke(1 << 33, &mut cells).blocks(1).launch(&gpu)?;
    let Err(hipr::Error::KernelPanic { file, line, message, .. }) = cells.to_vec() else {
        panic!("no panic came back")
    };
    assert_eq!((&*file, line), (file!(), kernels::POKE_LINE));
    assert_eq!(message, "index out of bounds: the len is 3 but the index is 8589934592");
    Ok(())
}

#[test]
fn a_panic_releases_the_threads_at_a_barrier() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for culprit in [0, 37, 64 + 63] {
        kernels::panic_between_barriers(culprit as usize).blocks(3).launch(&gpu)?;
        let Err(hipr::Error::KernelPanic { block, thread, .. }) = gpu.synchronize() else {
            panic!("no panic came back")
        };
        assert_eq!((block, thread), ([culprit / 64, 0, 0], [culprit % 64, 0, 0]));
    }
    Ok(())
}

#[test]
fn the_cpu_reports_a_divergent_barrier_with_its_lines() -> hipr::Result<()> {
    let cpu = Device::cpu()?;
    let at = |line: u32| format!("{}:{line}:", file!());
    for (mode, other) in [(0, "thread 40 has returned".to_owned()), (1, at(kernels::DIVERGE_LINE + 2))] {
        kernels::diverge(mode).blocks(1).launch(&cpu)?;
        let message = cpu.synchronize().unwrap_err().to_string();
        assert!(message.contains(&at(kernels::DIVERGE_LINE)) && message.contains(&other), "{message}");
    }
    Ok(())
}
