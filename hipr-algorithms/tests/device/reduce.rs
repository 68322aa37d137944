use hipr::prelude::*;
use hipr::{Error, Result};
use hipr_algorithms::{KeyValue, Max, Min, Sum, arg_max, arg_min, max, min, reduce, reduce_segments, sum};

use crate::cases::{Case, assert_refused, cases, for_each_operator};

#[test]
fn every_operator_agrees_with_fold() -> Result<()> {
    macro_rules! check {
        ($type:ty, $operator:ident, $identity:expr, $combine:expr, $tame:expr) => {
            for mut case in cases(line!().into(), stringify!($type) == "i32")? {
                let items: Vec<$type> = case.items().into_iter().map($tame).collect();
                let input = case.place(&items)?;
                let total = reduce(&case.gpu, input.view(), $operator)?.get()?;
                case.check(&[total], &[items.into_iter().fold($identity, $combine)]);
            }
        };
    }
    for_each_operator!(check);
    Ok(())
}

#[test]
fn the_shorthands_run_on_any_stream() -> Result<()> {
    let gpu = Device::best()?;
    let numbers = gpu.upload(&[4, -7, 9])?;
    let stream = gpu.stream()?;
    let totals = [sum(&stream, &numbers)?, min(&stream, &numbers)?, max(&stream, &numbers)?];
    assert_eq!(totals.map(|total| total.get().unwrap()), [6, -7, 9]);
    Ok(())
}

#[test]
fn a_float_sum_is_accurate_and_the_same_each_time() -> Result<()> {
    let mut case = Case::new(&Device::best()?, 1, 100_003);
    let items = case.random.floats(case.len);
    let input = case.gpu.upload(&items)?;
    let totals = (0..4).map(|_| sum(&case.gpu, &input)?.get()).collect::<Result<Vec<_>>>()?;
    case.check(&totals, &[totals[0]; 4]);
    assert!((f64::from(totals[0]) - items.into_iter().map(f64::from).sum::<f64>()).abs() < 1e-3);
    Ok(())
}

#[test]
fn the_first_extreme_is_found() -> Result<()> {
    macro_rules! check {
        ($($type:ty),*) => {$(
            for mut case in cases(2, false)?.skip(1) {
                let items = case.items::<$type>();
                let input = case.place(&items)?;
                let first = |beats: fn(&$type, &$type) -> bool| {
                    let numbers = (0..items.len()).filter(|&i| items[i].partial_cmp(&items[i]).is_some());
                    numbers.reduce(|best, i| if beats(&items[i], &items[best]) { i } else { best }).unwrap_or(0)
                };
                let found = [arg_min(&case.gpu, input.view())?.get()?, arg_max(&case.gpu, input.view())?.get()?];
                let expected = [first(PartialOrd::lt), first(PartialOrd::gt)];
                case.check(&found.map(|found| found.key), &expected);
                case.check(&found.map(|found| found.value), &expected.map(|i| items[i]));
            }
        )*};
    }
    check!(u32, i32, f32, u64, i64, f64);
    Ok(())
}

#[test]
fn an_extreme_can_be_the_worst_number_there_is() -> Result<()> {
    let gpu = Device::best()?;
    assert_eq!(arg_min(&gpu, &gpu.filled(20_000, u32::MAX)?)?.get()?, KeyValue { key: 0, value: u32::MAX });
    let floats = gpu.upload(&[f32::NAN, -f32::NAN, f32::INFINITY, f32::INFINITY])?;
    assert_eq!(arg_min(&gpu, &floats)?.get()?, KeyValue { key: 2, value: f32::INFINITY });
    assert_eq!(arg_max(&gpu, &floats)?.get()?, KeyValue { key: 2, value: f32::INFINITY });
    assert_refused(arg_max(&gpu, floats.slice(..0)?), "cannot find the index of an extreme: the input is empty");
    Ok(())
}

#[test]
fn segments_may_be_short_long_or_empty() -> Result<()> {
    for count in [0, 3, 150] {
        for mut case in cases(3, false)? {
            let items = case.items::<i64>();
            let mut offsets: Vec<_> = (0..=count).map(|_| case.random.below(case.len + 1)).collect();
            offsets.sort_unstable();
            let (input, mut output) = (case.place(&items)?, case.output(count)?);
            reduce_segments(&case.gpu, input.view(), &case.gpu.upload(&offsets)?, output.view_mut(), Max)?;
            let greatest = |ends: &[usize]| items[ends[0]..ends[1]].iter().copied().max().unwrap_or(i64::MIN);
            case.check(&output.read()?, &offsets.windows(2).map(greatest).collect::<Vec<_>>());
        }
    }
    Ok(())
}

#[test]
fn bad_offsets_are_errors() -> Result<()> {
    let gpu = Device::best()?;
    let stream = gpu.stream()?;
    let items = gpu.upload(&[1, 2, 3])?;
    let mut sums = gpu.zeros(2)?;
    let refused = reduce_segments(&stream, &items, &gpu.upload(&[0, 3])?, &mut sums, Sum);
    assert_refused(refused, "cannot reduce segments: 2 outputs need 3 offsets, and there are 2");
    reduce_segments(&stream, &items, &gpu.upload(&[0, 2, 4])?, &mut sums, Sum)?;
    assert!(matches!(stream.synchronize(), Err(Error::KernelPanic { .. })));

    // The failed launch poisoned `sums`. The next buffer of its size reuses that memory, and must still work.
    drop(sums);
    assert_eq!(sum(&stream, &items)?.get()?, 6);
    Ok(())
}

#[test]
fn short_integers_are_reduced() -> Result<()> {
    for mut case in cases(9, false)? {
        // No item is at either end of its type, where a wrong identity would be right.
        let signed = Vec::from_iter(case.items::<i8>().into_iter().map(|item| item / 2));
        let unsigned = Vec::from_iter(signed.iter().map(|&item| item.cast_unsigned() ^ 0x80));
        let (gpu, on_signed, on_unsigned) = (case.gpu.clone(), case.place(&signed)?, case.place(&unsigned)?);
        let got = [min(&gpu, on_signed.view())?.get()?, max(&gpu, on_signed.view())?.get()?];
        case.check(
            &got,
            &[signed.iter().copied().fold(i8::MAX, i8::min), signed.iter().copied().fold(i8::MIN, i8::max)],
        );
        let got = [min(&gpu, on_unsigned.view())?.get()?, max(&gpu, on_unsigned.view())?.get()?];
        case.check(&got, &[unsigned.iter().copied().fold(u8::MAX, u8::min), unsigned.iter().copied().fold(0, u8::max)]);

        let items = case.items::<i16>();
        let input = case.place(&items)?;
        case.check(&[sum(&gpu, input.view())?.get()?], &[items.into_iter().fold(0, i16::wrapping_add)]);
    }
    Ok(())
}
