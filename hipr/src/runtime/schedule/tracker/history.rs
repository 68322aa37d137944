//! The work that may still be using one chunk of memory.

use std::ops::Range;

use super::{Mark, QueueId};
use crate::runtime::common::ranges::{RangeMap, contains, overlap};

/// Up to this many reads, or written ranges, are kept before any effort is spent on merging or pruning them.
const FEW: usize = 16;

/// After one stream has waited for another over a chunk, the chunk counts as contended for this many uses.
const CONTENDED_USES: u8 = 8;

/// One operation's read of some bytes.
struct Read {
    bytes: Range<usize>,
    mark: Mark,
}

/// The recent reads and writes of one chunk. An older use is dropped once a newer one is sure to finish after it.
#[derive(Default)]
pub(super) struct History {
    /// The last writer of each byte. Unlike `reads` this is never approximate, because it also decides which launches
    /// depend on a panic.
    writes: RangeMap<Mark>,
    /// The work spent on `writes` since it was last pruned, which [`drop_ended_writes`](Self::drop_ended_writes)
    /// counts.
    steps: usize,
    /// The reads that a later write may have to wait for. When there are many, each stream's are merged into one that
    /// covers them all, which can add waits but never lose one.
    reads: Vec<Read>,
    /// How many reads the last merge left.
    merged_reads: usize,
    /// For how many more uses the chunk counts as contended between streams.
    contended_uses: u8,
}

impl History {
    /// The operations that last wrote some of `bytes`.
    #[inline]
    pub fn writers(&self, bytes: &Range<usize>) -> impl Iterator<Item = Mark> + use<'_> {
        self.writes.overlapping(bytes).map(|(_, mark)| *mark)
    }

    /// Returns the last writer of `bytes` in the simple case: the chunk has one written range, which overlaps `bytes`,
    /// and few reads, and all of those uses are on `queue`. Otherwise returns `None`.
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

    /// Adds a read or a write of `bytes` by the operation `mark`, which must already be ordered after all its
    /// conflicts.
    ///
    /// Returns whether the chunk is contended, so that another stream will probably have to wait for this operation.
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
                // A loop repeats its last read. Updating that in place leaves nothing to prune.
                Some(last) if last.mark.queue == mark.queue && last.bytes == *bytes => last.mark = mark,
                _ => self.add_read(Read { bytes: bytes.clone(), mark }, has_ended),
            }
        }
        let is_contended = self.contended_uses > 0;
        self.contended_uses = self.contended_uses.saturating_sub(1);
        is_contended
    }

    /// Notes that one stream had to wait for another over this chunk.
    pub fn note_contention(&mut self) {
        self.contended_uses = CONTENDED_USES;
    }

    /// Now and then drops the writes that have ended. It scans them all only once the uses since the last scan have
    /// taken as many steps as the scan will, so the amortised cost of a use is constant.
    #[inline(never)]
    fn drop_ended_writes(&mut self, used: &Range<usize>, has_ended: impl Fn(Mark) -> bool) {
        // A write can add two ranges, and the count of steps must grow faster than the count of ranges.
        self.steps += 4 + self.writers(used).count();
        if self.steps >= self.writes.len() {
            self.writes.retain(|&mark| !has_ended(mark));
            self.steps = 0;
        }
    }

    /// Adds a read. It may first drop the reads that have ended or that `new` supersedes, and merge the rest.
    #[inline(never)]
    fn add_read(&mut self, new: Read, has_ended: impl Fn(Mark) -> bool) {
        // With many streams, many reads remain even after a merge. Pruning then waits until their number has doubled,
        // which keeps the total cost linear.
        if self.reads.len() < FEW || self.reads.len() >= 2 * self.merged_reads {
            let is_replaced = |old: &Read| old.mark.queue == new.mark.queue && contains(&new.bytes, &old.bytes);
            self.reads.retain(|old| !is_replaced(old) && !has_ended(old.mark));
            if self.reads.len() >= FEW {
                self.merge_reads();
            }
        }
        self.reads.push(new);
    }

    /// Replaces each stream's reads with one that spans all their bytes and has the latest of their tickets.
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
        let mut history = History::default();
        let steps = Cell::new(0);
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
        let mut history = History::default();
        let steps = Cell::new(0);
        for stream in 0..10_000 {
            history.add(&(0..8), false, mark(stream, 1), |_| steps.replace(steps.get() + 1) == usize::MAX);
        }
        assert!(history.readers(&(0..8)).count() == 10_000 && steps.get() <= 3 * 10_000, "{steps:?}");
    }
}
