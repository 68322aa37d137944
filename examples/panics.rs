//! Printing from a kernel, and what happens when one panics.

use hipr::Error;
use hipr::prelude::*;

#[kernel]
fn look_up(table: &[f32], keys: &[usize], values: Disjoint<f32>) {
    for (i, value) in values {
        if keys[i] >= table.len() {
            println!("thread {} is about to read entry {} of {}", grid_rank(), keys[i], table.len());
        }
        // Every index is checked, in release builds too.
        *value = table[keys[i]];
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let table = gpu.upload(&[0.5f32, 1.5, 2.5])?;
    let mut keys = gpu.upload(&[2usize, 7, 0])?;
    let mut values = gpu.zeros::<f32>(3)?;

    // The launch only queues the work, so the panic comes back from the next wait.
    look_up(&table, &keys, &mut values).launch(&gpu)?;
    let panic = gpu.synchronize().unwrap_err();
    println!("{panic}");
    assert!(matches!(panic, Error::KernelPanic { thread: [1, 0, 0], .. }));

    // What the launch could write is poisoned, so a half-written result never passes for a good one.
    assert!(matches!(values.to_vec(), Err(Error::Poisoned { .. })));

    // The device is unharmed, and overwriting the buffer makes it usable again.
    gpu.fill(&mut values, 0.0)?;
    keys.copy_from(&[2, 1, 0])?;
    look_up(&table, &keys, &mut values).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [2.5, 1.5, 0.5]);
    Ok(())
}
