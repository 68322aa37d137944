//! The functions of NVIDIA's driver interface that hipr calls, and how its library is opened.

#![allow(non_snake_case, reason = "the names are CUDA's")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use libloading::Library;

use super::types::*;
use crate::runtime::common::{Error, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The oldest supported driver, as `cuDriverGetVersion` encodes it. CUDA 11.8 is the first to read PTX 7.8.
const MINIMUM_VERSION: c_int = 11_080;

/// Declares the functions that every supported driver has, and then the `optional` ones that came later.
macro_rules! api {
    (
        $(fn $name:ident($($argument:ident: $type:ty),*);)*
        optional { $(fn $optional:ident($($optional_argument:ident: $optional_type:ty),*);)* }
    ) => {
        /// The driver's functions, each under the name of its symbol.
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($argument: $type),*) -> CUresult,)*
            $(pub $optional: Option<unsafe extern "system" fn($($optional_argument: $optional_type),*) -> CUresult>,)*
        }

        /// The name of each function, and the Rust types of its parameters.
        #[cfg(test)]
        pub const SIGNATURES: &[(&str, &[&str])] = &[
            $((stringify!($name), &[$(stringify!($type)),*]),)*
            $((stringify!($optional), &[$(stringify!($optional_type)),*]),)*
        ];

        impl Api {
            /// Builds the table from the addresses that `lookup` returns. The error is the name of a required function
            /// for which it returned null.
            ///
            /// # Safety
            ///
            /// Each address must be that of the named function, and stay valid until the process ends.
            unsafe fn from_lookup(lookup: impl Fn(&str) -> *const c_void) -> Result<Self, &'static str> {
                Ok(Self {$($name: {
                    type Function = unsafe extern "system" fn($($type),*) -> CUresult;
                    let address = lookup(stringify!($name));
                    // SAFETY: the caller guarantees that the address has this signature, and null becomes `None`.
                    unsafe { std::mem::transmute::<*const c_void, Option<Function>>(address) }.ok_or(stringify!($name))?
                },)* $($optional: {
                    type Function = unsafe extern "system" fn($($optional_type),*) -> CUresult;
                    // SAFETY: the caller guarantees that the address has this signature, and null becomes `None`.
                    unsafe { std::mem::transmute::<*const c_void, Option<Function>>(lookup(stringify!($optional))) }
                },)*})
            }
        }
    };
}

api! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuGetErrorName(status: CUresult, name: *mut *const c_char);
    fn cuGetErrorString(status: CUresult, text: *mut *const c_char);

    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut CUdevice, index: c_int);
    fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);
    fn cuCtxGetLimit(value: *mut usize, limit: CUlimit);
    fn cuCtxSetLimit(limit: CUlimit, value: usize);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(address: *mut c_void);
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemsetD8Async(to: CUdeviceptr, value: u8, count: usize, stream: CUstream);
    fn cuMemsetD16Async(to: CUdeviceptr, value: u16, count: usize, stream: CUstream);
    fn cuMemsetD32Async(to: CUdeviceptr, value: c_uint, count: usize, stream: CUstream);

    fn cuArray3DCreate_v2(array: *mut CUarray, descriptor: *const CUDA_ARRAY3D_DESCRIPTOR);
    fn cuArrayDestroy(array: CUarray);
    fn cuSurfObjectCreate(surface: *mut CUsurfObject, resource: *const CUDA_RESOURCE_DESC);
    fn cuSurfObjectDestroy(surface: CUsurfObject);
    fn cuTexObjectCreate(
        texture: *mut CUtexObject, resource: *const CUDA_RESOURCE_DESC, description: *const CUDA_TEXTURE_DESC,
        view: *const CUDA_RESOURCE_VIEW_DESC
    );
    fn cuTexObjectDestroy(texture: CUtexObject);
    fn cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: CUstream);

    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventQuery(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option,
        values: *mut *mut c_void
    );
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int, function: CUfunction, block_size: c_int, shared: usize
    );
    fn cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    fn cuLaunchCooperativeKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared: c_uint, stream: CUstream, parameters: *mut *mut c_void
    );

    fn cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    fn cuGraphDestroy(graph: CUgraph);
    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphExecDestroy(executable: CUgraphExec);
    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);

    optional {
        fn cuTensorMapEncodeTiled(
            map: *mut CUtensorMap, element: CUtensorMapDataType, rank: cuuint32_t, address: *mut c_void,
            sides: *const cuuint64_t, strides: *const cuuint64_t, box_sides: *const cuuint32_t, steps: *const cuuint32_t,
            interleave: CUtensorMapInterleave, swizzle: CUtensorMapSwizzle, promotion: CUtensorMapL2promotion,
            fill: CUtensorMapFloatOOBfill
        );
    }
}

impl Api {
    /// Opens the driver's library. It is never unloaded, because it starts threads that never stop.
    pub fn open() -> Result<Self, String> {
        // SAFETY: a library of this name is NVIDIA's driver.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|error| error.to_string())?;
        let library: &Library = Box::leak(Box::new(library));
        // SAFETY: a symbol is read as a bare address, and the library is never closed.
        let api =
            unsafe { Self::from_lookup(|name| library.get(name.as_bytes()).map_or(ptr::null(), |symbol| *symbol)) }
                .map_err(|name| format!("{LIBRARY} has no {name}: update the NVIDIA driver"))?;
        let mut version = 0;
        // SAFETY: `version` is valid for a write. If the call fails, as in the toolkit's stub, `cuInit` will say why.
        if unsafe { (api.cuDriverGetVersion)(&mut version) } == 0 && version < MINIMUM_VERSION {
            let [found, needed] = [version, MINIMUM_VERSION].map(|it| format!("{}.{}", it / 1000, it % 1000 / 10));
            return Err(format!("the NVIDIA driver is for CUDA {found}, and {needed} or later is needed: update it"));
        }
        Ok(api)
    }

    /// Turns the status that the function `call` returned into a result.
    #[inline]
    pub fn check(&self, call: &'static str, code: CUresult) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.error(call, code)) }
    }

    #[cold]
    fn error(&self, call: &'static str, code: CUresult) -> Error {
        let [name, text] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = ptr::null();
            // SAFETY: the output is valid for a write, and becomes a static string unless the code is unknown.
            unsafe {
                describe(code, &mut text);
                if text.is_null() { "unknown".into() } else { CStr::from_ptr(text).to_string_lossy() }
            }
        });
        Error::Driver { call, code, description: format!("{name}: {text}") }
    }
}
