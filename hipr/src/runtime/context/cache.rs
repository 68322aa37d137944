//! The blocks that no buffer holds: which one a new buffer takes, and which are given back to the driver.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::runtime::backend::{Address, DriverArray, Format};
use crate::runtime::schedule::{MemoryId, QueueId};

/// Buffers and the cache together hold at most this many times the most that buffers have recently held.
const SLACK: usize = 3;

/// Up to this many bytes are held whatever was used, since each call to free some waits for the whole device.
const ALLOWANCE: usize = 64 << 20;

/// Use is *recent* for one to two periods, each of at least this many allocations.
const PERIOD: usize = 4096;

/// This many blocks are kept out of the search trees.
const NEWEST: usize = 8;

/// Memory from the driver.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// 0 for an array, which has none.
    pub address: Address,
    pub array: Option<DriverArray>,
    pub memory: MemoryId,
    pub bytes: usize,
}

/// The blocks of one place, on one device.
#[derive(Default)]
pub(crate) struct Cache {
    /// The few blocks that came back last, from the oldest. A loop soon takes them again, so they join the others only
    /// when they must.
    newest: VecDeque<(Class, QueueId, Block)>,
    /// Each other block, under the stream of the buffer that last held it, and the number of its return to the cache.
    blocks: BTreeMap<(Class, QueueId, u64), Block>,
    /// The keys of `blocks`, from the oldest.
    by_age: BTreeMap<u64, (Class, QueueId)>,
    returns: u64,
    /// Bytes in the cache.
    pub cached: usize,
    /// Bytes that buffers hold.
    pub allocated: usize,
    /// Blocks that buffers or the cache hold.
    held: usize,
    /// The most that `allocated` has been in the last period, and in this one.
    peaks: [usize; 2],
    /// The allocations in this period.
    allocations: usize,
}

/// What two blocks must share for one to stand in for the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    bytes: usize,
    /// An array's extent, then its geometry, kind of channel, channels and texel size.
    array: Option<([u32; 3], [u8; 4])>,
}

impl Class {
    pub fn new(bytes: usize, format: Option<Format>) -> Self {
        let key = |Format { channels, geometry, extent }| {
            let texel = [geometry as u8, channels.kind() as u8, channels.channels() as u8, channels.texel_size() as u8];
            (extent.map(|side| side as u32), texel)
        };
        Self { bytes, array: format.map(key) }
    }
}

impl Cache {
    /// Takes the newest block of the stream `preferred`, which needs no wait, or else an old one, which is likely to be
    /// idle.
    pub fn take(&mut self, class: Class, preferred: Option<QueueId>) -> Option<Block> {
        let newest = self.newest.iter().rposition(|(found, queue, _)| *found == class && Some(*queue) == preferred);
        let newest = newest.and_then(|index| self.newest.remove(index));
        let block = newest.map(|(.., block)| block).or_else(|| self.search(class, preferred))?;
        self.cached -= class.bytes;
        self.allocated += class.bytes;
        Some(block)
    }

    fn search(&mut self, class: Class, preferred: Option<QueueId>) -> Option<Block> {
        self.file_newest(0);
        let own =
            preferred.and_then(|queue| self.blocks.range((class, queue, 0)..=(class, queue, u64::MAX)).next_back());
        let any = || self.blocks.range((class, QueueId::FIRST, 0)..).next().filter(|((found, ..), _)| *found == class);
        let (&key, _) = own.or_else(any)?;
        self.by_age.remove(&key.2);
        self.blocks.remove(&key)
    }

    /// Moves all but `kept` of the newest blocks to the search trees.
    fn file_newest(&mut self, kept: usize) {
        while self.newest.len() > kept
            && let Some((class, queue, block)) = self.newest.pop_front()
        {
            self.returns += 1;
            self.blocks.insert((class, queue, self.returns), block);
            self.by_age.insert(self.returns, (class, queue));
        }
    }

    /// Counts a block that the driver has just given a buffer.
    pub fn add_new(&mut self, bytes: usize) {
        self.allocated += bytes;
        self.peaks[1] = self.peaks[1].max(self.allocated);
        self.held += 1;
    }

    /// Keeps the block of a buffer of the stream `queue`.
    pub fn put(&mut self, block: Block, queue: QueueId) {
        let class = Class::new(block.bytes, block.array.map(|array| array.format));
        self.allocated -= block.bytes;
        self.cached += block.bytes;
        self.file_newest(NEWEST - 1);
        self.newest.push_back((class, queue, block));
    }

    /// Counts an allocation, for which the driver is to give `coming` bytes. Gives the oldest blocks beyond the limit,
    /// to free.
    pub fn take_excess(&mut self, coming: usize) -> Vec<Block> {
        // A program that goes through all its blocks in each round must not lose them halfway through one.
        self.allocations += 1;
        if self.allocations >= PERIOD.max(2 * self.held) {
            (self.peaks, self.allocations) = ([self.peaks[1], 0], 0);
        }
        self.peaks[1] = self.peaks[1].max(self.allocated);
        // A request counts only once it is met, since it may be for more than there is.
        let used = self.allocated.saturating_add(coming);
        let room = used.max(self.peaks[0]).max(self.peaks[1]).saturating_mul(SLACK).max(ALLOWANCE) - used;
        let mut excess = Vec::new();
        if self.cached > room {
            self.file_newest(0);
        }
        while self.cached > room
            && let Some((number, (class, queue))) = self.by_age.pop_first()
        {
            excess.extend(self.blocks.remove(&(class, queue, number)));
            self.cached -= class.bytes;
            self.held -= 1;
        }
        excess
    }

    /// Gives every block, to free.
    pub fn take_all(&mut self) -> impl Iterator<Item = Block> + use<> {
        self.file_newest(0);
        self.by_age.clear();
        self.cached = 0;
        self.held -= self.blocks.len();
        mem::take(&mut self.blocks).into_values()
    }
}
