//! `npp/*`: hipr's image filters on arrays, against NVIDIA's on rows of memory.

use hipr::prelude::*;
use hipr_algorithms::image::{self, Sobel};
use hipr_suite::Random;

use crate::harness::{Bench, Case, Result, Timing, agree};

type Rgba = [u8; 4];

const SIDE: usize = 8192;
/// Pixels repeated around NPP's source. It keeps rows aligned to 256 bytes.
const MARGIN: usize = 64;

const fn npp(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, peer: "NPP", source: Some("npp"), run }
}

pub const CASES: &[Case] = &[
    npp("npp/gaussian-5x5", |bench| gaussian(bench, 5)),
    npp("npp/gaussian-15x15", |bench| gaussian(bench, 15)),
    npp("npp/box-5x5", |bench| {
        Peer::filter("npp_box", 5, 1).race(bench, |gpu, from, to| image::box_blur(gpu, from, to, 5, Boundary::Clamp))
    }),
    npp("npp/sobel", |bench| {
        let sobel = |gpu: &Stream, from: &_, to: &mut _| image::sobel(gpu, from, to, Sobel::Y, Boundary::Clamp);
        Peer::filter("npp_sobel", 3, 0).race(bench, sobel)
    }),
    npp("npp/median-3x3", |bench| {
        Peer::filter("npp_median", 3, 0).race(bench, |gpu, from, to| image::median(gpu, from, to, 3, Boundary::Clamp))
    }),
    npp("npp/resize-bilinear", |bench| {
        let peer = Peer { to_side: SIDE * 3 / 4, forms: 1, ..Peer::filter("npp_resize", 0, 1) };
        // `resize` runs this same kernel, but lines up the pictures' corners, and NPP their first pixels' centres.
        let shrink = [[0.75, 0.0, 0.0], [0.0, 0.75, 0.0]];
        peer.race(bench, |gpu, from, to| image::warp_affine(gpu, from, to, shrink, Boundary::Clamp))
    }),
];

fn gaussian(bench: &Bench<'_>, taps: usize) -> Result {
    let weights = image::gaussian(0.4 + 0.6 * (taps / 2) as f32, taps)?;
    let blur = |gpu: &Stream, from: &_, to: &mut _| {
        image::convolve_separable(gpu, from, to, &weights, &weights, Boundary::Clamp)
    };
    // NPP's built-in masks are not Gaussians to the last level, so a third form takes our weights.
    Peer { forms: 3, weights: weights.clone(), ..Peer::filter("npp_gaussian", taps, 1) }.race(bench, blur)
}

/// One of NPP's functions.
struct Peer {
    name: &'static str,
    taps: usize,
    to_side: usize,
    /// 2 if it has a second form that handles the border itself. The fastest counts, and the last is checked.
    forms: u64,
    weights: Vec<f32>,
    /// The levels by which the two results may differ. NPP rounds down.
    tolerance: u8,
}

impl Peer {
    fn filter(name: &'static str, taps: usize, tolerance: u8) -> Self {
        Self { name, taps, to_side: SIDE, forms: 2, weights: Vec::new(), tolerance }
    }

    fn race(
        &self,
        bench: &Bench<'_>,
        filter: impl Fn(&Stream, &Array2d<Rgba>, &mut Array2d<Rgba>) -> image::Result<()>,
    ) -> Result {
        let (gpu, peer, pitch) = (bench.gpu, bench.peer(self.name)?, SIDE + 2 * MARGIN);
        let pixels = Random::new(1).values::<Rgba>(SIDE * SIDE);
        let inside = |place: usize| place.saturating_sub(MARGIN).min(SIDE - 1);
        let padded: Vec<_> = (0..pitch * pitch).map(|i| pixels[inside(i / pitch) * SIDE + inside(i % pitch)]).collect();
        let (from, mut ours) = (gpu.array_2d(SIDE, SIDE, &pixels)?, gpu.zeros_2d(self.to_side, self.to_side)?);
        let (padded, mut theirs) = (gpu.upload(&padded)?, gpu.zeros::<Rgba>(self.to_side * self.to_side)?);
        let (first, weights) = (padded.slice(MARGIN * pitch + MARGIN..)?, gpu.upload(&self.weights)?);
        let [pitch, from_side, to_side, taps] = [4 * pitch, SIDE, self.to_side, self.taps].map(|size| size as u64);

        let mut timings = Vec::new();
        for form in 0..self.forms {
            // Otherwise one form's pixels could pass for those of the next.
            gpu.fill(&mut theirs, [0; 4])?;
            let words =
                |(from, to, weights)| [from as u64, pitch, to as u64, from_side, to_side, taps, form, weights as u64];
            let call = || peer.call((first, &mut theirs, &weights), words);
            timings.push(bench.time(|| Ok(filter(gpu, &from, &mut ours)?), call)?);
        }
        let is_close = |a: &u8, b: &u8| a.abs_diff(*b) <= self.tolerance;
        agree(ours.to_vec()?.as_flattened(), theirs.to_vec()?.as_flattened(), is_close)?;
        Ok(timings.into_iter().min_by(|a: &Timing, b| a.peer_ms.total_cmp(&b.peer_ms)).ok_or("nothing was timed")?)
    }
}
