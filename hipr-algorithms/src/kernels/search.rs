//! Binary searches, with a thread for each needle.

use hipr::prelude::*;

/// Counts the items that are below each needle, or if `or_equal` is true that are not above it.
#[kernel]
pub fn bound<T: DeviceCopy + PartialOrd>(or_equal: bool, sorted: &[T], needles: &[T], positions: Disjoint<usize>) {
    for (i, position) in positions {
        let needle = needles[i];
        *position = sorted.partition_point(|item| if or_equal { *item <= needle } else { *item < needle });
    }
}

/// Finds whether an item equals each needle.
#[kernel]
pub fn contains<T: DeviceCopy + PartialOrd>(sorted: &[T], needles: &[T], found: Disjoint<bool>) {
    for (i, found) in found {
        let needle = needles[i];
        *found = sorted.get(sorted.partition_point(|item| *item < needle)) == Some(&needle);
    }
}

/// Counts the items that come before each needle.
#[kernel]
pub fn partition_points<T: DeviceCopy, N: DeviceCopy, IsBefore: Fn(T, N) -> bool>(
    is_before: IsBefore,
    sorted: &[T],
    needles: &[N],
    positions: Disjoint<usize>,
) {
    for (i, position) in positions {
        let needle = needles[i];
        *position = sorted.partition_point(|&item| is_before(item, needle));
    }
}
