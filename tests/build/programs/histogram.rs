use hipr::prelude::*;

#[hipr::module]
mod stats {
    use hipr::prelude::*;

    pub fn bin(value: u8) -> usize {
        usize::from(value / 16)
    }

    #[kernel(block = 256)]
    pub fn histogram(pixels: &[u8], bins: Cells<u32>, local: Shared<u32, 16>) {
        let block = this_block();
        let me = block.rank();
        if me < 16 {
            local.set(me, 0);
        }
        block.sync();
        for i in grid_stride(pixels.len()) {
            local.fetch_add(bin(pixels[i]), 1);
        }
        block.sync();
        if me < 16 {
            bins.fetch_add(me, local.get(me));
        }
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let pixels = gpu.upload(&(0..=255u8).cycle().take(4096).collect::<Vec<_>>())?;
    let mut bins = gpu.zeros::<u32>(16)?;
    stats::histogram(&pixels, &mut bins).blocks(4).launch(&gpu)?;
    assert_eq!(bins.to_vec()?, [256; 16]);
    Ok(())
}
