//! The kernels that move items by their indices.

use hipr::prelude::*;

use super::tuning::{STREAM_BYTES, STREAM_LOADS};

/// Converts an index of any integer type.
#[inline(always)]
#[track_caller]
fn position(index: impl TryInto<usize>) -> usize {
    index.try_into().ok().expect("an index is negative, or too large for `usize`")
}

/// Sets each of this thread's `output[i]` to `input[indices[i]]`, as far as there are indices.
///
/// If the items are small and the thread has several, it loads them before it stores any, so that the latencies overlap.
#[inline(always)]
fn take<T: Copy, I: Copy + TryInto<usize>>(input: &[T], indices: &[I], output: Disjoint<T>) {
    let (mut own, mut first) = (output.into_iter(), grid_rank());
    while const { size_of::<T>() * STREAM_LOADS <= STREAM_BYTES }
        && first + (STREAM_LOADS - 1) * grid_size() < indices.len()
    {
        let batch: [I; STREAM_LOADS] = core::array::from_fn(|k| indices[first + k * grid_size()]);
        for item in batch.map(|index| input[position(index)]) {
            own.next().into_iter().for_each(|(_, out)| *out = item);
        }
        first += STREAM_LOADS * grid_size();
    }
    for (i, out) in own.take_while(|&(i, _)| i < indices.len()) {
        *out = input[position(indices[i])];
    }
}

/// Sets each `output[i]` to `input[indices[i]]`.
#[kernel]
pub fn gather<T: DeviceCopy, I: DeviceCopy + TryInto<usize>>(input: &[T], indices: &[I], output: Disjoint<T>) {
    take(input, indices, output);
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
    take(input, &indices[..if others { input.len() - count[0] } else { count[0] }], output);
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
pub fn scatter_claims<I: DeviceCopy + TryInto<usize>>(indices: &[I], claims: Cells<usize>) {
    for i in grid_stride(indices.len()) {
        claims.fetch_max(position(indices[i]), i + 1);
    }
}

/// The second step of a scatter: copies to each element the item that claimed it, if one did.
#[kernel]
pub fn scatter_claimed<T: DeviceCopy>(input: &[T], claims: &[usize], output: Disjoint<T>) {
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
