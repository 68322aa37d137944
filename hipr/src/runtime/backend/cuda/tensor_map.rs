//! Describes a stack of matrices to Hopper's copy engine.

use hipr_kernels::abi::{BOX_ROW_BYTES, BOX_ROWS, TENSOR_MAP_WORDS};

use super::Device;
use super::types::*;
use crate::runtime::backend::{Current, Tensor, pointer};
use crate::runtime::common::Result;

/// The longest side of a tensor that gets a map. A copy's coordinates are `i32`s, and a box may start past the edge.
const MAX_SIDE: usize = 1 << 30;

/// A map's strides must be fewer bytes than this.
const STRIDE_LIMIT: u64 = 1 << 40;

/// Returns the map of `tensor`, or `None` if the device, the driver or the tensor does not allow one.
pub(super) fn encode(device: &Device, tensor: &Tensor) -> Result<Option<[u64; TENSOR_MAP_WORDS]>> {
    let Some(encode) = device.api.cuTensorMapEncodeTiled.filter(|_| device.properties.is_hopper()) else {
        return Ok(None);
    };
    let &Tensor { address, element_bytes, sides, pitch, rows } = tensor;
    // Copies only move bits, and fill with zero bits, so an integer stands for any type of its size.
    let element = match element_bytes {
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        8 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        _ => return Ok(None),
    };
    let row_bytes = (pitch * element_bytes) as u64;
    let strides = [row_bytes, row_bytes.saturating_mul(rows as u64)];
    if !address.is_multiple_of(16)
        || !strides.iter().all(|&stride| stride.is_multiple_of(16) && stride < STRIDE_LIMIT)
        || !sides.iter().all(|side| (1..=MAX_SIDE).contains(side))
    {
        return Ok(None);
    }
    let sides = sides.map(|side| side as u64);
    let box_sides = [(BOX_ROW_BYTES / element_bytes) as u32, BOX_ROWS as u32, 1];
    let mut map = CUtensorMap([0; _]);
    let _current = Current::set(device)?;
    // SAFETY: the map is aligned and valid for a write. Each array has an element for each axis, but for the strides, which
    // leave out the first. The driver does not read the tensor.
    let status = unsafe {
        encode(
            &mut map,
            element,
            3,
            pointer(address),
            sides.as_ptr(),
            strides.as_ptr(),
            box_sides.as_ptr(),
            [1; 3].as_ptr(),
            CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    device.api.check("cuTensorMapEncodeTiled", status).map(|()| Some(map.0))
}
