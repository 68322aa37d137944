//! The matrix units: a short kernel on fragments against WMMA, products against cuBLAS, and attention against PyTorch.

use std::fmt::Debug;
use std::fs;

use hipr::prelude::*;
use hipr::{View2d, ViewMut2d};
use hipr_algorithms::{AttentionOptions, attention, matmul, transposed};
use hipr_suite::Random;
use serde_json::json;

use crate::harness::{Bench, Case, Result, agree};

hipr::find_instances!();

const fn blas(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "cuBLAS", source: Some("blas"), run }
}

const fn torch(name: &'static str, baseline: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline, source: Some("attention.py"), run }
}

pub const CASES: &[Case] = &[
    Case { name: "wmma/gemm", baseline: "C++ with WMMA", source: Some("wmma"), run: on_fragments },
    blas("blas/bf16_4096", |bench| bf16_product(bench, SIDE)),
    blas("blas/bf16_8192", |bench| bf16_product(bench, 2 * SIDE)),
    blas("blas/f16_4096", f16_product),
    blas("blas/i8_4096", i8_product),
    blas("blas/f64_4096", f64_product),
    torch("attention/bf16", "FlashAttention-2", |bench| attend(bench, "FLASH_ATTENTION", false)),
    torch("attention/bf16_causal", "FlashAttention-2", |bench| attend(bench, "FLASH_ATTENTION", true)),
    torch("attention/bf16_cudnn", "cuDNN", |bench| attend(bench, "CUDNN_ATTENTION", false)),
];

const SIDE: usize = 4096;

#[hipr::module]
mod kernels {
    use hipr::matrix::{Accumulator, Left, Right};
    use hipr::prelude::*;

    /// Each wave sums a square of 32 by 32, from fragments that it loads straight from device memory.
    #[kernel(block = (128, 4))]
    pub fn gemm(a: Slice2d<f16>, b: Slice2d<f16>, c: Cells2d<f32>) {
        let [x, y, _] = grid_index();
        let (x, y) = (x / wave_size() * 32, y * 32);
        let mut sums = Accumulator::<f32, 2, 2>::zero();
        for k in (0..a.width()).step_by(16) {
            sums.add_product(&Left::<f16, 2, 1>::load(a, (k, y)), &Right::load(b, (x, k)));
        }
        sums.store(c, (x, y));
    }
}

/// Returns numbers that are nearly normal, with a deviation of 1: each is a sum of four uniform ones.
///
/// Matrix units run as fast as the GPU's limit on power allows, and draw less on plainer data.
fn normal<T>(seed: u64, len: usize, convert: impl Fn(f32) -> T) -> Vec<T> {
    let mut random = Random::new(seed);
    let mut sum = || bytemuck::cast::<u64, [i16; 4]>(random.bits()).map(f32::from).iter().sum::<f32>();
    (0..len).map(|_| convert(sum() * (0.75f32.sqrt() / 32768.0))).collect()
}

/// Returns a test of whether two results are within one unit in the last of their `bits`, and `slack` more.
fn near<T: Copy + Into<f64>>(bits: i32, slack: f64) -> impl Fn(&T, &T) -> bool {
    let unit = 2f64.powi(1 - bits);
    move |&ours, &theirs| (ours.into() - theirs.into()).abs() <= theirs.into().abs() * unit + slack
}

/// Compares `multiply` with the baseline's `function`, on two squares of [`normal`] numbers.
fn product<T: DeviceCopy, O: Pod + DeviceCopy + Debug>(
    bench: &Bench<'_>,
    (function, side): (&str, usize),
    convert: impl Fn(f32) -> T,
    multiply: impl for<'a> Fn(View2d<'a, T>, View2d<'a, T>, ViewMut2d<'a, O>) -> hipr::Result<()>,
    same: impl Fn(&O, &O) -> bool,
) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline(function)?;
    let factor = |seed| gpu.upload(&normal(seed, side * side, &convert));
    let (a, b) = (factor(1)?, factor(2)?);
    let (mut ours, mut theirs) = (gpu.zeros(side * side)?, gpu.zeros::<O>(side * side)?);
    let timing = bench.time(
        || Ok(multiply(a.rows(side)?, b.rows(side)?, ours.rows_mut(side)?)?),
        || baseline.call((&a, &b, &mut theirs), |(a, b, c)| [a as u64, b as u64, c as u64, side as u64]),
    )?;
    agree(&ours.to_vec()?, &theirs.to_vec()?, same).map(|()| timing)
}

/// How far two `f32` sums may differ by the order of their terms. They are about 64 in size, and one term is about 1.
const REORDERING: f64 = 0.02;

fn on_fragments(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let threads = (SIDE / 32 * gpu.properties().wave_size as usize, SIDE / 32);
    product(
        bench,
        ("wmma_gemm", SIDE),
        f16::from_f32,
        |a, b, c| kernels::gemm(a, b, c).threads(threads).launch(gpu),
        near::<f32>(24, REORDERING),
    )
}

fn bf16_product(bench: &Bench<'_>, side: usize) -> Result {
    let same = near::<bf16>(8, REORDERING);
    product(bench, ("blas_bf16", side), bf16::from_f32, |a, b, c| matmul(bench.gpu, a, b, c), same)
}

fn f16_product(bench: &Bench<'_>) -> Result {
    let same = near::<f16>(11, REORDERING);
    product(bench, ("blas_f16", SIDE), f16::from_f32, |a, b, c| matmul(bench.gpu, a, b, c), same)
}

fn i8_product(bench: &Bench<'_>) -> Result {
    let quantise = |x: f32| (32.0 * x).round() as i8;
    product(bench, ("blas_i8", SIDE), quantise, |a, b, c| matmul(bench.gpu, a, transposed(b), c), i32::eq)
}

fn f64_product(bench: &Bench<'_>) -> Result {
    // The division fills all the bits of each number.
    let widen = |x: f32| f64::from(x) / 1.1;
    product(bench, ("blas_f64", SIDE), widen, |a, b, c| matmul(bench.gpu, a, b, c), near::<f64>(53, 1e-10))
}

/// Compares attention with PyTorch's, on the `backend` of that name in its `SDPBackend`.
fn attend(bench: &Bench<'_>, backend: &str, is_causal: bool) -> Result {
    /// The sequences, the heads of each, its tokens, and the elements of a head.
    const SHAPE: [usize; 4] = [4, 16, 4096, 128];
    let (gpu, [.., tokens, width], len) = (bench.gpu, SHAPE, SHAPE.iter().product());
    let folder = tempfile::tempdir()?;
    let input = |name, seed| -> Result<Buffer<bf16>> {
        let values = normal(seed, len, bf16::from_f32);
        fs::write(folder.path().join(name), bytemuck::cast_slice(&values))?;
        Ok(gpu.upload(&values)?)
    };
    let (q, k, v, mut ours) = (input("q", 1)?, input("k", 2)?, input("v", 3)?, gpu.zeros(len)?);
    let (q, k, v) = (q.layers(width, tokens)?, k.layers(width, tokens)?, v.layers(width, tokens)?);
    let options = AttentionOptions::default().causal(is_causal);
    let timing = bench.time_against_script(
        || Ok(attention(gpu, q, k, v, ours.layers_mut(width, tokens)?, options)?),
        json!({ "folder": folder.path(), "shape": SHAPE, "backend": backend, "is_causal": is_causal }),
    )?;

    // The mean of `n` values is about `1.6 / sqrt(n)` in size, and the rounding of its weights moves it by a few thousandths of
    // that. So the first causal rows need more slack than the last.
    let theirs: Vec<bf16> = bytemuck::pod_collect_to_vec(&fs::read(folder.path().join("out"))?);
    let ours = ours.to_vec()?;
    agree(&[ours.len()], &[theirs.len()], usize::eq)?;
    for (row, (ours, theirs)) in ours.chunks(width).zip(theirs.chunks(width)).enumerate() {
        let keys = if is_causal { row % tokens + 1 } else { tokens };
        agree(ours, theirs, near(8, 0.1 / (keys as f64).sqrt())).map_err(|error| format!("in row {row}, {error}"))?;
    }
    Ok(timing)
}
