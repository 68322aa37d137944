//! Tests that a pipeline which some threads abandon, with copies in flight, ends its launch with an error and leaves the
//! device fit for the next.

use std::ops::Range;

use hipr::Error;
use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::matrix::{Accumulator, Left, Matrices, Pipeline, Staged};
    use hipr::prelude::*;

    fn is_among([start, end]: [usize; 2]) -> bool {
        (start..end).contains(&this_block().rank())
    }

    /// Sets `c` to `a * aᵀ`. The `failing` threads panic in the epilogue, and the `others` take `other` for `a`.
    ///
    /// Unless `MAY_DIVERGE`, there are no others, and so the kernel has no checks of divergence to notice a panic.
    #[kernel(instances(<false>, <true>))]
    pub fn product<const MAY_DIVERGE: bool>(
        a: Matrices<f16>,
        other: Matrices<f16>,
        [failing, others]: [[usize; 2]; 2],
        c: Cells2d<f32>,
        mut pipeline: Pipeline,
    ) {
        let a = if MAY_DIVERGE && is_among(others) { other } else { a };
        pipeline.products::<f16>(a, a.transposed(), |(x, y, _), sums| {
            assert!(!is_among(failing), "abandoned");
            sums.store_clipped(c, (x, y), |_, sum| sum);
        });
    }

    /// Streams `steps` rectangles, and writes one of each thread's sums. The `odd` threads do what `fault` says:
    ///
    /// 0. They panic in the body of the second step.
    /// 1. They panic when they are asked for the last step's origin.
    /// 2. They panic before the stream.
    /// 3. They ask for one more step.
    /// 4. They return before the stream.
    /// 5. They skip the product of the second step.
    ///
    /// The last three need `MAY_DIVERGE`. On Hopper the copy engine takes rectangles of 4 `COLUMNS`, and
    /// `cp.async` takes those of 2.
    #[kernel(instances(<2, false>, <4, false>, <4, true>))]
    pub fn stream<const COLUMNS: usize, const MAY_DIVERGE: bool>(
        source: Matrices<f16>,
        steps: usize,
        fault: u32,
        odd: [usize; 2],
        out: Cells<f32>,
        mut pipeline: Pipeline,
    ) {
        let has = |kind| kind == fault && (kind < 3 || MAY_DIVERGE) && is_among(odd);
        assert!(!has(2), "abandoned");
        if has(4) {
            return;
        }
        let (left, mut sums) = (Left::<f16, 1, 4>::from_fn(|_| f16::ONE), Accumulator::<f32, 1, COLUMNS>::zero());
        let origins = |step| {
            assert!(!(has(1) && step + 1 == steps), "abandoned");
            [(0, 0, 0)]
        };
        let body = |step, [right]: [Staged<f16, 4, COLUMNS>; 1]| {
            assert!(!(has(0) && step == 1), "abandoned");
            if !(has(5) && step == 1) {
                sums.add_staged_product(&left, right);
            }
        };
        pipeline.stream([source], steps + usize::from(has(3)), origins, body);
        sums.map(|_, sum| {
            out.set(grid_rank(), sum);
            sum
        });
    }
}

/// The first thread, which starts the copy engine's copies, then one other thread, one or two whole waves, and all.
const THREADS: [Range<usize>; 4] = [0..1, 77..78, 64..128, 0..256];

const NOBODY: Range<usize> = 0..0;

fn ends(threads: &Range<usize>) -> [usize; 2] {
    [threads.start, threads.end]
}

/// Asserts that `result` is the panic of one of `threads`.
#[track_caller]
fn assert_is_abandoned(result: hipr::Result<Vec<f32>>, threads: &Range<usize>) {
    let Err(Error::KernelPanic { thread, message, .. }) = result else { panic!("{threads:?} gave {result:?}") };
    assert!(threads.contains(&(thread[0] as usize)) && message == "abandoned", "{threads:?}: {thread:?}, {message}");
}

#[track_caller]
fn assert_diverges(result: hipr::Result<Vec<f32>>, case: impl std::fmt::Debug) {
    let Err(Error::KernelMisuse { message, .. }) = result else { panic!("{case:?} gave {result:?}") };
    assert!(message.contains("divergent") && message.contains(file!()), "{case:?}: {message}");
}

/// The rows of a product's factor, which are enough for the copies of a second patch to be in flight during the first's
/// epilogue.
const ROWS: usize = 136;

/// The columns of that factor.
const DEPTH: usize = 16;

/// Runs [`kernels::product`] on ones. The factor of the `others` has more columns, and so more steps.
fn product(gpu: &Device, failing: &Range<usize>, others: Option<&Range<usize>>) -> hipr::Result<Vec<f32>> {
    let (ones, mut sums) = (gpu.filled(ROWS * 128, f16::ONE)?, gpu.zeros(ROWS * ROWS)?);
    let (a, other, c) = (ones.rows(128)?.region(..DEPTH, ..)?, ones.rows(128)?, sums.rows_mut(ROWS)?);
    let threads = [failing, others.unwrap_or(&NOBODY)].map(ends);
    match others {
        None => kernels::product::<false>(a, other, threads, c).blocks(1).launch(gpu)?,
        Some(_) => kernels::product::<true>(a, other, threads, c).blocks(1).launch(gpu)?,
    }
    sums.to_vec()
}

/// The instances of [`kernels::stream`].
#[derive(Clone, Copy)]
enum Instance {
    Narrow,
    Wide,
    Checked,
}

/// Runs [`kernels::stream`] on ones, for 5 steps.
fn stream(gpu: &Device, instance: Instance, fault: u32, odd: &Range<usize>) -> hipr::Result<Vec<f32>> {
    // On hardware, later blocks get the shared memory of those that failed.
    let blocks = if hipr_suite::is_hardware(gpu) { 4 * gpu.properties().multiprocessors as usize } else { 1 };
    let (ones, mut out) = (gpu.filled(64 * 64, f16::ONE)?, gpu.zeros(blocks * 256)?);
    let (source, odd) = (ones.rows(64)?, ends(odd));
    match instance {
        Instance::Narrow => kernels::stream::<2, false>(source, 5, fault, odd, &mut out).blocks(blocks).launch(gpu)?,
        Instance::Wide => kernels::stream::<4, false>(source, 5, fault, odd, &mut out).blocks(blocks).launch(gpu)?,
        Instance::Checked => kernels::stream::<4, true>(source, 5, fault, odd, &mut out).blocks(blocks).launch(gpu)?,
    }
    out.to_vec()
}

#[track_caller]
fn assert_all_are(sums: Vec<f32>, expected: usize) {
    assert_eq!(sums.into_iter().find(|&sum| sum != expected as f32), None);
}

#[test]
fn a_panic_in_an_epilogue_is_reported() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for others in [None, Some(&NOBODY)] {
        THREADS.iter().for_each(|failing| assert_is_abandoned(product(&gpu, failing, others), failing));
        assert_all_are(product(&gpu, &NOBODY, others)?, DEPTH);
    }
    Ok(())
}

#[test]
fn threads_that_multiply_matrices_of_different_sizes_are_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    THREADS[..3].iter().for_each(|others| assert_diverges(product(&gpu, &NOBODY, Some(others)), others));
    assert_all_are(product(&gpu, &NOBODY, Some(&THREADS[3]))?, 128);
    Ok(())
}

#[test]
fn a_panic_in_a_stream_or_before_it_is_reported() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for instance in [Instance::Narrow, Instance::Wide, Instance::Checked] {
        for fault in 0..3 {
            THREADS.iter().for_each(|odd| assert_is_abandoned(stream(&gpu, instance, fault, odd), odd));
        }
        assert_all_are(stream(&gpu, instance, 0, &NOBODY)?, 5 * 64);
    }
    Ok(())
}

#[test]
fn threads_that_disagree_on_the_steps_or_miss_a_call_are_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for fault in 3..6 {
        THREADS[..3].iter().for_each(|odd| assert_diverges(stream(&gpu, Instance::Checked, fault, odd), (fault, odd)));
    }
    assert_all_are(stream(&gpu, Instance::Checked, 3, &THREADS[3])?, 6 * 64);
    Ok(())
}
