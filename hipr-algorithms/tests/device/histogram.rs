use dashu_float::FBig;
use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{Bytes, histogram};

use crate::cases::{Case, assert_refused, cases};

/// A histogram on the host: counts how often each of `bins` bins occurs in `found`.
pub fn tally(bins: usize, found: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut counts = vec![0; bins];
    found.for_each(|bin| counts[bin] += 1);
    counts
}

#[test]
fn bytes_are_counted() -> Result<()> {
    for mut case in cases(1, true)?.chain([Case::new(&Device::best()?, 1, 100_001)]) {
        for items in [case.items::<u8>(), vec![255; case.len]] {
            let (input, mut counts) = (case.place(&items)?, case.output(256)?);
            histogram(&case.gpu, input.view(), counts.view_mut(), Bytes)?;
            case.check(&counts.read()?, &tally(256, items.into_iter().map(usize::from)));
        }
    }
    Ok(())
}

#[test]
fn integers_fall_in_exactly_their_bins() -> Result<()> {
    macro_rules! check {
        ($($type:ty: $low:expr, $high:expr, $bins:expr;)*) => {$(
            for mut case in cases(2, false)? {
                let low = i128::from($low);
                let len = i128::from($high) - i128::from($low) + 1;
                let bins = $bins;
                // Every other sample is moved onto a bin's edge, or next to one.
                let mut items = case.items::<$type>();
                for item in items.iter_mut().step_by(2) {
                    let edge = case.random.below(bins + 1) as i128 * len / bins as i128;
                    *item = (low + edge + case.random.below(3) as i128 - 1) as $type;
                }
                let (input, mut counts) = (case.place(&items)?, case.output(bins)?);
                histogram(&case.gpu, input.view(), counts.view_mut(), $low..=$high)?;
                let offsets = items.into_iter().map(|item| i128::from(item) - low).filter(|offset| (0..len).contains(offset));
                case.check(&counts.read()?, &tally(bins, offsets.map(|offset| (offset * bins as i128 / len) as usize)));
            }
        )*};
    }
    check! {
        u8: 3u8, 200u8, 1000;
        i8: -128i8, 127i8, 7;
        u16: 0u16, u16::MAX, 8192;
        i16: -9i16, -9i16, 1;
        u32: 0u32, u32::MAX, 10_007;
        i32: -2_000_000_011, 1_999_999_999, 257;
    }
    Ok(())
}

#[test]
fn a_float_on_an_edge_belongs_to_the_upper_bin() -> Result<()> {
    let gpu = Device::best()?;
    let (samples, mut counts) = (Vec::from_iter((0..98u8).map(f32::from)), gpu.zeros(2)?);
    histogram(&gpu, &gpu.upload(&samples)?, &mut counts, 0.0..98.0)?;
    assert_eq!(counts.to_vec()?, [49, 49]);
    Ok(())
}

/// Returns the last bin whose lower edge is not above `sample`, using arbitrary-precision arithmetic.
fn exact_bin(sample: f64, start: f64, end: f64, bins: usize) -> usize {
    let exact = |value: f64| -> FBig { FBig::try_from(value).unwrap().with_precision(0).value() };
    let scaled = (exact(sample) - exact(start)) * exact(bins as f64);
    let width = exact(end) - exact(start);
    let (mut low, mut high) = (0, bins);
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if exact(middle as f64) * &width <= scaled { &mut low } else { &mut high }) = middle;
    }
    low
}

#[test]
fn floats_fall_in_exactly_their_bins() -> Result<()> {
    let mut case = Case::new(&Device::best()?, 4, 0);
    macro_rules! check {
        ($type:ident: $($ranges:expr),*) => {{
            let tiny = $type::from_bits(1);
            let mut ranges: Vec<($type, $type, usize)> = vec![
                (0.0, 1.0, 10),
                (0.0, 49.0, 49),
                (-0.3, 0.7, 1000),
                (-7.0, 7.0, 98),
                (tiny, 3.0, 3),
                (-tiny, 3.0, 3),
                (-3.0, tiny, 3),
                (1.0, 1.0 + 5.0 * $type::EPSILON, 13),
                ($type::MIN / 2.0, $type::MAX / 2.0, 6),
                (-1e30, 1e-30, 100_003),
                $($ranges),*
            ];
            for _ in 0..10 {
                let mut number = || (case.random.bits() as i64 >> case.random.below(60)) as $type / 1e9;
                let ends = [number(), number()];
                ranges.push((ends[0].min(ends[1]), ends[0].max(ends[1]), 1 + case.random.below(9000)));
            }
            for (start, end, bins) in ranges {
                // The samples are the floats at and next to the range's ends, 0, and some of the bins' edges.
                let edge = |k: usize| f64::from(start) + (f64::from(end) - f64::from(start)) / bins as f64 * k as f64;
                let edges = (0..40).map(|_| edge(case.random.below(bins)) as $type).chain([start, end, 0.0]);
                let samples: Vec<_> = edges.flat_map(|x| [x.next_down(), x, x.next_up()]).collect();
                let (input, mut counts) = (case.place(&samples)?, case.output(bins)?);
                let expected = |has_end: bool| {
                    let counted = samples.iter().filter(|&&x| start <= x && (x < end || has_end && x == end));
                    tally(bins, counted.map(|&x| exact_bin(x.into(), start.into(), end.into(), bins)))
                };
                histogram(&case.gpu, input.view(), counts.view_mut(), start..end)?;
                assert!(counts.read()? == expected(false), "{bins} bins of {:?}", start..end);
                histogram(&case.gpu, input.view(), counts.view_mut(), start..=end)?;
                assert!(counts.read()? == expected(true), "{bins} bins of {:?}", start..=end);
            }
        }};
    }
    check!(f32: (0.0, 98.0 * f32::from_bits(1), 14));
    check!(f64: (-f64::MIN_POSITIVE, 97.0 * f64::MIN_POSITIVE, 14), (0.0, f64::MAX, 7));
    Ok(())
}

#[test]
fn a_range_leaves_out_its_end_unless_it_is_inclusive() -> Result<()> {
    let gpu = Device::best()?;
    let floats = [-1.0, -1.0f32.next_up(), -1.5, -0.25, 0.0, 1.0f32.next_down(), 1.0, f32::NAN, f32::INFINITY];
    let mut counts = gpu.zeros(4)?;
    histogram(&gpu, &gpu.upload(&floats)?, &mut counts, -1.0..1.0)?;
    assert_eq!(counts.to_vec()?, [1, 1, 1, 1]);
    histogram(&gpu, &gpu.upload(&floats.map(f64::from))?, &mut counts, -1.0..=1.0)?;
    assert_eq!(counts.to_vec()?, [1, 1, 1, 2]);
    histogram(&gpu, &gpu.upload(&[-1, 0, 7, 8])?, &mut counts, 0..8)?;
    assert_eq!(counts.to_vec()?, [1, 0, 0, 1]);
    Ok(())
}

#[test]
fn bad_bins_are_errors() -> Result<()> {
    let gpu = Device::best()?;
    let bytes = gpu.zeros::<u8>(3)?;
    let floats = gpu.zeros::<f32>(3)?;
    let mut counts = gpu.zeros(4)?;
    let check = |result, reason| assert_refused(result, &format!("cannot make a histogram: {reason}"));
    check(histogram(&gpu, &bytes, &mut counts, Bytes), "there are 256 bins and 4 counts");
    check(histogram(&gpu, &bytes, &mut counts, 0..0), "the range from 0 to 0 is empty");
    check(
        histogram(&gpu, &floats, &mut counts, 0.0..f32::INFINITY),
        "the range from 0 to inf cannot be cut into 4 bins",
    );
    Ok(())
}
