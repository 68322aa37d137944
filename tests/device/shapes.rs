//! Tests of rows, boxes, arrays and options of views, compound values in collectives, halves, and fused arithmetic.

use hipr::prelude::*;
use hipr::{Error, Optional, Result};

#[hipr::module]
mod kernels {
    use hipr::RowGroup;
    use hipr::prelude::*;

    /// Sets each element of `out` to its own in `x` plus the sum of its row, and counts each visit.
    fn add_row_sums<G: RowGroup>(group: G, x: Slice2d<u32>, out: DisjointRows<u32, G>, sums: PerRow<u32, G>) {
        for (row, (out, sum_out)) in together((out, sums)) {
            let x = x.row(row);
            let sum = group.reduce(group.stride(x.len()).map(|i| x[i]).sum::<u32>(), |a, b| a + b);
            if let Some(sum_out) = sum_out.into_mut() {
                *sum_out += sum;
            }
            for (i, out) in out {
                *out += x[i] + sum;
            }
        }
    }

    #[kernel(block = 128)]
    pub fn tile_rows(x: Slice2d<u32>, out: DisjointRows<u32, Tile<8>>, sums: PerRow<u32, Tile<8>>) {
        add_row_sums(this_tile(), x, out, sums);
    }

    #[kernel(block = 128)]
    pub fn wave_rows(x: Slice2d<u32>, out: DisjointRows<u32, Wave>, sums: PerRow<u32, Wave>) {
        add_row_sums(this_wave(), x, out, sums);
    }

    #[kernel(block = (16, 5))]
    pub fn block_rows(x: Slice2d<u32>, out: DisjointRows<u32, Block>, sums: PerRow<u32, Block>) {
        add_row_sums(this_block(), x, out, sums);
    }

    #[kernel(block = 32)]
    pub fn spread(x: [&[u32]; 2], by: Option<&[u32]>, out: [Disjoint<u32>; 9], copy: Option<Disjoint<u32>>) {
        for (i, (out, copy)) in together((out, copy)) {
            for (k, out) in out.into_iter().enumerate() {
                *out += x[k % 2][i] * k as u32 + by.map_or(1000, |by| by[i]);
            }
            if let Some(copy) = copy {
                *copy += x[0][i];
            }
        }
    }

    #[kernel(block = (4, 2, 2))]
    pub fn mirror_box(from: Slice3d<u32>, out: Disjoint3d<u32>) {
        let depth = out.depth();
        for ((x, y, z), out) in out {
            *out += from[(x, y, depth - 1 - z)] + from.layer(z)[(x, y)];
        }
    }

    #[kernel(block = (8, 8))]
    pub fn transpose_tiles(from: Slice2d<u32>, mut out: Disjoint2d<u32>, staged: Shared2d<u32, 9, 8>) {
        let block = this_block();
        let [tx, ty, _] = block.thread_index();
        for mut tile in out.tiles() {
            let (left, top) = tile.origin();
            staged.set(tx, ty, from.get(top + tx, left + ty).copied().unwrap_or(0));
            block.sync();
            tile.for_each(|_, _, out| *out += staged.get(ty, tx));
            block.sync();
        }
    }

    /// Adds one to each element of the rectangle, and the layer's number to each element of the box.
    #[kernel(block = (4, 2, 2))]
    pub fn mark_cells(rectangle: Cells2d<u32>, cuboid: Cells3d<u32>) {
        for (x, y) in grid_stride_2d(rectangle.width(), rectangle.height()) {
            rectangle.row(y).fetch_add(x, 1);
        }
        for (x, y, z) in grid_stride_3d(cuboid.width(), cuboid.height(), cuboid.depth()) {
            cuboid.set(x, y, z, cuboid.get(x, y, z) + z as u32 + 1);
        }
    }

    #[kernel(block = 1)]
    pub fn flat_len(cells: Cells3d<u32>, z: usize, len: Cells<usize>) {
        len.set(0, cells.layer(z).flat().len());
    }

    #[kernel(block = (4, 4))]
    pub fn zip_matrices(a: Disjoint2d<u32>, b: Disjoint2d<u32>) {
        a.into_iter().zip(b).for_each(|((_, a), (_, b))| *b = *a);
    }

    #[kernel(block = 12)]
    pub fn misfit_tiles(out: PerRow<u32, Tile<8>>) {
        for (_, out) in out {
            out.set(1);
        }
    }

    /// A struct with padding.
    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    pub struct Best {
        pub is_odd: bool,
        pub score: u64,
        pub rank: [u16; 2],
    }

    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    pub struct Found(pub Best, pub (u8, f64), pub (u32, bool));

    #[kernel(block = 96)]
    pub fn compounds(scores: &[u64], mut out: Disjoint<Found>) {
        let (block, rank) = (this_block(), this_block().rank());
        let mine = Best { is_odd: rank % 2 == 1, score: scores[rank], rank: [rank as u16; 2] };
        let best = block.reduce(mine, |a, b| if b.score > a.score { b } else { a });
        let prefix = block.inclusive_scan((1u8, rank as f64), |a, b| (a.0 + b.0, a.1 + b.1));
        let neighbour = this_tile::<4>().shuffle_xor((rank as u32, rank % 3 == 0), 1);
        *out.first_mut().unwrap() = Found(best, prefix, neighbour);
    }

    #[kernel(block = 64)]
    pub fn count_in_halves(halves: Cells<f16>, brains: Cells<bf16>, largest: Cells<f16>, staged: Shared<f16, 3>) {
        let rank = this_block().rank();
        staged.fetch_add(rank % 3, f16::ONE);
        this_block().sync();
        if rank < 3 {
            halves.fetch_add(rank, staged.get(rank));
        }
        brains.fetch_add(rank % 3, bf16::ONE);
        largest.fetch_max(rank % 3, f16::from_f32(rank as f32 - 30.0));
    }

    #[kernel]
    pub fn dot_eights(a: &[Vector8<f16>], b: &[Vector8<f16>], dots: Disjoint<f32>, sums: Disjoint<Vector8<f16>>) {
        for (i, (dot, sum)) in together((dots, sums)) {
            (*dot, *sum) = (a[i].dot_add(b[i], 0.5), a[i] + b[i]);
        }
    }

    fn square_less_one(x: f32) -> f32 {
        x * x - 1.0
    }

    #[kernel(fma)]
    pub fn fused(x: Disjoint<f32>) {
        x.into_iter().for_each(|(_, x)| *x = square_less_one(*x));
    }

    #[kernel]
    pub fn unfused(x: Disjoint<f32>) {
        x.into_iter().for_each(|(_, x)| *x = square_less_one(*x));
    }
}

/// Launches with the default grid if `blocks` is 0. With fewer blocks than that, each thread takes several steps.
fn launch(launch: hipr::Launch<'_>, blocks: usize, gpu: &Device) -> Result<()> {
    if blocks == 0 { launch.launch(gpu) } else { launch.blocks(blocks).launch(gpu) }
}

fn numbers(len: usize) -> Vec<u32> {
    (0..len as u32).map(|i| i.wrapping_mul(2_654_435_761) >> 22).collect()
}

#[test]
fn each_row_belongs_to_one_group() -> Result<()> {
    let gpu = Device::best()?;
    for (width, height, blocks) in [(1, 1, 0), (7, 19, 0), (150, 5, 0), (33, 37, 2), (0, 3, 0), (5, 0, 0)] {
        // The views are regions, so their pitch is not their width.
        let (pitch, x) = (width + 2, numbers((width + 2) * height));
        let sums = Vec::from_iter(x.chunks(pitch).map(|row| row[1..=width].iter().sum::<u32>()));
        let expected = (0..x.len()).map(|i| if i % pitch < width { x[i + 1] + sums[i / pitch] } else { 0 });
        let from = gpu.upload(&x)?;
        for kernel in 0..3 {
            let (mut out, mut found) = (gpu.zeros(x.len())?, gpu.zeros(height)?);
            let (from, to) = (from.rows(pitch)?.region(1..=width, ..)?, out.rows_mut(pitch)?.region(..width, ..)?);
            let rows = match kernel {
                0 => kernels::tile_rows(from, to, &mut found),
                1 => kernels::wave_rows(from, to, &mut found),
                _ => kernels::block_rows(from, to, &mut found),
            };
            launch(rows, blocks, &gpu)?;
            assert_eq!(
                (found.to_vec()?, out.to_vec()?),
                (sums.clone(), expected.clone().collect()),
                "{kernel}: {width} x {height}"
            );
        }
    }
    Ok(())
}

#[test]
fn arrays_and_options_of_outputs_are_visited_together() -> Result<()> {
    let gpu = Device::best()?;
    for (len, blocks, is_given) in [(70, 0, true), (70, 0, false), (101, 1, true)] {
        let x = numbers(3 * len);
        let (from, mut out, mut copy) = (gpu.upload(&x)?, gpu.zeros(9 * len)?, gpu.zeros(len)?);
        let [a, b, by] = from.parts()?;
        let (by, to) = (Optional(is_given.then_some(by)), is_given.then_some(&mut copy));
        launch(kernels::spread([a, b], by, out.parts_mut::<9>()?, to), blocks, &gpu)?;
        let element = |k: usize, i: usize| x[k % 2 * len + i] * k as u32 + if is_given { x[2 * len + i] } else { 1000 };
        assert!(out.to_vec()?.into_iter().eq((0..9 * len).map(|i| element(i / len, i % len))));
        assert!(copy.to_vec()?.into_iter().eq(x[..len].iter().map(|&x| x * u32::from(is_given))));
    }
    Ok(())
}

#[test]
fn outputs_of_different_lengths_are_not_visited_together() -> Result<()> {
    let gpu = Device::best()?;
    let (x, mut out, mut copy) = (gpu.zeros(4)?, gpu.zeros(9 * 4)?, gpu.zeros(3)?);
    let launch = kernels::spread([&x, &x], None, out.parts_mut::<9>()?, Some(&mut copy)).launch(&gpu);
    let error = launch.and_then(|()| gpu.synchronize()).unwrap_err();
    assert!(matches!(&error, Error::KernelPanic { message, .. } if message.contains("differ in size")), "{error}");
    assert!(matches!(out.parts_mut::<5>(), Err(Error::UnequalParts { len: 36, parts: 5 })));
    Ok(())
}

#[test]
fn matrices_of_other_shapes_and_tiles_that_do_not_fit_panic_in_the_kernels_own_file() -> Result<()> {
    let gpu = Device::best()?;
    let (mut a, mut b, mut c) = (gpu.zeros(32)?, gpu.zeros(32)?, gpu.zeros(2)?);
    for (launch, cause) in [
        (kernels::zip_matrices(a.rows_mut(8)?, b.rows_mut(4)?), "differ in length"),
        (kernels::misfit_tiles(&mut c), "whole number of tiles"),
    ] {
        let error = launch.blocks(1).launch(&gpu).and_then(|()| gpu.synchronize()).unwrap_err();
        let Error::KernelPanic { file, message, .. } = &error else { panic!("{error}") };
        assert!(file.ends_with("shapes.rs") && message.contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn a_buffer_is_split_into_many_views_in_a_loop() -> Result<()> {
    let gpu = Device::best()?;
    let mut x = gpu.upload(&[2.0f32; 11])?;
    let chunks: Vec<_> = x.chunks_mut(4)?.collect();
    for (times, mut chunk) in chunks.into_iter().enumerate() {
        (0..times).try_for_each(|_| kernels::unfused(&mut chunk).launch(&gpu))?;
    }
    assert_eq!(x.to_vec()?, [[2.0; 4], [3.0; 4], [8.0; 4]].as_flattened()[..11]);
    assert!(matches!(x.chunks(0), Err(Error::EmptyChunks)));
    Ok(())
}

#[test]
fn a_box_is_visited_once_and_only_within_its_region() -> Result<()> {
    let gpu = Device::best()?;
    let ([width, height, depth], x) = ([7, 6, 5], numbers(7 * 6 * 5));
    let from = gpu.upload(&x)?;
    for blocks in [0, 1] {
        let mut out = gpu.zeros(x.len())?;
        let to = out.layers_mut(width, height)?.region(1..6, 2.., 1..4)?;
        launch(kernels::mirror_box(from.layers(width, height)?.region(2.., 1..5, 2..)?, to), blocks, &gpu)?;
        let at = |column: usize, row: usize, layer: usize| (layer * height + row) * width + column;
        let mut expected = vec![0; width * height * depth];
        for (i, j, k) in (0..5 * 4 * 3).map(|n| (n % 5, n / 5 % 4, n / 20)) {
            expected[at(i + 1, j + 2, k + 1)] = x[at(i + 2, j + 1, 4 - k)] + x[at(i + 2, j + 1, k + 2)];
        }
        assert_eq!(out.to_vec()?, expected);
    }
    assert!(matches!(from.layers(7, 4), Err(Error::RaggedLayers { rows: 30, height: 4 })));
    Ok(())
}

#[test]
fn cells_of_a_rectangle_and_a_box_are_only_those_of_their_regions() -> Result<()> {
    let gpu = Device::best()?;
    let (mut rectangle, mut cuboid) = (gpu.zeros(7 * 6)?, gpu.filled(7 * 6 * 5, 10)?);
    let region = cuboid.layers_mut(7, 6)?.region(1..6, 2.., 1..4)?;
    kernels::mark_cells(rectangle.rows_mut(7)?.region(2..5, 1..4)?, region).blocks(2).launch(&gpu)?;
    let is_in_rectangle = |i: u32| (2..5).contains(&(i % 7)) && (1..4).contains(&(i / 7));
    assert_eq!(rectangle.to_vec()?, Vec::from_iter((0..42).map(|i| u32::from(is_in_rectangle(i)))));
    let is_in_box = |i: u32| (1..6).contains(&(i % 7)) && i / 7 % 6 >= 2 && (1..4).contains(&(i / 42));
    assert_eq!(cuboid.to_vec()?, Vec::from_iter((0..210).map(|i| if is_in_box(i) { 10 + i / 42 } else { 10 })));
    Ok(())
}

#[test]
fn cells_in_rows_are_refused_in_pinned_memory() -> Result<()> {
    let gpu = Device::best()?;
    let (mut pinned, mut buffer) = (gpu.pinned_zeros(4)?, gpu.zeros(4)?);
    let errors = [
        kernels::mark_cells(pinned.view_mut().rows_mut(2)?, buffer.rows_mut(2)?).blocks(1).launch(&gpu),
        kernels::mark_cells(buffer.rows_mut(2)?, pinned.view_mut().rows_mut(2)?).blocks(1).launch(&gpu),
        kernels::mark_cells(buffer.rows_mut(2)?, pinned.view_mut().layers_mut(2, 1)?).blocks(1).launch(&gpu),
    ];
    assert!(errors.iter().all(|error| matches!(error, Err(Error::Unsupported { .. }))), "{errors:?}");
    Ok(())
}

#[test]
fn only_rows_without_gaps_are_flattened() -> Result<()> {
    let gpu = Device::best()?;
    let flat_len = |columns, rows, z| {
        let (mut cells, mut len) = (gpu.zeros(12)?, gpu.zeros(1)?);
        kernels::flat_len(cells.rows_mut(4)?.region(..columns, ..rows)?, z, &mut len).blocks(1).launch(&gpu)?;
        gpu.synchronize().and_then(|()| Ok(len.to_vec()?[0]))
    };
    assert_eq!([flat_len(4, 2, 0)?, flat_len(3, 1, 0)?, flat_len(0, 3, 0)?, flat_len(2, 0, 0)?], [8, 3, 0, 0]);
    for (result, cause) in [(flat_len(3, 2, 0), "gaps"), (flat_len(4, 2, 1), "the index is 1")] {
        assert!(matches!(&result, Err(Error::KernelPanic { message, .. }) if message.contains(cause)), "{result:?}");
    }
    Ok(())
}

#[test]
fn shared_memory_has_rows_and_columns() -> Result<()> {
    let gpu = Device::best()?;
    let x = numbers(19 * 10);
    for blocks in [0, 2] {
        let mut out = gpu.zeros(x.len())?;
        launch(kernels::transpose_tiles(gpu.upload(&x)?.rows(19)?, out.rows_mut(10)?), blocks, &gpu)?;
        assert!(out.to_vec()?.into_iter().eq((0..x.len()).map(|i| x[i % 10 * 19 + i / 10])));
    }
    Ok(())
}

#[test]
fn collectives_take_tuples_and_structs() -> Result<()> {
    let gpu = Device::best()?;
    let scores = Vec::from_iter((0..96u64).map(|i| (i * 37 % 96 / 2) << 40));
    let rank = scores.iter().position(|&score| score == 47 << 40).unwrap();
    let best = kernels::Best { is_odd: rank % 2 == 1, score: 47 << 40, rank: [rank as u16; 2] };
    let mut out = gpu.upload(&[kernels::Found(kernels::Best { score: 0, ..best }, (0, 0.0), (0, false)); 96])?;
    kernels::compounds(&gpu.upload(&scores)?, &mut out).launch(&gpu)?;
    let expected =
        (0..96u32).map(|i| kernels::Found(best, (i as u8 + 1, f64::from(i * (i + 1) / 2)), (i ^ 1, (i ^ 1) % 3 == 0)));
    assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

#[test]
fn atomics_on_halves_leave_their_neighbours_alone() -> Result<()> {
    let gpu = Device::best()?;
    // Each view starts or ends in the middle of a word, and the last is all of a buffer of odd length.
    let (mut halves, mut brains) = (gpu.filled(5, f16::ONE)?, gpu.filled(4, bf16::ONE)?);
    let mut largest = gpu.filled(3, f16::from_f32(-40.0))?;
    kernels::count_in_halves(halves.slice_mut(1..4)?, brains.slice_mut(..3)?, &mut largest).blocks(3).launch(&gpu)?;
    assert_eq!(halves.to_vec()?, [1.0, 67.0, 64.0, 64.0, 1.0].map(f16::from_f32));
    assert_eq!(brains.to_vec()?, [67.0, 64.0, 64.0, 1.0].map(bf16::from_f32));
    assert_eq!(largest.to_vec()?, [33.0, 31.0, 32.0].map(f16::from_f32));
    Ok(())
}

#[test]
fn eight_halves_make_one_vector() -> Result<()> {
    let gpu = Device::best()?;
    let halves = |scale: f32| Vec::from_iter((0..24).map(|i| f16::from_f32(i as f32 * scale)));
    let (a, b) = (gpu.upload(&halves(1.0))?, gpu.upload(&halves(-0.5))?);
    let (mut dots, mut sums) = (gpu.zeros(3)?, gpu.zeros::<f16>(24)?);
    kernels::dot_eights(a.view().cast()?, b.view().cast()?, &mut dots, sums.view_mut().cast()?).launch(&gpu)?;
    assert_eq!((dots.to_vec()?, sums.to_vec()?), (vec![-69.5, -549.5, -1541.5], halves(0.5)));
    Ok(())
}

#[test]
fn only_a_kernel_that_allows_it_is_fused() -> Result<()> {
    let gpu = Device::best()?;
    // The square is 1 + 2^-12 + 2^-26, whose last term an `f32` cannot hold.
    let x = 1.0 + 2f32.powi(-13);
    let (twice_rounded, exact) = (2f32.powi(-12), 2f32.powi(-12) + 2f32.powi(-26));
    let (mut fused, mut unfused) = (gpu.filled(1, x)?, gpu.filled(1, x)?);
    kernels::fused(&mut fused).launch(&gpu)?;
    kernels::unfused(&mut unfused).launch(&gpu)?;
    let is_gpu = gpu.properties().vendor().is_some();
    assert_eq!([fused.to_vec()?[0], unfused.to_vec()?[0]], [if is_gpu { exact } else { twice_rounded }, twice_rounded]);
    Ok(())
}
