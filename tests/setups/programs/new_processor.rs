//! Uses what differs among processors, and checks each result on the host.

use hipr::prelude::*;

#[kernel(block = 64)]
fn survey(bytes: Surface1d<[u8; 4]>, sums: Disjoint<u32>) {
    let texel = Vector4::from(bytes.read(grid_rank()));
    let sum = this_wave().reduce(texel.dot_add(texel, 0), |a, b| a + b);
    for (_, out) in sums {
        *out = sum;
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let texels = Vec::from_iter((0..64).map(|i| [i, i + 1, 2 * i, 200]));
    let mut sums = gpu.zeros(64)?;
    survey(&gpu.array_1d(&texels)?, &mut sums).launch(&gpu)?;

    let hipr::Properties { target, wave_size, shared_memory, .. } = gpu.properties();
    let waves = texels.chunks(*wave_size as usize);
    let expected = waves.flat_map(|wave| vec![wave.as_flattened().iter().map(|&b| u32::from(b).pow(2)).sum(); wave.len()]);
    assert_eq!(sums.to_vec()?, expected.collect::<Vec<u32>>());
    print!("{target} {wave_size} {shared_memory}");
    Ok(())
}
