//! The chunks that no buffer holds: which one a new buffer takes, and which are returned to the driver.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::runtime::backend::{Address, DriverArray, Format};
use crate::runtime::schedule::{MemoryId, QueueId};

/// Buffers and the cache together may hold this many times the recent peak of what buffers alone have held.
const SLACK: usize = 3;

/// Buffers and the cache together may always hold this many bytes, however low the recent peak, since each call to free
/// memory waits for the whole device.
const ALLOWANCE: usize = 64 << 20;

/// The fewest allocations in a period. The *recent* peak is the highest of this period and the one before.
const PERIOD: usize = 4096;

/// The most chunks in [`Cache::newest`].
const NEWEST: usize = 8;

/// Memory that the allocator took from the driver in one call, and lends to one buffer or array at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk {
    /// The address of the first byte, or 0 for a driver's array, which has no address.
    pub address: Address,
    pub array: Option<DriverArray>,
    pub memory: MemoryId,
    pub bytes: usize,
}

/// The cached chunks of one device in one place: its own memory, or pinned memory.
#[derive(Default)]
pub(crate) struct Cache {
    /// The chunks that were returned last, from the oldest. A loop soon takes them again, so they are moved to the
    /// trees only when that cannot be avoided.
    newest: VecDeque<(Class, QueueId, Chunk)>,
    /// Every cached chunk that is not in `newest`. The key is its class, the stream of the buffer that last held it,
    /// and its sequence number.
    chunks: BTreeMap<(Class, QueueId, u64), Chunk>,
    /// The keys of `chunks` by sequence number, and so from the oldest.
    by_age: BTreeMap<u64, (Class, QueueId)>,
    /// The last sequence number that was assigned.
    returns: u64,
    /// Bytes in the cache.
    pub cached: usize,
    /// Bytes that buffers hold.
    pub allocated: usize,
    /// The number of chunks that buffers or the cache hold.
    held: usize,
    /// The most that `allocated` has been in the last period, and in this one.
    peaks: [usize; 2],
    /// The allocations in this period.
    allocations: usize,
}

/// A size class, and for an array its format too. Two chunks are interchangeable if their classes are equal.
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
    /// Takes a chunk of this class out of the cache, if there is one. It chooses the newest chunk of the stream
    /// `preferred`, which needs no wait, or else an old one, which is likely to be idle.
    pub fn take(&mut self, class: Class, preferred: Option<QueueId>) -> Option<Chunk> {
        let newest = self.newest.iter().rposition(|(found, queue, _)| *found == class && Some(*queue) == preferred);
        let newest = newest.and_then(|index| self.newest.remove(index));
        let chunk = newest.map(|(.., chunk)| chunk).or_else(|| self.search(class, preferred))?;
        self.cached -= class.bytes;
        self.allocated += class.bytes;
        Some(chunk)
    }

    /// The slow path of [`take`](Self::take), which looks in the trees.
    fn search(&mut self, class: Class, preferred: Option<QueueId>) -> Option<Chunk> {
        self.file_newest(0);
        let own =
            preferred.and_then(|queue| self.chunks.range((class, queue, 0)..=(class, queue, u64::MAX)).next_back());
        let any = || self.chunks.range((class, QueueId::FIRST, 0)..).next().filter(|((found, ..), _)| *found == class);
        let (&key, _) = own.or_else(any)?;
        self.by_age.remove(&key.2);
        self.chunks.remove(&key)
    }

    /// Moves all but `kept` of the newest chunks to the search trees.
    fn file_newest(&mut self, kept: usize) {
        while self.newest.len() > kept
            && let Some((class, queue, chunk)) = self.newest.pop_front()
        {
            self.returns += 1;
            self.chunks.insert((class, queue, self.returns), chunk);
            self.by_age.insert(self.returns, (class, queue));
        }
    }

    /// Counts a chunk that the driver has just given a buffer.
    pub fn add_new(&mut self, bytes: usize) {
        self.allocated += bytes;
        self.peaks[1] = self.peaks[1].max(self.allocated);
        self.held += 1;
    }

    /// Caches the chunk of a dropped buffer whose stream was `queue`.
    pub fn put(&mut self, chunk: Chunk, queue: QueueId) {
        let class = Class::new(chunk.bytes, chunk.array.map(|array| array.format));
        self.allocated -= chunk.bytes;
        self.cached += chunk.bytes;
        self.file_newest(NEWEST - 1);
        self.newest.push_back((class, queue, chunk));
    }

    /// Counts an allocation, for which the driver is about to be asked for `coming` bytes. If that leaves the cache
    /// over its limit, removes the oldest chunks and returns them for the caller to free.
    pub fn take_excess(&mut self, coming: usize) -> Vec<Chunk> {
        // A period lasts at least twice as many allocations as there are chunks. Otherwise a program that uses all its
        // chunks in each round could lose them halfway through one.
        self.allocations += 1;
        if self.allocations >= PERIOD.max(2 * self.held) {
            (self.peaks, self.allocations) = ([self.peaks[1], 0], 0);
        }
        self.peaks[1] = self.peaks[1].max(self.allocated);
        // `coming` is not recorded in the peaks until the driver has met the request, since it may be for more memory
        // than there is.
        let used = self.allocated.saturating_add(coming);
        let room = used.max(self.peaks[0]).max(self.peaks[1]).saturating_mul(SLACK).max(ALLOWANCE) - used;
        let mut excess = Vec::new();
        if self.cached > room {
            self.file_newest(0);
        }
        while self.cached > room
            && let Some((number, (class, queue))) = self.by_age.pop_first()
        {
            excess.extend(self.chunks.remove(&(class, queue, number)));
            self.cached -= class.bytes;
            self.held -= 1;
        }
        excess
    }

    /// Empties the cache, and returns every chunk for the caller to free.
    pub fn take_all(&mut self) -> impl Iterator<Item = Chunk> + use<> {
        self.file_newest(0);
        self.by_age.clear();
        self.cached = 0;
        self.held -= self.chunks.len();
        mem::take(&mut self.chunks).into_values()
    }
}
