//! Finds the edges in a photograph: `cargo xtask demo [PHOTO]`.
//!
//! Three kernels run one after another on one stream: to grey, a Gaussian blur, and the Sobel gradient.

use std::error::Error;
use std::io::Cursor;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hipr::prelude::*;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader, ImageResult};

#[hipr::module]
mod filters {
    use hipr::prelude::*;

    /// The pixels around `(x, y)`, with the picture's edges repeated outwards.
    fn window<const N: usize>(picture: &[f32], width: usize, height: usize, (x, y): (usize, usize)) -> [[f32; N]; N] {
        let clamp = |centre: usize, step: usize, len: usize| (centre + step).saturating_sub(N / 2).min(len - 1);
        core::array::from_fn(|j| core::array::from_fn(|i| picture[clamp(y, j, height) * width + clamp(x, i, width)]))
    }

    fn weigh<const N: usize>(window: [[f32; N]; N], across: [f32; N], down: [f32; N]) -> f32 {
        let dot = |values: [f32; N], weights: [f32; N]| (0..N).fold(0.0, |sum, i| values[i].mul_add(weights[i], sum));
        dot(window.map(|row| dot(row, across)), down)
    }

    /// Luma, over black where the picture is transparent.
    #[kernel]
    pub fn grey(pixels: &[Vector4<u8>], out: Disjoint<f32>) {
        for (i, out) in out {
            let [r, g, b, alpha] = pixels[i].to_array().map(f32::from);
            *out = (0.2126 * r + 0.7152 * g + 0.0722 * b) * (alpha / 255.0);
        }
    }

    #[kernel(block = (32, 8))]
    pub fn blur(picture: &[f32], mut out: Disjoint2d<f32>) {
        const BELL: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
        let (width, height) = (out.width(), out.height());
        out.for_each(|at, out| *out = weigh(window(picture, width, height, at), BELL, BELL));
    }

    #[kernel(block = (32, 8))]
    pub fn gradient(picture: &[f32], mut out: Disjoint2d<u8>) {
        const SLOPE: [f32; 3] = [-1.0, 0.0, 1.0];
        const SMOOTH: [f32; 3] = [1.0, 2.0, 1.0];
        let (width, height) = (out.width(), out.height());
        out.for_each(|at, out| {
            let window = window(picture, width, height, at);
            let (dx, dy) = (weigh(window, SLOPE, SMOOTH), weigh(window, SMOOTH, SLOPE));
            *out = (2.0 * (dx * dx + dy * dy).sqrt()) as u8;
        });
    }
}

/// Finds the edges in a photograph.
#[derive(Parser)]
struct Options {
    /// A JPEG or PNG file. The default is a photograph of a rocket launch.
    photo: Option<PathBuf>,
    /// The picture to write.
    #[arg(long, default_value = "target/demo/edges.png")]
    out: PathBuf,
}

fn decode(photo: Option<&PathBuf>) -> ImageResult<DynamicImage> {
    let bytes = photo.map_or_else(|| Ok(include_bytes!("data/rocket.jpg").to_vec()), std::fs::read)?;
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

fn run(Options { photo, out }: Options) -> Result<(), Box<dyn Error>> {
    let picture = decode(photo.as_ref())
        .map_err(|error| format!("cannot read {}: {error}", photo.unwrap_or_default().display()))?
        .into_rgba8();
    let (width, height) = picture.dimensions();

    let gpu = Device::best()?;
    let pixels = gpu.upload(&bytemuck::pod_collect_to_vec::<u8, Vector4<u8>>(&picture))?;
    let (mut grey, mut blurred) = (gpu.zeros(pixels.len())?, gpu.zeros(pixels.len())?);
    let mut edges = gpu.zeros(pixels.len())?;
    let mut find_edges = || {
        let start = gpu.event()?;
        filters::grey(&pixels, &mut grey).launch(&gpu)?;
        filters::blur(&grey, blurred.rows_mut(width as usize)?).launch(&gpu)?;
        filters::gradient(&blurred, edges.rows_mut(width as usize)?).launch(&gpu)?;
        gpu.event()?.since(&start)
    };
    // The first run also loads the kernels.
    find_edges()?;
    let time = find_edges()?;

    let edges = GrayImage::from_vec(width, height, edges.to_vec()?).ok_or("the picture changed size")?;
    out.parent().map(std::fs::create_dir_all).transpose()?;
    edges.save(&out).map_err(|error| format!("cannot write {}: {error}", out.display()))?;
    println!("device:  {gpu}");
    println!("targets: {}", filters::grey(&pixels, &mut grey).targets().collect::<Vec<_>>().join(", "));
    println!("time:    {time:.1?} for {width} × {height} pixels");
    println!("wrote:   {}", out.display());
    Ok(())
}

fn main() -> ExitCode {
    run(Options::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
