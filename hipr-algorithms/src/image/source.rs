//! The input of a filter: an array, and the meaning of its alpha channel.

use std::rc::Rc;
use std::sync::Arc;

use hipr::prelude::*;

use super::{Alpha, Pixel};

/// A picture that a filter can read: a [`WithAlpha`], or a plain [`Array2d`], whose channels count as
/// [independent](Alpha::Independent).
pub trait Source<P: Pixel> {
    /// Returns the array, and what its fourth channel means.
    fn parts(&self) -> (&Array2d<P>, Alpha);
}

/// An array, together with the meaning of its alpha channel.
///
/// ```
/// use hipr::prelude::*;
/// use hipr_algorithms::image::{self, Alpha, WithAlpha};
///
/// # fn main() -> image::Result<()> {
/// let gpu = Device::best()?;
/// let red_and_hidden_green = gpu.array_2d(2, 1, &[[200u8, 0, 0, 255], [0, 255, 0, 0]])?;
/// let mut soft = gpu.zeros_2d(2, 1)?;
/// image::box_blur(&gpu, &WithAlpha(&red_and_hidden_green, Alpha::Straight), &mut soft, 3, Boundary::Clamp)?;
/// assert_eq!(soft.to_vec()?, [[200, 0, 0, 170], [200, 0, 0, 85]]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct WithAlpha<'a, P: Pixel>(pub &'a Array2d<P>, pub Alpha);

impl<P: Pixel> Source<P> for Array2d<P> {
    fn parts(&self) -> (&Array2d<P>, Alpha) {
        (self, Alpha::Independent)
    }
}

impl<P: Pixel> Source<P> for WithAlpha<'_, P> {
    fn parts(&self) -> (&Array2d<P>, Alpha) {
        (self.0, self.1)
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<P: Pixel, S: Source<P>> Source<P> for $pointer {
            fn parts(&self) -> (&Array2d<P>, Alpha) {
                S::parts(self)
            }
        }
    )*};
}
pointers!(&S, &mut S, Box<S>, Rc<S>, Arc<S>);
