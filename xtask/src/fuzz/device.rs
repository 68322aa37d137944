//! A device to test, and the target that its kernels are built for.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hipr_target::{Target, Vendor};

use super::builder::Builder;

/// The default target for `cuda`. Its PTX runs on every NVIDIA GPU that a default build of hipr supports.
const NVIDIA_TARGET: &str = "sm_70";

pub struct Device {
    /// The device's name, in the syntax of `HIPR_DEVICE`.
    pub name: String,
    /// The value of `HIPR_TARGETS` to build with. It is empty for the CPU device, and for an AMD GPU until
    /// [`prepare`](Self::prepare) has asked the GPU for its target.
    pub target: String,
}

impl Device {
    /// Checks a device's name and chooses its target. `target` is the `--target` option, which applies only to a real
    /// GPU.
    pub fn new(name: String, target: Option<&str>) -> Result<Self> {
        let (driver, rest) = name.split_once(':').map_or((name.as_str(), None), |(driver, rest)| (driver, Some(rest)));
        let target = match driver {
            "cpu" => None,
            "sim" => {
                let processor = rest.and_then(|rest| rest.split(':').next()).filter(|processor| !processor.is_empty());
                Some(processor.context("`sim` needs a processor, as in `sim:gfx942`")?)
            }
            "hip" | "cuda" => {
                // The GPU of a bundle is never opened on this machine, so a mistake in its name must be caught here.
                ensure!(rest.is_none_or(|index| index.parse::<u32>().is_ok()), "`{name}` must end in a GPU's number");
                let vendor = if driver == "hip" { Vendor::Amd } else { Vendor::Nvidia };
                let target = target.or((vendor == Vendor::Nvidia).then_some(NVIDIA_TARGET));
                let known: Vec<_> =
                    Target::ALL.iter().filter(|known| known.vendor() == vendor).map(|known| known.name).collect();
                if let Some(unknown) = target.filter(|target| !known.contains(target)) {
                    bail!("`{unknown}` is not a target for `{name}`: choose from {}", known.join(", "));
                }
                target
            }
            _ => bail!("`{name}` is not a device: give `cuda`, `hip`, `cpu`, or `sim:gfx942` and the like"),
        };
        Ok(Self { target: target.unwrap_or("").to_owned(), name })
    }

    pub fn is_real_gpu(&self) -> bool {
        self.name.starts_with("hip") || self.name.starts_with("cuda")
    }

    pub fn is_simulated(&self) -> bool {
        self.name.starts_with("sim")
    }

    /// Checks that the device opens, and asks an AMD GPU for its target if none was given. `is_here` is false for the
    /// GPU of a bundle, which is on another machine and is not opened.
    pub fn prepare(&mut self, builder: &Builder, is_here: bool) -> Result<()> {
        let lacks_target = self.name.starts_with("hip") && self.target.is_empty();
        ensure!(is_here || !lacks_target, "a bundle for `hip` needs `--target`, such as `--target gfx942`");
        if is_here {
            let output = Command::new(builder.probe()?).args([&self.name, "--target"]).output()?;
            let error = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "{}", error.trim().trim_start_matches("error: "));
            if lacks_target {
                self.target = String::from_utf8(output.stdout)?.trim().to_owned();
            }
        }
        Ok(())
    }
}
