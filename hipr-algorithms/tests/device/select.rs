use std::ops::{Bound, RangeBounds};

use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{partition, partition_flagged, run_length_encode, select, select_flagged};

use crate::cases::{Case, assert_refused, cases};

#[test]
fn ranges_select_and_partition_as_std_does() -> Result<()> {
    macro_rules! check {
        ($($type:ty: $range:expr),*) => {$(
            for mut case in cases(1, stringify!($type) == "u32")? {
                let items = case.items::<$type>();
                let (kept, others): (Vec<$type>, Vec<$type>) = items.iter().partition(|item| $range.contains(*item));
                let input = case.place(&items)?;
                let mut selected = case.output(case.len)?;
                let mut rejected = case.output(case.len)?;
                let noise = selected.read()?;
                let count = select(&case.gpu, input.view(), selected.view_mut(), $range)?.get()?;
                case.check(&selected.read()?, &[&kept, &noise[count..]].concat());

                let mut selected = case.output(case.len)?;
                let count = partition(&case.gpu, input.view(), selected.view_mut(), rejected.view_mut(), $range)?.get()?;
                case.check(&selected.read()?[..count], &kept);
                case.check(&rejected.read()?[..case.len - count], &others);
            }
        )*};
    }
    check!(u32: ..1u32 << 31, i32: -1 << 25..=1i32 << 26, f32: -1.0f32.., u64: 0u64.., i64: 5i64..5, f64: ..=1e-9f64);
    Ok(())
}

#[test]
fn a_range_of_floats_means_what_contains_does() -> Result<()> {
    let case = Case::new(&Device::best()?, 0, 0);
    let items = [f32::NAN, -f32::NAN, f32::NEG_INFINITY, -1e-45, -0.0, 0.0, 1e-45, f32::INFINITY];
    let (input, mut selected) = (case.gpu.upload(&items)?, case.gpu.zeros(items.len())?);
    let bounds =
        [f32::NAN, -0.0, 0.0, f32::INFINITY].into_iter().flat_map(|x| [Bound::Included(x), Bound::Excluded(x)]);
    for range in bounds.flat_map(|bound| [(bound, Bound::Unbounded), (Bound::Unbounded, bound)]) {
        let count = select(&case.gpu, &input, &mut selected, range)?.get()?;
        let expected: Vec<_> = items.into_iter().filter(|item| range.contains(item)).collect();
        case.check(&selected.slice(..count)?.to_vec()?, &expected);
    }
    Ok(())
}

fn flags_select<T: Pod + DeviceCopy + std::fmt::Debug>() -> Result<()> {
    for mut case in cases(2, false)? {
        let items: Vec<T> = case.items();
        let flags: Vec<_> = (0..case.len).map(|_| case.random.below(3) == 0).collect();
        let those = |wanted| (0..items.len()).filter(|&i| flags[i] == wanted).map(|i| items[i]).collect::<Vec<_>>();
        let input = case.place(&items)?;
        let flags = case.gpu.upload(&flags)?;
        let (mut selected, mut rejected) = (case.output(case.len)?, case.output(case.len)?);
        let count = select_flagged(&case.gpu, input.view(), rejected.view_mut(), &flags)?.get()?;
        case.check(&rejected.read()?[..count], &those(true));
        let count =
            partition_flagged(&case.gpu, input.view(), selected.view_mut(), rejected.view_mut(), &flags)?.get()?;
        case.check(&selected.read()?[..count], &those(true));
        case.check(&rejected.read()?[..case.len - count], &those(false));
    }
    Ok(())
}

#[test]
fn flags_select_items_of_any_type() -> Result<()> {
    flags_select::<[u8; 4]>().and(flags_select::<f64>())
}

fn runs_are_encoded<T: Pod + DeviceCopy + PartialEq + std::fmt::Debug>(longest: usize) -> Result<()> {
    for mut case in cases(3, false)? {
        let pool = [T::zeroed(), case.random.values(1)[0], case.random.values(1)[0]];
        let mut items = Vec::new();
        while items.len() < case.len {
            items.resize(case.len.min(items.len() + 1 + case.random.below(longest)), pool[case.random.below(3)]);
        }
        let (input, mut values, mut lengths) = (case.place(&items)?, case.output(case.len)?, case.output(case.len)?);
        let count = run_length_encode(&case.gpu, input.view(), values.view_mut(), lengths.view_mut())?.get()?;
        let expected: (Vec<_>, Vec<_>) = items.chunk_by(T::eq).map(|run| (run[0], run.len())).unzip();
        case.check(&values.read()?[..count], &expected.0);
        case.check(&lengths.read()?[..count], &expected.1);
    }
    Ok(())
}

#[test]
fn runs_agree_with_chunk_by() -> Result<()> {
    runs_are_encoded::<i32>(2).and(runs_are_encoded::<u32>(10_000)).and(runs_are_encoded::<u64>(50))
}

#[test]
fn outputs_must_have_room_for_everything() -> Result<()> {
    let gpu = Device::best()?;
    let items = gpu.zeros::<u32>(3)?;
    let mut room = gpu.zeros(3)?;
    let mut short = gpu.zeros(2)?;
    let reason = "an output has room for 2 items, and all 3 may need it";
    assert_refused(select(&gpu, &items, &mut short, 1..), &format!("cannot select: {reason}"));
    assert_refused(partition(&gpu, &items, &mut room, &mut short, 1..), &format!("cannot partition: {reason}"));
    assert_refused(
        run_length_encode(&gpu, &items, &mut room, &mut gpu.zeros(2)?),
        &format!("cannot encode runs: {reason}"),
    );
    assert_refused(select_flagged(&gpu, &items, &mut room, &gpu.zeros(2)?), "cannot select: 3 items have 2 flags");
    Ok(())
}
