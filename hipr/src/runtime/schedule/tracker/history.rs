//! The work that may still be using one block of memory.

use std::ops::Range;

use super::{Mark, QueueId};
use crate::runtime::common::ranges::{RangeMap, contains, overlap};

/// Up to this many reads, or writes, are kept without tidying.
const FEW: usize = 16;

/// For this many uses after two streams met in a block, more such meetings are expected.
const CROSSING_MEMORY: u8 = 8;

struct Read {
    bytes: Range<usize>,
    mark: Mark,
}

/// The recent reads and writes of one block. An older use is dropped once a newer one is sure to finish after it.
#[derive(Default)]
pub(super) struct History {
    /// The last writer of each byte. It is exact, since it also decides which launches depend on a panic.
    writes: RangeMap<Mark>,
    /// The steps spent on `writes` since those that have ended were dropped.
    steps: usize,
    /// When there are many, those of one stream are merged. That can only add waits.
    reads: Vec<Read>,
    /// How many reads the last merge left.
    merged_reads: usize,
    crossing: u8,
}

impl History {
    /// The operations that last wrote some of `bytes`.
    #[inline]
    pub fn writers(&self, bytes: &Range<usize>) -> impl Iterator<Item = Mark> + use<'_> {
        self.writes.overlapping(bytes).map(|(_, mark)| *mark)
    }

    /// The operation that last wrote `bytes`, if it is the block's only writer and `queue` has all the block's uses.
    #[inline]
    pub fn sole_writer(&self, queue: QueueId, bytes: &Range<usize>) -> Option<Mark> {
        let (_, writer) =
            self.writes.only().filter(|(written, writer)| overlap(written, bytes) && writer.queue == queue)?;
        (self.reads.len() <= FEW && self.reads.iter().all(|read| read.mark.queue == queue)).then_some(*writer)
    }

    /// The reads that must end before `bytes` are written.
    #[inline]
    pub fn readers(&self, bytes: &Range<usize>) -> impl Iterator<Item = Mark> {
        self.reads.iter().filter(move |read| overlap(&read.bytes, bytes)).map(|read| read.mark)
    }

    /// Adds a use, which is ordered after all its conflicts, and says whether another stream is likely to want it.
    #[inline]
    pub fn add(&mut self, bytes: &Range<usize>, writes: bool, mark: Mark, has_ended: impl Fn(Mark) -> bool) -> bool {
        if self.writes.len() > FEW {
            self.drop_ended_writes(bytes, &has_ended);
        }
        if writes {
            self.writes.insert(bytes, mark);
            self.reads.retain(|read| !contains(bytes, &read.bytes) && !has_ended(read.mark));
        } else {
            match self.reads.last_mut() {
                // A loop repeats its last read, which leaves nothing to tidy.
                Some(last) if last.mark.queue == mark.queue && last.bytes == *bytes => last.mark = mark,
                _ => self.add_read(Read { bytes: bytes.clone(), mark }, has_ended),
            }
        }
        let crossing = self.crossing > 0;
        self.crossing = self.crossing.saturating_sub(1);
        crossing
    }

    /// Notes that one stream had to wait for another here.
    pub fn note_crossing(&mut self) {
        self.crossing = CROSSING_MEMORY;
    }

    /// Goes through all the writes only once uses have taken as many steps, so each use pays a constant share.
    #[inline(never)]
    fn drop_ended_writes(&mut self, used: &Range<usize>, has_ended: impl Fn(Mark) -> bool) {
        // A write can add two ranges, and the steps must grow faster than those.
        self.steps += 4 + self.writers(used).count();
        if self.steps >= self.writes.len() {
            self.writes.retain(|&mark| !has_ended(mark));
            self.steps = 0;
        }
    }

    #[inline(never)]
    fn add_read(&mut self, new: Read, has_ended: impl Fn(Mark) -> bool) {
        // Many streams leave many reads even when merged, and then tidying waits until there are twice as many.
        if self.reads.len() < FEW || self.reads.len() >= 2 * self.merged_reads {
            let is_replaced = |old: &Read| old.mark.queue == new.mark.queue && contains(&new.bytes, &old.bytes);
            self.reads.retain(|old| !is_replaced(old) && !has_ended(old.mark));
            if self.reads.len() >= FEW {
                self.merge_reads();
            }
        }
        self.reads.push(new);
    }

    fn merge_reads(&mut self) {
        self.reads.sort_unstable_by_key(|read| read.mark.queue);
        self.reads.dedup_by(|next, kept| {
            let alike = next.mark.queue == kept.mark.queue;
            if alike {
                kept.bytes = kept.bytes.start.min(next.bytes.start)..kept.bytes.end.max(next.bytes.end);
                kept.mark.ticket = kept.mark.ticket.max(next.mark.ticket);
            }
            alike
        });
        self.merged_reads = self.reads.len();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn mark(queue: u32, ticket: u64) -> Mark {
        Mark { queue: QueueId(queue), ticket }
    }

    fn conflicts(history: &History, bytes: Range<usize>, writes: bool) -> Vec<Mark> {
        history.writers(&bytes).chain(history.readers(&bytes).filter(|_| writes)).collect()
    }

    #[test]
    fn reads_wait_for_writes_and_writes_for_both() {
        let mut history = History::default();
        history.add(&(0..8), true, mark(0, 1), |_| false);
        history.add(&(0..8), false, mark(1, 1), |_| false);
        history.add(&(4..8), false, mark(2, 1), |_| false);
        assert_eq!(conflicts(&history, 0..8, false), [mark(0, 1)]);
        assert_eq!(conflicts(&history, 0..4, true), [mark(0, 1), mark(1, 1)]);
        assert_eq!(conflicts(&history, 8..16, true), []);
    }

    #[test]
    fn a_use_replaces_only_what_it_covers_and_follows() {
        let mut history = History::default();
        history.add(&(0..8), false, mark(0, 1), |_| false);
        history.add(&(0..8), false, mark(0, 2), |_| false);
        history.add(&(0..4), true, mark(1, 1), |_| false);
        assert_eq!(conflicts(&history, 4..8, true), [mark(0, 2)]);
        history.add(&(0..8), true, mark(1, 2), |_| false);
        assert_eq!(conflicts(&history, 0..8, true), [mark(1, 2)]);
    }

    #[test]
    fn merging_bounds_the_reads_and_loses_no_conflict() {
        let mut history = History::default();
        let reader = |byte: usize| mark(byte as u32 % 3, byte as u64 + 1);
        (0..1000).for_each(|byte| _ = history.add(&(byte..byte + 1), false, reader(byte), |_| false));
        assert!(history.reads.len() <= FEW);
        for byte in 0..1000 {
            let Mark { queue, ticket } = reader(byte);
            assert!(conflicts(&history, byte..byte + 1, true).iter().any(|m| m.queue == queue && m.ticket >= ticket));
        }
    }

    #[test]
    fn writes_are_exact_while_in_flight_and_dropped_in_linear_time() {
        const IN_FLIGHT: usize = 100;
        let (mut history, steps) = (History::default(), Cell::new(0));
        for byte in 0..10_000usize {
            let has_ended = |old: Mark| {
                steps.update(|steps| steps + 1);
                old.ticket as usize + IN_FLIGHT <= byte
            };
            history.add(&(byte..byte + 1), true, mark(0, byte as u64), has_ended);
            let oldest = byte.saturating_sub(IN_FLIGHT - 1);
            assert_eq!(conflicts(&history, oldest..oldest + 1, false), [mark(0, oldest as u64)]);
        }
        assert!(history.writes.len() <= 2 * IN_FLIGHT && steps.get() <= 5 * 10_000, "{steps:?}");
    }

    #[test]
    fn reads_by_many_streams_take_linear_time() {
        let (mut history, steps) = (History::default(), Cell::new(0));
        for stream in 0..10_000 {
            history.add(&(0..8), false, mark(stream, 1), |_| steps.replace(steps.get() + 1) == usize::MAX);
        }
        assert!(history.readers(&(0..8)).count() == 10_000 && steps.get() <= 3 * 10_000, "{steps:?}");
    }
}
