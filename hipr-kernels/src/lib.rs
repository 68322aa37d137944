//! What hipr kernels call: indices, memory views, groups and intrinsics.
//!
//! Programs depend on `hipr`, which re-exports this crate. The same source is built three times: for
//! AMD, for NVIDIA, and natively for the CPU device. Only `platform` differs among them.
//!
//! Outside a kernel the caller counts as the one thread of a grid of one block, so helpers written
//! for kernels can be called and tested on the host.

#![no_std]

#[cfg(not(hipr_device))]
extern crate std;

#[macro_use]
mod inline;
#[macro_use]
mod platform;

#[doc(hidden)]
pub mod abi;
mod device_copy;
mod diagnostics;
mod dot;
pub mod fast;
mod group;
mod half_precision;
mod integer;
pub mod math;
pub mod matrix;
mod memory;
#[doc(hidden)]
pub mod print;
pub mod random;
mod rounding;
mod stride;
pub mod surface;
pub mod texture;
pub mod vector;
mod vendor;

pub use bytemuck::{Pod, Zeroable};
pub use device_copy::DeviceCopy;
pub use diagnostics::{abort, allow_races, clock};
pub use dot::{Dot, I4x8, U4x8};
pub use group::{
    Block, Coalesced, CommonCells, Grid, Group, LaneMask, Lanes, MultiGrid, Scan, Shareable, Tile, Wave, coalesced,
    this_block, this_tile, this_wave, wave_size,
};
pub use half::{bf16, f16};
pub use integer::{Integer, byte_permute};
pub use math::Float;
pub use memory::{
    Atomic, AtomicInteger, AtomicValue, BlockMemory, Cells, Cells2d, Cells3d, DeviceMemory, Disjoint, Disjoint2d,
    Disjoint3d, DisjointIter, DisjointRows, DisjointTile, Ordering, Output, OutputIter, PerRow, Row, RowGroup,
    RowValue, Scope, Shared, Shared2d, SharedSlice, Slice2d, Slice3d, Space, Together, fence, prefetch, together, zip,
};
pub use print::Printable;
pub use rounding::{Directed, RoundTo, Rounding};
pub use stride::{
    Indices, block_stride, grid_index, grid_rank, grid_size, grid_stride, grid_stride_2d, grid_stride_3d,
    grid_stride_uniform,
};
pub use vector::{Scalar, Vector, Vector2, Vector4, Vector8};
pub use vendor::{Vendor, vendor};

/// The types, traits and functions that most kernels use.
pub mod prelude {
    pub use crate::surface::{
        Boundary, Surface1d, Surface2d, Surface3d, SurfaceCubemap, SurfaceLayered1d, SurfaceLayered2d,
        SurfaceLayeredCubemap, SurfaceMut1d, SurfaceMut2d, SurfaceMut3d, SurfaceMutCubemap, SurfaceMutLayered1d,
        SurfaceMutLayered2d, SurfaceMutLayeredCubemap, Texel,
    };
    pub use crate::texture::{
        Texture1d, Texture2d, Texture3d, TextureCubemap, TextureLayered1d, TextureLayered2d, TextureLayeredCubemap,
    };
    pub use crate::{
        Block, Cells, Cells2d, Cells3d, Coalesced, CommonCells, DeviceCopy, Disjoint, Disjoint2d, Disjoint3d,
        DisjointRows, Dot, Float, Grid, Group, Integer, LaneMask, Lanes, MultiGrid, Ordering, PerRow, Pod, Rounding,
        Scalar, Scope, Shared, Shared2d, SharedSlice, Slice2d, Slice3d, Tile, Vector, Vector2, Vector4, Vector8, Wave,
        bf16, block_stride, coalesced, f16, fast, fence, grid_index, grid_rank, grid_size, grid_stride, grid_stride_2d,
        grid_stride_3d, grid_stride_uniform, this_block, this_tile, this_wave, together, wave_size,
    };
}
