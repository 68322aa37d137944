//! Tests of loops over fragments, whose checks and addresses the compiler rearranges.

use hipr::prelude::*;
use hipr_suite::Random;

use super::reference::Matrix;

#[hipr::module]
mod products {
    use hipr::Cells2d;
    use hipr::matrix::{Accumulator, Element, Left, Right};
    use hipr::prelude::*;

    /// Sets `c` to the product of the first `depth` columns of `a`, and as many rows of `b` from column `x` on.
    #[kernel(block = 64)]
    pub fn checked(a: Slice2d<f16>, b: Slice2d<f16>, x: usize, depth: usize, c: Cells2d<f32>) {
        let mut sums = Accumulator::<f32>::zero();
        for k in (0..depth).step_by(16) {
            sums.add_product(&Left::<f16>::load(a, (k, 0)), &Right::load(b, (x, k)));
        }
        if this_wave().id() == 0 {
            sums.store(c, (0, 0));
        }
    }

    /// Sets `c` to `a * b`, where `b` may have any size up to 32 columns.
    #[kernel(block = 64, instances(<f16>, <i8>))]
    pub fn padded<T: Element>(a: Slice2d<T::Stored>, b: Slice2d<T::Stored>, c: Cells2d<T::Sum>) {
        let mut sums = Accumulator::<_, 1, 2>::zero();
        for k in (0..a.width()).step_by(16) {
            sums.add_product(&Left::<T>::load(a, (k, 0)), &Right::load_padded(b, (0, k)));
        }
        if this_wave().id() == 0 {
            sums.store(c, (0, 0));
        }
    }
}

#[test]
fn a_loop_panics_exactly_if_one_of_its_fragments_is_outside() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(6));
    // The width of `a`, the height of `b`, the first column of `b`, and whether all three steps are inside.
    for (width, height, x, is_inside) in
        [(48, 48, 4, true), (47, 64, 0, false), (64, 47, 0, false), (48, 48, 5, false), (48, 15, 0, false)]
    {
        let (a, b) = (Matrix::integers(&mut random, width, 16, 9), Matrix::integers(&mut random, 20, height, 9));
        let (left, right, mut c) = (a.upload(&gpu)?, b.upload(&gpu)?, gpu.zeros(256)?);
        products::checked(left.rows(width)?, right.rows(20)?, x, 48, c.rows_mut(16)?).blocks(1).launch(&gpu)?;
        match Matrix::download(&c, 16) {
            Ok(c) if is_inside => c.assert_is(&a.times(&b.window((x, 0), 16, 48)), "inside"),
            Err(error) if !is_inside => assert!(error.to_string().contains("not inside the view"), "{error}"),
            other => panic!("{width} wide, {height} high, from column {x}: {other:?}"),
        }
    }
    Ok(())
}

#[test]
fn a_right_factor_is_padded_at_an_odd_edge() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(7));
    for (width, height) in [(32, 37), (21, 48), (3, 1)] {
        let (a, b) = (Matrix::integers(&mut random, 48, 16, 127), Matrix::integers(&mut random, width, height, 127));
        macro_rules! test {
            ($type:ty) => {
                let (left, right, mut c) = (a.upload(&gpu)?, b.upload(&gpu)?, gpu.zeros(16 * 32)?);
                products::padded::<$type>(left.rows(48)?, right.rows(width)?, c.rows_mut(32)?)
                    .blocks(1)
                    .launch(&gpu)?;
                Matrix::download(&c, 32)?.assert_is(&a.times(&b.window((0, 0), 32, 48)), stringify!($type));
            };
        }
        test!(f16);
        test!(i8);
    }
    Ok(())
}
