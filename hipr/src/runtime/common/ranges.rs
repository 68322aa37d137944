//! Maps and sets of byte ranges. An operation takes logarithmic time for each range that it visits or removes.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

/// A map from byte ranges to values (an interval map). The ranges are disjoint, and none is empty.
pub(crate) struct RangeMap<V> {
    /// A single range, stored inline while `by_end` is empty. Most buffers are used whole, so most launches never touch
    /// the tree.
    only: Option<(Range<usize>, V)>,
    /// The start and value of each range, keyed by its end. It is empty while `only` is set.
    by_end: BTreeMap<usize, (usize, V)>,
}

impl<V> Default for RangeMap<V> {
    fn default() -> Self {
        Self { only: None, by_end: BTreeMap::new() }
    }
}

impl<V: Clone> RangeMap<V> {
    /// The number of ranges.
    pub fn len(&self) -> usize {
        usize::from(self.only.is_some()) + self.by_end.len()
    }

    /// Returns the map's single range and its value, if that is stored inline. A range that is left over from a split
    /// is in the tree, and is not returned.
    #[inline]
    pub fn only(&self) -> Option<&(Range<usize>, V)> {
        self.only.as_ref()
    }

    /// The ranges that share a byte with `bytes`, in order.
    #[inline]
    pub fn overlapping(&self, bytes: &Range<usize>) -> impl Iterator<Item = (Range<usize>, &V)> + use<'_, V> {
        let mut only = self.only.as_ref().filter(|(range, _)| overlap(range, bytes));
        let mut later = (!self.by_end.is_empty()).then(|| self.by_end.range(bytes.start + 1..));
        let limit = bytes.end;
        iter::from_fn(move || match &mut later {
            None => only.take().map(|(range, value)| (range.clone(), value)),
            Some(later) => {
                later.next().map(|(&end, (start, value))| (*start..end, value)).filter(|(range, _)| range.start < limit)
            }
        })
    }

    /// The first range that shares a byte with `bytes`.
    pub fn first_in(&self, bytes: &Range<usize>) -> Option<(Range<usize>, &V)> {
        self.overlapping(bytes).next()
    }

    /// Maps `bytes` to `value`, and trims or removes the ranges that overlap them.
    #[inline]
    pub fn insert(&mut self, bytes: &Range<usize>, value: V) {
        if !self.only.as_ref().is_some_and(|(old, _)| contains(bytes, old)) {
            self.remove(bytes);
        }
        if self.by_end.is_empty() {
            self.only = Some((bytes.clone(), value));
        } else {
            self.by_end.insert(bytes.end, (bytes.start, value));
        }
    }

    /// Removes `bytes` from the map, and splits any range that extends beyond them. All the remaining ranges end up in
    /// the tree.
    #[inline(never)]
    pub fn remove(&mut self, bytes: &Range<usize>) {
        self.by_end.extend(self.only.take().map(|(range, value)| (range.end, (range.start, value))));
        while let Some((old, value)) = self.first_in(bytes).map(|(old, value)| (old, value.clone())) {
            self.by_end.remove(&old.end);
            for rest in [old.start..bytes.start, bytes.end..old.end].into_iter().filter(|rest| !rest.is_empty()) {
                self.by_end.insert(rest.end, (rest.start, value.clone()));
            }
        }
    }

    /// Keeps the ranges whose values `keep` accepts.
    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.only.take_if(|(_, value)| !keep(value));
        self.by_end.retain(|_, (_, value)| keep(value));
    }
}

/// A set of byte offsets. Ranges that touch are merged, so it holds as few as possible.
#[derive(Default)]
pub(crate) struct RangeSet(RangeMap<()>);

impl RangeSet {
    /// Adds `bytes`, which are not empty.
    pub fn insert(&mut self, bytes: &Range<usize>) {
        let touching = self.0.overlapping(&(bytes.start.saturating_sub(1)..bytes.end + 1));
        let union = touching.fold(bytes.clone(), |union, (old, ())| union.start.min(old.start)..union.end.max(old.end));
        self.0.insert(&union, ());
    }

    /// Whether the set has any of `bytes`.
    pub fn intersects(&self, bytes: &Range<usize>) -> bool {
        self.0.first_in(bytes).is_some()
    }

    /// Whether the set has all of `bytes`.
    pub fn covers(&self, bytes: &Range<usize>) -> bool {
        self.0.first_in(bytes).is_some_and(|(range, ())| contains(&range, bytes))
    }

    /// The parts of `bytes` that the set lacks, in order.
    pub fn gaps(&self, bytes: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'_> {
        let present = self.0.overlapping(bytes).map(|(range, ())| range).chain(iter::once(bytes.end..bytes.end));
        let gaps = present.scan(bytes.start, |start, next| Some(std::mem::replace(start, next.end)..next.start));
        gaps.filter(|gap| !gap.is_empty())
    }
}

/// Whether two ranges, neither of them empty, share a byte.
pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Whether `inner` lies within `outer`.
pub(crate) fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 6;

    fn all_ranges() -> impl Iterator<Item = Range<usize>> + Clone {
        (0..LEN).flat_map(|start| (start + 1..=LEN).map(move |end| start..end))
    }

    fn all_pairs() -> impl Iterator<Item = [Range<usize>; 2]> {
        all_ranges().flat_map(|first| all_ranges().map(move |second| [first.clone(), second]))
    }

    #[test]
    fn a_map_agrees_with_an_array_of_bytes() {
        for ([first, second], removed) in all_pairs().flat_map(|pair| all_ranges().map(move |r| (pair.clone(), r))) {
            let (mut map, mut model) = (RangeMap::default(), [None; LEN]);
            for (bytes, value) in [(first, 1), (second, 2)] {
                map.insert(&bytes, value);
                model[bytes].fill(Some(value));
            }
            map.remove(&removed);
            model[removed].fill(None);
            let value_of = |byte| map.overlapping(&(byte..byte + 1)).next().map(|(_, value)| *value);
            assert_eq!(std::array::from_fn(value_of), model);
        }
    }

    #[test]
    fn a_set_agrees_with_an_array_of_bytes() {
        for pair in all_pairs() {
            let (mut set, mut model) = (RangeSet::default(), [false; LEN]);
            for bytes in pair {
                set.insert(&bytes);
                model[bytes].fill(true);
            }
            for bytes in all_ranges() {
                let missing: Vec<_> = bytes.clone().filter(|&byte| !model[byte]).collect();
                assert_eq!(set.gaps(&bytes).flatten().collect::<Vec<_>>(), missing);
                assert_eq!(
                    (set.covers(&bytes), set.intersects(&bytes)),
                    (missing.is_empty(), missing.len() < bytes.len())
                );
            }
        }
    }
}
