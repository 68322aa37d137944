//! A device to test, and the target that its kernels are built for.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hipr_compiler::{Target, Vendor};

use super::builder::Builder;

/// PTX for this runs on every NVIDIA GPU that a default build of hipr does.
const NVIDIA_TARGET: &str = "sm_75";

pub struct Device {
    /// As `HIPR_DEVICE` spells it.
    pub name: String,
    /// The value of `HIPR_TARGETS`. It is empty for the CPU device, and for an AMD GPU that has not been asked yet.
    pub target: String,
}

impl Device {
    /// `target` is the one that the user chose for a real GPU.
    pub fn new(name: String, target: Option<&str>) -> Result<Self> {
        let mut parts = name.split(':');
        let (target, vendor) = match parts.next() {
            Some("cpu") => (None, Vendor::Amd),
            Some("sim") => (Some(parts.next().context("`sim` needs a processor, as in `sim:gfx942`")?), Vendor::Amd),
            Some("hip") => (target, Vendor::Amd),
            Some("cuda") => (target.or(Some(NVIDIA_TARGET)), Vendor::Nvidia),
            _ => bail!("`{name}` is not a device: give `cuda`, `hip`, `cpu`, or `sim:gfx942` and the like"),
        };
        if let Some(target) = target {
            let known: Vec<_> =
                Target::ALL.iter().filter(|known| known.vendor == vendor).map(|known| known.name).collect();
            ensure!(
                known.contains(&target),
                "`{target}` is not a target for `{name}`: choose from {}",
                known.join(", ")
            );
        }
        Ok(Self { target: target.unwrap_or("").to_owned(), name })
    }

    pub fn is_simulated(&self) -> bool {
        self.name.starts_with("sim")
    }

    /// Makes sure that the device opens, if it `is_here`, and learns an AMD GPU's target.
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
