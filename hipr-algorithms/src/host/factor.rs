//! The factors of a matrix product, whose types say how they are read.

use std::fmt;
use std::marker::PhantomData;

use hipr::matrix::Tf32;
use hipr::{View2d, View3d};

use super::Precision;
use crate::{AsStored, Orientation};

/// A stack of matrices that is multiplied with the precision `P`, and has the [`Orientation`] `O`. [`transposed`] and
/// [`tf32`] make one.
#[derive(Clone, Copy)]
pub struct Factor<'a, P: Precision, O = AsStored> {
    pub(super) view: View3d<'a, P::Stored>,
    orientation: PhantomData<O>,
}

impl<'a, P: Precision, O: Orientation> Factor<'a, P, O> {
    fn new(view: View3d<'a, P::Stored>) -> Self {
        Self { view, orientation: PhantomData }
    }

    /// Returns the number of columns, of rows and of layers that the product sees.
    pub(super) fn shape(&self) -> [usize; 3] {
        let [width, height, depth] = [self.view.width(), self.view.height(), self.view.depth()];
        if O::IS_TRANSPOSED { [height, width, depth] } else { [width, height, depth] }
    }
}

impl<P: Precision, O: Orientation> fmt::Debug for Factor<'_, P, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Factor").field("view", &self.view).field("is_transposed", &O::IS_TRANSPOSED).finish()
    }
}

/// What can be a factor of a matrix product: a [`View2d`], a [`View3d`] or a [`Factor`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a factor of a matrix product",
    note = "pass `buffer.rows(width)?` or `buffer.layers(width, height)?` of `f16`, `bf16`, `i8`, `f32` or `f64`"
)]
pub trait IntoFactor<'a> {
    /// The type that it is multiplied as.
    type Precision: Precision;
    /// Whether it is transposed.
    type Orientation: Orientation;

    /// Converts it.
    fn into_factor(self) -> Factor<'a, Self::Precision, Self::Orientation>;
}

impl<'a, P: Precision, O: Orientation> IntoFactor<'a> for Factor<'a, P, O> {
    type Precision = P;
    type Orientation = O;

    fn into_factor(self) -> Self {
        self
    }
}

macro_rules! views {
    ($($view:ident)*) => {$(
        impl<'a, T: Precision<Stored = T>> IntoFactor<'a> for $view<'a, T> {
            type Precision = T;
            type Orientation = AsStored;

            fn into_factor(self) -> Factor<'a, T> {
                Factor::new(self.into())
            }
        }
    )*};
}
views!(View2d View3d);

/// Makes a product read each matrix of `factor` with its rows and columns exchanged. Nothing is copied.
/// [`matmul`](crate::matmul) has an example.
pub fn transposed<'a, F: IntoFactor<'a>>(
    factor: F,
) -> Factor<'a, F::Precision, <F::Orientation as Orientation>::Flipped> {
    Factor::new(factor.into_factor().view)
}

/// Lets a product round each `f32` of `factor` to 11 significant bits, so that it can run on the matrix units. The sums stay
/// `f32`. Both factors must allow it.
///
/// ```
/// use hipr_algorithms::{matmul, tf32};
///
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (a, b, mut c) = (gpu.upload(&[1.0, 1.0001])?, gpu.upload(&[3.0])?, gpu.zeros(2)?);
/// matmul(&gpu, tf32(a.rows(1)?), tf32(b.rows(1)?), c.rows_mut(1)?)?;
/// assert_eq!(c.to_vec()?, [3.0, 3.0]);
/// # Ok(()) }
/// ```
#[doc(alias = "xf32", alias = "TensorFloat")]
pub fn tf32<'a, F: IntoFactor<'a, Precision = f32>>(factor: F) -> Factor<'a, Tf32, F::Orientation> {
    Factor::new(factor.into_factor().view)
}
