//! Simulated AMD GPUs, which run a kernel's real machine code through hipr's real HIP back end.
//!
//! `HIPR_DEVICE=sim:gfx942` and the like need no code. A test that wants other hardware, or failures, makes a
//! [`Machine`] of its own:
//!
//! ```
//! use hipr::sim::{self, Config, Gpu, Live, Machine};
//!
//! let machine = Machine::new(Config::new([Gpu { memory: 64 << 20, ..Gpu::new("gfx1100") }]))?;
//! let gpu = sim::driver(&machine)?.best()?;
//! assert!(gpu.zeros::<u8>(100 << 20).is_err());
//! drop(gpu);
//! assert_eq!(machine.live(), Live::default());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use hipr_sim::{CodeObject, Config, Error, Gpu, Hold, Live, LoadCounts, Machine};

use super::driver::{Driver, no_device};
use crate::runtime::common::{Result, fork, lock};

/// The GPUs in the machine that `HIPR_DEVICE` names.
const GPUS: usize = 4;

/// Starts hipr's HIP back end on `machine`. Its devices are named `sim:0`, `sim:1` and so on.
///
/// # Errors
///
/// If the machine has been told to fail one of the calls that list its devices.
pub fn driver(machine: &Machine) -> Result<Driver> {
    Driver::from_hip("sim", Arc::new(machine.api()))
}

/// Returns the driver for `sim:PROCESSOR`. The process has one simulated machine for each processor, which is made on
/// first use.
pub(crate) fn shared(processor: &str) -> Result<Driver> {
    static DRIVERS: Mutex<BTreeMap<String, Driver>> = Mutex::new(BTreeMap::new());
    fork::watch()?;
    let mut drivers = lock(&DRIVERS);
    if let Some(driver) = drivers.get(processor) {
        return Ok(driver.clone());
    }
    let name = format!("sim:{processor}");
    let seed = std::env::var_os("HIPR_SIM_SEED").filter(|seed| !seed.is_empty()).unwrap_or("0".into());
    let seed = seed.to_string_lossy();
    let seed = seed.parse().map_err(|_| no_device(&name, format!("HIPR_SIM_SEED is `{seed}`, not a whole number")))?;
    let config = Config { seed, ..Config::new(vec![Gpu::new(processor); GPUS]) };
    let machine = Machine::new(config).map_err(|error| no_device(&name, error))?;
    let driver = Driver::from_hip(name.leak(), Arc::new(machine.api()))?;
    Ok(drivers.entry(processor.into()).or_insert(driver).clone())
}
