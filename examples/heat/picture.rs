//! Draws temperatures.

use std::path::Path;

use anyhow::{Context, Result};
use image::{Rgb, RgbImage};

/// The colour map, from cold to hot at equal steps of temperature.
const COLOURS: [[f32; 3]; 5] =
    [[4.0, 4.0, 24.0], [90.0, 20.0, 110.0], [200.0, 55.0, 70.0], [250.0, 150.0, 20.0], [255.0, 250.0, 200.0]];

/// Writes a picture of two square fields of temperatures, side by side.
pub fn draw(fields: [&[f32]; 2], size: usize, path: &Path) -> Result<()> {
    let picture = RgbImage::from_fn(2 * size as u32, size as u32, |x, y| {
        let (x, y) = (x as usize, y as usize);
        colour(fields[x / size][y * size + x % size])
    });
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).context("cannot make the picture's folder")?;
    }
    picture.save(path).with_context(|| format!("cannot write {}", path.display()))
}

/// Interpolates in [`COLOURS`], for a temperature from 0 to 1.
fn colour(temperature: f32) -> Rgb<u8> {
    let place = temperature.clamp(0.0, 0.999) * (COLOURS.len() - 1) as f32;
    let (cooler, warmer) = (COLOURS[place as usize], COLOURS[place as usize + 1]);
    Rgb([0, 1, 2].map(|channel| (cooler[channel] + (warmer[channel] - cooler[channel]) * place.fract()) as u8))
}
