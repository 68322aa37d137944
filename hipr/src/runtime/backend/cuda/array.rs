//! CUDA's arrays and surface objects.

use std::ffi::c_uint;

use hipr_kernels::abi::Geometry;
use hipr_kernels::surface::ChannelKind;

use super::Device;
use super::api::{OUT_OF_MEMORY, Object};
use crate::runtime::backend::{Arrays, Backend, BoxCopy, Corner, DriverArray, Format, Handle, output, unless};
use crate::runtime::common::{Result, log_failure};

const RESOURCE_TYPE_ARRAY: c_uint = 0;
const MEMORY_TYPE_ARRAY: c_uint = 3;
const MEMORY_TYPE_UNIFIED: c_uint = 4;

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
pub struct ArrayDescriptor {
    extent: [usize; 3],
    format: c_uint,
    channels: c_uint,
    flags: c_uint,
}

/// `CUDA_RESOURCE_DESC`, for an array.
#[repr(C)]
pub struct ResourceDescriptor {
    kind: c_uint,
    array: Object,
    rest_of_union: [usize; 15],
    flags: c_uint,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Copy3d {
    from: Side,
    to: Side,
    row_bytes: usize,
    height: usize,
    depth: usize,
}

/// The fields that `CUDA_MEMCPY3D` has for each side.
#[derive(Default)]
#[repr(C)]
struct Side {
    /// The box's first corner. Its x counts bytes, and not texels.
    origin: [usize; 3],
    level: usize,
    memory_type: c_uint,
    host: usize,
    address: usize,
    array: usize,
    reserved: usize,
    pitch: usize,
    rows: usize,
}

impl Device {
    /// Queues a copy of a box of texels.
    ///
    /// # Safety
    ///
    /// The safety rules of [`Backend`] must hold for `stream` and for both sides of the copy.
    pub(super) unsafe fn copy_box(&self, stream: Object, copy: BoxCopy) -> Result<()> {
        let side = |corner| match corner {
            Corner::Array { array: Handle(array), origin: [x, y, z] } => {
                Side { memory_type: MEMORY_TYPE_ARRAY, array, origin: [x * copy.texel_size, y, z], ..Side::default() }
            }
            Corner::Rows { address, pitch, rows } => {
                Side { memory_type: MEMORY_TYPE_UNIFIED, address, pitch, rows, ..Side::default() }
            }
        };
        let [_, height, depth] = copy.extent;
        let copy = Copy3d { from: side(copy.from), to: side(copy.to), row_bytes: copy.row_bytes(), height, depth };
        // SAFETY: the caller guarantees that the stream is live, and that both sides stay live until the copy ends.
        unsafe { on_device!(self, cuMemcpy3DAsync_v2(&copy, stream)) }
    }
}

impl Arrays for Device {
    fn limits(&self, geometry: Geometry) -> Result<[usize; 3]> {
        // These are the numbers of the `CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE*` attributes, for each axis that exists.
        let [x, y, z] = match geometry {
            Geometry::D1 => [Some(55), None, None],
            Geometry::D2 => [Some(56), Some(57), None],
            Geometry::D3 => [Some(58), Some(59), Some(60)],
            Geometry::Layered1d => [Some(61), None, Some(62)],
            Geometry::Layered2d => [Some(63), Some(64), Some(65)],
        };
        let limit = |attribute: Option<c_uint>| {
            let Some(attribute) = attribute else { return Ok(1) };
            // SAFETY: the only pointer is the out-parameter, which is valid for a write.
            output(|value| unsafe { call!(self.api, cuDeviceGetAttribute(value, attribute, self.device)) })
                .map(|limit| limit as usize)
        };
        Ok([limit(x)?, limit(y)?, limit(z)?])
    }

    fn create(&self, format: Format) -> Result<Option<DriverArray>> {
        // These are the values of `CUarray_format`.
        let code = match (format.channels.kind(), format.channels.bits()[0]) {
            (ChannelKind::Unsigned, bits) => 0x01 + (bits / 8).ilog2(),
            (ChannelKind::Signed, bits) => 0x08 + (bits / 8).ilog2(),
            (ChannelKind::Float, 16) => 0x10,
            (ChannelKind::Float, _) => 0x20,
        };
        let (extent, flags) = format.for_driver();
        let descriptor = ArrayDescriptor { extent, format: code, channels: format.channels.channels() as u32, flags };
        // SAFETY: the out-parameters are valid for a write. If the surface cannot be made, nothing has used the array,
        // so it can be freed.
        let made = unsafe {
            output(|array| on_device!(self, cuArray3DCreate_v2(array, &descriptor))).and_then(|array| {
                let resource =
                    ResourceDescriptor { kind: RESOURCE_TYPE_ARRAY, array, rest_of_union: [0; 15], flags: 0 };
                output(|surface| call!(self.api, cuSurfObjectCreate(surface, &resource)))
                    .map(|surface| DriverArray { format, array: Handle::of(array), surface: Handle(surface as usize) })
                    .inspect_err(|_| log_failure(call!(self.api, cuArrayDestroy(array))))
            })
        };
        unless(&[OUT_OF_MEMORY], made)
    }

    unsafe fn destroy(&self, DriverArray { array, surface, .. }: DriverArray) -> Result<()> {
        // SAFETY: the caller guarantees that the array is live, and that no queued work needs it.
        unsafe {
            let destroyed = insist_on_device!(self, cuSurfObjectDestroy(surface.0 as u64));
            destroyed.and(insist_on_device!(self, cuArrayDestroy(array.pointer())))
        }
    }
}

const _: () = assert!(size_of::<ResourceDescriptor>() == 144 && size_of::<Copy3d>() == 200);
