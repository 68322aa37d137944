//! The kernel of the barrier benchmarks, and the check that its barriers hold.

use std::error::Error;

use hipr::prelude::*;

/// The atomic operations by which every other block is late in a check. That is far longer than blocks take to start.
const DELAY: u32 = 20_000;

/// Each block writes its number, passes `rounds` barriers, and copies the next block's number to the second half of
/// `numbers`. Before all that, odd blocks do `delay` atomic operations.
#[kernel]
pub fn barriers(grid: Grid, numbers: Cells<u32>, rounds: u32, delay: u32) {
    let block = this_block();
    if block.rank() == 0 {
        if block.id() % 2 == 1 {
            // Each operation needs the result of the last, so they cannot overlap.
            (0..delay).fold(0, |seen, _| numbers.fetch_add(block.count() + block.id(), seen & 2 | 1));
        }
        numbers.set(block.id(), block.id() as u32 + 1);
    }
    for _ in 0..rounds {
        grid.sync();
    }
    if block.rank() == 0 {
        numbers.set(block.count() + block.id(), numbers.get((block.id() + 1) % block.count()));
    }
}

/// Fails unless every block waits for the next. `launch` gets the `numbers` and the `delay` of [`barriers`].
///
/// The numbers start as zeros, which no block writes. So a block that runs ahead of a late one copies a zero, where in
/// a buffer that had been used it would find the right number from an earlier launch.
pub fn check(
    gpu: &Device,
    blocks: usize,
    launch: impl FnOnce(&mut Buffer<u32>, u32) -> Result<(), Box<dyn Error + Send + Sync>>,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut numbers = gpu.zeros(2 * blocks)?;
    launch(&mut numbers, DELAY)?;
    let copies = numbers.slice(blocks..)?.to_vec()?;
    match (0..blocks).find(|&block| copies[block] as usize != (block + 1) % blocks + 1) {
        Some(block) => Err(format!("block {block} did not wait for the next one, and read {}", copies[block]).into()),
        None => Ok(()),
    }
}
