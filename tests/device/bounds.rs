//! Tests that loops and stencils give the host's results, and its panics, once the compiler has moved their bounds checks.

use std::panic;

use hipr::prelude::*;
use hipr::{Error, Result};

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// The number of shapes that [`read`] has.
    pub const SHAPES: u32 = 12;

    /// Reads `a` and `b` in one of several ways that depend on `n`. Each has one line.
    #[rustfmt::skip]
    pub fn read(shape: u32, a: &[u32], b: &[u32], n: usize) -> u32 {
        let mix = |sum: u32, x: u32| sum.wrapping_mul(31).wrapping_add(x);
        match shape {
            0 => (0..n).map(|i| a[i]).fold(0, mix),
            1 => (0..n).map(|i| b[i] ^ a[i]).fold(0, mix),
            2 => (1..n).map(|i| a[i - 1] ^ a[i + 1] << 1 ^ a[i] << 2).fold(0, mix),
            3 => (0..n).rev().map(|i| a[i]).fold(0, mix),
            4 => (0..n).map(|i| a[40usize.wrapping_sub(i)]).fold(0, mix),
            5 => (n % 3..2 * n).step_by(3).map(|i| a[i]).fold(0, mix),
            6 => (0..n).map(|i| a[i * (n % 4)]).fold(0, mix),
            7 => (0..n).map(|i| a[i] ^ a[b[i] as usize]).fold(0, mix),
            8 => (-2..=n as i32).filter(|i| (0..60).contains(i)).map(|i| a[i as usize]).fold(0, mix),
            9 => (0..n).map(|i| a[(i as u8).wrapping_add(250) as usize % 253 / 6]).fold(0, mix),
            10 => b[n] ^ (if n > 0 { a[n - 1] } else { 0 }) ^ a[n + 2] << 1 ^ a[n.wrapping_sub(2)] << 2,
            _ => a[a[b[n] as usize] as usize % 64] ^ b[n / 2],
        }
    }

    #[kernel(block = 32)]
    pub fn read_up_to(shape: u32, a: &[u32], b: &[u32], most: usize, out: Disjoint<u32>) {
        for (thread, out) in out {
            *out = read(shape, a, b, most.saturating_sub(7 * thread));
        }
    }

    #[kernel(block = 32)]
    pub fn copy_in_strides(from: &[u32], n: usize, to: Cells<u32>) {
        for i in block_stride(n) {
            to.set(i, from[i] + 1);
        }
    }
}

/// Returns what `read` does on the host: its result, or the message of its panic.
fn on_host(shape: u32, a: &[u32], b: &[u32], n: usize) -> std::result::Result<u32, String> {
    panic::catch_unwind(|| kernels::read(shape, a, b, n)).map_err(|panic| *panic.downcast().unwrap())
}

#[test]
fn every_loop_has_the_hosts_result_or_its_panic() -> Result<()> {
    let gpu = Device::best()?;
    let first_arm =
        include_str!("bounds.rs").lines().position(|line| line.ends_with("match shape {")).unwrap() as u32 + 2;
    let (mut results, mut panics) = (0, 0);
    for (a_len, b_len) in [(41, 70), (70, 37), (0, 3)] {
        let a = Vec::from_iter((0..a_len).map(|i: u32| i.wrapping_mul(2_654_435_761)));
        // The gather goes past the shorter `a` at its 28th element.
        let b = Vec::from_iter((0..b_len).map(|i: u32| i * 3 / 2 + 1));
        let (on_gpu_a, on_gpu_b) = (gpu.upload(&a)?, gpu.upload(&b)?);
        for shape in 0..kernels::SHAPES {
            for most in [0, 1, 4, 15, 16, 17, 21, 27, 28, 37, 38, 39, 40, 41, 42, 53, 70] {
                let expected = [0, 1, 2].map(|thread| on_host(shape, &a, &b, usize::saturating_sub(most, 7 * thread)));
                let mut out = gpu.zeros(3)?;
                let launch = kernels::read_up_to(shape, &on_gpu_a, &on_gpu_b, most, &mut out).launch(&gpu);
                let case = format!("shape {shape} up to {most}, with lengths {a_len} and {b_len}");
                match launch.and_then(|()| gpu.synchronize()) {
                    Err(Error::KernelPanic { line, thread, message, .. }) => {
                        assert_eq!((line, &Err(message)), (first_arm + shape, &expected[thread[0] as usize]), "{case}");
                        panics += 1;
                    }
                    outcome => {
                        outcome?;
                        assert_eq!(Vec::from_iter(out.to_vec()?.into_iter().map(Ok)), expected, "{case}");
                        results += 1;
                    }
                }
            }
        }
    }
    assert!(results > 200 && panics > 200, "{results} results and {panics} panics");
    Ok(())
}

#[test]
fn a_stride_loop_stores_nothing_past_a_bad_index() -> Result<()> {
    let gpu = Device::best()?;
    let from = gpu.upload(&Vec::from_iter(0..700))?;
    for (len, n) in [(700, 700), (700, 513), (640, 641), (100, 101)] {
        let mut whole = gpu.zeros::<u32>(800)?;
        let launch = kernels::copy_in_strides(&from, n, whole.slice_mut(..len)?).blocks(1).launch(&gpu);
        match launch.and_then(|()| gpu.synchronize()) {
            Err(Error::KernelPanic { message, .. }) if n > len => {
                assert_eq!(message, format!("index out of bounds: the len is {len} but the index is {len}"));
                assert!(whole.slice(len..)?.to_vec()?.iter().all(|&it| it == 0));
            }
            outcome => {
                outcome?;
                assert!(whole.to_vec()?.into_iter().eq((0..800).map(|i| if i < n { i as u32 + 1 } else { 0 })));
            }
        }
    }
    Ok(())
}
