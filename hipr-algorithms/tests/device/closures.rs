//! Tests closures as operators, predicates, binnings and keys, on elements that are not `Pod`.

use hipr::prelude::*;
use hipr::{Closure, Result};
use hipr_algorithms::{
    Combiner, DeviceValue, Min, Order, Scanner, Sum, exclusive_scan, exclusive_scan_in_place, histogram,
    inclusive_scan, inclusive_scan_in_place, partition, reduce, reduce_by_key, reduce_segments, select, sort_by_key,
    top_k_by_key, with_identity,
};

use crate::cases::{Case, assert_panicked, assert_refused, cases_from_one, running};
use crate::elements::{Affine, Edit, SAME, affine, merge, then};
use crate::histogram::tally;

/// One closure serves several tests, so that they share its kernels.
fn merging() -> impl Closure<Function: Fn(Edit, Edit) -> Edit> + Combiner<Edit> + Scanner<Edit> {
    hipr::closure!(|a: Edit, b: Edit| merge(a, b))
}

/// Returns offsets that cut the case's items into segments of very different lengths, some of them empty.
fn offsets(case: &mut Case) -> Vec<usize> {
    let mut offsets = Vec::from_iter((0..40).map(|i| case.random.below((case.len >> (i / 3)) + 1)));
    offsets.extend([case.len / 2; 2]);
    offsets.sort_unstable();
    offsets
}

#[test]
fn a_closure_scans_enums() -> Result<()> {
    for mut case in cases_from_one(1)? {
        let (gpu, items) = (case.gpu.clone(), case.edits());
        let (mut input, mut output) = (gpu.upload(&items)?, case.copies(Edit::Set(0))?);
        let exclusive =
            |items: &[Edit], first| [vec![first], running(items, first, merge)].concat()[..items.len()].to_vec();
        let inclusive = running(&items, Edit::Keep, merge);
        inclusive_scan(&gpu, &input, &mut output, merging())?;
        case.check_equal(&output.to_vec()?, &inclusive);
        exclusive_scan(&gpu, &input, &mut output, Edit::Add(9), merging())?;
        case.check_equal(&output.to_vec()?, &exclusive(&items, Edit::Add(9)));
        if case.len < 20_000 {
            inclusive_scan_in_place(&gpu, &mut input, merging())?;
            let initial = DeviceValue::new(&gpu, Edit::Set(4))?;
            exclusive_scan_in_place(&gpu, &mut input, &initial, merging())?;
            case.check_equal(&input.to_vec()?, &exclusive(&inclusive, Edit::Set(4)));
        }
    }
    Ok(())
}

#[test]
fn a_closure_with_an_identity_scans_plain_data() -> Result<()> {
    let gap = [7u8; 3];
    let latest = with_identity(gap, hipr::closure!(|left, right| if right == gap { left } else { right }));
    for mut case in cases_from_one(8)? {
        let items = Vec::from_iter(case.items().into_iter().map(|item: [u8; 3]| if item[0] < 2 { item } else { gap }));
        let (mut input, mut output) = (case.place(&items)?, case.output(case.len)?);
        let expected = |first| running(&items, first, |left, right| if right == gap { left } else { right });
        inclusive_scan(&case.gpu, input.view(), output.view_mut(), latest)?;
        case.check(&output.read()?, &expected(gap));
        exclusive_scan_in_place(&case.gpu, input.view_mut(), [9; 3], latest)?;
        case.check(&input.read()?, &[vec![[9; 3]], expected([9; 3])].concat()[..case.len]);
    }
    Ok(())
}

#[test]
fn a_closure_with_no_identity_reduces_enums() -> Result<()> {
    for mut case in cases_from_one(2)? {
        let (gpu, items, offsets) = (case.gpu.clone(), case.edits(), offsets(&mut case));
        let input = gpu.upload(&items)?;
        let total = |items: &[Edit]| items.iter().copied().reduce(merge);
        match total(&items) {
            Some(expected) => case.check_equal(&[reduce(&gpu, &input, merging())?.get()?], &[expected]),
            None => assert_refused(
                reduce(&gpu, &input, merging()),
                "cannot reduce: the input is empty, and the closure has no identity: pass it through `with_identity`",
            ),
        }
        let mut totals = gpu.upload(&vec![Edit::Set(1); offsets.len() - 1])?;
        reduce_segments(&gpu, &input, &gpu.upload(&offsets)?, &mut totals, merging())?;
        let expected = offsets.windows(2).map(|ends| total(&items[ends[0]..ends[1]]).unwrap_or(Edit::Set(1)));
        case.check_equal(&totals.to_vec()?, &Vec::from_iter(expected));
    }
    Ok(())
}

#[test]
fn a_segment_must_be_within_the_input() -> Result<()> {
    let gpu = Device::best()?;
    for (offsets, message) in [([0, 3], "out of range"), ([2, 1], "starts at 2 but ends at 1")] {
        let (input, mut total) = (gpu.upload(&[Edit::Keep; 2])?, gpu.upload(&[Edit::Keep])?);
        reduce_segments(&gpu, &input, &gpu.upload(&offsets)?, &mut total, merging())?;
        assert_panicked(total.to_vec(), message);
    }
    Ok(())
}

#[test]
fn a_closure_with_an_identity_reduces_structs() -> Result<()> {
    let compose = with_identity(SAME, hipr::closure!(|a, b| then(a, b)));
    for mut case in cases_from_one(3)? {
        let (gpu, offsets) = (case.gpu.clone(), offsets(&mut case));
        let items = Vec::from_iter(case.items().into_iter().map(affine));
        let input = gpu.upload(&items)?;
        let total = |items: &[Affine]| items.iter().copied().fold(SAME, then);
        case.check_equal(&[reduce(&gpu, &input, compose)?.get()?], &[total(&items)]);
        let mut totals = gpu.upload(&vec![affine(5); offsets.len() - 1])?;
        reduce_segments(&gpu, &input, &gpu.upload(&offsets)?, &mut totals, compose)?;
        let expected = offsets.windows(2).map(|ends| total(&items[ends[0]..ends[1]]));
        case.check_equal(&totals.to_vec()?, &Vec::from_iter(expected));

        // A graph holds the identity too.
        let mut output = gpu.upload(&[affine(5)])?;
        let mut graph = gpu.record(|stream| stream.copy(&*reduce(stream, &input, compose)?, &mut output))?;
        graph.replay(&gpu, (&input, &mut output))?;
        case.check_equal(&output.to_vec()?, &[total(&items)]);
    }
    Ok(())
}

#[test]
fn runs_of_equal_keys_are_reduced() -> Result<()> {
    for mut case in cases_from_one(4)? {
        let gpu = case.gpu.clone();
        let mut keys = Vec::new();
        while keys.len() < case.len {
            let longest = [1, 3, 20, case.len / 5 + 1][case.random.below(4)];
            let key = [Edit::Keep, Edit::Add(1), Edit::Set(1)][case.random.below(3)];
            keys.resize(case.len.min(keys.len() + 1 + case.random.below(longest)), key);
        }
        let (numbers, edits) = (case.items::<i32>(), case.edits());
        let indices = Vec::from_iter(0..case.len);
        let runs = || indices.chunk_by(|&a, &b| keys[a] == keys[b]);
        let (on_keys, mut unique) = (gpu.upload(&keys)?, case.copies(Edit::Set(0))?);

        let (values, mut sums) = (case.place(&numbers)?, case.output(case.len)?);
        let count = reduce_by_key(&gpu, &on_keys, values.view(), &mut unique, sums.view_mut(), Sum)?.get()?;
        case.check_equal(&unique.to_vec()?[..count], &Vec::from_iter(runs().map(|run| keys[run[0]])));
        let expected = runs().map(|run| run.iter().map(|&i| numbers[i]).fold(0, i32::wrapping_add));
        case.check(&sums.read()?[..count], &Vec::from_iter(expected));

        let mut merged = case.copies(Edit::Set(0))?;
        reduce_by_key(&gpu, &on_keys, &gpu.upload(&edits)?, &mut unique, &mut merged, merging())?;
        let mut expected = Vec::from_iter(runs().map(|run| run.iter().map(|&i| edits[i]).fold(Edit::Keep, merge)));
        expected.resize(case.len, Edit::Set(0));
        case.check_equal(&merged.to_vec()?, &expected);
    }

    let gpu = Device::best()?;
    let (keys, mut unique) = (gpu.upload(&[Edit::Keep; 2])?, gpu.upload(&[Edit::Keep; 2])?);
    let mut call =
        |values, room| reduce_by_key(&gpu, &keys, &gpu.zeros::<i32>(values)?, &mut unique, &mut gpu.zeros(room)?, Sum);
    assert_refused(call(3, 3), "cannot reduce by key: 2 keys have 3 values");
    assert_refused(call(2, 1), "cannot reduce by key: an output has room for 1 items, and all 2 may need it");
    Ok(())
}

#[test]
fn a_closure_or_flags_select_enums() -> Result<()> {
    for mut case in cases_from_one(5)? {
        let (gpu, items, limit) = (case.gpu.clone(), case.edits(), Edit::Add(case.random.bits() as u32));
        let (input, mut below, mut rest) =
            (gpu.upload(&items)?, case.copies(Edit::Set(0))?, case.copies(Edit::Set(0))?);
        let count = partition(&gpu, &input, &mut below, &mut rest, hipr::closure!(|edit| edit < limit))?.get()?;
        let expected: (Vec<Edit>, Vec<Edit>) = items.iter().partition(|&&edit| edit < limit);
        case.check_equal(&below.to_vec()?[..count], &expected.0);
        case.check_equal(&rest.to_vec()?[..case.len - count], &expected.1);

        let flags = gpu.upload(&Vec::from_iter((0..case.len).map(|i| i % 3 == 0)))?;
        let count = select(&gpu, &input, &mut below, &flags)?.get()?;
        case.check_equal(&below.to_vec()?[..count], &Vec::from_iter(items.into_iter().step_by(3)));
    }
    Ok(())
}

#[hipr::device]
fn amount(edit: Edit) -> i32 {
    match edit {
        Edit::Keep => 0,
        Edit::Add(amount) | Edit::Set(amount) => amount as i32 % 10_000,
    }
}

#[test]
fn a_closure_bins_enums() -> Result<()> {
    for mut case in cases_from_one(6)? {
        let items = case.edits();
        let input = case.gpu.upload(&items)?;
        // The second number of bins does not fit in shared memory. A negative amount is in no bin.
        for bins in [300, 9000] {
            let mut counts = case.output(bins)?;
            histogram(&case.gpu, &input, counts.view_mut(), hipr::closure!(|edit| amount(edit) as usize))?;
            let counted = items.iter().map(|&edit| amount(edit) as usize).filter(|&bin| bin < bins);
            case.check(&counts.read()?, &tally(bins, counted));
        }
    }
    Ok(())
}

#[test]
fn a_closure_orders_enums() -> Result<()> {
    let key = hipr::closure!(|edit: Edit| amount(edit) / 100);
    for mut case in cases_from_one(7)? {
        let items = case.edits();
        let mut order = Vec::from_iter(0..case.len);
        order.sort_by_key(|&i| -amount(items[i]) / 100);
        let expected = Vec::from_iter(order.iter().map(|&i| items[i]));
        let (mut buffer, k) = (case.gpu.upload(&items)?, case.len.div_ceil(9));
        let top = top_k_by_key(&case.gpu, &buffer, k, key, Order::Descending)?;
        case.check(&top.key.to_vec()?, &order[..k]);
        case.check_equal(&top.value.to_vec()?, &expected[..k]);
        sort_by_key(&case.gpu, &mut buffer, key, Order::Descending)?;
        case.check_equal(&buffer.to_vec()?, &expected);
    }
    Ok(())
}

#[hipr::device]
#[derive(Clone, Copy, DeviceCopy)]
struct Always(bool);

#[hipr::device]
impl hipr_algorithms::Predicate for Always {
    type Value = ();

    fn test(self, (): ()) -> bool {
        self.0
    }
}

#[test]
fn items_of_no_size_can_be_scanned_and_selected() -> Result<()> {
    let gpu = Device::best()?;
    let (input, mut output) = (gpu.upload(&[(); 5000])?, gpu.upload(&[(); 5000])?);
    inclusive_scan(&gpu, &input, &mut output, with_identity((), hipr::closure!(|_: (), _: ()| ())))?;
    for (answer, count) in [(true, 5000), (false, 0)] {
        assert_eq!(select(&gpu, &input, &mut output, Always(answer))?.get()?, count);
    }
    Ok(())
}

#[test]
fn a_run_of_nans_has_the_same_minimum_by_key_as_by_segment() -> Result<()> {
    let gpu = Device::best()?;
    let values = [f32::NAN, f32::NAN, 1.0, f32::NAN, f32::NAN, 2.0];
    let expected = [0..2, 2..4, 4..5, 5..6].map(|run| values[run].iter().copied().fold(f32::INFINITY, f32::min));
    let (keys, values) = (gpu.upload(&[0, 0, 1, 1, 2, 3].map(Edit::Add))?, gpu.upload(&values)?);
    let (mut unique, mut least) = (gpu.upload(&[Edit::Keep; 6])?, gpu.zeros(6)?);
    reduce_by_key(&gpu, &keys, &values, &mut unique, &mut least, Min)?;
    assert_eq!(least.to_vec()?[..4], expected);
    let mut least = gpu.zeros(4)?;
    reduce_segments(&gpu, &values, &gpu.upload(&[0, 2, 4, 5, 6])?, &mut least, Min)?;
    assert_eq!(least.to_vec()?, expected);
    Ok(())
}
