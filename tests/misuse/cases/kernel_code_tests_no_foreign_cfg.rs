use hipr::prelude::*;

#[kernel]
fn which(out: Cells<u32>) {
    out.set(0, cfg!(target_os = "linux").into());
}

#[hipr::module]
mod kernels {
    #[cfg(all(debug_assertions, unix))]
    pub const STEP: u32 = 2;
}

fn main() {}
