//! Runs the kernel until a picture has all its samples.

use anyhow::{Result, ensure};
use glam::Vec3;
use hipr::prelude::*;
use indicatif::ProgressBar;

use crate::scene::Scene;
use crate::tracer;

/// Short launches keep the progress bar moving, and a GPU that drives a screen responsive.
const SAMPLES_A_LAUNCH: u32 = 8;

/// Returns the mean light that reaches each pixel over `samples` paths, row by row.
pub fn render(
    gpu: &Device,
    scene: &Scene,
    [width, height]: [usize; 2],
    samples: u32,
    progress: &ProgressBar,
) -> Result<Vec<Vec3>> {
    let objects = gpu.upload(&scene.objects)?;
    let mut film = gpu.zeros::<Vec3>(width * height)?;
    for done in (0..samples).step_by(SAMPLES_A_LAUNCH as usize) {
        let count = SAMPLES_A_LAUNCH.min(samples - done);
        tracer::expose(&objects, scene.sky, scene.camera, done, count, film.rows_mut(width)?).launch(gpu)?;
        gpu.synchronize()?;
        progress.inc(count.into());
    }
    let light: Vec<_> = film.to_vec()?.into_iter().map(|sum| sum / samples as f32).collect();
    ensure!(light.iter().all(|light| light.is_finite()), "some pixels are not numbers");
    Ok(light)
}
