//! A pipeline: while one part of the data is being worked on, the next is on its way in and the last on its way out.

use hipr::prelude::*;

#[kernel]
fn square(numbers: Disjoint<u64>) {
    for (_, number) in numbers {
        *number *= *number;
    }
}

const LEN: usize = 1 << 16;
const PART: usize = LEN / 8;

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (upload, download) = (gpu.stream()?, gpu.stream()?);
    // A device copies pinned memory by itself, so those copies return at once.
    let mut host = gpu.pinned(&Vec::from_iter(0..LEN as u64))?;
    let mut numbers = gpu.zeros::<u64>(LEN)?;

    for part in (0..LEN).step_by(PART).map(|start| start..start + PART) {
        // There are no events to place. hipr sees which bytes each step uses, and holds back only the steps that clash.
        upload.copy(host.slice(part.clone())?, numbers.slice_mut(part.clone())?)?;
        square(numbers.slice_mut(part.clone())?).launch(&gpu)?;
        download.copy(numbers.slice(part.clone())?, host.slice_mut(part)?)?;
    }

    // This waits for the copies that write `host`.
    assert!(host.as_slice()?.iter().copied().eq((0..LEN as u64).map(|number| number * number)));
    Ok(())
}
