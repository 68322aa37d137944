//! Miscompiles of matrix instructions.

use hipr::prelude::*;

#[hipr::module]
mod products {
    use hipr::Cells2d;
    use hipr::matrix::{Accumulator, Left, Right, Tf32};
    use hipr::prelude::*;

    #[kernel(block = 64)]
    pub fn mixed(halves: Slice2d<f16>, brains: Slice2d<bf16>, singles: Slice2d<f32>, out: Cells2d<f32>) {
        let halves = (Left::<f16>::load(halves, (0, 0)), Right::<f16>::load(halves, (0, 0)));
        let brains = (Left::<bf16>::load(brains, (0, 0)), Right::<bf16>::load(brains, (0, 0)));
        let singles = (Left::<Tf32>::load(singles, (0, 0)), Right::<Tf32>::load(singles, (0, 0)));
        let mut sums = Accumulator::zero();
        for _ in 0..out.height() / 16 {
            sums.add_product(&halves.0, &halves.1);
            sums.add_product(&brains.0, &brains.1);
            sums.add_product(&singles.0, &singles.1);
        }
        if this_wave().id() == 0 {
            sums.store(out, (0, 0));
        }
    }

    /// Each wave adds two products to its sums, and the `chosen` one three. Only one lane then uses the last, to write one sum.
    #[kernel(block = 256)]
    pub fn by_one_wave(factor: Slice2d<f16>, chosen: usize, out: Cells<f32>) {
        let (left, right) = (Left::<f16>::load(factor, (0, 0)), Right::<f16>::load(factor, (0, 0)));
        let mut sums = Accumulator::zero();
        sums.add_product(&left, &right);
        if grid_rank() / wave_size() == chosen {
            sums.add_product(&left, &right);
        }
        sums.add_product(&left, &right);
        sums.map(|position, sum| {
            if position == (0, 0) {
                out.set(this_wave().id(), sum);
            }
            sum
        });
    }
}

/// Tests the `matrix_delays` workaround.
#[test]
fn products_of_several_types_go_to_one_accumulator() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let halves = gpu.upload(&[f16::from_f32(2.0); 256])?;
    let brains = gpu.upload(&[bf16::from_f32(3.0); 256])?;
    let (singles, mut out) = (gpu.upload(&[5.0; 256])?, gpu.zeros(2 * 256)?);
    products::mixed(halves.rows(16)?, brains.rows(16)?, singles.rows(16)?, out.rows_mut(16)?).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?[..256], [2.0 * 16.0 * (4.0 + 9.0 + 25.0); 256]);
    Ok(())
}

/// Tests the `empty_mask` workaround.
#[test]
fn a_short_branch_keeps_the_other_waves_from_its_product() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (ones, mut out) = (gpu.upload(&[f16::ONE; 256])?, gpu.zeros(8)?);
    products::by_one_wave(ones.rows(16)?, 2, &mut out).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?[..4], [32.0, 32.0, 48.0, 32.0]);
    Ok(())
}
