//! Solves a sparse linear system in one cooperative launch. Grid-wide reductions and barriers replace the usual round
//! trips to the host.

mod kernel;
mod market;
mod matrix;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use hipr::prelude::*;

use kernel::Outcome;
use matrix::Matrix;

/// Solves A x = b by conjugate gradients, for the b that makes x all ones, and checks the result on the host.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file of a symmetric, positive definite matrix. The default is Poisson's equation on a square.
    matrix: Option<PathBuf>,
    /// The points along each side of that square.
    #[arg(long, default_value_t = 24, conflicts_with = "matrix", value_parser = clap::value_parser!(u32).range(1..=8192))]
    side: u32,
    /// The length of the residual to stop at, as a fraction of that of b.
    #[arg(long, default_value_t = 1e-10, value_parser = fraction)]
    tolerance: f64,
    /// The steps to give up after.
    #[arg(long, default_value_t = 100_000)]
    max_steps: u32,
}

/// Parses a number that is strictly between 0 and 1.
fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&number| 0.0 < number && number < 1.0).ok_or("it must be a number between 0 and 1")
}

fn load(path: &Path) -> Result<Matrix, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    market::read(&bytes).map_err(|fault| format!("{}: {fault}", path.display()))
}

/// The Euclidean norm.
fn norm(vector: impl Iterator<Item = f64>) -> f64 {
    vector.fold(0.0, f64::hypot)
}

fn run(Options { matrix, side, tolerance, max_steps }: Options) -> Result<(), Box<dyn Error>> {
    let a = match matrix {
        Some(path) => load(&path)?,
        None => Matrix::poisson(side),
    };
    let b = a.times(&vec![1.0; a.rows()]);
    let b_norm = norm(b.iter().copied());
    if b_norm == 0.0 {
        return Err("the matrix is singular: each of its rows adds up to 0".into());
    }

    let gpu = Device::best()?;
    let (outcome, x) = a.solve(&gpu, &b, tolerance, max_steps)?;
    let residual = norm(a.times(&x).iter().zip(&b).map(|(got, wanted)| got - wanted)) / b_norm;
    let steps = match outcome {
        Outcome::Converged { steps } => steps,
        Outcome::NotPositiveDefinite => return Err("the matrix is not positive definite".into()),
        Outcome::OutOfSteps => {
            return Err(format!("the residual is still {residual:.1e} after {max_steps} steps").into());
        }
    };
    // The kernel updates its residual incrementally, so it drifts a little from the true one. Allow a factor of 10.
    if residual > 10.0 * tolerance || residual.is_nan() {
        return Err(format!("the host finds a residual of {residual:.1e}, which is not within {tolerance:e}").into());
    }
    println!("device:   {gpu}");
    println!("matrix:   {} rows, {} entries", a.rows(), a.values.len());
    println!("steps:    {steps}");
    println!("residual: {residual:.1e}, as the host finds it");
    println!("error:    {:.1e} at most", x.iter().map(|x| (x - 1.0).abs()).fold(0.0, f64::max));
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
