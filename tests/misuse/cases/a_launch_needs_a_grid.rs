use hipr::prelude::*;

#[kernel]
fn count(total: Cells<u32>) {
    total.fetch_add(0, 1);
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    count(&mut gpu.zeros(1)?).launch(&gpu)
}
