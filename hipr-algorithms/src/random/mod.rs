//! Fills buffers with random numbers.
//!
//! A fill writes the numbers that its [`Philox`] would draw on the host, and moves the generator past them. So the
//! values depend on the generator and the index alone, and not on the device or on where the view starts.
//!
//! ```
//! use hipr::random::Philox;
//! use hipr_algorithms::random::{fill_normal, fill_uniform};
//!
//! # fn main() -> hipr::Result<()> {
//! let gpu = hipr::Device::best()?;
//! let (mut weights, mut dropout) = (gpu.zeros::<f32>(1000)?, gpu.zeros::<f32>(1000)?);
//! let mut rng = Philox::new(42, 0);
//! fill_normal(&gpu, &mut rng, &mut weights, 0.0, 0.02)?;
//! fill_uniform(&gpu, &mut rng, &mut dropout)?;
//! assert_eq!(rng.position(), 2000);
//! # Ok(()) }
//! ```

mod kernels;

use hipr::Result;
use hipr::prelude::*;
use hipr::random::Philox;

use self::sealed::{FillNormal, FillUniform};

/// The runs of 16 bytes that each thread of a long fill writes. They share the work of setting up the key.
const RUNS_PER_THREAD: usize = 16;

/// Fills `out` with floats from `0.0..1.0`, or with integers from all of their type's values.
///
/// Element `i` is the result of call `i` of [`Philox::uniform`], and `rng` moves on as those calls would move it.
///
/// ```
/// use hipr::random::Philox;
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut out = gpu.zeros::<f64>(5)?;
/// hipr_algorithms::random::fill_uniform(&gpu, &mut Philox::new(1, 0), &mut out)?;
/// assert_eq!(out.to_vec()?, Philox::new(1, 0).uniform::<[f64; 5]>());
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the launch is refused, as for memory of another device. `rng` is then unchanged.
#[doc(alias("curandGenerate", "curandGenerateUniform", "curandGenerateUniformDouble", "hiprandGenerateUniform"))]
pub fn fill_uniform<'a, T: UniformElement>(
    stream: &Stream,
    rng: &mut Philox,
    out: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let out = out.into();
    let words = words::<T>(out.len());
    T::launch_uniform(stream, *rng, out, blocks(stream, words))?;
    rng.skip(words as u64);
    Ok(())
}

/// Fills `out` from the normal distribution with this mean and standard deviation.
///
/// Element `i` is `z.mul_add(deviation, mean)`, where `z` is element `i` of an array that [`Philox::normal`] draws.
/// `rng` moves on as that call would move it, so an odd length takes the words of one element more.
///
/// ```
/// use hipr::random::Philox;
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut heights = gpu.zeros::<f32>(5)?;
/// hipr_algorithms::random::fill_normal(&gpu, &mut Philox::new(1, 0), &mut heights, 170.0, 8.0)?;
/// assert_eq!(heights.to_vec()?, Philox::new(1, 0).normal::<[f32; 5]>().map(|z| z.mul_add(8.0, 170.0)));
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the launch is refused, as for memory of another device. `rng` is then unchanged.
#[doc(alias("curandGenerateNormal", "curandGenerateNormalDouble", "hiprandGenerateNormal"))]
pub fn fill_normal<'a, T: NormalElement>(
    stream: &Stream,
    rng: &mut Philox,
    out: impl Into<ViewMut<'a, T>>,
    mean: T,
    deviation: T,
) -> Result<()> {
    let out = out.into();
    let words = words::<T>(out.len().next_multiple_of(2));
    T::launch_normal(stream, *rng, [mean, deviation], out, blocks(stream, words))?;
    rng.skip(words as u64);
    Ok(())
}

/// The words that `len` elements take.
fn words<T>(len: usize) -> usize {
    len * (size_of::<T>() / size_of::<u32>())
}

/// The blocks for a fill that takes `words` words. A thread gets several runs only once the device is full.
fn blocks(stream: &Stream, words: usize) -> usize {
    let one_run_each = words.div_ceil(4 * kernels::THREADS);
    let to_fill_device = 2 * stream.device().properties().multiprocessors as usize;
    one_run_each.div_ceil(RUNS_PER_THREAD).max(one_run_each.min(to_fill_device))
}

/// What [`fill_uniform`] can write: `f32`, `f64`, `u32` or `u64`.
pub trait UniformElement: FillUniform {}

/// What [`fill_normal`] can write: `f32` or `f64`.
pub trait NormalElement: FillNormal {}

/// The choice of a kernel for each type. Other crates cannot name these traits, so they cannot add types.
mod sealed {
    use super::*;

    pub trait FillUniform: DeviceCopy {
        fn launch_uniform(stream: &Stream, start: Philox, out: ViewMut<'_, Self>, blocks: usize) -> Result<()>;
    }

    pub trait FillNormal: DeviceCopy {
        fn launch_normal(
            stream: &Stream,
            start: Philox,
            mean_and_deviation: [Self; 2],
            out: ViewMut<'_, Self>,
            blocks: usize,
        ) -> Result<()>;
    }
}

/// Each row has an element, the type as which a kernel writes it, and how many of those make a run.
macro_rules! uniform_elements {
    ($($element:ty: $written:ty, $run:literal;)*) => {$(
        impl UniformElement for $element {}

        impl FillUniform for $element {
            fn launch_uniform(stream: &Stream, start: Philox, out: ViewMut<'_, Self>, blocks: usize) -> Result<()> {
                kernels::uniform::<$written, $run>(start, out.cast::<$written>()?).blocks(blocks).launch(stream)
            }
        }
    )*};
}

uniform_elements! {
    u32: u32, 4;
    u64: u32, 4;
    f32: f32, 4;
    f64: f64, 2;
}

/// Each row has an element, and how many of them make a run.
macro_rules! normal_elements {
    ($($element:ty: $run:literal;)*) => {$(
        impl NormalElement for $element {}

        impl FillNormal for $element {
            fn launch_normal(
                stream: &Stream,
                start: Philox,
                [mean, deviation]: [Self; 2],
                out: ViewMut<'_, Self>,
                blocks: usize,
            ) -> Result<()> {
                kernels::normal::<Self, $run>(start, mean, deviation, out).blocks(blocks).launch(stream)
            }
        }
    )*};
}

normal_elements! {
    f32: 4;
    f64: 2;
}
