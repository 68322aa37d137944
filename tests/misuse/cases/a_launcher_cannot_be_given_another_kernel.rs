#[hipr::module]
mod kernels {
    #[hipr::kernel(instances())]
    pub fn narrow<T: hipr::DeviceCopy>(_: T) {}

    #[hipr::kernel(instances())]
    pub fn wide<T: hipr::DeviceCopy>(_: &[T]) {}

    mod mixed {
        pub use super::narrow::Listed;
        pub use super::wide::Entry;
    }

    hipr::instantiate!(mixed<u8>);
}

fn main() {}
