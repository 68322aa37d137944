//! `hipr devices`: lists the devices, and marks the one that programs would choose.

use std::io::{self, Write};

use anyhow::Result;
use hipr::{Device, DeviceKind, Driver, Properties};
use tabwriter::TabWriter;

pub fn run() -> Result<()> {
    let best = Device::best();
    let best_properties = best.as_ref().ok().map(Device::properties);
    let mut table = TabWriter::new(io::stdout().lock());
    writeln!(table, "  DEVICE\tNAME\tKIND\tTARGET\tMEMORY\tMULTIPROCESSORS\tWAVE\tSHARED\tCOOPERATIVE")?;
    for device in all(best_properties)? {
        let Properties { id, name, target, multiprocessors, wave_size, .. } = &device;
        let mark = if best_properties == Some(&device) { '*' } else { ' ' };
        let kind = match device.kind {
            DeviceKind::Discrete => "discrete",
            DeviceKind::Integrated => "integrated",
            _ => "host",
        };
        let memory = device.memory as f64 / f64::from(1 << 30);
        let shared = device.shared_memory >> 10;
        let cooperative = if device.cooperative { "yes" } else { "no" };
        write!(table, "{mark} {id}\t{name}\t{kind}\t{target}\t{memory:.1} GiB\t{multiprocessors}\t")?;
        writeln!(table, "{wave_size}\t{shared} KiB\t{cooperative}")?;
    }
    table.flush()?;
    // An error in choosing the best device is reported only after the list, which shows how to correct `HIPR_DEVICE`.
    Ok(best.map(drop)?)
}

/// Returns the properties of every GPU and then of the CPU device. `best` is added if it is none of those, which
/// happens when `HIPR_DEVICE` names a simulated GPU.
pub fn all(best: Option<&Properties>) -> hipr::Result<Vec<Properties>> {
    let drivers = [Driver::hip(), Driver::cuda()];
    let mut devices: Vec<_> = drivers.iter().flatten().flat_map(Driver::devices).cloned().collect();
    devices.push(Device::cpu()?.properties().clone());
    devices.extend(best.filter(|best| !devices.contains(best)).cloned());
    Ok(devices)
}
