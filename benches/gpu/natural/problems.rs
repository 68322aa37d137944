//! The inputs of each natural kernel, the launch of its C++ twin, and the comparison of their results.
//!
//! The benchmarks time these on a GPU. `tests/build/twins.rs` runs them at a small size on a simulated one, and counts.

use std::array;
use std::error::Error;

use hipr::prelude::*;

use super::{Random, drafts, plain};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// A launch of a C++ twin.
pub struct Twin<'a> {
    pub name: &'static str,
    pub blocks: [usize; 3],
    pub block: [usize; 3],
    pub reads: Vec<View<'a, u8>>,
    pub writes: Vec<ViewMut<'a, u8>>,
    /// The bits of each `int` or `float` argument.
    pub values: Vec<u32>,
}

/// What runs and measures the two sides of a problem.
pub trait Arena {
    fn gpu(&self) -> &Device;

    /// Returns `full` for a real GPU, and `small` for a simulated one.
    fn size(&self, full: usize, small: usize) -> usize;

    /// Runs each side the same number of times.
    fn measure(&self, ours: &mut dyn FnMut() -> hipr::Result<()>, twin: Twin<'_>) -> Result;
}

/// A problem's name, and the function that runs it.
pub type Problem = (&'static str, fn(&dyn Arena) -> Result);

/// The kernels of `plain.rs`, and then those of `drafts.rs`.
pub const PROBLEMS: &[Problem] = &[
    ("natural/saxpy", saxpy),
    ("natural/layernorm", |arena| {
        layernorm(arena, |[x, w, b], [out, means, scales]| {
            plain::layernorm(x.rows(WIDTH)?, w, b, out.rows_mut(WIDTH)?, means, scales).launch(arena.gpu())
        })
    }),
    ("natural/softmax", |arena| {
        softmax(arena, |x, width, out| plain::softmax(x.rows(width)?, out.rows_mut(width)?).launch(arena.gpu()))
    }),
    ("natural/attention", |arena| attention(arena, |q, [k, v], len, out| plain::attention(q, k, v, len, out))),
    ("natural/gemv", |arena| gemv(arena, |w, x, y| plain::gemv(w.rows(x.len())?, x, y).launch(arena.gpu()))),
    ("natural/gemm", |arena| {
        gemm(arena, |[a, b], side, c| plain::gemm(a.rows(side)?, b.rows(side)?, c).launch(arena.gpu()))
    }),
    ("natural/adamw", |arena| adamw(arena, |g, [rate, c1, c2], [w, m, v]| plain::adamw(g, rate, c1, c2, w, m, v))),
    ("natural/spmv", |arena| spmv(arena, 1, |[s, c], [values, x], y| plain::spmv(s, c, values, x, y))),
    ("natural/spmv_vector", |arena| spmv(arena, 8, |[s, c], [values, x], y| plain::spmv_vector(s, c, values, x, y))),
    ("natural/stencil_3d", stencil_3d),
    ("natural/hotspot", hotspot),
    ("natural/lattice_boltzmann", lattice_boltzmann),
    ("natural/molecular_dynamics", molecular_dynamics),
    ("natural/kmeans", kmeans),
    ("natural/convolution", convolution),
    ("natural/matmul", matmul),
    ("natural/nbody", nbody),
    ("draft/layernorm", |arena| {
        layernorm(arena, |[x, w, b], [out, means, scales]| {
            drafts::layernorm(x, w, b, WIDTH, out, means, scales).threads(x.len() / WIDTH * 32).launch(arena.gpu())
        })
    }),
    ("draft/softmax", |arena| {
        softmax(arena, |x, width, out| drafts::softmax(x, width, out).blocks(x.len() / width).launch(arena.gpu()))
    }),
    ("draft/attention", |arena| attention(arena, |q, [k, v], len, out| drafts::attention::<false>(q, k, v, len, out))),
    ("draft/attention_fused", |arena| {
        attention(arena, |q, [k, v], len, out| drafts::attention::<true>(q, k, v, len, out))
    }),
    ("draft/gemv", |arena| {
        gemv(arena, |w, x, y| drafts::gemv(w, x, y).threads(w.len() / x.len() * 32).launch(arena.gpu()))
    }),
    ("draft/gemv_unrolled", |arena| {
        gemv(arena, |w, x, y| drafts::gemv_unrolled(w, x, y).threads(w.len() / x.len() * 32).launch(arena.gpu()))
    }),
    ("draft/gemm", |arena| gemm(arena, |[a, b], side, c| drafts::gemm(a, b, side, c).launch(arena.gpu()))),
    ("draft/adamw", |arena| adamw(arena, |g, [rate, c1, c2], [w, m, v]| drafts::adamw(g, rate, c1, c2, w, m, v))),
    ("draft/embedding", embedding),
    ("draft/spmv", |arena| spmv(arena, 1, |[s, c], [values, x], y| drafts::spmv_scalar(s, c, values, x, y))),
];

/// Describes a twin's launch: its name, how many threads it needs, its block, and its three kinds of argument.
macro_rules! twin {
    ($name:expr, $threads:expr, $block:expr, [$($read:expr),*], [$($write:expr),*], [$($value:expr),*]) => {
        Twin {
            name: $name,
            blocks: array::from_fn(|axis| usize::div_ceil($threads[axis], $block[axis])),
            block: $block,
            reads: vec![$($read.slice(..)?.cast()?),*],
            writes: vec![$($write.view_mut().cast()?),*],
            values: vec![$($value as u32),*],
        }
    };
}

/// Uploads `len` numbers between -1 and 1, each changed by `change`.
fn random<T: DeviceCopy>(arena: &dyn Arena, seed: u64, len: usize, change: impl Fn(f32) -> T) -> Result<Buffer<T>> {
    Ok(arena.gpu().upload(&Vec::from_iter(Random::new(seed).floats(len).into_iter().map(change)))?)
}

fn floats(arena: &dyn Arena, seed: u64, len: usize) -> Result<Buffer<f32>> {
    random(arena, seed, len, |x| x)
}

/// Returns a buffer of zeros for each side.
fn outputs<T: Pod + DeviceCopy>(arena: &dyn Arena, len: usize) -> Result<[Buffer<T>; 2]> {
    Ok([arena.gpu().zeros(len)?, arena.gpu().zeros(len)?])
}

/// Fails unless the twin wrote something, and each pair of results differs by at most `tolerance` times the largest.
fn agree<T: DeviceCopy + Into<f64>>([ours, theirs]: [&Buffer<T>; 2], tolerance: f64) -> Result {
    let [ours, theirs] = [ours.to_vec()?, theirs.to_vec()?].map(|side| Vec::from_iter(side.into_iter().map(T::into)));
    let largest = theirs.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    let is_close = |i: usize| (ours[i] - theirs[i]).abs() <= tolerance * largest;
    match (0..ours.len()).find(|&i| !is_close(i)) {
        Some(i) => Err(format!("result {i} is {} from hipr and {} from the twin", ours[i], theirs[i]).into()),
        None if largest == 0.0 || largest.is_infinite() => {
            Err(format!("the twin's largest result is {largest}").into())
        }
        None => Ok(()),
    }
}

fn saxpy(arena: &dyn Arena) -> Result {
    let (len, a) = (arena.size(1 << 26, 1 << 11), 1.7f32);
    let (x, mut ours, mut theirs) = (floats(arena, 1, len)?, floats(arena, 2, len)?, floats(arena, 2, len)?);
    let twin = twin!("saxpy", [len, 1, 1], [256, 1, 1], [x], [theirs], [a.to_bits(), len]);
    arena.measure(&mut || plain::saxpy(a, &x, &mut ours).launch(arena.gpu()), twin)?;
    agree([&ours, &theirs], 1e-5)
}

/// The width of GPT-2's smallest model.
const WIDTH: usize = 768;

fn layernorm(arena: &dyn Arena, run: impl Fn([&Buffer<f32>; 3], [&mut Buffer<f32>; 3]) -> hipr::Result<()>) -> Result {
    let rows = arena.size(1 << 16, 16);
    let (x, w, b) = (floats(arena, 1, rows * WIDTH)?, floats(arena, 2, WIDTH)?, floats(arena, 3, WIDTH)?);
    let [mut out, mut their_out] = outputs(arena, rows * WIDTH)?;
    let ([mut means, mut their_means], [mut scales, mut their_scales]) = (outputs(arena, rows)?, outputs(arena, rows)?);
    let threads = [rows * 32, 1, 1];
    let twin =
        twin!("layernorm", threads, [256, 1, 1], [x, w, b], [their_out, their_means, their_scales], [rows, WIDTH]);
    arena.measure(&mut || run([&x, &w, &b], [&mut out, &mut means, &mut scales]), twin)?;
    [[&out, &their_out], [&means, &their_means], [&scales, &their_scales]]
        .into_iter()
        .try_for_each(|it| agree(it, 1e-5))
}

fn softmax(arena: &dyn Arena, run: impl Fn(&Buffer<f32>, usize, &mut Buffer<f32>) -> hipr::Result<()>) -> Result {
    let (rows, width) = (arena.size(2048, 1), 50257);
    let (x, [mut ours, mut theirs]) = (floats(arena, 1, rows * width)?, outputs(arena, rows * width)?);
    let twin = twin!("softmax", [rows * 512, 1, 1], [512, 1, 1], [x], [theirs], [width]);
    arena.measure(&mut || run(&x, width, &mut ours), twin)?;
    agree([&ours, &theirs], 1e-5)
}

type Head = [f32; plain::HEAD];

fn attention(
    arena: &dyn Arena,
    launch: impl for<'a> Fn(View<'a, Head>, [&'a Buffer<f32>; 2], usize, ViewMut<'a, Head>) -> hipr::Launch<'a>,
) -> Result {
    let len = arena.size(1024, plain::QUERIES);
    let tokens = arena.size(96, 1) * len;
    let input = |seed| floats(arena, seed, tokens * plain::HEAD);
    let (q, k, v, [mut ours, mut theirs]) =
        (input(1)?, input(2)?, input(3)?, outputs::<f32>(arena, tokens * plain::HEAD)?);
    let twin = twin!("attention", [tokens, 1, 1], [plain::QUERIES, 1, 1], [q, k, v], [theirs], [len]);
    arena.measure(
        &mut || launch(q.slice(..)?.cast()?, [&k, &v], len, ours.view_mut().cast()?).launch(arena.gpu()),
        twin,
    )?;
    agree([&ours, &theirs], 1e-5)
}

type Pairs<'a> = View<'a, Vector2<f16>>;

fn gemv(arena: &dyn Arena, run: impl Fn(Pairs<'_>, Pairs<'_>, &mut Buffer<f16>) -> hipr::Result<()>) -> Result {
    let (rows, width) = (arena.size(14336, 8), 4096);
    let (w, x) = (random(arena, 1, rows * width, f16::from_f32)?, random(arena, 2, width, f16::from_f32)?);
    let [mut ours, mut theirs] = outputs(arena, rows)?;
    let twin = twin!("gemv", [rows * 32, 1, 1], [256, 1, 1], [w, x], [theirs], [rows, width / 2]);
    arena.measure(&mut || run(w.slice(..)?.cast()?, x.slice(..)?.cast()?, &mut ours), twin)?;
    agree([&ours, &theirs], 1e-3)
}

fn gemm(
    arena: &dyn Arena,
    run: impl Fn([&Buffer<f16>; 2], usize, hipr::ViewMut2d<'_, f16>) -> hipr::Result<()>,
) -> Result {
    let side = arena.size(4096, 128);
    let (a, b) = (random(arena, 1, side * side, f16::from_f32)?, random(arena, 2, side * side, f16::from_f32)?);
    let [mut ours, mut theirs] = outputs(arena, side * side)?;
    let twin = twin!("gemm", [side / 4, side / 4, 1], [16, 16, 1], [a, b], [theirs], [side, side]);
    arena.measure(&mut || run([&a, &b], side, ours.rows_mut(side)?), twin)?;
    agree([&ours, &theirs], 1e-3)
}

fn adamw(
    arena: &dyn Arena,
    launch: impl for<'a> Fn(&'a Buffer<f32>, [f32; 3], [ViewMut<'a, f32>; 3]) -> hipr::Launch<'a>,
) -> Result {
    let (len, numbers) = (arena.size(1 << 25, 1 << 10), [1e-3f32, 0.1, 1e-3]);
    let (gradients, mut ours, mut theirs) =
        (floats(arena, 1, len)?, random(arena, 2, 3 * len, f32::abs)?, random(arena, 2, 3 * len, f32::abs)?);
    let ([mut w, mut m, mut v], [rate, c1, c2]) = (theirs.parts_mut()?, numbers.map(f32::to_bits));
    let twin = twin!("adamw", [len, 1, 1], [256, 1, 1], [gradients], [w, m, v], [rate, c1, c2, len]);
    arena.measure(&mut || launch(&gradients, numbers, ours.parts_mut()?).launch(arena.gpu()), twin)?;
    agree([&ours, &theirs], 1e-5)
}

/// A banded matrix with 8 to 55 entries in a row, and `lanes` threads for each.
fn spmv(
    arena: &dyn Arena,
    lanes: usize,
    launch: impl for<'a> Fn([&'a Buffer<u32>; 2], [&'a Buffer<f32>; 2], &'a mut Buffer<f32>) -> hipr::Launch<'a>,
) -> Result {
    let (gpu, rows) = (arena.gpu(), arena.size(1 << 21, 1 << 9));
    let (mut random, mut starts, mut columns) = (Random::new(1), vec![0], Vec::new());
    for row in 0..rows {
        columns.extend((0..8 + random.below(48)).map(|j| ((row + j * j) % rows) as u32));
        starts.push(columns.len() as u32);
    }
    let (values, x) = (floats(arena, 2, columns.len())?, floats(arena, 3, rows)?);
    let (starts, columns, [mut ours, mut theirs]) =
        (gpu.upload(&starts)?, gpu.upload(&columns)?, outputs(arena, rows)?);
    let name = if lanes == 1 { "spmv" } else { "spmv_vector" };
    let twin = twin!(name, [rows * lanes, 1, 1], [256, 1, 1], [starts, columns, values, x], [theirs], [rows]);
    arena.measure(&mut || launch([&starts, &columns], [&values, &x], &mut ours).launch(gpu), twin)?;
    agree([&ours, &theirs], 1e-5)
}

fn stencil_3d(arena: &dyn Arena) -> Result {
    let (sides @ [width, height, depth], c0, c1) =
        ([arena.size(512, 64), arena.size(512, 16), arena.size(256, 8)], 0.2f32, 0.03f32);
    let (a, [mut ours, mut theirs]) =
        (floats(arena, 1, width * height * depth)?, outputs(arena, width * height * depth)?);
    let twin =
        twin!("stencil_3d", sides, [32, 4, 2], [a], [theirs], [c0.to_bits(), c1.to_bits(), width, height, depth]);
    let mut run =
        || plain::stencil_3d(c0, c1, a.layers(width, height)?, ours.layers_mut(width, height)?).launch(arena.gpu());
    arena.measure(&mut run, twin)?;
    agree::<f32>([&ours, &theirs], 1e-5)
}

fn hotspot(arena: &dyn Arena) -> Result {
    let (side, step) = (arena.size(8192, 64), 0.5f32);
    let (power, heat) = (floats(arena, 1, side * side)?, floats(arena, 2, side * side)?);
    let [mut ours, mut theirs] = outputs(arena, side * side)?;
    let twin = twin!("hotspot", [side, side, 1], [32, 8, 1], [power, heat], [theirs], [step.to_bits(), side, side]);
    arena.measure(&mut || plain::hotspot(step, &power, &heat, ours.rows_mut(side)?).launch(arena.gpu()), twin)?;
    agree::<f32>([&ours, &theirs], 1e-5)
}

fn lattice_boltzmann(arena: &dyn Arena) -> Result {
    let (side, omega) = (arena.size(4096, 64), 1.7f32);
    let (from, [mut ours, mut theirs]) =
        (random(arena, 1, 9 * side * side, |x| 0.1 + 0.01 * x)?, outputs(arena, 9 * side * side)?);
    let twin = twin!("lattice_boltzmann", [side, side, 1], [64, 4, 1], [from], [theirs], [omega.to_bits(), side, side]);
    let mut run = || {
        plain::lattice_boltzmann(omega, from.rows(side)?.parts()?, ours.rows_mut(side)?.parts()?).launch(arena.gpu())
    };
    arena.measure(&mut run, twin)?;
    agree::<f32>([&ours, &theirs], 1e-5)
}

/// Atoms near the points of a lattice, about 16 to a cell.
fn molecular_dynamics(arena: &dyn Arena) -> Result {
    let (gpu, side) = (arena.gpu(), arena.size(40, 4));
    let points = side * 5 / 2;
    let jitter = Random::new(1).floats(3 * points.pow(3));
    let place = |i: usize, axis: usize| {
        ((i / points.pow(axis as u32) % points) as f32 + 0.5 + 0.2 * jitter[3 * i + axis]) * 0.4
    };
    let mut atoms =
        Vec::from_iter((0..points.pow(3)).map(|i| Vector4::new(place(i, 0), place(i, 1), place(i, 2), 0.0)));
    let cell = |atom: &Vector4<f32>| (atom.z as usize * side + atom.y as usize) * side + atom.x as usize;
    atoms.sort_by_key(cell);
    let starts = Vec::from_iter((0..=side.pow(3)).map(|end| atoms.partition_point(|atom| cell(atom) < end) as u32));
    let (len, atoms, starts) = (atoms.len(), gpu.upload(&atoms)?, gpu.upload(&starts)?);
    let [mut ours, mut theirs] = outputs::<f32>(arena, 4 * len)?;
    let twin = twin!("molecular_dynamics", [len, 1, 1], [128, 1, 1], [atoms, starts], [theirs], [side, len]);
    arena.measure(
        &mut || plain::molecular_dynamics(&atoms, &starts, side as i32, ours.view_mut().cast()?).launch(gpu),
        twin,
    )?;
    agree([&ours, &theirs], 1e-4)
}

/// The features are small whole numbers, so that both sides find the same distances.
fn kmeans(arena: &dyn Arena) -> Result {
    let (len, features, clusters) = (arena.size(1 << 21, 256), 34, 16);
    let whole = |seed, len| random(arena, seed, len, |x| (20.0 * x).round());
    let (points, centres, [mut ours, mut theirs]) =
        (whole(1, len * features)?, whole(2, clusters * features)?, outputs(arena, len)?);
    let twin = twin!("kmeans", [len, 1, 1], [256, 1, 1], [points, centres], [theirs], [len, features, clusters]);
    arena.measure(
        &mut || plain::kmeans(points.rows(len)?, centres.rows(features)?, &mut ours).launch(arena.gpu()),
        twin,
    )?;
    agree::<u32>([&ours, &theirs], 0.0)
}

fn convolution(arena: &dyn Arena) -> Result {
    let (side, radius) = (arena.size(4096, 64), 4);
    let (image, mask, [mut ours, mut theirs]) =
        (floats(arena, 1, side * side)?, floats(arena, 2, 81)?, outputs(arena, side * side)?);
    let twin = twin!("convolution", [side, side, 1], [32, 8, 1], [image, mask], [theirs], [radius, side, side]);
    arena.measure(&mut || plain::convolution(&image, &mask, radius, ours.rows_mut(side)?).launch(arena.gpu()), twin)?;
    agree::<f32>([&ours, &theirs], 1e-5)
}

fn matmul(arena: &dyn Arena) -> Result {
    let (side, depth) = (arena.size(2048, 32), arena.size(2048, 256));
    let (a, b, [mut ours, mut theirs]) =
        (floats(arena, 1, side * depth)?, floats(arena, 2, side * depth)?, outputs(arena, side * side)?);
    let twin = twin!("matmul", [side, side, 1], [32, 8, 1], [a, b], [theirs], [side, side, depth]);
    arena.measure(&mut || plain::matmul(&a, &b, depth, ours.rows_mut(side)?).launch(arena.gpu()), twin)?;
    agree::<f32>([&ours, &theirs], 1e-5)
}

fn nbody(arena: &dyn Arena) -> Result {
    let len = arena.size(1 << 17, 256);
    let (bodies, [mut ours, mut theirs]) = (floats(arena, 1, 4 * len)?, outputs::<f32>(arena, 4 * len)?);
    let twin = twin!("nbody", [len, 1, 1], [256, 1, 1], [bodies], [theirs], [len]);
    arena
        .measure(&mut || plain::nbody(bodies.slice(..)?.cast()?, ours.view_mut().cast()?).launch(arena.gpu()), twin)?;
    agree([&ours, &theirs], 1e-4)
}

/// The gradients are 0 and 1, and few go to any one element, so the sums are exact in any order.
fn embedding(arena: &dyn Arena) -> Result {
    let (count, vocabulary) = (arena.size(1 << 15, 4), arena.size(50257, 8));
    let tokens = Vec::from_iter((0..count).map(|i| (i * i % 65521 % vocabulary) as u32));
    let (tokens, len) = (arena.gpu().upload(&tokens)?, count * WIDTH);
    let gradients = random(arena, 1, len, |x| bf16::from_f32(x.abs().round()))?;
    let [mut ours, mut theirs] = outputs::<bf16>(arena, vocabulary * WIDTH)?;
    let twin = twin!("embedding", [len, 1, 1], [256, 1, 1], [tokens, gradients], [theirs], [WIDTH, len]);
    arena.measure(
        &mut || drafts::embed_backward(&tokens, &gradients, WIDTH, &mut ours).threads(len).launch(arena.gpu()),
        twin,
    )?;
    agree([&ours, &theirs], 0.0)
}
