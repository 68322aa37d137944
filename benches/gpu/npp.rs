//! `npp/*`: hipr's image filters, which work on arrays, against NVIDIA's NPP, which works on rows of linear memory.

use hipr::prelude::*;
use hipr_algorithms::image::{self, Sobel};
use hipr_suite::Random;

use crate::harness::{Bench, Case, Result, Timing, agree};

type Rgba = [u8; 4];

const SIDE: usize = 8192;
/// The width of the margin of repeated edge pixels around NPP's source. This width keeps rows aligned to 256 bytes.
const MARGIN: usize = 64;

const fn npp(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "NPP", source: Some("npp"), run }
}

pub const CASES: &[Case] = &[
    npp("npp/gaussian-5x5", |bench| gaussian(bench, 5)),
    npp("npp/gaussian-15x15", |bench| gaussian(bench, 15)),
    npp("npp/box-5x5", |bench| {
        NppFilter::new("npp_box", 5, 1)
            .compare(bench, |gpu, from, to| image::box_blur(gpu, from, to, 5, Boundary::Clamp))
    }),
    npp("npp/sobel", |bench| {
        let sobel = |gpu: &Stream, from: &_, to: &mut _| image::sobel(gpu, from, to, Sobel::Y, Boundary::Clamp);
        NppFilter::new("npp_sobel", 3, 0).compare(bench, sobel)
    }),
    npp("npp/median-3x3", |bench| {
        NppFilter::new("npp_median", 3, 0)
            .compare(bench, |gpu, from, to| image::median(gpu, from, to, 3, Boundary::Clamp))
    }),
    npp("npp/resize-bilinear", |bench| {
        let resize = NppFilter { to_side: SIDE * 3 / 4, forms: 1, ..NppFilter::new("npp_resize", 0, 1) };
        // hipr's `resize` runs the same kernel as `warp_affine`, but aligns the two pictures' corners. NPP aligns the
        // centres of their first pixels, as this map does.
        let shrink = [[0.75, 0.0, 0.0], [0.0, 0.75, 0.0]];
        resize.compare(bench, |gpu, from, to| image::warp_affine(gpu, from, to, shrink, Boundary::Clamp))
    }),
];

fn gaussian(bench: &Bench<'_>, taps: usize) -> Result {
    let weights = image::gaussian(0.4 + 0.6 * (taps / 2) as f32, taps)?;
    let blur = |gpu: &Stream, from: &_, to: &mut _| {
        image::convolve_separable(gpu, from, to, &weights, &weights, Boundary::Clamp)
    };
    // NPP's built-in masks are not exact Gaussians, so its results could not be checked to the last level. A third form
    // of the call therefore takes hipr's weights.
    NppFilter { forms: 3, weights: weights.clone(), ..NppFilter::new("npp_gaussian", taps, 1) }.compare(bench, blur)
}

/// One of NPP's filters, and how to compare it with hipr's.
struct NppFilter {
    /// The name of the function in `npp.cu` that calls the filter.
    name: &'static str,
    /// The side of the filter's mask.
    taps: usize,
    /// The side of the result, in pixels.
    to_side: usize,
    /// The number of forms in which the filter is called. Form 0 reads the margin, form 1 handles the border itself,
    /// and form 2 takes `weights`. The fastest form's time is reported, and the last form's result is checked.
    forms: u64,
    weights: Vec<f32>,
    /// The most by which a channel of the two results may differ. They can differ because NPP rounds down.
    tolerance: u8,
}

impl NppFilter {
    fn new(name: &'static str, taps: usize, tolerance: u8) -> Self {
        Self { name, taps, to_side: SIDE, forms: 2, weights: Vec::new(), tolerance }
    }

    /// Times hipr's `filter` against each form of NPP's, and checks that the results agree.
    fn compare(
        &self,
        bench: &Bench<'_>,
        filter: impl Fn(&Stream, &Array2d<Rgba>, &mut Array2d<Rgba>) -> image::Result<()>,
    ) -> Result {
        let gpu = bench.gpu;
        let baseline = bench.baseline(self.name)?;
        let pitch = SIDE + 2 * MARGIN;
        let pixels = Random::new(1).values::<Rgba>(SIDE * SIDE);
        let inside = |place: usize| place.saturating_sub(MARGIN).min(SIDE - 1);
        let padded: Vec<_> = (0..pitch * pitch).map(|i| pixels[inside(i / pitch) * SIDE + inside(i % pitch)]).collect();
        let (from, mut ours) = (gpu.array_2d(SIDE, SIDE, &pixels)?, gpu.zeros_2d(self.to_side, self.to_side)?);
        let (padded, mut theirs) = (gpu.upload(&padded)?, gpu.zeros::<Rgba>(self.to_side * self.to_side)?);
        let first = padded.slice(MARGIN * pitch + MARGIN..)?;
        let weights = gpu.upload(&self.weights)?;
        let [pitch, from_side, to_side, taps] = [4 * pitch, SIDE, self.to_side, self.taps].map(|size| size as u64);

        let mut timings = Vec::new();
        for form in 0..self.forms {
            // Clear the result, or a form that wrote nothing would pass the check with the previous form's pixels.
            gpu.fill(&mut theirs, [0; 4])?;
            let words =
                |(from, to, weights)| [from as u64, pitch, to as u64, from_side, to_side, taps, form, weights as u64];
            let call = || baseline.call((first, &mut theirs, &weights), words);
            timings.push(bench.time(|| Ok(filter(gpu, &from, &mut ours)?), call)?);
        }
        let is_close = |a: &u8, b: &u8| a.abs_diff(*b) <= self.tolerance;
        agree(ours.to_vec()?.as_flattened(), theirs.to_vec()?.as_flattened(), is_close)?;
        Ok(timings
            .into_iter()
            .min_by(|a: &Timing, b| a.baseline_ms.total_cmp(&b.baseline_ms))
            .ok_or("nothing was timed")?)
    }
}
