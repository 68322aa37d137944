use hipr::prelude::*;

#[kernel]
unsafe fn poke(at: *mut u32) {
    unsafe { at.write(1) }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let buffer = gpu.zeros::<u32>(1)?;
    poke(buffer.device_ptr()).blocks(1).launch(&gpu)
}
