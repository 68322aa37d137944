//! Renders spheres of glass, metal and chalk: `cargo run --example path_tracer`.
//!
//! `tracer` and the modules under it run on the device, and use glam and fastrand just as host code would.

#![forbid(unsafe_code)]

mod check;
mod render;
mod scene;
mod tracer;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use glam::Vec3;
use hipr::prelude::*;
use image::{Rgb, RgbImage};
use indicatif::{ProgressBar, ProgressStyle};

/// Renders a scene by following random paths of light.
#[derive(Parser)]
struct Options {
    /// Pixels across.
    #[arg(long, default_value_t = 480, value_parser = value_parser!(u16).range(1..))]
    width: u16,
    /// Pixels down.
    #[arg(long, default_value_t = 270, value_parser = value_parser!(u16).range(1..))]
    height: u16,
    /// Paths for each pixel.
    #[arg(long, default_value_t = 128, value_parser = value_parser!(u32).range(1..))]
    samples: u32,
    /// The picture to write.
    #[arg(long, default_value = "target/demo/path_tracer.png")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { width, height, samples, out } = Options::parse();
    let gpu = Device::best()?;
    println!("device: {gpu}");
    check::run(&gpu)?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} samples, {eta} left")?;
    let progress = ProgressBar::new(samples.into()).with_style(style);
    let start = Instant::now();
    let light = render::render(&gpu, &scene::still_life(), [width, height].map(usize::from), samples, &progress)?;
    progress.finish_and_clear();
    println!("time:   {:.1?} for {width} × {height} pixels of {samples} samples", start.elapsed());

    let picture =
        RgbImage::from_fn(width.into(), height.into(), |x, y| tone_map(light[(y * u32::from(width) + x) as usize]));
    if let Some(folder) = out.parent() {
        std::fs::create_dir_all(folder).context("cannot make the picture's folder")?;
    }
    picture.save(&out).with_context(|| format!("cannot write {}", out.display()))?;
    println!("wrote:  {}", out.display());
    Ok(())
}

/// Converts light to a pixel. It compresses the highlights as film does, and then applies a screen's gamma.
fn tone_map(light: Vec3) -> Rgb<u8> {
    Rgb(light.to_array().map(|light| (255.0 * (1.0 - (-1.5 * light).exp()).powf(1.0 / 2.2)).round() as u8))
}
