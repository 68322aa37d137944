//! Matrix kernels, each with a different need for votes and checks.

#[hipr::module]
pub mod votes {
    use hipr::matrix::{Accumulator, Left, Matrices, Pipeline, Right, Staged};
    use hipr::prelude::*;

    /// Two `mma.sync` instructions.
    fn add_square(sums: &mut Accumulator<f32>, value: f32) {
        let left = Left::<f16>::from_fn(|(_, y)| f16::from_f32(value + y as f32));
        sums.add_product(&left, &left.transposed());
    }

    /// Sums the squares of the values that `value` gives for each round.
    fn sum(rounds: usize, out: Cells2d<f32>, value: impl Fn(usize) -> f32) {
        let mut sums = Accumulator::zero();
        for round in 0..rounds {
            add_square(&mut sums, value(round));
        }
        sums.store(out, (0, 0));
    }

    #[kernel]
    pub fn unchecked(rounds: usize, out: Cells2d<f32>) {
        sum(rounds, out, |round| round as f32);
    }

    #[kernel]
    pub fn product(a: Slice2d<f16>, b: Slice2d<f16>, c: Cells2d<f32>) {
        let (x, y) = (this_block().id() * 16, this_wave().id() * 16);
        let mut sums = Accumulator::zero();
        for k in (0..a.width()).step_by(16) {
            sums.add_product(&Left::<f16>::load(a, (k, y)), &Right::<f16>::load(b, (x, k)));
        }
        sums.store(c, (x, y));
    }

    /// Only some waves multiply. LLVM makes each offset a shift and a mask.
    #[kernel]
    pub fn by_some_waves(x: f32, rows: usize, out: Cells2d<f32>) {
        if this_wave().id() * 16 < rows && this_wave().id() * 64 != rows {
            sum(1, out, |_| x);
        }
    }

    #[kernel]
    pub fn checked_first(x: &[f32], rounds: usize, out: Cells2d<f32>) {
        let value = x[grid_rank()];
        sum(rounds, out, |round| value + x[round]);
    }

    #[kernel]
    pub fn indexed_by_a_broadcast(x: &[f32], rounds: usize, out: Cells2d<f32>) {
        let start = this_wave().broadcast(grid_rank(), 0);
        sum(rounds, out, |round| x[start + round]);
    }

    /// Its loop has a poll, since another thread says when it ends.
    #[kernel]
    pub fn polled(rounds: usize, out: Cells2d<f32>) {
        sum(this_wave().broadcast(rounds ^ grid_rank(), 0), out, |round| round as f32);
    }

    #[kernel]
    pub fn checked_each_round(x: &[f32], rounds: usize, out: Cells2d<f32>) {
        sum(rounds, out, |round| x[round + grid_rank()]);
    }

    #[kernel]
    pub fn checked_by_one_lane(x: &[f32], rounds: usize, out: Cells2d<f32>) {
        sum(rounds, out, |round| if grid_rank() == 3 { x[round] } else { 1.0 });
    }

    #[kernel]
    pub fn tiled(x: &[f16], rounds: usize, out: Cells2d<f32>, tile: Shared2d<f16, 16, 16>) {
        let (mut sums, rank) = (Accumulator::zero(), this_block().rank());
        for round in 0..rounds {
            tile.set(rank % 16, rank / 16, x[round + grid_rank()]);
            this_block().sync();
            sums.add_product(&Left::<f16>::load(tile, (0, 0)), &Right::<f16>::load(tile, (0, 0)));
            this_block().sync();
        }
        sums.store(out, (0, 0));
    }

    #[kernel]
    pub fn half_written(x: f16, out: Cells2d<f32>, tile: Shared2d<f16, 16, 16>) {
        let (mut sums, rank) = (Accumulator::zero(), this_block().rank());
        if rank % 16 < 15 {
            tile.set(rank % 16, rank / 16, x);
        }
        this_block().sync();
        let left = Left::<f16>::load(tile, (0, 0));
        sums.add_product(&left, &left.transposed());
        sums.store(out, (0, 0));
    }

    #[kernel]
    pub fn on_both_sides(x: f32, out: Cells2d<f32>) {
        let mut sums = Accumulator::zero();
        if grid_rank().is_multiple_of(2) {
            add_square(&mut sums, x);
            sums.store(out, (0, 0));
        } else {
            out.set(0, 0, x);
            add_square(&mut sums, 1.0);
            sums.store(out, (16, 0));
        }
    }

    #[kernel]
    pub fn steered_by_an_input(rounds: &[usize], out: Cells2d<f32>) {
        sum(rounds[0].min(1), out, |_| 1.0);
    }

    #[kernel]
    pub fn steered_by_a_race(rounds: Cells<usize>, out: Cells2d<f32>) {
        sum(rounds.get(0).min(1), out, |_| 1.0);
    }

    /// It has a guard, a check that comes before its copies, and one that comes after.
    #[kernel]
    pub fn streamed(source: Matrices<f16>, steps: &[usize], out: Cells<f32>, mut pipeline: Pipeline) {
        let body = |step, _: [Staged<f16, 1, 1>; 1]| out.set(step + grid_rank(), 1.0);
        pipeline.stream([source], steps[0], |_| [(0, 0, 0)], body);
    }

    /// It has no matrices, and shares its module with kernels that do.
    #[kernel]
    pub fn copy(x: &[f32], out: Cells<f32>) {
        out.set(grid_rank(), x[grid_rank()]);
    }
}
