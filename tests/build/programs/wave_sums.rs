use hipr::prelude::*;

#[kernel(block = 64)]
fn sums(ones: &[u32], out: Cells<u32>) {
    let wave = this_wave();
    let (mut sum, mut scan) = (ones[grid_rank()], ones[grid_rank()]);
    for step in 0..wave_size().ilog2() {
        sum += wave.shuffle_xor(sum, 1 << step);
        let below = wave.shuffle_up(scan, 1 << step);
        scan += if wave.lane() >> step > 0 { below } else { 0 };
    }
    if grid_rank() == 63 {
        out.set(0, sum);
        out.set(1, scan);
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros::<u32>(2)?;
    sums(&gpu.upload(&[1u32; 64])?, &mut out).blocks(1).launch(&gpu)?;
    let out = out.to_vec()?;
    print!("{} {}", out[0], out[1]);
    Ok(())
}
