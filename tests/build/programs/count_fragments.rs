//! Runs a product on matrix fragments and its C++ twin on a simulated GPU, given a processor and clang's code object for it.
//!
//! Prints the instructions that a wave executes in one step of the loop: first on fragments, and then in each form of the twin.

use hipr::prelude::*;
use hipr::sim::{Config, Gpu, Machine};

#[hipr::module]
mod fragments {
    use hipr::Cells2d;
    use hipr::matrix::{Accumulator, Left, Right};
    use hipr::prelude::*;

    /// Each wave computes 32 by 32 elements of `a * b`.
    #[kernel(block = 256)]
    pub fn gemm(a: Slice2d<f16>, b: Slice2d<f16>, c: Cells2d<f32>) {
        let ([column, row, _], wave) = (this_block().index(), this_wave());
        let (x, y) = (32 * column, 32 * (row * wave.count() + wave.id()));
        let mut sums = Accumulator::<f32, 2, 2>::zero();
        for k in (0..a.width()).step_by(32) {
            sums.add_product(&Left::<f16, 2, 2>::load(a, (k, y)), &Right::load(b, (x, k)));
        }
        sums.store(c, (x, y));
    }
}

const WIDTH: usize = 64;

fn main() -> hipr::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let machine = Machine::new(Config::new([Gpu::new(&arguments[1])])).unwrap();
    let gpu = &hipr::sim::driver(&machine)?.open(0)?;
    // SAFETY: these kernels stay within the buffers that they are given below.
    let twins = unsafe { gpu.load(&std::fs::read(&arguments[2]).unwrap()) }?;
    let waves = 256 / gpu.properties().wave_size as usize;
    let (height, blocks) = (32 * waves, (WIDTH / 32, 1));
    // Small whole numbers, so that sums are exact in any order.
    let number = |i: usize| ((i as u32).wrapping_mul(2654435761) >> 29) as f32 - 3.0;

    let count = |twin: Option<&str>, depth: usize| -> hipr::Result<u64> {
        let factor = |len| gpu.upload(&Vec::from_iter((0..len).map(|i| f16::from_f32(number(i)))));
        let (a, b, mut c) = (factor(height * depth)?, factor(depth * WIDTH)?, gpu.zeros::<f32>(height * WIDTH)?);
        gpu.synchronize()?;
        let before = machine.wave_instructions();
        if let Some(name) = twin {
            let twin = twins.kernel(name)?;
            let launch = twin.grid(blocks, 256).reads(&a).reads(&b).writes(&mut c);
            // SAFETY: the arguments are those that the C++ declares.
            unsafe { launch.value(WIDTH).value(depth).launch(gpu) }?;
        } else {
            fragments::gemm(a.rows(depth)?, b.rows(WIDTH)?, c.rows_mut(WIDTH)?).blocks(blocks).launch(gpu)?;
        }
        gpu.synchronize()?;
        let executed = machine.wave_instructions() - before;
        for (i, sum) in c.to_vec()?.into_iter().enumerate() {
            let products = (0..depth).map(|k| number(i / WIDTH * depth + k) * number(k * WIDTH + i % WIDTH));
            assert_eq!(sum, products.sum(), "element {i} of {twin:?}");
        }
        Ok(executed)
    };
    // The code around the loop drops out of the difference between two depths.
    for twin in [None, Some("plain"), Some("narrow"), Some("paired"), Some("narrow_paired")] {
        let steps = (256 - 128) / 32 * waves * blocks.0;
        println!("{}", (count(twin, 256)? - count(twin, 128)?) as f64 / steps as f64);
    }
    Ok(())
}
