//! Many small launches, recorded once and then replayed with one call each time.

use hipr::prelude::*;

/// The next row of Pascal's triangle.
#[kernel]
fn next_row(row: &[u64], next: Disjoint<u64>) {
    for (i, next) in next {
        *next = row[i] + i.checked_sub(1).map_or(0, |left| row[left]);
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (mut row, mut spare) = (gpu.zeros::<u64>(61)?, gpu.zeros::<u64>(61)?);
    row.slice_mut(..1)?.copy_from(&[1])?;

    // Nothing runs yet.
    let mut ten_rows = gpu.record(|stream| {
        for _ in 0..5 {
            next_row(&row, &mut spare).launch(stream)?;
            next_row(&spare, &mut row).launch(stream)?;
        }
        Ok(())
    })?;

    // Each replay borrows the graph's buffers again, so they are free for other uses in between.
    for _ in 0..6 {
        ten_rows.replay(&gpu, (&mut row, &mut spare))?;
    }
    let row = row.to_vec()?;
    assert_eq!((row[1], row[2], row.iter().sum()), (60, 60 * 59 / 2, 1u64 << 60));
    Ok(())
}
