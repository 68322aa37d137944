//! Each shape's aliases, and its methods with their own coordinates.

use super::shape::FACES;
use super::{
    Access, Boundary, Cubemap, D1, D2, D3, Layered1d, Layered2d, LayeredCubemap, ReadOnly, ReadWrite, Surface, Texel,
};
use crate::memory::bounds;

/// The layer that holds a face of one cube among several.
#[inline(always)]
#[track_caller]
fn face_layer(face: usize, cube: usize) -> usize {
    let () = bounds(FACES)[face];
    cube.saturating_mul(FACES).saturating_add(face)
}

/// A negative coordinate becomes one that is out of bounds.
#[inline(always)]
fn unsigned(coordinate: i32) -> usize {
    coordinate as usize
}

/// `$axis` are the coordinates after `x` that a boundary applies to, and `$index` are those that choose `$layer`.
macro_rules! surfaces {
    ($(
        $shape:ident: $read_only:ident, $read_write:ident, $hip:literal,
        ($x:ident $(, $axis:ident)* $(; $($index:ident),*)?) = $place:expr, $layer:expr,
        |$surface:ident| { $($(#[$doc:meta])* $size:ident = $value:expr;)* }
    )*) => {$(
        #[doc = concat!("A [`Surface`] that reads an array of the shape [`", stringify!($shape), "`].")]
        pub type $read_only<'launch, P> = Surface<'launch, P, $shape, ReadOnly>;

        #[doc = concat!("A [`Surface`] that reads and writes an array of the shape [`", stringify!($shape), "`].")]
        pub type $read_write<'launch, P> = Surface<'launch, P, $shape, ReadWrite>;

        impl<P: Texel, A: Access> Surface<'_, P, $shape, A> {
            $(
                $(#[$doc])*
                #[inline(always)]
                pub fn $size(self) -> usize {
                    let $surface = self;
                    $value
                }
            )*

            /// The texel at a place.
            ///
            /// # Panics
            ///
            /// If the place is outside.
            #[inline(always)]
            #[track_caller]
            pub fn read(self, $x: usize $(, $axis: usize)* $($(, $index: usize)*)?) -> P {
                self.load::<1>($place)[0]
            }

            /// The `N` texels from a place rightwards, in as few instructions as the device allows.
            ///
            /// # Panics
            ///
            /// If one is outside, or `x` is not a multiple of `N`.
            #[inline(always)]
            #[track_caller]
            pub fn read_run<const N: usize>(self, $x: usize $(, $axis: usize)* $($(, $index: usize)*)?) -> [P; N] {
                self.load($place)
            }

            /// The texel at a place that may be outside. The boundary never applies to a layer or a face.
            #[inline(always)]
            #[track_caller]
            pub fn read_with(self, $x: i32 $(, $axis: i32)* $($(, $index: usize)*)?, boundary: Boundary) -> P {
                self.load_with([$x $(, $axis)*], $layer, boundary)
            }

            /// As [`read_with`](Self::read_with), with the texel [normalized](Texel::normalize).
            #[inline(always)]
            #[track_caller]
            pub fn read_normalized(
                self, $x: i32 $(, $axis: i32)* $($(, $index: usize)*)?, boundary: Boundary
            ) -> P::Float {
                self.read_with($x $(, $axis)* $($(, $index)*)?, boundary).normalize()
            }

            /// As [`read_with`](Self::read_with), with `x` in bytes as HIP and CUDA have it.
            ///
            /// # Panics
            ///
            /// If no texel starts at that byte.
            #[inline(always)]
            #[track_caller]
            #[doc(alias = $hip)]
            pub fn read_at_byte(self, $x: i32 $(, $axis: i32)* $($(, $index: usize)*)?, boundary: Boundary) -> P {
                self.read_with(Self::texel_at($x) $(, $axis)* $($(, $index)*)?, boundary)
            }

            /// Interpolates linearly among the [normalized](Texel::normalize) texels around a point. The first texel
            /// spans 0.0 to 1.0, so its own value lies at 0.5.
            #[inline(always)]
            #[track_caller]
            pub fn sample(self, $x: f32 $(, $axis: f32)* $($(, $index: usize)*)?, boundary: Boundary) -> P::Float {
                self.interpolate([$x $(, $axis)*], $layer, boundary)
            }
        }

        impl<P: Texel> Surface<'_, P, $shape, ReadWrite> {
            /// Replaces the texel at a place.
            ///
            /// # Panics
            ///
            /// If the place is outside.
            #[inline(always)]
            #[track_caller]
            pub fn write(self, $x: usize $(, $axis: usize)* $($(, $index: usize)*)?, texel: P) {
                self.store($place, [texel]);
            }

            /// Replaces the `N` texels from a place rightwards, in as few instructions as the device allows.
            ///
            /// # Panics
            ///
            /// If one is outside, or `x` is not a multiple of `N`.
            #[inline(always)]
            #[track_caller]
            pub fn write_run<const N: usize>(self, $x: usize $(, $axis: usize)* $($(, $index: usize)*)?, run: [P; N]) {
                self.store($place, run);
            }

            /// As [`write`](Self::write), with `x` in bytes as HIP and CUDA have it.
            ///
            /// # Panics
            ///
            /// If the place is outside, or no texel starts at that byte.
            #[inline(always)]
            #[track_caller]
            pub fn write_at_byte(self, $x: i32 $(, $axis: i32)* $($(, $index: usize)*)?, texel: P) {
                self.write(unsigned(Self::texel_at($x)) $(, unsigned($axis))* $($(, $index)*)?, texel);
            }
        }
    )*};
}

surfaces! {
    D1: Surface1d, SurfaceMut1d, "surf1Dread",
    (x) = [x, 0, 0], 0,
    |surface| {}

    D2: Surface2d, SurfaceMut2d, "surf2Dread",
    (x, y) = [x, y, 0], 0,
    |surface| {
        /// The number of rows.
        height = surface.side(1);
    }

    D3: Surface3d, SurfaceMut3d, "surf3Dread",
    (x, y, z) = [x, y, z], 0,
    |surface| {
        /// Rows in a slice.
        height = surface.side(1);
        /// The number of slices.
        depth = surface.side(2);
    }

    Layered1d: SurfaceLayered1d, SurfaceMutLayered1d, "surf1DLayeredread",
    (x; layer) = [x, 0, layer], layer,
    |surface| {
        /// The number of layers.
        layers = surface.side(2);
    }

    Layered2d: SurfaceLayered2d, SurfaceMutLayered2d, "surf2DLayeredread",
    (x, y; layer) = [x, y, layer], layer,
    |surface| {
        /// Rows in a layer.
        height = surface.side(1);
        /// The number of layers.
        layers = surface.side(2);
    }

    Cubemap: SurfaceCubemap, SurfaceMutCubemap, "surfCubemapread",
    (x, y; face) = [x, y, face], face,
    |surface| {
        /// Rows in a face, as many as its width.
        height = surface.side(1);
    }

    LayeredCubemap: SurfaceLayeredCubemap, SurfaceMutLayeredCubemap, "surfCubemapLayeredread",
    (x, y; face, layer) = [x, y, face_layer(face, layer)], face_layer(face, layer),
    |surface| {
        /// Rows in a face, as many as its width.
        height = surface.side(1);
        /// The number of cubes.
        layers = surface.side(2) / FACES;
    }
}
