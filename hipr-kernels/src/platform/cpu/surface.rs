//! Texels, in rows of the host's memory.

use super::checker;
use crate::abi::RawSurface;
use crate::surface::{Access, Shape, Texel, pitched};

/// # Safety
///
/// The place is inside the surface.
#[inline(always)]
unsafe fn address<P>(surface: RawSurface, place: [u32; 3]) -> *mut P {
    // SAFETY: on this device the handle is an address.
    unsafe { pitched::address(core::ptr::with_exposed_provenance_mut(surface.handle as usize), surface, place) }
}

/// # Safety
///
/// The surface holds `P` in the shape `S`. The run is inside it, and starts at a multiple of `N`, a power of two.
#[inline(always)]
#[track_caller]
#[allow(clippy::extra_unused_type_parameters, reason = "every platform has this signature")]
pub unsafe fn load<P: Texel, S: Shape, A: Access, const N: usize>(surface: RawSurface, place: [u32; 3]) -> [P; N] {
    // SAFETY: the caller's promise. A plain read cannot race where nothing writes.
    unsafe {
        let address = address::<P>(surface, place);
        if !A::WRITES {
            return *address.cast();
        }
        checker::name_texel(surface.handle, place);
        pitched::load(address)
    }
}

/// # Safety
///
/// As for [`load`], and the surface may be written.
#[inline(always)]
#[track_caller]
#[allow(clippy::extra_unused_type_parameters, reason = "every platform has this signature")]
pub unsafe fn store<P: Texel, S: Shape, const N: usize>(surface: RawSurface, place: [u32; 3], run: [P; N]) {
    checker::name_texel(surface.handle, place);
    // SAFETY: the caller's promise.
    unsafe { pitched::store(address(surface, place), run) }
}
