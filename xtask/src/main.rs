//! The workspace's development tasks. `cargo xtask --help` lists them.

#![forbid(unsafe_code)]

mod api;
mod bundle;
mod cuda;
mod fuzz;
mod lint;
mod mpi;
mod plot;
mod release;
mod rocm;
mod setup;
mod setups;
mod shell;
mod test;
mod wheel;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use shell::{Run, cargo};

/// Sets up, demonstrates, tests and bundles hipr.
#[derive(Parser)]
enum Task {
    /// Finds the edges in a photograph on the best device, and writes target/demo/edges.png.
    Demo {
        /// A JPEG or PNG file. The default is a photograph of a rocket launch.
        photo: Option<PathBuf>,
    },
    /// Runs every test. It needs no GPU.
    Test(test::Options),
    /// Compares random kernels on devices with the host, and reduces those that fail.
    Fuzz(fuzz::Options),
    /// Checks the architecture's invariants, and runs rustfmt, clippy on host and device code, and rustdoc.
    Lint,
    /// Checks the HIP bindings and the code objects against the ROCm in ROCM_PATH. If that is unset, installs one in
    /// target/rocm.
    Rocm,
    /// Checks the CUDA bindings against the headers in CUDA_PATH. If that is unset, installs those of CUDA 11.8 and 13 in
    /// target/cuda.
    Cuda,
    /// Tests other toolchains, Cargo's new layout, vendored sources, popular crates, a damaged cache and an added
    /// processor. It installs Rust 1.96 in target/toolchain, unless HIPR_TEST_TOOLCHAIN names another toolchain or is
    /// empty.
    Setups,
    /// Runs the MPI tests and the heat example on 2 and 4 MPI ranks. It needs Open MPI.
    Mpi,
    /// Compares each library's public API with its snapshot in tests/api. It needs Open MPI.
    Api(api::Options),
    /// Installs the `hipr` command and runs new projects outside the checkout, with hipr from its packages and from
    /// git.
    Release,
    /// Writes the device tests and benchmarks to a folder, for a GPU machine that has no Rust toolchain.
    GpuBundle(bundle::Options),
    /// Draws the `size/*` benchmarks in docs/sizes.svg.
    Plot(plot::Options),
    /// Installs `rust-src` if it is missing. Every other task does this first.
    Setup,
}

fn run(task: Task) -> Result<()> {
    setup::rust_src()?;
    match task {
        Task::Demo { photo } => {
            let photo = photo.map(std::path::absolute).transpose()?;
            let is_simulated = std::env::var("HIPR_DEVICE").is_ok_and(|name| name.starts_with("sim:"));
            let mut demo = cargo(["run", "--package=hipr-edges", "--example=edges"]);
            demo.args(is_simulated.then_some("--features=sim")).arg("--").args(photo).run()
        }
        Task::Test(options) => test::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Lint => lint::run(),
        Task::Rocm => rocm::run(),
        Task::Cuda => cuda::run(),
        Task::Setups => setups::run(),
        Task::Mpi => mpi::run(),
        Task::Api(options) => api::run(&options),
        Task::Release => release::run(),
        Task::GpuBundle(options) => bundle::write(&options),
        Task::Plot(options) => plot::draw(&options),
        Task::Setup => Ok(()),
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
