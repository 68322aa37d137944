//! Reductions of ranges and scans in which threads pass nothing to each other, so that items can be of any type.
//!
//! Both rest on a *pyramid*. Its lowest level is the input, and each item of a higher level is the total of a *group* of
//! `FAN` items of the level below. A level's last items, if they do not fill a group, have no total.

use hipr::prelude::*;

use super::operator::Operator;
use super::tuning::FAN;

/// The ranges of an input to reduce, and its pyramid.
#[derive(KernelArgs)]
pub struct Ranges<'a, T: DeviceCopy> {
    pub input: &'a [T],
    /// The pyramid's higher levels, from the lowest up.
    pub levels: &'a [T],
    /// The start of each range. A range ends at the next start, or if there is none with the input.
    pub starts: &'a [usize],
    /// If it has an element, only that many of `starts` count.
    pub count: &'a [usize],
    /// If it has an element, that is the total of an empty range.
    pub identity: &'a [T],
}

/// Makes the next level of a pyramid.
#[kernel]
pub fn fold_groups<O: Operator>(operator: O, level: &[O::Value], totals: Disjoint<O::Value>) {
    groups(level, totals, |left, right| operator.combine(left, right));
}

/// Makes the next level of a pyramid, with a closure.
#[kernel]
pub fn fold_groups_with<T: DeviceCopy, Combine: Fn(T, T) -> T>(combine: Combine, level: &[T], totals: Disjoint<T>) {
    groups(level, totals, combine);
}

/// Writes the total of each range.
#[kernel]
pub fn reduce_ranges<O: Operator>(operator: O, ranges: Ranges<O::Value>, totals: Disjoint<O::Value>) {
    // Every other reduction starts from the identity, which shows in the `Min` or `Max` of nothing but NaNs.
    let finish = |total| operator.combine(operator.identity(), total);
    ranges.write(totals, |left, right| operator.combine(left, right), finish);
}

/// Writes the total of each range, with a closure.
#[kernel]
pub fn reduce_ranges_with<T: DeviceCopy, Combine: Fn(T, T) -> T>(
    combine: Combine,
    ranges: Ranges<T>,
    totals: Disjoint<T>,
) {
    ranges.write(totals, combine, |total| total);
}

/// Scans a level. `carries` is the inclusive scan of the level above. Both start from the element of `initial`, which an
/// inclusive scan may lack.
#[kernel]
pub fn scan_level<T: DeviceCopy, Combine: Fn(T, T) -> T>(
    combine: Combine,
    inclusive: bool,
    initial: &[T],
    level: &[T],
    carries: &[T],
    output: Disjoint<T>,
) {
    for (i, out) in output {
        let end = i + usize::from(inclusive);
        let (before, items) = match (end / FAN, initial.first()) {
            (0, Some(&initial)) => (initial, &level[..end]),
            (0, None) => (level[0], &level[1..end]),
            (group, _) => (carries[group - 1], &level[group * FAN..end]),
        };
        *out = items.iter().copied().fold(before, &combine);
    }
}

#[inline(always)]
fn groups<T: Copy>(level: &[T], totals: Disjoint<T>, combine: impl Fn(T, T) -> T) {
    for (group, total) in totals {
        let items = &level[group * FAN..][..FAN];
        *total = (1..FAN).fold(items[0], |total, k| combine(total, items[k]));
    }
}

impl<T: DeviceCopy> Ranges<'_, T> {
    /// Writes the total of each range that has one, after passing it through `finish`.
    #[inline(always)]
    fn write(&self, totals: Disjoint<T>, combine: impl Fn(T, T) -> T, finish: impl Fn(T) -> T) {
        let starts = self.count.first().map_or(self.starts, |&count| &self.starts[..count]);
        for (i, out) in totals {
            let Some(&start) = starts.get(i) else { return };
            match (&self.input[start..starts.get(i + 1).copied().unwrap_or(self.input.len())], self.identity) {
                ([], []) => {}
                ([], [only, ..]) | ([only], _) => *out = finish(*only),
                ([first, between @ .., last], _) => {
                    *out = finish(self.total(*first, (start + 1, start + 1 + between.len()), *last, &combine));
                }
            }
        }
    }

    /// Combines `left`, the items `start..end` and `right`. At each level it takes the items outside whole groups, and leaves
    /// the rest to the level above.
    #[inline(always)]
    fn total(&self, mut left: T, (mut start, mut end): (usize, usize), mut right: T, combine: impl Fn(T, T) -> T) -> T {
        let (mut level, mut above) = (self.input, self.levels);
        loop {
            while start < end && !start.is_multiple_of(FAN) {
                left = combine(left, level[start]);
                start += 1;
            }
            while start < end && !end.is_multiple_of(FAN) {
                end -= 1;
                right = combine(level[end], right);
            }
            if start == end {
                return combine(left, right);
            }
            (start, end) = (start / FAN, end / FAN);
            (level, above) = above.split_at(level.len() / FAN);
        }
    }
}
