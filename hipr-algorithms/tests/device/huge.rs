//! Tests inputs of more than 2^32 items. Each expected result has a closed form, which a kernel checks on the device.

use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{Bytes, KeyValue, Order, Sum, arg_max, histogram, inclusive_scan, partition, select, sort, sum};
use hipr_suite::is_hardware;

/// A multiple of 251, the period of the test data, but not of any tile's length.
const LEN: usize = 251 * 17_200_001;

#[hipr::module]
mod series {
    use hipr::prelude::*;

    /// The item at `i` is `first + i / hold % period`.
    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Steps {
        pub first: usize,
        pub hold: usize,
        pub period: usize,
    }

    impl Steps {
        fn at(self, i: usize) -> u32 {
            (self.first + i / self.hold % self.period) as u32
        }
    }

    #[kernel]
    pub fn write(steps: Steps, items: Disjoint<u32>) {
        for (i, item) in items {
            *item = steps.at(i);
        }
    }

    #[kernel]
    pub fn check(steps: Steps, items: &[u32]) {
        for i in grid_stride(items.len()) {
            assert!(items[i] == steps.at(i), "an item is wrong");
        }
    }
}

#[test]
fn every_algorithm_passes_four_billion_items() -> Result<()> {
    let gpu = Device::best()?;
    if !is_hardware(&gpu) || gpu.properties().memory < 60 << 30 {
        hipr_suite::skip("this needs a real GPU with 60 GiB");
        return Ok(());
    }
    let steps = |first, hold, period| series::Steps { first, hold, period };
    let check =
        |steps, items: View<u32>| series::check(steps, items).blocks(1 << 16).launch(&gpu).and(gpu.synchronize());
    let (mut input, mut output) = (gpu.filled(LEN, 1u32)?, gpu.scratch::<u32>(LEN)?);

    assert_eq!(sum(&gpu, &input)?.get()?, LEN as u32);
    inclusive_scan(&gpu, &input, &mut output, Sum)?;
    check(steps(1, 1, usize::MAX), output.view())?;
    let mut counts = gpu.zeros(256)?;
    histogram(&gpu, input.view().cast::<u8>()?, &mut counts, Bytes)?;
    assert_eq!(counts.slice(..3)?.to_vec()?, [3 * LEN, LEN, 0]);
    gpu.fill(input.slice_mut(LEN - 9..)?, 2)?;
    assert_eq!(arg_max(&gpu, &input)?.get()?, KeyValue { key: LEN - 9, value: 2 });

    series::write(steps(0, 1, 251), &mut input).blocks(1 << 16).launch(&gpu)?;
    let count = select(&gpu, &input, &mut output, 1..)?.get()?;
    assert!(count == LEN / 251 * 250 && count > 1 << 32);
    check(steps(1, 1, 250), output.slice(..count)?)?;
    let mut zeros = gpu.scratch(LEN)?;
    assert_eq!(partition(&gpu, &input, &mut zeros, &mut output, ..1)?.get()?, LEN / 251);
    check(steps(1, 1, 250), output.slice(..count)?)?;

    drop((output, zeros));
    sort(&gpu, &mut input, Order::Ascending)?;
    check(steps(0, LEN / 251, 251), input.view())
}
