//! Tests that a kernel which writes nothing, and only checks its input, reports an error if that input is poisoned.

use hipr::prelude::*;
use hipr::{Error, Result};

#[kernel]
fn spoil(out: Disjoint<u32>) {
    assert!(out.is_empty(), "spoilt");
}

#[kernel]
fn check(x: &[u32]) {
    grid_stride(x.len()).for_each(|i| assert!(x[i] < 5));
}

#[kernel]
fn check_together(grid: Grid, x: &[u32]) {
    assert!(grid.all(grid_stride(x.len()).all(|i| x[i] < 5)));
}

#[test]
fn a_check_of_poison_fails_in_a_cooperative_launch_and_in_a_graph() -> Result<()> {
    let gpu = Device::best()?;
    let (mut data, mut other) = (gpu.zeros::<u32>(4)?, gpu.zeros::<u32>(4)?);
    let mut graph = gpu.record(|stream| {
        check(&data).blocks(1).launch(stream)?;
        stream.fill(&mut other, 1)
    })?;
    for is_poisoned in [false, true] {
        check_together(&data).blocks(1).launch(&gpu)?;
        let cooperative = gpu.synchronize();
        graph.replay(&gpu, (&data, &mut other))?;
        for outcome in [cooperative, gpu.synchronize()] {
            assert!(
                if is_poisoned { matches!(outcome, Err(Error::Poisoned { .. })) } else { outcome.is_ok() },
                "{outcome:?}"
            );
        }
        gpu.fill(&mut data, 0)?;
        spoil(&mut data).launch(&gpu)?;
        assert!(matches!(gpu.synchronize(), Err(Error::KernelPanic { .. })));
    }
    Ok(())
}
