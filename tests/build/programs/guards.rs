//! Kernels that are named for the guards that they must have: `none`, `check`, `poll` or `fill`.

#[hipr::module]
pub mod guards {
    use hipr::prelude::*;

    fn add(a: f32, b: f32) -> f32 {
        a + b
    }

    #[kernel]
    pub fn none_for_a_wave_a_row(x: &[f32], width: usize, sums: Cells<f32>) {
        let (wave, row) = (this_wave(), grid_rank() / wave_size());
        if row < sums.len() {
            let part = (wave.lane()..width).step_by(wave_size()).map(|i| x[row * width + i]).sum();
            sums.set(row, wave.reduce(part, add));
        }
    }

    #[kernel]
    pub fn none_for_a_tile_a_row(starts: &[usize], x: &[f32], sums: Cells<f32>) {
        let (tile, mut row) = (this_tile::<8>(), grid_rank() / 8);
        while row < sums.len() {
            if starts[row] < starts[row + 1] {
                sums.set(row, tile.reduce(x[starts[row] + tile.rank()], add));
            }
            row += grid_size() / 8;
        }
    }

    #[kernel(block = (64, 4))]
    pub fn none_for_some_waves(x: &[f32], sums: Cells<f32>) {
        let (block, wave) = (this_block(), this_wave());
        if wave.id() == 0 || block.thread_index()[1] == 3 {
            sums.set(wave.id(), wave.reduce(x[grid_rank()], add));
        }
        block.sync();
    }

    #[kernel]
    pub fn none_for_a_uniform_stride(x: &[f32], mut y: Disjoint<f32>) {
        for element in y.iter_uniform() {
            let total = this_block().reduce(element.as_ref().map_or(0.0, |(i, _)| x[*i]), add);
            element.into_iter().for_each(|(_, y)| *y = total);
        }
    }

    #[kernel]
    pub fn none_for_a_block_that_returns(lens: &[u32], sums: Cells<f32>) {
        let block = this_block();
        for round in 0..lens[block.id()] {
            sums.set(grid_rank(), block.broadcast(sums.get(grid_rank()), round as usize));
        }
    }

    #[kernel]
    pub fn poll_until_all_agree(grid: Grid, mut x: Disjoint<f32>) {
        let x = x.first_mut().unwrap();
        while grid.reduce(*x, add) > 1.0 && grid.any(*x > 0.5) {
            *x /= 2.0;
        }
    }

    #[kernel]
    pub fn none_for_a_loop_on_inputs(x: &[u32], steps: Cells<u32>) {
        let mut n = x[grid_rank()];
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { n.wrapping_mul(3).wrapping_add(1) };
            steps.fetch_add(0, 1);
        }
    }

    #[kernel]
    pub fn none_for_a_count_after_a_barrier(starts: &[usize], x: &[f32], sums: Cells<f32>) {
        this_block().sync();
        let (mut i, end) = (starts[grid_rank()], starts[grid_rank() + 1]);
        while i < end {
            sums.set(i, x[i]);
            i += grid_size();
        }
    }

    #[kernel]
    pub fn none_for_ranges_after_a_barrier(start: usize, end: usize, last: i32, sums: Cells<u32>) {
        let visit = |i: usize| _ = sums.fetch_add(0, i as u32);
        this_block().sync();
        (start..end).for_each(visit);
        (1..end).for_each(visit);
        (start..end).rev().for_each(visit);
        (0..end).step_by(4).for_each(visit);
        (-3..last).for_each(|i| visit(i as usize));
        for i in start..end {
            visit(i);
        }
    }

    #[kernel]
    pub fn poll_a_walk_after_a_barrier(parents: &[usize], roots: Cells<usize>) {
        let mut node = grid_rank();
        assert!(parents[node] <= node);
        this_block().sync();
        while parents[node] != node {
            node = parents[node];
        }
        roots.set(grid_rank(), node);
    }

    #[kernel]
    pub fn check_a_thread_that_returns(x: &[f32], sums: Cells<f32>) {
        let Some(&x) = x.get(grid_rank()) else { return };
        sums.set(0, this_wave().reduce(x, add));
    }

    #[kernel]
    pub fn check_waves_that_part(sums: Cells<f32>) {
        if this_block().rank() < 64 {
            sums.set(0, 1.0);
            this_block().sync();
        }
    }

    #[kernel(block = (24, 8))]
    pub fn check_rows_that_split_a_wave(sums: Cells<f32>) {
        if this_block().thread_index()[1] == 1 {
            sums.set(0, this_wave().reduce(1.0, add));
        }
    }

    #[kernel]
    pub fn check_an_offset_rank(first: usize, sums: Cells<f32>) {
        if (first + grid_rank()) / 64 < sums.len() {
            sums.set(0, this_wave().reduce(1.0, add));
        }
    }

    #[kernel]
    pub fn check_blocks_that_part(grid: Grid, rounds: &[u32]) {
        if rounds[this_block().id()] > 0 {
            grid.sync();
        }
    }

    #[kernel]
    pub fn none_for_a_staged_tile(x: &[f32], rounds: usize, mut y: Disjoint<f32>, tile: Shared<f32, 1000>) {
        let (block, mut sum) = (this_block(), 0.0);
        for round in 0..rounds {
            block_stride(1000).for_each(|i| tile.set(i, x.get(round * 1000 + i).copied().unwrap_or(0.0)));
            block.sync();
            sum += tile.get(x[grid_rank()] as usize);
            block.sync();
        }
        *y.first_mut().unwrap() = sum;
    }

    #[kernel(block = (16, 16))]
    pub fn none_for_padding_that_is_not_read(x: &[f32], y: Cells<f32>, tile: Shared<f32, { 16 * 17 }>) {
        let [column, row, _] = this_block().thread_index();
        tile.set(row * 17 + column, x[grid_rank()]);
        this_block().sync();
        y.set(grid_rank(), tile.get(column * 17 + row));
    }

    #[kernel(block = (16, 16))]
    pub fn fill_padding_that_is_read(x: &[f32], y: Cells<f32>, tile: Shared<f32, { 16 * 17 }>) {
        let [column, row, _] = this_block().thread_index();
        tile.set(row * 17 + column, x[grid_rank()]);
        this_block().sync();
        y.set(grid_rank(), tile.get(column * 17 + row + 1));
    }

    #[kernel]
    pub fn fill_what_a_branch_may_skip(x: &[f32], y: Cells<f32>, tile: Shared<f32, 256>) {
        let block = this_block();
        x.get(grid_rank()).into_iter().for_each(|&x| tile.set(block.rank(), x));
        block.sync();
        y.set(grid_rank(), tile.get(255 - block.rank()));
    }

    #[kernel(uninit_shared)]
    pub fn none_for_a_kernel_that_opts_out(x: &[f32], y: Cells<f32>, tile: SharedSlice<f32>) {
        tile.set(x[grid_rank()] as usize, 1.0);
        this_block().sync();
        y.set(grid_rank(), tile.get(0));
    }
}
