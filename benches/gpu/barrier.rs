//! The kernel of the barrier benchmarks, and a check that its barriers really make blocks wait.

use std::error::Error;

use hipr::prelude::*;

/// The number of atomic operations that delay each odd block during [`check`]. They take far longer than blocks take to
/// start.
const DELAY: u32 = 20_000;

/// Each block writes its number, passes `rounds` barriers, and copies the next block's number to the second half of
/// `numbers`. Before all that, odd blocks do `delay` atomic operations.
#[kernel]
pub fn barriers(grid: Grid, numbers: Cells<u32>, rounds: u32, delay: u32) {
    let block = this_block();
    if block.rank() == 0 {
        if block.id() % 2 == 1 {
            // Each operation depends on the result of the previous one, so they cannot overlap.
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

/// Fails unless the barriers make every block wait for the next block. `launch` runs a kernel such as [`barriers`],
/// with the `numbers` and the `delay` that it is passed.
///
/// The numbers start as zeros, which no block writes, so a block that runs ahead of a late one copies a zero. A reused
/// buffer would hide that fault, since it would hold the right number from an earlier launch.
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
