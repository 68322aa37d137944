//! The `hipr` command. Each subcommand is a module with a `run` function, and with `Options` if it takes any.

#![forbid(unsafe_code)]

mod devices;
mod doctor;
#[cfg(feature = "image")]
mod image;
mod inspect;
mod new;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Safe GPU compute in Rust, for AMD, NVIDIA and the CPU.
#[derive(Parser)]
#[command(name = "hipr", version)]
enum Command {
    /// List the devices that kernels can run on.
    Devices,
    /// Check the toolchain, drivers and permissions, and run a kernel on each device.
    Doctor,
    /// Filter a picture, or a folder of them, on the best device.
    #[cfg(feature = "image")]
    Image(image::Options),
    /// Not in this installation, which lacks the feature `image`.
    #[cfg(not(feature = "image"))]
    Image {
        #[arg(allow_hyphen_values = true, hide = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// List the kernels in a program, with the registers, shared memory and stack (scratch) that they need on each
    /// target.
    Inspect(inspect::Options),
    /// Start a project with a first kernel.
    New(new::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Devices => devices::run(),
        Command::Doctor => doctor::run(),
        #[cfg(feature = "image")]
        Command::Image(options) => image::run(options),
        #[cfg(not(feature = "image"))]
        Command::Image { .. } => {
            Err(anyhow::anyhow!("install the command again with its default features, for `image`"))
        }
        Command::Inspect(options) => inspect::run(options),
        Command::New(options) => new::run(options),
    };
    match outcome {
        // A broken pipe is not a failure: it means that a reader such as `head` has read all that it wants.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        Ok(()) => ExitCode::SUCCESS,
    }
}

fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
