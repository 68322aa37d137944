//! A pipeline on three streams. While a kernel works on one part of the data, the next part is uploaded and the
//! previous part is downloaded.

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
    let upload = gpu.stream()?;
    let download = gpu.stream()?;
    // A device can reach pinned memory by itself, so copies to and from it return without waiting.
    let mut host = gpu.pinned(&Vec::from_iter(0..LEN as u64))?;
    let mut numbers = gpu.zeros::<u64>(LEN)?;

    for part in (0..LEN).step_by(PART).map(|start| start..start + PART) {
        // No events are needed. hipr knows which bytes each step uses, and makes a step wait only for those that it
        // conflicts with.
        upload.copy(host.slice(part.clone())?, numbers.slice_mut(part.clone())?)?;
        square(numbers.slice_mut(part.clone())?).launch(&gpu)?;
        download.copy(numbers.slice(part.clone())?, host.slice_mut(part)?)?;
    }

    let expected: Vec<u64> = (0..LEN as u64).map(|number| number * number).collect();
    // `as_slice` waits for the copies that write `host`.
    assert!(host.as_slice()? == expected);
    Ok(())
}
