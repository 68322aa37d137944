//! Random kernels give the same bits on a device as on the CPU. `generate.rs` writes them when the tests are built.

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::Random;

include!(concat!(env!("OUT_DIR"), "/differential.rs"));

const THREADS: usize = 200;

/// Small numbers, ends of ranges and floats of like size come up far more often than by chance.
fn word(random: &mut Random) -> u64 {
    let bits = random.bits();
    match random.below(6) {
        0 => bits % 8,
        1 => !(bits % 8),
        2 => (1u64 << random.below(64)).wrapping_sub(bits % 2),
        3 => bits & 0x807f_ffff_83ff_ffff | 0x4000_0000_4000_0000,
        _ => bits,
    }
}

#[test]
fn random_kernels_agree_with_the_cpu() -> Result<()> {
    let (cpu, gpu) = (Device::cpu()?, Device::best()?);
    for (seed, function, launch) in KERNELS {
        let mut random = Random::new(seed);
        let words: Vec<u64> = (0..THREADS * 8).map(|_| word(&mut random)).collect();
        let run = |device: &Device| {
            let mut results = device.zeros(THREADS)?;
            launch(device, &device.upload(&words)?, &mut results)?;
            results.to_vec()
        };
        for (thread, (expected, found)) in run(&cpu)?.into_iter().zip(run(&gpu)?).enumerate() {
            assert_eq!(expected, function(&words, thread, thread / generated::BLOCK), "the CPU device, kernel {seed}");
            assert_eq!(found, expected, "thread {thread} of kernel {seed} in {}/differential.rs", env!("OUT_DIR"));
        }
    }
    Ok(())
}
