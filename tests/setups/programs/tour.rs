//! Uses each part of hipr that leans on the toolchain, and prints what the device makes of it.

use hipr::prelude::*;

#[hipr::module]
mod tour {
    use hipr::prelude::*;

    static PING: (&u32, &Link) = (&3, &PONG);
    static PONG: Link = Link(4, &PING);
    struct Link(u32, &'static (&'static u32, &'static Link));

    #[allow(dead_code)]
    pub fn save(values: &[u32]) -> std::io::Result<()> {
        std::fs::write("values", format!("{values:?}"))
    }

    #[kernel(block = 64)]
    pub fn compute(tile: Shared<u32, 64>, out: Cells<f32>) {
        let block = this_block();
        tile.set(block.rank(), block.rank() as u32 * physics::G);
        block.sync();
        let sum = block.reduce(tile.get(63 - block.rank()), |a, b| a + b);
        if block.rank() == 0 {
            out.set(0, sum as f32);
            out.set(1, (f16::from_f32(out.get(1) + 1.5) * f16::from_f32(2.0)).to_f32().exp2().round());
            out.set(2, (PING.1.0 + PONG.1.0 + physics::lanes() % 32) as f32);
        }
    }

    #[kernel]
    pub fn fail(how: usize, values: &[u32]) {
        match how {
            0 => _ = values[how + 7],
            1 => _ = values[how..9],
            2 => _ = values.get(how).expect("absent"),
            3 => _ = u8::try_from(how + 300).expect("too large"),
            4 => assert_eq!(how, 5, "unequal"),
            _ => panic!("{how:>4} and {}", values[0]),
        }
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(3)?;
    tour::compute(&mut out).blocks(1).launch(&gpu)?;
    println!("{:?}", out.to_vec()?);
    let values = gpu.upload(&[1, 2])?;
    for how in 0..6 {
        tour::fail(how, &values).threads(1).launch(&gpu)?;
        let Err(hipr::Error::KernelPanic { file, line, message, .. }) = gpu.synchronize() else { panic!("{how}") };
        println!("{file}:{line}: {message}");
    }
    let mut cells = gpu.upload(&[Cell(f16::ONE)])?;
    other::apply(hipr::closure!(|Cell(x)| Cell(x + f16::from_f32((values[1] * physics::G) as f32))), &mut cells).launch(&gpu)?;
    println!("{}", cells.to_vec()?[0].0);
    Ok(())
}

#[hipr::device]
#[derive(Clone, Copy, DeviceCopy)]
struct Cell(f16);
