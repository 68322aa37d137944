//! The work that may still be using one block of memory.

use std::ops::Range;

use super::{Mark, QueueId, contains, overlap};

/// With more uses than this, those of one stream are merged. That can only add waits.
const MAX_USES: usize = 16;

/// For this many uses after two streams met in a block, more such meetings are expected.
const CROSSING_MEMORY: u8 = 8;

#[derive(Clone, Debug)]
struct Use {
    bytes: Range<usize>,
    writes: bool,
    mark: Mark,
}

/// Enough of a block's uses that waiting for the conflicting ones waits for all that conflict.
#[derive(Default)]
pub(super) struct History {
    uses: Vec<Use>,
    crossing: u8,
}

impl History {
    /// The work that must end before `bytes` are read, or written.
    pub fn conflicts(&self, bytes: &Range<usize>, writes: bool) -> impl Iterator<Item = Mark> {
        let conflicts = move |past: &&Use| (writes || past.writes) && overlap(&past.bytes, bytes);
        self.uses.iter().filter(conflicts).map(|past| past.mark)
    }

    #[inline]
    pub fn involves_other_than(&self, queue: QueueId) -> bool {
        self.uses.iter().any(|past| past.mark.queue != queue)
    }

    /// Adds a use, which is ordered after all its conflicts, and says whether another stream is likely to want it.
    #[inline]
    pub fn add(&mut self, bytes: &Range<usize>, writes: bool, mark: Mark, has_ended: impl Fn(Mark) -> bool) -> bool {
        let new = Use { bytes: bytes.clone(), writes, mark };
        match self.uses.last_mut() {
            // A loop repeats its last use, which leaves nothing to tidy.
            Some(last) if last.mark.queue == mark.queue && last.writes == writes && last.bytes == *bytes => *last = new,
            _ => self.push(new, has_ended),
        }
        let crossing = self.crossing > 0;
        self.crossing = self.crossing.saturating_sub(1);
        crossing
    }

    /// Notes that one stream had to wait for another here.
    pub fn note_crossing(&mut self) {
        self.crossing = CROSSING_MEMORY;
    }

    #[inline(never)]
    fn push(&mut self, new: Use, has_ended: impl Fn(Mark) -> bool) {
        let stands_for = |past: &Use| {
            contains(&new.bytes, &past.bytes) && (new.writes || !past.writes && past.mark.queue == new.mark.queue)
        };
        self.uses.retain(|past| !stands_for(past) && !has_ended(past.mark));
        if self.uses.len() >= MAX_USES {
            self.merge();
        }
        self.uses.push(new);
    }

    fn merge(&mut self) {
        self.uses.sort_unstable_by_key(|past| (past.mark.queue, past.writes));
        self.uses.dedup_by(|next, kept| {
            let alike = (next.mark.queue, next.writes) == (kept.mark.queue, kept.writes);
            if alike {
                kept.bytes = kept.bytes.start.min(next.bytes.start)..kept.bytes.end.max(next.bytes.end);
                kept.mark.ticket = kept.mark.ticket.max(next.mark.ticket);
            }
            alike
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(queue: u32, ticket: u64) -> Mark {
        Mark { queue: QueueId(queue), ticket }
    }

    fn conflicts(history: &History, bytes: Range<usize>, writes: bool) -> Vec<Mark> {
        history.conflicts(&bytes, writes).collect()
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
    fn merging_bounds_the_history_and_loses_no_conflict() {
        let mut history = History::default();
        let writer = |byte: usize| mark(byte as u32 % 3, byte as u64 + 1);
        (0..1000).for_each(|byte| _ = history.add(&(byte..byte + 1), true, writer(byte), |_| false));
        assert!(history.uses.len() <= MAX_USES);
        for byte in 0..1000 {
            let Mark { queue, ticket } = writer(byte);
            assert!(conflicts(&history, byte..byte + 1, false).iter().any(|m| m.queue == queue && m.ticket >= ticket));
        }
    }
}
