//! A library as a user might write one. It is not a device dependency of its tests, and has no `cfg(hipr_device)`.

#![forbid(unsafe_code)]

use std::fmt::Debug;

use hipr::prelude::*;
pub use units::{Metres, Scaled};

mod units {
    use hipr::prelude::*;

    /// A length.
    #[hipr::device]
    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    pub struct Metres(pub f32);

    /// What can be multiplied by a whole number.
    #[hipr::device]
    pub trait Scaled: DeviceCopy {
        /// Returns `factor` times `self`.
        fn scaled(self, factor: u8) -> Self;
    }

    #[hipr::device]
    impl Scaled for Metres {
        fn scaled(self, factor: u8) -> Self {
            Self(self.0 * f32::from(factor))
        }
    }

    #[kernel]
    pub(crate) fn scale<T: Scaled>(factor: u8, values: Disjoint<T>) {
        for (_, value) in values {
            *value = value.scaled(factor);
        }
    }
}

/// The name of the library's own crate, whichever crate builds it for a GPU.
#[hipr::device]
pub const NAME: &str = env!("CARGO_CRATE_NAME");

/// Sets each element to `f` of its index.
#[kernel]
pub fn generate<T: DeviceCopy>(f: impl Fn(usize) -> T, out: Disjoint<T>) {
    for (i, out) in out {
        *out = f(i);
    }
}

/// Returns `f` of each index below `len`, as the best device computes it.
pub fn tabulate<T: DeviceCopy + Default>(
    len: usize,
    f: impl Closure<Function: Fn(usize) -> T>,
) -> hipr::Result<Vec<T>> {
    let gpu = Device::best()?;
    let mut out = gpu.upload(&vec![T::default(); len])?;
    generate(f, &mut out).launch(&gpu)?;
    out.to_vec()
}

/// Returns each value times six: doubled by a private kernel, and then tripled by a closure.
pub fn times_six<T: Scaled + Debug>(values: impl AsRef<[T]>) -> hipr::Result<Vec<T>> {
    let gpu = Device::best()?;
    let mut doubled = gpu.upload(values.as_ref())?;
    units::scale(2, &mut doubled).launch(&gpu)?;
    let mut out = gpu.upload(values.as_ref())?;
    generate(hipr::closure!(|i| doubled[i].scaled(3)), &mut out).launch(&gpu)?;
    out.to_vec()
}

/// Like [`times_six`], for one type that the library itself chooses.
pub fn lengths_times_six(lengths: &[Metres]) -> hipr::Result<Vec<Metres>> {
    times_six(lengths)
}
