//! A stable radix sort.

use std::ops::Range;

use hipr::Result;
use hipr::prelude::*;

use super::number::is_narrow;
use super::{DoubleBuffer, KeyValue, Number, require, tuning};
use crate::kernels::codec::{Bits, Codec};
use crate::kernels::radix::{self, DIGIT_BITS, DIGITS, Digits, PassArgs};
use crate::kernels::short_sort::{ColumnArgs, ShortSortArgs};
use crate::kernels::tuning::grid::SHORT_SORT_PAIRS;
use crate::kernels::tuning::{SHORT_SORT_BLOCK_KEYS, SHORT_SORT_KEYS};
use crate::kernels::{count_digits, counting, sort_pass, sort_short};

/// The direction of a sort. Equal keys keep their order in both directions.
///
/// Floats are ordered as by `total_cmp`: `-0.0` is below `0.0`, and a NaN lies beyond the infinity of its sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least key first.
    #[default]
    Ascending,
    /// The greatest key first.
    Descending,
}

impl Order {
    /// Returns the codec whose codes ascend in this order of the keys.
    pub(super) fn codec<K: Number>(self) -> Codec {
        if self == Self::Ascending { K::CODEC } else { K::CODEC.reversed() }
    }
}

/// Sorts keys in place, with a stable radix sort. It allocates scratch of about the size of the keys.
///
/// # Errors
///
/// If there is no memory for the scratch.
#[doc(alias = "DeviceRadixSort", alias = "radix_sort_keys")]
pub fn sort<'a, K: Number>(stream: &Stream, keys: impl Into<ViewMut<'a, K>>, order: Order) -> Result<()> {
    let keys = keys.into();
    let mut no_values = stream.uninit_scratch::<()>(keys.len())?;
    sort_pairs(stream, keys, &mut no_values, order)
}

/// Sorts keys in place, and moves each one's value with it. It is fastest for values of 4 or 8 bytes, and others
/// need the feature `generic`.
///
/// For values that are not `Pod`, use `arg_sort` and [`gather`](super::gather).
///
/// # Errors
///
/// If the lengths differ, or there is no memory for the scratch, which is about the size of the keys and the values.
#[doc(alias = "radix_sort_pairs")]
pub fn sort_pairs<'a, 'b, K: Number, V: Pod + DeviceCopy>(
    stream: &Stream,
    keys: impl Into<ViewMut<'a, K>>,
    values: impl Into<ViewMut<'b, V>>,
    order: Order,
) -> Result<()> {
    let (mut keys, mut values) = (keys.into(), values.into());
    let (mut spare_keys, mut spare_values) = (stream.uninit_scratch(keys.len())?, stream.uninit_scratch(values.len())?);
    let keys = PingPong { source: None, buffers: [keys.view_mut(), spare_keys.view_mut()] };
    let values = PingPong { source: None, buffers: [values.view_mut(), spare_values.view_mut()] };
    run(stream, keys, values, all_bits::<K>(), order)
}

/// Sorts keys into a new buffer, and leaves the input unchanged. [`sort`] sorts in place.
///
/// # Errors
///
/// If there is no memory for the new buffer and the scratch.
pub fn sorted<'a, K: Number>(stream: &Stream, keys: impl Into<View<'a, K>>, order: Order) -> Result<Buffer<K>> {
    let keys = keys.into();
    Ok(sorted_pairs(stream, keys, &stream.uninit_scratch::<()>(keys.len())?, order)?.key)
}

/// Sorts keys and their values into new buffers, and leaves the inputs unchanged. [`sort_pairs`] sorts in place.
///
/// # Errors
///
/// If the lengths differ, or there is no memory for the buffers and the scratch.
pub fn sorted_pairs<'a, 'b, K: Number, V: Pod + DeviceCopy>(
    stream: &Stream,
    keys: impl Into<View<'a, K>>,
    values: impl Into<View<'b, V>>,
    order: Order,
) -> Result<KeyValue<Buffer<K>, Buffer<V>>> {
    let (keys, values) = (keys.into(), values.into());
    let (mut key, mut spare_keys) = (stream.uninit_scratch(keys.len())?, stream.uninit_scratch(keys.len())?);
    let (mut value, mut spare_values) = (stream.uninit_scratch(values.len())?, stream.uninit_scratch(values.len())?);
    let keys = PingPong { source: Some(keys), buffers: [key.view_mut(), spare_keys.view_mut()] };
    let values = PingPong { source: Some(values), buffers: [value.view_mut(), spare_values.view_mut()] };
    run(stream, keys, values, all_bits::<K>(), order)?;
    Ok(KeyValue { key, value })
}

/// Sorts by a range of the keys' bits, in one pass for every 8 bits. The result is in the
/// [current](DoubleBuffer::current) buffers.
///
/// To sort keys alone, pass values of type `()`, which take no memory.
///
/// The sign of a signed key counts only if the sign bit is in `bits`. The other bits of a negative float always sort in
/// reverse, whether or not the sign bit is in `bits`.
///
/// # Errors
///
/// If the lengths differ, or `bits` is not within a key.
pub fn sort_bits<K: Number, V: Pod + DeviceCopy>(
    stream: &Stream,
    keys: &mut DoubleBuffer<K>,
    values: &mut DoubleBuffer<V>,
    bits: Range<u32>,
    order: Order,
) -> Result<()> {
    require(bits.start <= bits.end && bits.end <= all_bits::<K>().end, "sort", || {
        format!("the bits {bits:?} are not within a key's {:?}", all_bits::<K>())
    })?;
    let key_buffers = keys.both_mut();
    let value_buffers = values.both_mut();
    let passes = passes(&bits);
    run(
        stream,
        PingPong { source: None, buffers: key_buffers },
        PingPong { source: None, buffers: value_buffers },
        bits,
        order,
    )?;
    if passes % 2 == 1 {
        keys.swap();
        values.swap();
    }
    Ok(())
}

fn all_bits<K>() -> Range<u32> {
    0..8 * size_of::<K>() as u32
}

/// The number of passes that a sort by `bits` takes.
fn passes(bits: &Range<u32>) -> u32 {
    (bits.end - bits.start).div_ceil(DIGIT_BITS)
}

/// The two buffers between which a sort's keys or values alternate. Even passes read the first buffer and write the
/// second, and odd passes do the reverse.
struct PingPong<'a, T> {
    /// If present, the first pass reads this instead of the first buffer. The number of passes is then even.
    source: Option<View<'a, T>>,
    buffers: [ViewMut<'a, T>; 2],
}

impl<T: Pod + DeviceCopy> PingPong<'_, T> {
    /// Returns the input and the output of a pass, cast to the kernel's type `B`.
    fn for_pass<B: Bits>(&mut self, pass: u32) -> Result<(View<'_, B>, ViewMut<'_, B>)> {
        let [first, second] = &mut self.buffers;
        let (from, to) = if pass.is_multiple_of(2) { (first, second) } else { (second, first) };
        Ok((self.source.filter(|_| pass == 0).unwrap_or(from.view()).cast()?, to.view_mut().cast()?))
    }

    /// Returns the input and the output of a sort that moves each item once. The output is the first buffer if there is a
    /// source.
    fn in_one_step(&mut self) -> (View<'_, T>, ViewMut<'_, T>) {
        let [first, second] = &mut self.buffers;
        match self.source {
            Some(source) => (source, first.view_mut()),
            None => (first.view(), second.view_mut()),
        }
    }

    /// Returns the input and the output of a short sort.
    fn column(&mut self) -> Result<ColumnArgs<usize, View<'_, u32>, ViewMut<'_, u32>>> {
        let (from, to) = self.in_one_step();
        Ok(ColumnArgs { width: size_of::<T>() / 4, from: from.cast()?, to: to.cast()? })
    }

    /// Moves the output of a sort in one step to the buffer in which this many passes would have left it.
    fn settle(&mut self, stream: &Stream, passes: u32) -> Result<()> {
        let [first, second] = &mut self.buffers;
        if self.source.is_none() && passes.is_multiple_of(2) { stream.copy(second.view(), first) } else { Ok(()) }
    }
}

/// Checks the lengths, and sorts. The result is in the first buffers if they have a source or the number of passes is
/// even, and otherwise in the second.
fn run<K: Number, V: Pod + DeviceCopy>(
    stream: &Stream,
    keys: PingPong<K>,
    values: PingPong<V>,
    bits: Range<u32>,
    order: Order,
) -> Result<()> {
    let (len, value_len) = (keys.buffers[0].len(), values.buffers[0].len());
    require(len == value_len, "sort", || format!("{len} keys have {value_len} values"))?;
    // The kernels that a constant does not choose are not compiled.
    let run = const {
        match size_of::<V>() {
            0 | 4 | 8 => run_directly::<K, V> as fn(&Stream, PingPong<K>, PingPong<V>, Range<u32>, Order) -> Result<()>,
            #[cfg(all(feature = "generic", feature = "sort"))]
            _ => run_by_indices::<K, V>,
            #[cfg(not(all(feature = "generic", feature = "sort")))]
            _ => {
                panic!("to sort values that are not of 4 or 8 bytes, turn on the feature `generic` of hipr-algorithms")
            }
        }
    };
    run(stream, keys, values, bits, order)
}

/// Sorts the keys with their indices, and then gathers the values, which can have any size.
#[cfg(all(feature = "generic", feature = "sort"))]
fn run_by_indices<K: Number, V: Pod + DeviceCopy>(
    stream: &Stream,
    keys: PingPong<K>,
    mut values: PingPong<V>,
    bits: Range<u32>,
    order: Order,
) -> Result<()> {
    let (len, passes) = (keys.buffers[0].len(), passes(&bits));
    let (mut first, mut second) = (stream.uninit_scratch::<usize>(len)?, stream.uninit_scratch(len)?);
    crate::kernels::count_up(&mut first).launch(stream)?;
    run_directly(stream, keys, PingPong { source: None, buffers: [first.view_mut(), second.view_mut()] }, bits, order)?;
    let (from, to) = values.in_one_step();
    super::gather(stream, from, if passes.is_multiple_of(2) { &first } else { &second }, to)?;
    values.settle(stream, passes)
}

/// Sorts with the kernels that suit the sizes of `K` and of `V`, which has 0, 4 or 8 bytes.
fn run_directly<K: Number, V: Pod + DeviceCopy>(
    stream: &Stream,
    mut keys: PingPong<K>,
    mut values: PingPong<V>,
    bits: Range<u32>,
    order: Order,
) -> Result<()> {
    let (len, codec) = (keys.buffers[0].len(), order.codec::<K>());
    if len <= SHORT_SORT_KEYS && len * len <= stream.device().properties().multiprocessors as usize * SHORT_SORT_PAIRS {
        let sort = ShortSortArgs { len, digits: Digits { start: bits.start, end: bits.end }, codec };
        sort_short(sort, keys.column()?, values.column()?)
            .blocks(len.div_ceil(SHORT_SORT_BLOCK_KEYS))
            .launch(stream)?;
        return keys.settle(stream, passes(&bits)).and_then(|()| values.settle(stream, passes(&bits)));
    }
    let run = match (is_narrow::<K>(), size_of::<V>()) {
        #[cfg(feature = "sort")]
        (true, 4) => run_as::<K, V, u32, u32, true>,
        #[cfg(feature = "sort")]
        (true, 8) => run_as::<K, V, u32, u64, true>,
        #[cfg(feature = "sort")]
        (false, 4) => run_as::<K, V, u64, u32, true>,
        #[cfg(feature = "sort")]
        (false, 8) => run_as::<K, V, u64, u64, true>,
        // Without the feature `sort` no function that takes values is public.
        (true, _) => run_as::<K, V, u32, u32, false>,
        (false, _) => run_as::<K, V, u64, u32, false>,
    };
    run(stream, keys, values, bits, codec)
}

/// Launches a sort: one kernel that counts the digits, and then one for each pass. The kernels see the keys as
/// `KeyBits` and the values as `ValueBits`.
fn run_as<K: Number, V: Pod + DeviceCopy, KeyBits: Bits, ValueBits: Bits, const PAIRS: bool>(
    stream: &Stream,
    mut keys: PingPong<K>,
    mut values: PingPong<V>,
    bits: Range<u32>,
    codec: Codec,
) -> Result<()>
where
    (): count_digits::Instance<KeyBits> + sort_pass::Instance<KeyBits, ValueBits, PAIRS>,
{
    let len = keys.buffers[0].len();
    let passes = passes(&bits);
    let digits = Digits { start: bits.start, end: bits.end };
    let tiles = len.div_ceil(radix::tile_len::<KeyBits, ValueBits, PAIRS>(tuning(stream)));
    let count_words = size_of::<K>() * DIGITS;
    let mut zeros = stream.zeros::<u64>(count_words + radix::words(tiles))?;
    let (mut counts, mut chain) = zeros.split_at_mut(count_words)?;
    let blocks = counting::blocks::<K>(len, stream.device().properties().multiprocessors, tuning(stream));
    count_digits::<KeyBits>(codec, digits, keys.for_pass(0)?.0, &mut counts).blocks(blocks).launch(stream)?;

    let mut no_values = stream.uninit_scratch::<ValueBits>(0)?;
    for number in 0..passes {
        let only_if = |is_needed| if is_needed { codec } else { Codec::NONE };
        let (encode, decode) = (only_if(number == 0), only_if(number + 1 == passes).inverse());
        let pass = PassArgs { number, digits, encode, decode, counts: &counts, chain: &mut chain };
        let keys = keys.for_pass(number)?;
        let values = if PAIRS {
            values.for_pass(number)?
        } else {
            no_values.split_at_mut(0).map(|(from, to)| (from.into(), to))?
        };
        sort_pass::<KeyBits, ValueBits, PAIRS>(pass, keys.0, keys.1, values.0, values.1)
            .blocks(tiles)
            .launch(stream)?;
    }
    Ok(())
}
