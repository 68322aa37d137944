use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::matmul;
use hipr_suite::is_hardware;

use crate::cases::{Case, assert_refused};

#[test]
fn any_shape_gives_the_bits_of_a_chain_of_mul_adds() -> Result<()> {
    let gpu = Device::best()?;
    let mut shapes = vec![(0, 3, 2), (2, 3, 0), (1, 1, 1), (3, 5, 70), (128, 128, 32), (130, 259, 41)];
    shapes
        .extend(is_hardware(&gpu).then_some([(515, 300, 257), (1, 9, 5000), (9_000_000, 1, 2)]).into_iter().flatten());
    for (height, width, depth) in shapes {
        let mut case = Case::new(&gpu, 1, height * width);
        let (a, b) = (case.random.floats(height * depth), case.random.floats(depth * width));
        let left = case.place(&a)?;
        let right = case.place(&b)?;
        let mut product = case.output(case.len)?;
        matmul(&gpu, left.view(), right.view(), product.view_mut().rows_mut(width)?)?;
        let element =
            |i: usize| (0..depth).fold(0.0, |sum, k| a[i / width * depth + k].mul_add(b[k * width + i % width], sum));
        case.check(&product.read()?, &(0..case.len).map(element).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn plain_buffers_of_literals_are_f32() -> Result<()> {
    fn square<'a>(gpu: &Device, a: impl Into<View<'a, f32>> + Copy, c: hipr::ViewMut2d<'a, f32>) -> Result<()> {
        matmul(gpu, a, a, c)
    }

    let gpu = Device::best()?;
    let (a, mut b, mut c) = (gpu.upload(&[3.0])?, gpu.zeros(1)?, gpu.zeros(1)?);
    matmul(&gpu, &a, &a, b.rows_mut(1)?)?;
    // A method needs its receiver's type, which only the call above can have given.
    assert_eq!(b.to_vec()?[0].to_bits(), 9f32.to_bits());
    square(&gpu, &b, c.rows_mut(1)?)?;
    assert_eq!(c.to_vec()?, [81.0]);
    Ok(())
}

#[test]
fn the_product_can_be_part_of_a_larger_matrix() -> Result<()> {
    let gpu = Device::best()?;
    let a = gpu.upload(&[2.0, f32::INFINITY])?;
    let b = gpu.upload(&[3.0])?;
    let mut c = gpu.zeros(9)?;
    matmul(&gpu, &a, &b, c.rows_mut(3)?.region(1..2, 1..)?)?;
    assert_eq!(c.to_vec()?, [0.0, 0.0, 0.0, 0.0, 6.0, 0.0, 0.0, f32::INFINITY, 0.0]);
    let reason = "cannot multiply matrices: 2 elements in 3 rows do not fit 1 elements in 3 columns";
    assert_refused(matmul(&gpu, &a, &b, c.rows_mut(3)?), reason);
    Ok(())
}
