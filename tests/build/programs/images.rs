//! A copy of one texel for each shape of surface. `images.hip` has the same in C++.

#[hipr::module]
pub mod images {
    use hipr::prelude::*;
    use hipr::surface::*;

    macro_rules! copies {
        ($($name:ident: $from:ident, $to:ident, $($place:literal),*;)*) => {$(
            #[kernel]
            pub fn $name(from: $from<[f32; 4]>, to: $to<[f32; 4]>) {
                to.write($($place,)* from.read($($place),*));
            }
        )*};
    }

    copies! {
        line: Surface1d, SurfaceMut1d, 11;
        plane: Surface2d, SurfaceMut2d, 11, 13;
        volume: Surface3d, SurfaceMut3d, 11, 13, 17;
        lines: SurfaceLayered1d, SurfaceMutLayered1d, 11, 17;
        planes: SurfaceLayered2d, SurfaceMutLayered2d, 11, 13, 17;
        cube: SurfaceCubemap, SurfaceMutCubemap, 11, 13, 4;
        cubes: SurfaceLayeredCubemap, SurfaceMutLayeredCubemap, 11, 13, 4, 17;
    }
}
