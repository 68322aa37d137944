//! Tests of the workaround for indices that wrap in a narrow type before they are widened.

use hipr::prelude::*;

#[hipr::module]
mod lookups {
    use hipr::prelude::*;

    /// Reads three elements of a table at `i8` offsets from its middle. The sums that make the offsets may wrap.
    pub fn around(table: &[u32; 256], first: i8) -> [u32; 3] {
        [0, 100, 120].map(|step| table[(128 + isize::from(first.wrapping_add(step))) as usize])
    }

    #[kernel(block = 64)]
    pub fn around_each(table: &[u32], offsets: &[i8], out: Disjoint<[u32; 3]>) {
        let table = table.first_chunk().unwrap();
        for (i, out) in out {
            *out = around(table, offsets[i]);
        }
    }
}

/// Tests the `narrow_index` workaround.
#[test]
fn signed_offsets_wrap_one_by_one() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let table: [u32; 256] = std::array::from_fn(|i| i as u32 + 1);
    let offsets: Vec<_> = (i8::MIN..=i8::MAX).collect();
    let mut out = gpu.zeros(offsets.len())?;
    lookups::around_each(&gpu.upload(&table)?, &gpu.upload(&offsets)?, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, offsets.iter().map(|&first| lookups::around(&table, first)).collect::<Vec<_>>());
    Ok(())
}
