//! Tests item types, operators, predicates and binnings that are defined outside `hipr-algorithms`.

use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{Binning, Operator, Predicate};
use hipr_algorithms::{exclusive_scan, histogram, inclusive_scan, partition, reduce, reduce_segments};

use crate::cases::{Case, cases, running};
use crate::histogram::tally;
use mine::{Map, Rgb, Then};

#[hipr::module]
mod mine {
    use hipr::prelude::*;
    use hipr_algorithms::{Binning, Operator, Predicate, kernels};

    /// The affine map `x * a + b`, as `[a, b, number of maps composed]`. Its 24 bytes do not fit a vector access.
    pub type Map = [u64; 3];

    /// Composes maps. It is not commutative, and does not set `EXACT`.
    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Then;

    impl Operator for Then {
        type Value = Map;

        fn identity(self) -> Map {
            [1, 0, 0]
        }

        fn combine(self, [a, b, m]: Map, [c, d, n]: Map) -> Map {
            [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d), m.wrapping_add(n)]
        }
    }

    /// Keeps the last item that is not `gap`. It is not commutative, and eight of its items fit in a vector access.
    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Latest {
        pub gap: u16,
    }

    impl Operator for Latest {
        type Value = u16;
        const EXACT: bool = true;

        fn identity(self) -> u16 {
            self.gap
        }

        fn combine(self, left: u16, right: u16) -> u16 {
            if right == self.gap { left } else { right }
        }
    }

    pub type Rgb = [u8; 3];

    /// Bins and selects colours by the sum of their channels.
    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Brightness;

    impl Binning for Brightness {
        type Sample = Rgb;

        fn bins(self) -> u32 {
            600
        }

        fn bin(self, colour: Rgb) -> u32 {
            colour.into_iter().map(u32::from).sum()
        }
    }

    impl Predicate for Brightness {
        type Value = Rgb;

        fn test(self, colour: Rgb) -> bool {
            self.bin(colour) > 400
        }
    }

    // A program may list an instance. The others are found at their calls.
    hipr::instantiate!(kernels::reduce<Then>, kernels::scan<Then>, kernels::select<Brightness>);
}

/// Returns random maps with odd factors. Their product never wraps to zero, so every map affects the result.
fn maps(case: &mut Case) -> Vec<Map> {
    case.items::<Map>().into_iter().map(|[a, b, _]| [a | 1, b, 1]).collect()
}

#[test]
fn items_are_combined_in_order() -> Result<()> {
    // The last case has more tiles than one window of the look-back covers, with waves of 32 lanes.
    for mut case in cases(1, false)?.chain([Case::new(&Device::best()?, 1, 90_000)]) {
        let items = maps(&mut case);
        let (input, mut output) = (case.place(&items)?, case.output(case.len)?);
        let expected = [vec![Then.identity()], running(&items, Then.identity(), |a, b| Then.combine(a, b))].concat();
        case.check(&[reduce(&case.gpu, input.view(), Then)?.get()?], &expected[case.len..]);
        exclusive_scan(&case.gpu, input.view(), output.view_mut(), Then.identity(), Then)?;
        case.check(&output.read()?, &expected[..case.len]);
    }
    Ok(())
}

#[test]
fn an_operator_can_hold_values() -> Result<()> {
    let latest = mine::Latest { gap: 7 };
    for mut case in cases(2, false)? {
        let mut items = vec![latest.gap; case.len];
        for _ in 0..case.len.min(40) {
            items[case.random.below(case.len)] = case.random.bits() as u16;
        }
        let (input, mut output) = (case.place(&items)?, case.output(case.len)?);
        let last = |items: &[u16]| items.iter().copied().rfind(|&item| item != latest.gap).unwrap_or(latest.gap);
        inclusive_scan(&case.gpu, input.view(), output.view_mut(), latest)?;
        case.check(&output.read()?, &running(&items, latest.gap, |a, b| last(&[a, b])));

        let offsets: Vec<_> = (0..=9).map(|i| i * case.len / 9).collect();
        let mut totals = case.output(9)?;
        reduce_segments(&case.gpu, input.view(), &case.gpu.upload(&offsets)?, totals.view_mut(), latest)?;
        case.check(&totals.read()?, &offsets.windows(2).map(|ends| last(&items[ends[0]..ends[1]])).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn pixels_are_partitioned_and_counted() -> Result<()> {
    for mut case in cases(3, false)? {
        let items = case.items::<Rgb>();
        let input = case.place(&items)?;
        let mut bright = case.output(case.len)?;
        let mut dark = case.output(case.len)?;
        let count = partition(&case.gpu, input.view(), bright.view_mut(), dark.view_mut(), mine::Brightness)?.get()?;
        let expected: (Vec<Rgb>, Vec<Rgb>) = items.iter().partition(|&&colour| mine::Brightness.test(colour));
        case.check(&bright.read()?[..count], &expected.0);
        case.check(&dark.read()?[..case.len - count], &expected.1);

        let mut counts = case.output(600)?;
        histogram(&case.gpu, input.view(), counts.view_mut(), mine::Brightness)?;
        let bins = items.into_iter().map(|colour| mine::Brightness.bin(colour) as usize).filter(|&bin| bin < 600);
        case.check(&counts.read()?, &tally(600, bins));
    }
    Ok(())
}
