//! Each shape's alias, and the ranges that choose a part of it.

use std::ops::RangeBounds;

use hipr_kernels::surface::{Cubemap, D1, D2, D3, Layered1d, Layered2d, LayeredCubemap, Texel};

use super::{Array, Region, RegionMut};
use crate::runtime::common::Result;

/// Defines each shape's alias of [`Array`], and its `region` and `region_mut` methods. A row lists the methods' ranges,
/// and then how those map to x, y and z.
macro_rules! arrays {
    ($($(#[$doc:meta])* $alias:ident: $shape:ident($($range:ident),*) = ($x:expr, $y:expr, $z:expr);)*) => {$(
        #[doc = concat!("An [`Array`] of the shape [`", stringify!($shape), "`].")]
        pub type $alias<P> = Array<P, $shape>;

        impl<P: Texel> Array<P, $shape> {
            /// Some of the texels, to copy from.
            $(#[$doc])*
            ///
            /// # Errors
            ///
            /// If a range does not fit.
            pub fn region(&self, $($range: impl RangeBounds<usize>),*) -> Result<Region<'_, P>> {
                Region::from(self).part($x, $y, $z)
            }

            /// Some of the texels, to copy to.
            ///
            /// # Errors
            ///
            /// If a range does not fit.
            pub fn region_mut(&mut self, $($range: impl RangeBounds<usize>),*) -> Result<RegionMut<'_, P>> {
                self.region($($range),*).map(RegionMut::new)
            }
        }
    )*};
}

arrays! {
    Array1d: D1(columns) = (columns, .., ..);
    Array2d: D2(columns, rows) = (columns, rows, ..);
    Array3d: D3(columns, rows, slices) = (columns, rows, slices);
    ArrayLayered1d: Layered1d(columns, layers) = (columns, .., layers);
    ArrayLayered2d: Layered2d(columns, rows, layers) = (columns, rows, layers);
    ArrayCubemap: Cubemap(columns, rows, faces) = (columns, rows, faces);
    /// Faces are numbered on from one cube to the next, six to each.
    ArrayLayeredCubemap: LayeredCubemap(columns, rows, faces) = (columns, rows, faces);
}
