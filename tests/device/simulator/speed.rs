//! How fast the simulator runs: `cargo test --release --test device simulator::speed -- --ignored --nocapture`.

use std::time::Instant;

use hipr::Result;
use hipr::sim::Gpu;
use hipr_suite::twins::{self, Quad};

use super::{open, processors};

/// The rows and columns of the matrices.
const SIDE: usize = 512;

#[test]
#[ignore = "a measurement"]
fn wave_instructions_a_second() -> Result<()> {
    for processor in processors() {
        let (machine, gpu) = open(Gpu::new(processor))?;
        let quads: Vec<_> = (0..1 << 20).map(|i| Quad::new((i % 61) as f32, (i % 67) as f32, 0.5, 1.0)).collect();
        let quads = gpu.upload(&quads)?;
        let (mut y, mut pulls, mut c) = (gpu.zeros(quads.len())?, gpu.zeros(4096)?, gpu.zeros(SIDE * SIDE / 4)?);
        let time = |kernel: &str, launch: &mut dyn FnMut() -> Result<()>| -> Result<()> {
            // The first launch loads the module and decodes its instructions.
            launch().and_then(|()| gpu.synchronize())?;
            let (before, start) = (machine.wave_instructions(), Instant::now());
            launch().and_then(|()| gpu.synchronize())?;
            let (seconds, count) = (start.elapsed().as_secs_f64(), machine.wave_instructions() - before);
            println!(
                "{processor} {kernel}: {count} wave instructions, {:.1} million a second",
                count as f64 / seconds / 1e6
            );
            Ok(())
        };
        time("saxpy", &mut || twins::saxpy(2.0, &quads, &mut y).launch(&gpu))?;
        time("nbody", &mut || twins::nbody(quads.slice(..4096)?, &mut pulls).launch(&gpu))?;
        time("sgemm", &mut || twins::sgemm(SIDE, &quads, &quads, c.rows_mut(SIDE / 4)?).launch(&gpu))?;
    }
    Ok(())
}
