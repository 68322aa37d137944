//! Chooses a device: by its name, or as the best one that the program has code for.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use hip_sys::LoadError;

use super::Device;
use super::driver::{Driver, no_device};
use crate::runtime::backend::cpu;
use crate::runtime::common::{Error, Result, fork, lock};

/// Opens a device by name, in the syntax of `HIPR_DEVICE`.
pub(crate) fn open(name: &str) -> Result<Device> {
    named(name).and_then(open_choice)
}

/// Opens the device that `HIPR_DEVICE` names, or else the best GPU that the program has code for, or else the CPU.
pub(crate) fn best() -> Result<Device> {
    chosen().and_then(open_choice)
}

/// A driver, and the index of one of its devices, or `None` for its best device.
type Choice = (Driver, Option<usize>);

fn open_choice((driver, index): Choice) -> Result<Device> {
    index.map_or_else(|| driver.best(), |index| driver.open(index))
}

/// Chooses the device that [`best`] opens, without opening it.
pub(crate) fn chosen() -> Result<Choice> {
    if let Some(name) = std::env::var_os("HIPR_DEVICE").filter(|name| !name.is_empty()) {
        return named(&name.to_string_lossy());
    }
    // `HIPR_CHECK=1` selects the CPU device. A GPU has no checker, and a user would take its silence for a pass.
    if cpu::checks_all()? {
        return named("cpu");
    }
    let drivers = installed()?;
    first_with_code(&drivers).map_or_else(|| named("cpu"), |(driver, _)| Ok((driver.clone(), None)))
}

/// Returns the driver and the index of the first device of the best kind that the program has code for. It warns of
/// each device that would have come before that one.
fn first_with_code(drivers: &[Driver]) -> Option<(&Driver, usize)> {
    let mut devices: Vec<_> =
        drivers.iter().flat_map(|driver| (0..driver.devices().len()).map(move |index| (driver, index))).collect();
    devices.sort_by_key(|(driver, index)| driver.devices()[*index].kind);
    devices.into_iter().find(|(driver, index)| {
        driver.require_code(*index).inspect_err(|error| warn(format!("passing over a GPU: {error}."))).is_ok()
    })
}

/// Returns the indices of a driver's equally good best devices: those of the best kind that the program has code for.
/// If it has code for none, they are those of the best kind.
pub(crate) fn best_devices(driver: &Driver) -> Vec<usize> {
    let devices = driver.devices();
    let has_code = |index: usize| driver.require_code(index).is_ok();
    let best = (0..devices.len()).any(has_code).then(|| first_with_code(std::slice::from_ref(driver))).flatten();
    let kind = best.map(|(_, index)| devices[index].kind).or_else(|| devices.iter().map(|device| device.kind).min());
    (0..devices.len())
        .filter(|&index| Some(devices[index].kind) == kind && (best.is_none() || has_code(index)))
        .collect()
}

/// Prints a warning on standard error, unless this process has printed the same one before.
fn warn(text: String) {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if lock(&PRINTED).insert(text.clone()) {
        eprintln!("hipr: {text}");
    }
}

/// Parses a device's name, and starts the driver that it names.
fn named(name: &str) -> Result<Choice> {
    let numbered = name.rsplit_once(':').and_then(|(driver, index)| Some((driver, Some(index.parse().ok()?))));
    let (driver, index) = numbered.unwrap_or((name, None));
    let driver = match driver {
        "hip" => Driver::hip(),
        "cuda" => Driver::cuda(),
        "cpu" => Driver::cpu(32, false),
        "cpu:checked" => Driver::cpu(32, true),
        "cpu:wave64" => Driver::cpu(64, false),
        "cpu:wave64:checked" => Driver::cpu(64, true),
        _ => match driver.strip_prefix("sim:") {
            #[cfg(feature = "sim")]
            Some(processor) => super::sim::shared(processor),
            #[cfg(not(feature = "sim"))]
            Some(_) => {
                Err(no_device(name, "hipr was built without its `sim` feature: give Cargo `--features hipr/sim`"))
            }
            None => Err(no_device(name, "a device is hip, cuda, cpu, cpu:wave64 or sim:gfxNNN, with an optional :N")),
        },
    }?;
    Ok((driver, index))
}

/// Returns the GPU drivers that can be started. It warns of each vendor whose GPU is present but cannot be used.
pub(crate) fn installed() -> Result<Vec<Driver>> {
    fork::watch()?;
    let hip = Driver::hip();
    let hip_was_named = std::env::var_os("HIPR_HIP_LIBRARY").is_some_and(|path| !path.is_empty());
    // WSL shows every vendor's GPU as `/dev/dxg`, so there an installed HIP is the only sign of AMD's.
    let is_in_wsl =
        Path::new("/dev/dxg").exists() && hip.as_ref().err() != Some(&no_device("hip", LoadError::NotFound));
    let found = [
        ("an AMD", hip_was_named || is_in_wsl || Path::new("/dev/kfd").exists(), hip),
        (
            "an NVIDIA",
            ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"].iter().any(|file| Path::new(file).exists()),
            Driver::cuda(),
        ),
    ];
    for (vendor, present, driver) in &found {
        let reason = match driver {
            Ok(driver) if *present && driver.devices().is_empty() => "its driver finds no device".to_owned(),
            Err(error) if *present || matches!(error, Error::Driver { .. }) => error.to_string(),
            _ => continue,
        };
        warn(format!("passing over {vendor} GPU: {reason}. Run `hipr doctor`, or choose with HIPR_DEVICE."));
    }
    Ok(found.into_iter().filter_map(|(_, _, driver)| driver.ok()).collect())
}
