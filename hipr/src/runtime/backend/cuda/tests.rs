//! Compares hipr's declarations with `cuda.h`, in the installation that `CUDA_PATH` names. It needs no GPU.

use std::mem::offset_of;

use hipr_headers::{Header, signature};
use hipr_kernels::abi::AddressMode::{Clamp, Mirror, Wrap, Zero};

use super::api::SIGNATURES;
use super::types::*;

/// Returns the claims that a C structure has the size and the alignment of `T`, and these fields at these offsets.
fn layout<T>(name: &str, fields: &[(&str, usize)]) -> Vec<String> {
    let offsets = fields.iter().map(|(field, offset)| format!("offsetof({name}, {field}) == {offset}"));
    let whole = [format!("sizeof({name}) == {}", size_of::<T>()), format!("_Alignof({name}) == {}", align_of::<T>())];
    offsets.chain(whole).collect()
}

#[test]
fn constants_layouts_and_signatures_are_those_of_the_header() {
    let mut claims: Vec<_> = CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}")).collect();
    claims.extend(SIZES.iter().map(|(name, size)| format!("sizeof({name}) == {size}")));
    claims.extend(SIGNATURES.iter().map(|(name, parameters)| signature(name, parameters, "CUresult")));
    macro_rules! layout {
        ($type:ident: $($theirs:literal = $($ours:ident).+ $([$index:literal])?),*) => {
            let fields = [$(($theirs, offset_of!($type, $($ours).+) $(+ $index * size_of::<usize>())?)),*];
            claims.extend(layout::<$type>(stringify!($type), &fields));
        };
    }
    layout!(CUDA_ARRAY3D_DESCRIPTOR: "Width" = extent, "Height" = extent[1], "Depth" = extent[2], "Format" = format,
        "NumChannels" = channels, "Flags" = flags);
    layout!(CUDA_RESOURCE_DESC: "resType" = kind, "res.array.hArray" = array, "flags" = flags);
    layout!(CUDA_TEXTURE_DESC: "addressMode" = address_modes, "filterMode" = filter, "flags" = flags);
    let modes = [("WRAP", Wrap), ("CLAMP", Clamp), ("MIRROR", Mirror), ("BORDER", Zero)];
    claims.extend(modes.map(|(name, mode)| format!("CU_TR_ADDRESS_MODE_{name} == {}", mode as u32)));
    layout!(CUDA_MEMCPY3D: "srcXInBytes" = from.origin, "srcY" = from.origin[1], "srcZ" = from.origin[2],
        "srcMemoryType" = from.memory_type, "srcDevice" = from.address, "srcArray" = from.array,
        "srcPitch" = from.pitch, "srcHeight" = from.rows, "dstXInBytes" = to.origin, "dstY" = to.origin[1],
        "dstZ" = to.origin[2], "dstMemoryType" = to.memory_type, "dstDevice" = to.address, "dstArray" = to.array,
        "dstPitch" = to.pitch, "dstHeight" = to.rows, "WidthInBytes" = row_bytes, "Height" = height, "Depth" = depth);
    claims.push(format!("sizeof(CUtensorMap) == {}", size_of::<CUtensorMap>()));
    claims.push(format!("_Alignof(CUtensorMap) <= {}", align_of::<CUtensorMap>()));

    let Some(header) = Header::under("CUDA_PATH", "cuda.h") else { return };
    // Tensor maps came with CUDA 12.
    if header.holds("CUDA_VERSION < 12000") {
        claims.retain(|claim| !claim.contains("CUtensorMap") && !claim.contains("CU_TENSOR_MAP"));
    }
    header.assert(&claims, &signature("cuMemAlloc_v2", &["*mut CUdeviceptr", "c_uint"], "CUresult"));
}
