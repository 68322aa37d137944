//! Tests the check with which the barrier benchmarks verify their results. It runs on whichever device `HIPR_DEVICE`
//! names.

#[path = "../benches/gpu/barrier.rs"]
mod barrier;

use hipr::prelude::*;

#[test]
fn the_check_passes_with_a_barrier_and_fails_without() -> hipr::Result<()> {
    const BLOCKS: usize = 2;
    let gpu = Device::best()?;
    if !gpu.properties().cooperative {
        hipr_suite::skip(format!("{gpu} has no cooperative launches"));
        return Ok(());
    }
    let check = |rounds| {
        let checked = barrier::check(&gpu, BLOCKS, |numbers, delay| {
            Ok(barrier::barriers(numbers, rounds, delay).blocks(BLOCKS).launch(&gpu)?)
        });
        checked.map_err(|error| error.to_string())
    };
    assert_eq!(check(1), Ok(()));
    // Without a barrier the check can pass by luck, so it gets 20 tries. On the CPU device, the operating system may
    // hold up the early block for longer than the late one.
    let error = (0..20).find_map(|_| check(0).err()).expect("the check passes with no barrier");
    assert!(error.contains("did not wait") || error.contains("race"), "{error}");
    Ok(())
}
