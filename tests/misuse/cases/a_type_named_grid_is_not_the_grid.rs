#[hipr::module]
mod kernels {
    use hipr::{DeviceCopy, kernel};

    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Grid(u32, u32);

    #[kernel]
    pub fn step(_shape: Grid) {}
}

fn main() {}
