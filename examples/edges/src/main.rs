//! Finds the edges in a photograph: `cargo xtask demo [PHOTO]`.
//!
//! Three kernels run one after another on surfaces: a conversion to grey, a Gaussian blur, and the Sobel gradient.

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

    /// Applies a separable filter at `(x, y)`: the pixel in column `i` and row `j` of the window has the weight
    /// `across[i] * down[j]`. Reads beyond the picture's edge are clamped to it.
    fn filter_at<const N: usize>(picture: Surface2d<f32>, x: usize, y: usize, across: [f32; N], down: [f32; N]) -> f32 {
        let near = |centre: usize, step: usize| (centre + step) as i32 - N as i32 / 2;
        let row =
            |j| (0..N).map(|i| across[i] * picture.read_with(near(x, i), near(y, j), Boundary::Clamp)).sum::<f32>();
        (0..N).map(|j| down[j] * row(j)).sum()
    }

    /// Converts each pixel to its luma. Transparent pixels fade to black.
    #[kernel(block = (32, 8))]
    pub fn grey(from: Surface2d<[u8; 4]>, to: SurfaceMut2d<f32>) {
        for (x, y) in grid_stride_2d(to.width(), to.height()) {
            let [r, g, b, alpha] = from.read(x, y).normalize();
            to.write(x, y, (0.2126 * r + 0.7152 * g + 0.0722 * b) * alpha);
        }
    }

    /// Blurs with a 5×5 approximation of a Gaussian, so that noise does not show as edges.
    #[kernel(block = (32, 8))]
    pub fn blur(from: Surface2d<f32>, to: SurfaceMut2d<f32>) {
        const GAUSSIAN: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
        for (x, y) in grid_stride_2d(to.width(), to.height()) {
            to.write(x, y, filter_at(from, x, y, GAUSSIAN, GAUSSIAN));
        }
    }

    /// Writes the magnitude of the Sobel gradient, which is large at an edge.
    #[kernel(block = (32, 8))]
    pub fn gradient(from: Surface2d<f32>, to: SurfaceMut2d<u8>) {
        const SLOPE: [f32; 3] = [-1.0, 0.0, 1.0];
        const SMOOTH: [f32; 3] = [1.0, 2.0, 1.0];
        for (x, y) in grid_stride_2d(to.width(), to.height()) {
            let (dx, dy) = (filter_at(from, x, y, SLOPE, SMOOTH), filter_at(from, x, y, SMOOTH, SLOPE));
            to.write(x, y, u8::from_normalized(2.0 * (dx * dx + dy * dy).sqrt()));
        }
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

/// Reads `photo`, or else the built-in photograph, and turns it the right way up.
fn decode(photo: Option<&PathBuf>) -> ImageResult<DynamicImage> {
    let bytes = match photo {
        Some(path) => std::fs::read(path)?,
        None => include_bytes!("../../data/rocket.jpg").to_vec(),
    };
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    // Refuse a picture that would need too much memory.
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
    let (columns, rows) = (width as usize, height as usize);
    let pixels = gpu.array_2d(columns, rows, picture.as_chunks().0)?;
    let mut grey = gpu.zeros_2d(columns, rows)?;
    let mut blurred = gpu.zeros_2d(columns, rows)?;
    let mut edges = gpu.zeros_2d(columns, rows)?;
    let mut find_edges = || {
        let start = gpu.event()?;
        filters::grey(&pixels, &mut grey).launch(&gpu)?;
        filters::blur(&grey, &mut blurred).launch(&gpu)?;
        filters::gradient(&blurred, &mut edges).launch(&gpu)?;
        gpu.event()?.since(&start)
    };
    // The first run also loads the kernels, so only the second run's time is reported.
    find_edges()?;
    let time = find_edges()?;

    let edges = GrayImage::from_vec(width, height, edges.to_vec()?).ok_or("the picture changed size")?;
    if let Some(folder) = out.parent() {
        std::fs::create_dir_all(folder)?;
    }
    edges.save(&out).map_err(|error| format!("cannot write {}: {error}", out.display()))?;
    println!("device:  {gpu}");
    println!("targets: {}", filters::grey(&pixels, &mut grey).targets().collect::<Vec<_>>().join(", "));
    println!("time:    {time:.1?} for {width} × {height} pixels");
    println!("wrote:   {}", out.display());
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
