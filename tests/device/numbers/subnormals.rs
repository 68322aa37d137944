//! Tests that atomic additions and dot products keep subnormal numbers, although some GPUs' instructions for them flush
//! subnormals to zero.

use hipr::prelude::*;

#[kernel(block = 64)]
fn add(addends: &[f32], sums: Cells<f32>, olds: Disjoint<f32>) {
    for (i, old) in olds {
        *old = sums.fetch_add(i, addends[i]);
    }
}

#[kernel(block = 64)]
fn add_all(addend: f32, sum: Cells<f32>) {
    sum.fetch_add(0, addend);
}

#[kernel]
fn dot(pairs: &[Vector2<f16>], out: Disjoint<f32>) {
    out.into_iter().for_each(|(_, out)| *out = pairs[0].dot_add(pairs[1], *out));
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn sums_near_zero_are_exact() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let least = f32::MIN_POSITIVE;
    let edge = 2f32.powi(-100);
    let sizes = [
        0.0,
        f32::from_bits(1),
        least.next_down(),
        least,
        least.next_up(),
        2f32.powi(-103),
        edge.next_down(),
        edge,
        1.0,
    ];
    let values: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let (starts, addends): (Vec<_>, Vec<_>) = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip();
    let mut sums = gpu.upload(&starts)?;
    let mut olds = gpu.zeros(starts.len())?;
    add(&gpu.upload(&addends)?, &mut sums, &mut olds).launch(&gpu)?;
    let expected: Vec<_> = starts.iter().zip(&addends).map(|(start, addend)| start + addend).collect();
    assert_eq!((bits(&sums.to_vec()?), bits(&olds.to_vec()?)), (bits(&expected), bits(&starts)));
    Ok(())
}

#[test]
fn subnormals_from_many_threads_all_count() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut sum = gpu.zeros(1)?;
    add_all(f32::from_bits(3), &mut sum).blocks(4).launch(&gpu)?;
    assert_eq!(bits(&sum.to_vec()?), [3 * 256]);
    Ok(())
}

#[test]
fn a_dot_product_keeps_subnormal_elements() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let [least, large] = [f16::MIN_POSITIVE_SUBNORMAL, f16::from_f32(1024.0)];
    let mut out = gpu.zeros(1)?;
    dot(&gpu.upload(&[Vector2::new(least, large), Vector2::new(large, least)])?, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [2f32.powi(-13)]);
    Ok(())
}
