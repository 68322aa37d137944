//! The shapes of arrays.

use core::fmt::Debug;

use crate::abi::Geometry;

/// The shape of an array. A value of such a type holds the array's size in texels.
///
/// On the host, texels lie in the order of their coordinates with `x` fastest.
pub trait Shape: Copy + Debug + Eq + Send + Sync + 'static + sealed::Sealed {
    #[doc(hidden)]
    const GEOMETRY: Geometry;

    /// The width, the height, and the depth or number of layers. Each cube counts as six layers.
    fn extent(self) -> [usize; 3];
}

mod sealed {
    pub trait Sealed {}
}

/// The number of faces of a cube.
pub(super) const FACES: usize = 6;

macro_rules! shapes {
    ($($(#[$doc:meta])* $shape:ident { $($field:ident),* }: $geometry:ident = $extent:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "each field is a count, and named for what it counts")]
        pub struct $shape {
            $(pub $field: usize,)*
        }

        impl sealed::Sealed for $shape {}

        impl Shape for $shape {
            const GEOMETRY: Geometry = Geometry::$geometry;

            fn extent(self) -> [usize; 3] {
                let Self { $($field),* } = self;
                $extent
            }
        }
    )*};
}

shapes! {
    /// One row.
    D1 { width }: D1 = [width, 1, 1];
    /// A picture.
    D2 { width, height }: D2 = [width, height, 1];
    /// A volume.
    D3 { width, height, depth }: D3 = [width, height, depth];
    /// Separate rows of one width.
    Layered1d { width, layers }: Layered1d = [width, 1, layers];
    /// Separate pictures of one size.
    Layered2d { width, height, layers }: Layered2d = [width, height, layers];
    /// The six square faces of a cube.
    Cubemap { side }: Layered2d = [side, side, FACES];
    /// Separate cubes of one size.
    LayeredCubemap { side, layers }: Layered2d = [side, side, layers.saturating_mul(FACES)];
}
