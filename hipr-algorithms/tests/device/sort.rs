use std::cmp::Ordering;
use std::fmt::Debug;

use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::Order::{self, Ascending, Descending};
use hipr_algorithms::{DoubleBuffer, Number, sort, sort_bits, sort_pairs, sorted, sorted_pairs};
use hipr_suite::is_hardware;

use crate::cases::{Case, assert_refused, cases};

/// Returns the indices of `keys`, in the order that std's stable sort puts the keys in.
fn ranking<K>(keys: &[K], order: Order, compare: impl Fn(&K, &K) -> Ordering) -> Vec<usize> {
    let mut indices: Vec<_> = (0..keys.len()).collect();
    let compare = |a: usize, b: usize| compare(&keys[a], &keys[b]);
    indices.sort_by(|&a, &b| if order == Ascending { compare(a, b) } else { compare(b, a) });
    indices
}

fn gather<T: Copy>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&i| items[i]).collect()
}

/// Returns the usual cases, cut to 8300 items unless the device is a real GPU. That is more than any sort kernel's
/// tile, and a much longer sort is too slow without a GPU.
fn sort_cases(seed: u64) -> Result<impl Iterator<Item = Case>> {
    let shorten = |case: Case| if is_hardware(&case.gpu) { case } else { Case { len: case.len.min(8300), ..case } };
    Ok(cases(seed, false)?.map(shorten))
}

fn keys_sort<K: Number + Debug>(order: Order, compare: fn(&K, &K) -> Ordering) -> Result<()> {
    for mut case in sort_cases(1)? {
        let items = case.items::<K>();
        let mut keys = case.place(&items)?;
        sort(&case.gpu, keys.view_mut(), order)?;
        case.check(&keys.read()?, &gather(&items, &ranking(&items, order, compare)));
    }
    Ok(())
}

fn pairs_sort<K: Number + Debug, V: Pod + DeviceCopy + Debug>(
    order: Order,
    compare: fn(&K, &K) -> Ordering,
) -> Result<()> {
    for mut case in sort_cases(2)? {
        let items: (Vec<K>, Vec<V>) = (case.items(), case.random.values(case.len));
        let (mut keys, mut values) = (case.place(&items.0)?, case.place(&items.1)?);
        sort_pairs(&case.gpu, keys.view_mut(), values.view_mut(), order)?;
        let indices = ranking(&items.0, order, compare);
        case.check(&keys.read()?, &gather(&items.0, &indices));
        case.check(&values.read()?, &gather(&items.1, &indices));
    }
    Ok(())
}

#[test]
fn keys_sort_as_in_std() -> Result<()> {
    keys_sort(Ascending, u32::cmp)?;
    keys_sort(Descending, f32::total_cmp)?;
    keys_sort(Ascending, i64::cmp)
}

#[test]
fn pairs_with_narrow_keys_sort_stably() -> Result<()> {
    pairs_sort::<i32, [u8; 4]>(Descending, i32::cmp).and(pairs_sort::<f32, f64>(Ascending, f32::total_cmp))
}

#[test]
fn pairs_with_wide_keys_sort_stably() -> Result<()> {
    pairs_sort::<u64, u32>(Descending, u64::cmp).and(pairs_sort::<f64, usize>(Descending, f64::total_cmp))
}

#[test]
fn special_keys_have_their_places() -> Result<()> {
    let case = Case::new(&Device::best()?, 0, 0);
    let expected = [-f64::NAN, f64::NEG_INFINITY, -5e-324, -0.0, 0.0, 5e-324, f64::INFINITY, f64::NAN];
    let keys = case.gpu.upload(&gather(&expected, &[4, 7, 0, 3, 6, 2, 5, 1]))?;
    case.check(&sorted(&case.gpu, &keys, Ascending)?.to_vec()?, &expected);

    // A tile is padded with the greatest key, which these keys equal. The padding must not displace their values.
    let (keys, values) = (case.gpu.upload(&[u32::MAX, 0, u32::MAX])?, case.gpu.upload(&[1, 2, 3])?);
    assert_eq!(sorted_pairs(&case.gpu, &keys, &values, Ascending)?.value.to_vec()?, [2, 1, 3]);
    assert_eq!(keys.to_vec()?, [u32::MAX, 0, u32::MAX]);
    Ok(())
}

#[test]
fn a_sort_can_look_at_some_bits_only() -> Result<()> {
    for (len, bits, order) in [
        (50_000, 5..8, Ascending),
        (600, 20..32, Descending),
        (5000, 20..32, Descending),
        (70, 3..8, Ascending),
        (10, 9..9, Ascending),
    ] {
        let mut case = Case::new(&Device::best()?, 3, len);
        let items = case.items::<u32>();
        let mut keys = DoubleBuffer::new(case.gpu.upload(&items)?)?;
        let mut none = DoubleBuffer::new(case.gpu.zeros::<()>(len)?)?;
        sort_bits(&case.gpu, &mut keys, &mut none, bits.clone(), order)?;
        let field = |key: &u32| key >> bits.start & ((1 << bits.len()) - 1);
        case.check(&keys.current().to_vec()?, &gather(&items, &ranking(&items, order, |a, b| field(a).cmp(&field(b)))));
    }
    Ok(())
}

#[test]
fn bad_arguments_are_errors() -> Result<()> {
    let gpu = Device::best()?;
    let (mut keys, mut values) = (DoubleBuffer::new(gpu.zeros::<u32>(3)?)?, DoubleBuffer::new(gpu.zeros::<u32>(2)?)?);
    let refused = sort_pairs(&gpu, keys.current_mut(), values.current_mut(), Ascending);
    assert_refused(refused, "cannot sort: 3 keys have 2 values");
    let refused = sort_bits(&gpu, &mut keys, &mut values, 8..33, Ascending);
    assert_refused(refused, "cannot sort: the bits 8..33 are not within a key's 0..32");
    Ok(())
}
