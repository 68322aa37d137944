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
