//! Awaiting results, so that one host thread keeps several streams busy. This example uses tokio, but any executor
//! works.

use hipr::prelude::*;

/// Counts the steps that each number from `first` on takes to reach 1, under Collatz's rule.
#[kernel]
fn collatz(first: u64, steps: Disjoint<u32>) {
    for (i, steps) in steps {
        let mut number = first + i as u64;
        while number > 1 {
            number = if number.is_multiple_of(2) { number / 2 } else { 3 * number + 1 };
            *steps += 1;
        }
    }
}

/// Among the thousand numbers from `first` on, finds the one that takes the most steps. Returns the steps and the
/// number.
async fn slowest(stream: Stream, first: u64) -> hipr::Result<(u32, u64)> {
    let mut steps = stream.zeros(1000)?;
    collatz(first, &mut steps).launch(&stream)?;
    // Other tasks run while this one waits.
    let steps = stream.download(&steps)?.await?;
    Ok(steps.into_iter().zip(first..).max().unwrap_or_default())
}

fn main() -> anyhow::Result<()> {
    let gpu = Device::best()?;
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        let mut tasks = tokio::task::JoinSet::new();
        for first in (0..10_000).step_by(1000) {
            tasks.spawn(slowest(gpu.stream()?, first));
        }
        let mut record = (0, 0);
        while let Some(result) = tasks.join_next().await {
            record = record.max(result??);
        }
        assert_eq!(record, (261, 6171));
        Ok(())
    })
}
