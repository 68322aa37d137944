//! Drivers' arrays, and copies of boxes of texels.

use hipr_kernels::abi::Geometry;
use hipr_kernels::surface::ChannelDescriptor;

use super::{Address, Handle, pointer};
use crate::runtime::common::Result;

/// What an array holds. The extent is the width, the height, and the depth or layers, and none of them is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub channels: ChannelDescriptor,
    pub geometry: Geometry,
    pub extent: [usize; 3],
}

impl Format {
    /// The extent as both vendors take it, with 0 for an axis that the array lacks, and the flags, which they share.
    pub(crate) fn for_driver(self) -> ([usize; 3], u32) {
        const LAYERED: u32 = 1;
        const SURFACE: u32 = 2;
        let [width, height, depth] = self.extent;
        match self.geometry {
            Geometry::D1 => ([width, 0, 0], SURFACE),
            Geometry::D2 => ([width, height, 0], SURFACE),
            Geometry::D3 => ([width, height, depth], SURFACE),
            Geometry::Layered1d => ([width, 0, depth], SURFACE | LAYERED),
            Geometry::Layered2d => ([width, height, depth], SURFACE | LAYERED),
        }
    }
}

/// A driver's array, and the surface object by which kernels reach it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DriverArray {
    pub format: Format,
    pub array: Handle,
    pub surface: Handle,
}

/// Arrays in a layout that only the driver and image instructions know. The rules of `Backend` hold.
pub(crate) trait Arrays {
    /// The largest extent.
    fn limits(&self, geometry: Geometry) -> Result<[usize; 3]>;

    /// Gives `None` if there is no room.
    fn create(&self, format: Format) -> Result<Option<DriverArray>>;

    unsafe fn destroy(&self, array: DriverArray) -> Result<()>;
}

/// Where a box of texels starts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Corner {
    Array {
        array: Handle,
        origin: [usize; 3],
    },
    /// In rows that start `pitch` bytes apart, `rows` of them to a slice.
    Rows {
        address: Address,
        pitch: usize,
        rows: usize,
    },
}

/// A copy of a box of at least one texel. The two sides do not overlap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BoxCopy {
    pub to: Corner,
    pub from: Corner,
    pub extent: [usize; 3],
    pub texel_size: usize,
}

impl BoxCopy {
    pub(crate) fn row_bytes(&self) -> usize {
        self.extent[0] * self.texel_size
    }

    /// # Safety
    ///
    /// Both sides must be rows that the host can use now.
    pub(crate) unsafe fn run_on_host(&self) {
        let row = |corner, y, z| match corner {
            Corner::Rows { address, pitch, rows } => pointer::<u8>(address + (z * rows + y) * pitch),
            Corner::Array { .. } => unreachable!("only a driver that has arrays makes them"),
        };
        let [_, height, depth] = self.extent;
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            // SAFETY: the caller's promise, and the sides do not overlap.
            unsafe { row(self.to, y, z).copy_from_nonoverlapping(row(self.from, y, z), self.row_bytes()) };
        }
    }
}
