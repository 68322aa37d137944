//! Runs each twin and its C++ counterpart on a simulated GPU, given a processor and clang's code object for it.
//!
//! Prints a line for each: its name and both counts of wave instructions.

mod twins;

use hipr::prelude::*;
use hipr::sim::{Config, Gpu, Machine};
use twins::Quad;

fn main() -> hipr::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let machine = Machine::new(Config::new([Gpu::new(&arguments[1])])).unwrap();
    let gpu = &hipr::sim::driver(&machine)?.open(0)?;
    // SAFETY: these kernels stay within the buffers that they are given below.
    let baselines = unsafe { gpu.load(&std::fs::read(&arguments[2]).unwrap()) }?;
    let count = |launch: &mut dyn FnMut() -> hipr::Result<()>| {
        gpu.synchronize()?;
        let before = machine.wave_instructions();
        launch()?;
        gpu.synchronize().map(|()| machine.wave_instructions() - before)
    };

    macro_rules! compare {
        ($name:ident, $out:ident: $len:expr, $ours:expr, $blocks:expr, $block:expr, $($theirs:tt)*) => {{
            let (mut $out, baseline) = (gpu.zeros($len)?, baselines.kernel(stringify!($name))?);
            let ours = count(&mut || $ours.launch(gpu))?;
            let result = $out.to_vec()?;
            let mut $out = gpu.zeros($len)?;
            // SAFETY: the arguments are those that the C++ declares.
            let theirs = count(&mut || unsafe { baseline.grid($blocks, $block)$($theirs)*.launch(gpu) })?;
            assert!(result == $out.to_vec()?, "{} differs", stringify!($name));
            println!("{} {ours} {theirs}", stringify!($name));
        }};
    }

    // Small whole numbers, so that sums are exact in any order.
    let floats: Vec<f32> = (0..1u32 << 17).map(|i| (i.wrapping_mul(2654435761) >> 29) as f32).collect();
    let quads = gpu.upload(&floats.chunks(4).map(|q| Quad::new(q[0], q[1], q[2], q[3])).collect::<Vec<_>>())?;
    let words = (0..1u32 << 13).map(|i| Vector4::splat(i.wrapping_mul(2654435761)));
    let (floats, words) = (gpu.upload(&floats)?, gpu.upload(&words.collect::<Vec<_>>())?);
    let (bodies, side) = (quads.slice(..512)?, 128usize);

    compare!(saxpy, y: 1024, twins::saxpy(2.0, &quads, &mut y), 4, 256, .value(2f32).reads(&quads).writes(&mut y).value(1024usize));
    // The benchmarks give each thread of these two about 250 steps. Fewer weigh the code around the loop more.
    compare!(sum, total: 1, twins::sum(&quads, &mut total).blocks(2), 2, 256, .reads(&quads).value(quads.len()).writes(&mut total));
    compare!(histogram, bins: 256, twins::histogram(&words, &mut bins).blocks(1), 1, 256, .reads(&words).value(words.len()).writes(&mut bins));
    compare!(transpose, to: side * side, twins::transpose(&floats, to.rows_mut(side)?), (4, 4), (32, 8), .reads(&floats).writes(&mut to).value(side).value(side));
    compare!(stencil, to: side * 32, twins::stencil(0.25, &quads, to.rows_mut(side)?), (4, 4), (32, 8), .value(0.25f32).reads(&quads).writes(&mut to).value(side).value(32usize));
    compare!(nbody, pulls: 512, twins::nbody(&bodies, &mut pulls), 2, 256, .reads(&bodies).writes(&mut pulls).value(512usize));
    compare!(sgemm, c: side * 32, twins::sgemm(side, &quads, &quads, c.rows_mut(32)?), 1, (16, 16), .value(side).reads(&quads).reads(&quads).writes(&mut c).value(32usize));
    Ok(())
}
