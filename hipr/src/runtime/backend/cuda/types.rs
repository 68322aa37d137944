//! The types and the constants of NVIDIA's driver interface that hipr uses, under the names that `cuda.h` gives them.

#![allow(non_camel_case_types, reason = "the names are CUDA's")]

use std::ffi::{c_int, c_uint, c_void};

/// Defines type aliases, and for tests the size of each.
macro_rules! aliases {
    ($($type:ty: $($name:ident)*;)*) => {
        $($(pub type $name = $type;)*)*

        #[cfg(test)]
        pub const SIZES: &[(&str, usize)] = &[$($((stringify!($name), size_of::<$type>()),)*)*];
    };
}

aliases! {
    c_int: CUdevice;
    c_uint: CUresult CUdevice_attribute CUfunction_attribute CUjit_option CUlimit CUstreamCaptureMode;
    c_uint: CUtensorMapDataType CUtensorMapFloatOOBfill CUtensorMapInterleave CUtensorMapL2promotion CUtensorMapSwizzle;
    u32: cuuint32_t;
    u64: cuuint64_t CUsurfObject CUtexObject;
    *mut c_void: CUarray CUcontext CUdeviceptr CUevent CUfunction CUgraph CUgraphExec CUmodule CUstream;
}

/// Defines constants, and for tests a list of them.
macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub const $name: c_uint = $value;)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, c_uint)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    CUDA_ERROR_OUT_OF_MEMORY = 2;
    CUDA_ERROR_STUB_LIBRARY = 34;
    CUDA_ERROR_NO_DEVICE = 100;
    CUDA_ERROR_NOT_READY = 600;
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704;

    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18;
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
    CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH = 95;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97;

    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0;
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1;
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4;
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;

    CU_JIT_ERROR_LOG_BUFFER = 5;
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6;

    CU_LIMIT_STACK_SIZE = 0;
    CU_MEMHOSTALLOC_PORTABLE = 1;
    CU_MEMHOSTALLOC_DEVICEMAP = 2;
    CU_STREAM_NON_BLOCKING = 1;
    CU_STREAM_CAPTURE_MODE_RELAXED = 2;
    CU_EVENT_BLOCKING_SYNC = 1;
    CU_EVENT_DISABLE_TIMING = 2;

    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH = 55;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH = 56;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT = 57;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH = 58;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT = 59;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH = 60;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH = 61;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS = 62;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH = 63;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT = 64;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS = 65;

    CU_AD_FORMAT_UNSIGNED_INT8 = 1;
    CU_AD_FORMAT_UNSIGNED_INT16 = 2;
    CU_AD_FORMAT_UNSIGNED_INT32 = 3;
    CU_AD_FORMAT_SIGNED_INT8 = 8;
    CU_AD_FORMAT_SIGNED_INT16 = 9;
    CU_AD_FORMAT_SIGNED_INT32 = 10;
    CU_AD_FORMAT_HALF = 16;
    CU_AD_FORMAT_FLOAT = 32;
    CU_RESOURCE_TYPE_ARRAY = 0;
    CUDA_ARRAY3D_TEXTURE_GATHER = 8;
    CU_TR_FILTER_MODE_LINEAR = 1;
    CU_TRSF_READ_AS_INTEGER = 1;
    CU_TRSF_NORMALIZED_COORDINATES = 2;
    CU_MEMORYTYPE_ARRAY = 3;
    CU_MEMORYTYPE_UNIFIED = 4;

    CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0;
    CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1;
    CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2;
    CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4;
    CU_TENSOR_MAP_INTERLEAVE_NONE = 0;
    CU_TENSOR_MAP_SWIZZLE_128B = 3;
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2;
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0;
}

/// An opaque description of a tensor. It is aligned as CUDA 13 asks, which is twice what CUDA 12 does.
#[repr(C, align(128))]
pub struct CUtensorMap(pub [u64; hipr_kernels::abi::TENSOR_MAP_WORDS]);

/// The shape and the texel type of an array.
#[repr(C)]
pub struct CUDA_ARRAY3D_DESCRIPTOR {
    pub extent: [usize; 3],
    pub format: c_uint,
    pub channels: c_uint,
    pub flags: c_uint,
}

/// The memory behind a surface or texture object. hipr uses only the form for an array.
#[repr(C)]
pub struct CUDA_RESOURCE_DESC {
    pub kind: c_uint,
    pub array: CUarray,
    pub rest_of_union: [usize; 15],
    pub flags: c_uint,
}

/// How a texture object samples.
#[repr(C)]
pub struct CUDA_TEXTURE_DESC {
    pub address_modes: [c_uint; 3],
    pub filter: c_uint,
    pub flags: c_uint,
    /// Anisotropy, the fields for mipmaps, the border's colour and reserved words, all of which hipr leaves zero.
    pub rest: [c_uint; 21],
}

/// Another format for a texture's array, which hipr never asks for.
#[repr(C)]
pub struct CUDA_RESOURCE_VIEW_DESC([u8; 0]);

/// A copy of a box.
#[repr(C)]
pub struct CUDA_MEMCPY3D {
    pub from: Side,
    pub to: Side,
    pub row_bytes: usize,
    pub height: usize,
    pub depth: usize,
}

/// The fields that `CUDA_MEMCPY3D` has for each side.
#[derive(Default)]
#[repr(C)]
pub struct Side {
    /// The box's first corner. Its x counts bytes, and not texels.
    pub origin: [usize; 3],
    pub level: usize,
    pub memory_type: c_uint,
    pub host: usize,
    pub address: usize,
    pub array: usize,
    pub reserved: usize,
    pub pitch: usize,
    pub rows: usize,
}
