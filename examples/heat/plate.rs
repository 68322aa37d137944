//! The problem, and its exact solution.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::slab::RATE;

/// The centre, the standard deviation and the peak of each hot spot, on a plate whose side is 1.
const SPOTS: [([f64; 2], f64, f64); 5] = [
    ([0.30, 0.27], 0.090, 0.8),
    ([0.72, 0.50], 0.050, 1.0),
    ([0.56, 0.62], 0.035, 1.0),
    ([0.25, 0.75], 0.030, 1.0),
    ([0.85, 0.96], 0.060, 0.9),
];

/// The size of the problem.
#[derive(Clone, Copy)]
pub struct Plate {
    /// The number of cells along each side.
    pub size: usize,
    /// The number of time steps.
    pub steps: u32,
}

impl Plate {
    /// Returns the rows of slab `index`, when the plate is cut into `count` slabs.
    pub fn rows(self, index: usize, count: usize) -> Result<Range<usize>> {
        ensure!(2 * count <= self.size, "{} rows are too few for {count} slabs of two or more", self.size);
        Ok(self.size * index / count..self.size * (index + 1) / count)
    }

    /// Returns the exact temperatures in `rows` after `step` steps. A Gaussian spot stays Gaussian, and its variance
    /// grows linearly with time.
    pub fn exact(self, rows: Range<usize>, step: u32) -> Vec<f32> {
        let spread = 2.0 * f64::from(RATE) * f64::from(step) / self.size.pow(2) as f64;
        let profiles = SPOTS.map(|(centre, deviation, peak)| {
            let variance = deviation.powi(2) + spread;
            (peak * deviation.powi(2) / variance, centre.map(|centre| self.gaussian(centre, variance)))
        });
        let at =
            |x: usize, y: usize| profiles.iter().map(|(peak, [across, down])| peak * across[x] * down[y]).sum::<f64>();
        rows.flat_map(|y| (0..self.size).map(move |x| at(x, y) as f32)).collect()
    }

    /// Samples a Gaussian curve along one side of the plate. Opposite edges are joined, so the curve's tails wrap
    /// around.
    fn gaussian(self, centre: f64, variance: f64) -> Vec<f64> {
        let copies = (7.0 * variance.sqrt()).ceil() as i32;
        let at = |x: f64| (-copies..=copies).map(|copy| (-0.5 * (x + f64::from(copy)).powi(2) / variance).exp()).sum();
        (0..self.size).map(|cell| at(cell as f64 / self.size as f64 - centre)).collect()
    }

    /// Returns the largest difference between the final `field` and the exact solution, or NaN if any cell is NaN.
    pub fn error(self, field: &[f32]) -> f32 {
        let errors =
            self.exact(0..self.size, self.steps).into_iter().zip(field).map(|(exact, got)| (exact - got).abs());
        errors.max_by(f32::total_cmp).unwrap_or(f32::NAN)
    }

    /// The largest error to accept. The scheme's error falls with the square of a cell's size, and rounding adds a
    /// little at each step.
    pub fn tolerance(self) -> f32 {
        50.0 / self.size.pow(2) as f32 + f32::EPSILON * self.steps as f32
    }
}
