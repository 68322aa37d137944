//! A helper function, shared memory, barriers and atomics.

use hipr::prelude::*;

/// Returns which of 16 equal bins a value is in.
#[hipr::device]
fn bin(value: u8) -> usize {
    usize::from(value / 16)
}

/// Counts the pixels in each bin. Each block counts in `local`, its shared memory, and then adds those counts to
/// `bins`, so that few atomics go to device memory.
#[kernel(block = 256)]
fn histogram(pixels: &[u8], bins: Cells<u32>, local: Shared<u32, 16>) {
    let block = this_block();
    let me = block.rank();
    if me < 16 {
        local.set(me, 0);
    }
    // No thread may start counting until the counters are cleared.
    block.sync();
    for i in grid_stride(pixels.len()) {
        local.fetch_add(bin(pixels[i]), 1);
    }
    // The block's counts are complete once all its threads have reached this barrier.
    block.sync();
    if me < 16 {
        bins.fetch_add(me, local.get(me));
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let pixels = gpu.upload(&(0..=255u8).cycle().take(4096).collect::<Vec<_>>())?;
    let mut bins = gpu.zeros::<u32>(16)?;
    histogram(&pixels, &mut bins).blocks(4).launch(&gpu)?;
    assert_eq!(bins.to_vec()?, [256; 16]);
    Ok(())
}
