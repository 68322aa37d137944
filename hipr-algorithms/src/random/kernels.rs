//! The kernels that fill a buffer with a generator's draws.
//!
//! A *run* is the `N` elements that come from four words. They fill one 16-byte vector.

hipr::module_file!();

use hipr::prelude::*;
use hipr::random::{Normal, Philox, Uniform};

/// The threads in a block.
pub const THREADS: usize = 256;

/// Sets `out` to the uniform draws that `start` would make.
#[kernel(block = THREADS, instances(<u32, 4>, <f32, 4>, <f64, 2>))]
pub fn uniform<T: Scalar, const N: usize>(start: Philox, out: Cells<T>)
where
    [T; N]: Uniform,
{
    fill::<T, N>(start, out, Philox::uniform);
}

/// Sets `out` to the normal draws that `start` would make in pairs, scaled and shifted.
#[kernel(block = THREADS, instances(<f32, 4>, <f64, 2>))]
pub fn normal<T: Float, const N: usize>(start: Philox, mean: T, deviation: T, out: Cells<T>)
where
    [T; N]: Normal,
{
    fill(start, out, |rng| rng.normal::<[T; N]>().map(|z| z.mul_add(deviation, mean)));
}

/// Sets each run of `out` to what `draw` makes of the four words at the same distance from `start`.
#[inline(always)]
fn fill<T: Pod, const N: usize>(start: Philox, out: Cells<T>, draw: impl Fn(&mut Philox) -> [T; N]) {
    let draw_at = |position: u64| {
        let mut rng = Philox::new(start.seed(), start.stream());
        rng.skip(position);
        draw(&mut rng)
    };
    let position = |run: usize| start.position().wrapping_add(4 * run as u64);

    let mut done = 0;
    if start.position().is_multiple_of(4)
        && let Some(runs) = out.slice(..out.len() / N * N).try_cast::<Vector4<u32>>()
    {
        for run in grid_stride(runs.len()) {
            // The mask changes nothing, but shows the compiler that the run needs one value of the counter and not two.
            runs.set(run, bytemuck::cast(draw_at(position(run) & !3)));
        }
        done = runs.len();
    }
    for run in grid_stride(out.len().div_ceil(N) - done).map(|run| done + run) {
        for (i, value) in (run * N..).zip(draw_at(position(run))) {
            if i < out.len() {
                out.set(i, value);
            }
        }
    }
}
