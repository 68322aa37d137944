//! Texels, by image instructions or, on processors that have none, in rows of global memory.
//!
//! Fences already wait for image stores and invalidate the caches that image loads go through, so a surface that is
//! written needs nothing more.

use hipr_target::Feature;

use crate::abi::{Geometry, RawSurface};
use crate::platform::has;
use crate::surface::{Access, Channel, Shape, Texel, pitched};

llvm! {
    safe fn global(handle: u64) -> *mut u8 = "ptr (i64 %handle) {
        %global = inttoptr i64 %handle to ptr addrspace(1)
        %generic = addrspacecast ptr addrspace(1) %global to ptr
        ret ptr %generic
    }";
}

/// Makes the image call `$call!` for a shape, between four 32-bit lanes and a texel.
macro_rules! image {
    ($shape:ty, $call:ident $arguments:tt) => {
        match <$shape>::GEOMETRY {
            Geometry::D1 => image!($call!("1d", "i32 %x"), $arguments),
            Geometry::D2 => image!($call!("2d", "i32 %x, i32 %y"), $arguments),
            Geometry::D3 => image!($call!("3d", "i32 %x, i32 %y, i32 %z"), $arguments),
            Geometry::Layered1d => image!($call!("1darray", "i32 %x, i32 %z"), $arguments),
            Geometry::Layered2d => image!($call!("2darray", "i32 %x, i32 %y, i32 %z"), $arguments),
        }
    };
    ($call:expr, $arguments:tt) => {{
        llvm! {
            // A surface object is the address of the hardware's descriptor.
            fn access(handle: u64, x: u32, y: u32, z: u32, lanes: *mut [u32; 4]) = concat!(
                "void (i64 %handle, i32 %x, i32 %y, i32 %z, ptr %lanes) {
                    %object = inttoptr i64 %handle to ptr addrspace(4)
                    %image = load <8 x i32>, ptr addrspace(4) %object, align 32, !invariant.load !{}
                    ", $call, "
                    ret void
                }"
            );
        }
        access $arguments
    }};
}

#[rustfmt::skip]
macro_rules! load_ir {
    ($dimension:literal, $coordinates:literal) => {
        concat!(
            "%texel = call <4 x float> @llvm.amdgcn.image.load.", $dimension, ".v4f32.i32.v8i32",
                "(i32 15, ", $coordinates, ", <8 x i32> %image, i32 0, i32 0)
            store <4 x float> %texel, ptr %lanes, align 4"
        )
    };
}

#[rustfmt::skip]
macro_rules! store_ir {
    ($dimension:literal, $coordinates:literal) => {
        concat!(
            "%texel = load <4 x float>, ptr %lanes, align 4
            call void @llvm.amdgcn.image.store.", $dimension, ".v4f32.i32.v8i32",
                "(<4 x float> %texel, i32 15, ", $coordinates, ", <8 x i32> %image, i32 0, i32 0)"
        )
    };
}

/// # Safety
///
/// The surface holds `P` in the shape `S`. The run is inside it, and starts at a multiple of `N`, a power of two.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "every platform has this signature")]
pub unsafe fn load<P: Texel, S: Shape, A: Access, const N: usize>(surface: RawSurface, place: [u32; 3]) -> [P; N] {
    if !has(Feature::Images) {
        // SAFETY: the caller's promise, and on this processor the handle is an address.
        return unsafe { pitched::load(pitched::address::<P>(global(surface.handle), surface, place)) };
    }
    let ([x, y, z], mut run, mut index) = (place, [P::zeroed(); N], 0);
    while index < N {
        let mut lanes = [0; 4];
        // SAFETY: the caller's promise.
        unsafe { image!(S, load_ir(surface.handle, x | index as u32, y, z, &raw mut lanes)) };
        run[index] = P::from_fn(|channel| Channel::from_lane(lanes[channel]));
        index = index.wrapping_add(1);
    }
    run
}

/// # Safety
///
/// As for [`load`], and the surface may be written.
#[inline(always)]
pub unsafe fn store<P: Texel, S: Shape, const N: usize>(surface: RawSurface, place: [u32; 3], run: [P; N]) {
    if !has(Feature::Images) {
        // SAFETY: the caller's promise, and on this processor the handle is an address.
        return unsafe { pitched::store(pitched::address(global(surface.handle), surface, place), run) };
    }
    let ([x, y, z], mut index) = (place, 0);
    while index < N {
        let lane = |channel| if channel < P::CHANNELS { run[index].channel(channel).to_lane() } else { 0 };
        let mut lanes: [u32; 4] = Texel::from_fn(lane);
        // SAFETY: the caller's promise.
        unsafe { image!(S, store_ir(surface.handle, x | index as u32, y, z, &raw mut lanes)) };
        index = index.wrapping_add(1);
    }
}
