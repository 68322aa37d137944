//! Orders items of any type by a key: sorts of their indices, and the first few of a sorted order.

use hipr::prelude::*;
use hipr::{Closure, Result};

use super::tally::count;
use super::{KeyValue, Number, Order, gather, require, sort_pairs, tuning};
use crate::kernels::radix::DIGITS;
use crate::kernels::threshold::{self, SearchArgs};
use crate::kernels::{self, counting, indexed};

/// Sorts items of any type in place, by the number that `key` makes of each. The sort is stable, and calls `key` once for
/// each item.
///
/// ```
/// use hipr_algorithms::{Order, sort_by_key};
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut colours = gpu.upload(&[[9u8, 5, 0], [1, 7, 0], [4, 5, 0]])?;
/// sort_by_key(&gpu, &mut colours, hipr::closure!(|[_, green, _]| u32::from(green)), Order::Descending)?;
/// assert_eq!(colours.to_vec()?, [[1, 7, 0], [9, 5, 0], [4, 5, 0]]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If there is no memory for the scratch: a copy of the items, and two keys and two indices for each.
pub fn sort_by_key<'a, T: DeviceCopy, K: Number, F: Closure<Function: Fn(T) -> K>>(
    stream: &Stream,
    items: impl Into<ViewMut<'a, T>>,
    key: F,
    order: Order,
) -> Result<()> {
    let items = items.into();
    let indices = sort_with_indices(stream, keys_of(stream, items.view(), key)?.view_mut(), order)?;
    gather(stream, &stream.duplicate(items.view())?, &indices, items)
}

/// Returns the indices of the keys in their sorted order, for a [`gather`]. The sort is stable.
///
/// # Errors
///
/// If there is no memory for the indices and the scratch.
#[doc(alias = "argsort")]
pub fn arg_sort<'a, K: Number>(stream: &Stream, keys: impl Into<View<'a, K>>, order: Order) -> Result<Buffer<usize>> {
    sort_with_indices(stream, stream.duplicate(keys)?.view_mut(), order)
}

/// Sorts keys in place, and returns the index that each had before.
fn sort_with_indices<K: Number>(stream: &Stream, keys: ViewMut<K>, order: Order) -> Result<Buffer<usize>> {
    let mut indices = stream.uninit_scratch(keys.len())?;
    kernels::count_up(&mut indices).launch(stream)?;
    sort_pairs(stream, keys, &mut indices, order).map(|()| indices)
}

fn keys_of<T: DeviceCopy, K: Number, F: Closure<Function: Fn(T) -> K>>(
    stream: &Stream,
    items: View<T>,
    key: F,
) -> Result<Buffer<K>> {
    let mut keys = stream.uninit_scratch(items.len())?;
    indexed::keys_of::<T, K, F>(key, items, &mut keys).launch(stream).map(|()| keys)
}

/// Returns the indices (`key`) and the values of the `k` items that a stable sort would put first, in that order. With
/// [`Order::Descending`] they are the greatest.
///
/// It sorts only those `k`, after reading the input once for each byte of a number and twice more.
///
/// ```
/// use hipr_algorithms::{Order, top_k};
///
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let best = top_k(&gpu, &gpu.upload(&[0.5, 4.0, -1.0, 2.0, 2.0])?, 2, Order::Descending)?;
/// assert_eq!((best.key.to_vec()?, best.value.to_vec()?), (vec![1, 3], vec![4.0, 2.0]));
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If there are fewer than `k` items.
#[doc(alias = "DeviceTopK", alias = "partial_sort", alias = "nth_element")]
pub fn top_k<'a, T: Number>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    k: usize,
    order: Order,
) -> Result<KeyValue<Buffer<usize>, Buffer<T>>> {
    let input = input.into();
    let len = input.len();
    require(k <= len, "find the top items", || format!("{k} are wanted, and there are {len}"))?;
    let (mut indices, mut values) = (stream.uninit_scratch::<usize>(k)?, stream.uninit_scratch::<T>(k)?);
    if k > 0 {
        let (keys, codec) = (input.cast::<T::Bits>()?, order.codec::<T>());
        let blocks = counting::blocks::<T>(len, stream.device().properties().multiprocessors, tuning(stream));
        let mut counts = stream.zeros::<u64>(size_of::<T>() * DIGITS)?;
        for pass in 0..size_of::<T>() {
            let (earlier, next) = counts.split_at_mut(pass * DIGITS)?;
            let search = SearchArgs { keys, codec, k, counts: &earlier };
            threshold::count_candidates::<T::Bits>(search, next).blocks(blocks).launch(stream)?;
        }
        for ties in [false, true] {
            count::<usize>(stream, len, |tally, tiles| {
                let search = SearchArgs { keys, codec, k, counts: &counts };
                threshold::pick::<T::Bits>(search, ties, &mut indices, tally).blocks(tiles).launch(stream)
            })?;
        }
        gather(stream, keys, &indices, values.view_mut().cast()?)?;
        sort_pairs(stream, &mut values, &mut indices, order)?;
    }
    Ok(KeyValue { key: indices, value: values })
}

/// Does what [`top_k`] does for items of any type, by the number that `key` makes of each.
///
/// # Errors
///
/// If there are fewer than `k` items.
pub fn top_k_by_key<'a, T: DeviceCopy, K: Number, F: Closure<Function: Fn(T) -> K>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    k: usize,
    key: F,
    order: Order,
) -> Result<KeyValue<Buffer<usize>, Buffer<T>>> {
    let input = input.into();
    let indices = top_k(stream, &keys_of(stream, input, key)?, k, order)?.key;
    let mut items = stream.duplicate(input.slice(..k)?)?;
    gather(stream, input, &indices, &mut items)?;
    Ok(KeyValue { key: indices, value: items })
}
