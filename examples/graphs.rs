//! Many small launches, recorded once and then replayed with one call each time.

use hipr::prelude::*;

/// Computes the row of Pascal's triangle that follows `row`.
#[kernel]
fn next_row(row: &[u64], next: Disjoint<u64>) {
    for (i, next) in next {
        *next = row[i] + i.checked_sub(1).map_or(0, |left| row[left]);
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut row = gpu.zeros::<u64>(61)?;
    let mut spare = gpu.zeros::<u64>(61)?;
    row.slice_mut(..1)?.copy_from(&[1])?;

    // Recording captures these ten launches in a graph, and does not run them.
    let mut ten_rows = gpu.record(|stream| {
        for _ in 0..5 {
            next_row(&row, &mut spare).launch(stream)?;
            next_row(&spare, &mut row).launch(stream)?;
        }
        Ok(())
    })?;

    // The graph borrows its buffers only during a replay, so other code can use them in between.
    for _ in 0..6 {
        ten_rows.replay(&gpu, (&mut row, &mut spare))?;
    }
    let row = row.to_vec()?;
    assert_eq!(row[1], 60);
    assert_eq!(row[2], 60 * 59 / 2);
    assert_eq!(row.iter().sum::<u64>(), 1 << 60);
    Ok(())
}
