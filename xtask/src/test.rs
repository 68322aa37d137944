//! Runs everything once on the CPU device, then the device tests on each other device.

use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, cargo, root};

const DEVICES: [&str; 3] = ["cpu:wave64", "sim:gfx942", "sim:gfx1100"];

#[derive(clap::Args)]
pub struct Options {
    /// Runs the device tests on this device too, as `HIPR_DEVICE` names it. It may be repeated.
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let built = cargo(["test", "--workspace", "--no-run"]).executables()?;
    cargo(["test", "--workspace"]).env("HIPR_DEVICE", "cpu").run()?;
    for (_, example) in built.iter().filter(|(artifact, _)| artifact.target.is_example()) {
        Command::new(example).current_dir(root()).env("HIPR_DEVICE", "cpu").run()?;
    }
    for device in DEVICES.into_iter().chain(options.devices.iter().map(String::as_str)) {
        for (_, tests) in built.iter().filter(|(artifact, _)| artifact.target.name == "device") {
            Command::new(tests).current_dir(root()).arg("--quiet").env("HIPR_DEVICE", device).run()?;
        }
    }
    Ok(())
}
