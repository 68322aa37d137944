//! The kernels that move items by their indices.

use hipr::prelude::*;

/// Converts an index of any integer type.
#[inline(always)]
#[track_caller]
fn position(index: impl TryInto<usize>) -> usize {
    index.try_into().ok().expect("an index is negative, or too large for `usize`")
}

/// Sets each `output[i]` to `input[indices[i]]`.
#[kernel]
pub fn gather<T: DeviceCopy, I: DeviceCopy + TryInto<usize>>(input: &[T], indices: &[I], output: Disjoint<T>) {
    for (i, out) in output {
        *out = input[position(indices[i])];
    }
}

/// Gathers the first `count[0]` items, or if `others` is true as many as that leaves of the input.
#[kernel]
pub fn gather_counted<T: DeviceCopy>(
    input: &[T],
    indices: &[usize],
    count: &[usize],
    others: bool,
    output: Disjoint<T>,
) {
    let indices = &indices[..if others { input.len() - count[0] } else { count[0] }];
    for (i, out) in output {
        if let Some(&index) = indices.get(i) {
            *out = input[index];
        }
    }
}

/// Sets each `output[indices[i]]` to `input[i]`.
#[kernel]
pub fn scatter_unique<T: Pod + DeviceCopy, I: DeviceCopy + TryInto<usize>>(
    input: &[T],
    indices: &[I],
    output: Cells<T>,
) {
    for i in grid_stride(input.len()) {
        output.set(position(indices[i]), input[i]);
    }
}

/// The first step of a scatter: raises each `claims[indices[i]]` to at least `i + 1`.
#[kernel]
pub fn claim<I: DeviceCopy + TryInto<usize>>(indices: &[I], claims: Cells<usize>) {
    for i in grid_stride(indices.len()) {
        claims.fetch_max(position(indices[i]), i + 1);
    }
}

/// The second step of a scatter: copies to each element the item that claimed it, if one did.
#[kernel]
pub fn gather_claimed<T: DeviceCopy>(input: &[T], claims: &[usize], output: Disjoint<T>) {
    for (i, out) in output {
        if let Some(index) = claims[i].checked_sub(1) {
            *out = input[index];
        }
    }
}

/// Computes the key of each item.
#[kernel]
pub fn keys_of<T: DeviceCopy, K: DeviceCopy, Key: Fn(T) -> K>(key: Key, items: &[T], keys: Disjoint<K>) {
    for (i, out) in keys {
        *out = key(items[i]);
    }
}
