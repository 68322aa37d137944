//! Measures how fast the simulator runs the twins' machine code. An argument such as `gfx942/sum` selects some of them.

use std::error::Error;
use std::time::Instant;

use hipr::sim::{self, Config, Gpu, Machine};
use hipr_suite::Random;
use hipr_suite::twins::{self, Quad};

const QUADS: usize = 1 << 20;
const BODIES: usize = 4096;
/// The rows and columns of the matrices that are multiplied.
const SIDE: usize = 512;
/// The elements in a row, for the transpose and the stencil.
const WIDTH: usize = 1024;
const RUNS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    println!("{:<12}{:<12}{:>20}{:>20}", "processor", "kernel", "wave instructions", "million a second");
    for processor in ["gfx942", "gfx1100"] {
        let machine = Machine::new(Config::new([Gpu::new(processor)]))?;
        let gpu = sim::driver(&machine)?.best()?;
        let time = |kernel: &str, launch: &mut dyn FnMut() -> hipr::Result<()>| -> hipr::Result<()> {
            if !filter.as_ref().is_none_or(|filter| format!("{processor}/{kernel}").contains(filter)) {
                return Ok(());
            }
            let mut runs = Vec::new();
            for _ in 0..RUNS {
                let before = machine.wave_instructions();
                let start = Instant::now();
                launch().and_then(|()| gpu.synchronize())?;
                runs.push((start.elapsed(), machine.wave_instructions() - before));
            }
            runs.sort_unstable();
            let (time, count) = runs[RUNS / 2];
            println!("{processor:<12}{kernel:<12}{count:>20}{:>20.1}", count as f64 / time.as_secs_f64() / 1e6);
            Ok(())
        };

        let values = Random::new(1).floats(4 * QUADS);
        let (floats, quads) = (gpu.upload(&values)?, gpu.upload::<Quad>(&bytemuck::pod_collect_to_vec(&values))?);
        let (bytes, mut bins) = (gpu.upload(&bytemuck::pod_collect_to_vec(&values))?, gpu.zeros(256)?);
        let mut y = gpu.zeros(QUADS)?;
        let mut turned = gpu.zeros(4 * QUADS)?;
        let mut total = gpu.zeros(1)?;
        time("saxpy", &mut || twins::saxpy(2.0, &quads, &mut y).launch(&gpu))?;
        time("sum", &mut || twins::sum(&quads, &mut total).blocks(64).launch(&gpu))?;
        time("histogram", &mut || twins::histogram(&bytes, &mut bins).blocks(64).launch(&gpu))?;
        time("transpose", &mut || twins::transpose(&floats, turned.rows_mut(WIDTH)?).launch(&gpu))?;
        time("stencil", &mut || twins::stencil(0.1, &quads, y.rows_mut(WIDTH)?).launch(&gpu))?;
        time("nbody", &mut || twins::nbody(quads.slice(..BODIES)?, y.slice_mut(..BODIES)?).launch(&gpu))?;
        let mut c = gpu.zeros(SIDE * SIDE / 4)?;
        time("sgemm", &mut || twins::sgemm(SIDE, &quads, &quads, c.rows_mut(SIDE / 4)?).launch(&gpu))?;
    }
    Ok(())
}
