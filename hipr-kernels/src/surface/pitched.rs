//! Surfaces over rows of plain memory, for devices with no image instructions.

use bytemuck::{Pod, Zeroable};

use super::Texel;
use crate::abi::RawSurface;
use crate::{Vector4, platform};

/// A run with the alignment of `Unit`, so that it moves in pieces of that size.
#[derive(Clone, Copy)]
#[repr(C)]
struct Aligned<Unit, Run>([Unit; 0], Run);

// SAFETY: it is only the run.
unsafe impl<Unit: Pod, Run: Pod> Zeroable for Aligned<Unit, Run> {}
// SAFETY: `widest!` chooses a unit whose size divides the run's, so there is no padding.
unsafe impl<Unit: Pod, Run: Pod> Pod for Aligned<Unit, Run> {}

/// Evaluates `$access` with `$unit` the widest type that fits in `$run`, whose size is a power of two.
macro_rules! widest {
    ($run:ty, |$unit:ident| $access:expr) => {
        match const { size_of::<$run>() } {
            1 => widest!(u8 as $unit, $access),
            2 => widest!(u16 as $unit, $access),
            4 => widest!(u32 as $unit, $access),
            8 => widest!(u64 as $unit, $access),
            _ => widest!(Vector4<u32> as $unit, $access),
        }
    };
    ($type:ty as $unit:ident, $access:expr) => {{
        type $unit = $type;
        $access
    }};
}

/// # Safety
///
/// `first` is the address in the surface's handle, and the place is inside.
#[inline(always)]
pub unsafe fn address<P>(first: *mut u8, surface: RawSurface, [x, y, z]: [u32; 3]) -> *mut P {
    let row = (z as usize).wrapping_mul(surface.extent[1] as usize).wrapping_add(y as usize);
    // SAFETY: the caller's promise.
    unsafe { first.add(row.wrapping_mul(surface.pitch as usize)).cast::<P>().add(x as usize) }
}

/// # Safety
///
/// `address` is that of a run that is inside a surface and starts at a multiple of `N`, which is a power of two.
#[inline(always)]
#[track_caller]
pub unsafe fn load<P: Texel, const N: usize>(address: *const P) -> [P; N] {
    // SAFETY: rows are 16-aligned, so the run is aligned to its size or to 16.
    unsafe { widest!([P; N], |Unit| platform::load::<Aligned<Unit, [P; N]>>(address.cast()).1) }
}

/// # Safety
///
/// As for [`load`], and the surface may be written.
#[inline(always)]
#[track_caller]
pub unsafe fn store<P: Texel, const N: usize>(address: *mut P, run: [P; N]) {
    // SAFETY: as in `load`.
    unsafe { widest!([P; N], |Unit| platform::store(address.cast(), Aligned::<Unit, _>([], run))) }
}
