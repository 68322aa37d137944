//! The caching allocator.
//!
//! Asking a driver for memory is slow, and giving it back waits for the whole device. So a dropped buffer's block is
//! kept, and the tracker keeps its history: the next buffer's first write then follows the last one's work like any
//! other conflict, and nobody waits on the host.

use std::collections::BTreeMap;
use std::mem;

use super::backend::{Address, DriverArray, Format, Place};
use super::context::Context;
use super::queue;
use super::tracker::{Access, MemoryId, Mode, QueueId, tracker};
use super::{Error, MemoryUsage, Result, lock, log_failure};

const SMALLEST: usize = 512;

/// From this size on, blocks grow by [`LARGE_STEP`] and not by an eighth, which would waste gigabytes.
const LARGE: usize = 16 << 20;
const LARGE_STEP: usize = 2 << 20;

/// The cache is emptied before it is added to, once it holds more than the device's memory divided by this.
const CACHE_SHARE: usize = 4;

/// Memory from the driver.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    /// 0 for an array, which has none.
    pub address: Address,
    pub array: Option<DriverArray>,
    pub memory: MemoryId,
    bytes: usize,
}

/// The blocks that no buffer holds, each with the stream of the buffer that last did.
#[derive(Default)]
pub(super) struct Cache {
    blocks: BTreeMap<(Place, usize), Vec<(Block, QueueId)>>,
    /// Bytes in `blocks`, for each place.
    cached: [usize; 2],
    /// Bytes that buffers hold, for each place.
    allocated: [usize; 2],
}

impl Cache {
    fn take(&mut self, place: Place, bytes: usize, format: Option<Format>, queue: QueueId) -> Option<Block> {
        let blocks = self.blocks.get_mut(&(place, bytes))?;
        let suits = |block: &Block| block.array.map(|array| array.format) == format;
        // The same stream's block needs no wait. Of the others, and for the host, the oldest is likeliest to be idle.
        let own = blocks.iter().rposition(|(block, last)| *last == queue && place == Place::Device && suits(block));
        let (block, _) = blocks.remove(own.or_else(|| blocks.iter().position(|(block, _)| suits(block)))?);
        self.cached[place as usize] -= bytes;
        self.allocated[place as usize] += bytes;
        Some(block)
    }
}

/// Rounds a size up, by at most an eighth, so that buffers of similar sizes can share blocks.
fn size_class(bytes: usize) -> usize {
    let step = if bytes < LARGE { (bytes.next_power_of_two() / 16).max(SMALLEST) } else { LARGE_STEP };
    bytes.next_multiple_of(step)
}

impl Context {
    /// Finds a block for 1 to `isize::MAX` bytes, which is an array if it has a `format`. Work may still be using it, as
    /// the tracker knows.
    pub fn allocate(&self, place: Place, bytes: usize, format: Option<Format>, queue: QueueId) -> Result<Block> {
        let class = size_class(bytes);
        let mut cache = lock(&self.cache);
        if let Some(block) = cache.take(place, class, format, queue) {
            return Ok(block);
        }
        let overfull = cache.cached.iter().sum::<usize>() > self.properties.memory / CACHE_SHARE;
        drop(cache);
        if overfull {
            self.trim();
        }
        let made = match format.zip(self.backend.arrays()) {
            Some((format, arrays)) => self.ask(place, class, || arrays.create(format)).map(|array| (0, Some(array))),
            None => self.allocate_uncached(place, class).map(|address| (address, None)),
        };
        let (address, array) = made.map_err(|mut error| {
            if let Error::OutOfMemory { bytes: asked, .. } = &mut error {
                *asked = bytes;
            }
            error
        })?;
        lock(&self.cache).allocated[place as usize] += class;
        Ok(Block { address, array, memory: tracker().add_memory(), bytes: class })
    }

    pub fn allocate_uncached(&self, place: Place, bytes: usize) -> Result<Address> {
        self.ask(place, bytes, || self.backend.allocate(place, bytes))
    }

    /// Asks the driver, and asks again with the cache emptied.
    fn ask<T>(&self, place: Place, bytes: usize, allocate: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let _span = tracing::debug_span!("allocate", device = self.properties.id, ?place, bytes).entered();
        if let Some(memory) = allocate()? {
            return Ok(memory);
        }
        self.trim();
        match allocate()? {
            Some(memory) => Ok(memory),
            None => Err(Error::OutOfMemory {
                device: self.id(),
                place: if place == Place::Device { "on" } else { "of pinned host memory for" },
                bytes,
                free: self.backend.free_memory()?,
                total: self.properties.memory,
            }),
        }
    }

    /// Keeps a block for the next buffer.
    pub fn recycle(&self, place: Place, block: Block, queue: QueueId) {
        let mut cache = lock(&self.cache);
        cache.allocated[place as usize] -= block.bytes;
        cache.cached[place as usize] += block.bytes;
        cache.blocks.entry((place, block.bytes)).or_default().push((block, queue));
    }

    /// Frees every cached block.
    pub fn trim(&self) {
        let mut cache = lock(&self.cache);
        cache.cached = [0; 2];
        let blocks = mem::take(&mut cache.blocks);
        drop(cache);
        for ((place, bytes), blocks) in blocks {
            for (Block { address, array, memory, .. }, _) in blocks {
                queue::outlast(&Access { memory, bytes: 0..bytes, mode: Mode::Overwrite, can_tear: false });
                tracker().remove_memory(memory);
                // SAFETY: no buffer holds the block, and all work on it has ended.
                log_failure(unsafe {
                    match array.zip(self.backend.arrays()) {
                        Some((array, arrays)) => arrays.destroy(array),
                        None => self.backend.free(place, address, bytes),
                    }
                });
            }
        }
    }

    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        let (free, cache) = (self.backend.free_memory()?, lock(&self.cache));
        let device = Place::Device as usize;
        Ok(MemoryUsage { allocated: cache.allocated[device], cached: cache.cached[device], free })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_class_wastes_at_most_an_eighth() {
        let sizes = (0..63).flat_map(|bit| [(1usize << bit) - 1, 1 << bit, (1 << bit) + 1, 3 << bit >> 1]);
        for bytes in sizes.chain([isize::MAX as usize]).filter(|&bytes| bytes > 0) {
            let class = size_class(bytes);
            assert!(class >= bytes && class - bytes <= (bytes / 8).max(SMALLEST), "{bytes} became {class}");
            assert_eq!(size_class(class), class);
        }
    }
}
