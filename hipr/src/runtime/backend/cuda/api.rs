//! The part of NVIDIA's driver interface that hipr calls. Every function here is in CUDA 11.4 and later.

#![allow(non_snake_case, reason = "the names are CUDA's")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use libloading::Library;

use super::array::{ArrayDescriptor, Copy3d, ResourceDescriptor};
use crate::runtime::common::{Error, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A `CUresult`.
pub type Status = c_uint;
/// A context, stream, event, module, function or graph.
pub type Object = *mut c_void;

pub const OUT_OF_MEMORY: Status = 2;
pub const STUB_LIBRARY: Status = 34;
pub const NO_DEVICE: Status = 100;
pub const NOT_READY: Status = 600;
pub const PEER_ACCESS_ALREADY_ENABLED: Status = 704;

pub const DEVICE_WARP_SIZE: c_uint = 10;
pub const DEVICE_MULTIPROCESSOR_COUNT: c_uint = 16;
pub const DEVICE_INTEGRATED: c_uint = 18;
pub const DEVICE_MAX_THREADS_PER_MULTIPROCESSOR: c_uint = 39;
pub const DEVICE_COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
pub const DEVICE_COMPUTE_CAPABILITY_MINOR: c_uint = 76;
pub const DEVICE_COOPERATIVE_LAUNCH: c_uint = 95;
pub const DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_uint = 97;

pub const FUNCTION_MAX_THREADS_PER_BLOCK: c_uint = 0;
pub const FUNCTION_SHARED_SIZE_BYTES: c_uint = 1;
pub const FUNCTION_NUM_REGS: c_uint = 4;
pub const FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_uint = 8;

pub const JIT_ERROR_LOG_BUFFER: c_uint = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;

pub const LIMIT_STACK_SIZE: c_uint = 0;
pub const HOST_ALLOC_PORTABLE: c_uint = 1;
pub const HOST_ALLOC_DEVICE_MAP: c_uint = 2;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const STREAM_CAPTURE_MODE_RELAXED: c_uint = 2;
pub const EVENT_BLOCKING_SYNC: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;

macro_rules! api {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        /// The driver's functions, each under the name of its symbol.
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($argument: $type),*) -> Status,)*
        }

        impl Api {
            /// Builds the table from the addresses that `lookup` returns. The error is the name of a function for which
            /// it returned null.
            ///
            /// # Safety
            ///
            /// Each address must be that of the named function, and stay valid until the process ends.
            unsafe fn from_lookup(lookup: impl Fn(&str) -> *const c_void) -> Result<Self, &'static str> {
                Ok(Self {$($name: {
                    type Function = unsafe extern "system" fn($($type),*) -> Status;
                    let address = lookup(stringify!($name));
                    // SAFETY: the caller guarantees that the address has this signature, and null becomes `None`.
                    unsafe { std::mem::transmute::<*const c_void, Option<Function>>(address) }.ok_or(stringify!($name))?
                },)*})
            }
        }
    };
}

api! {
    fn cuInit(flags: c_uint);
    fn cuGetErrorName(status: Status, name: *mut *const c_char);
    fn cuGetErrorString(status: Status, text: *mut *const c_char);

    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut c_int, index: c_int);
    fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    fn cuDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int);
    fn cuDevicePrimaryCtxRetain(context: *mut Object, device: c_int);
    fn cuCtxSetCurrent(context: Object);
    fn cuCtxEnablePeerAccess(peer: Object, flags: c_uint);
    fn cuCtxGetLimit(value: *mut usize, limit: c_uint);
    fn cuCtxSetLimit(limit: c_uint, value: usize);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut Object, bytes: usize);
    fn cuMemFree_v2(address: Object);
    fn cuMemHostAlloc(address: *mut Object, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(address: Object);
    fn cuMemcpyAsync(to: Object, from: Object, bytes: usize, stream: Object);
    fn cuMemsetD8Async(to: Object, value: u8, count: usize, stream: Object);
    fn cuMemsetD16Async(to: Object, value: u16, count: usize, stream: Object);
    fn cuMemsetD32Async(to: Object, value: u32, count: usize, stream: Object);

    fn cuArray3DCreate_v2(array: *mut Object, descriptor: *const ArrayDescriptor);
    fn cuArrayDestroy(array: Object);
    fn cuSurfObjectCreate(surface: *mut u64, resource: *const ResourceDescriptor);
    fn cuSurfObjectDestroy(surface: u64);
    fn cuMemcpy3DAsync_v2(copy: *const Copy3d, stream: Object);

    fn cuStreamCreate(stream: *mut Object, flags: c_uint);
    fn cuStreamDestroy_v2(stream: Object);
    fn cuStreamSynchronize(stream: Object);
    fn cuStreamWaitEvent(stream: Object, event: Object, flags: c_uint);
    fn cuEventCreate(event: *mut Object, flags: c_uint);
    fn cuEventDestroy_v2(event: Object);
    fn cuEventRecord(event: Object, stream: Object);
    fn cuEventSynchronize(event: Object);
    fn cuEventQuery(event: Object);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: Object, end: Object);

    fn cuModuleLoadDataEx(
        module: *mut Object, image: *const c_void, count: c_uint, options: *mut c_uint, values: *mut Object
    );
    fn cuModuleUnload(module: Object);
    fn cuModuleGetFunction(function: *mut Object, module: Object, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: Object);
    fn cuFuncSetAttribute(function: Object, attribute: c_uint, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int, function: Object, block_size: c_int, shared: usize
    );
    fn cuLaunchKernel(
        function: Object, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared: c_uint, stream: Object, parameters: *mut Object, extra: *mut Object
    );
    fn cuLaunchCooperativeKernel(
        function: Object, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared: c_uint, stream: Object, parameters: *mut Object
    );

    fn cuStreamBeginCapture_v2(stream: Object, mode: c_uint);
    fn cuStreamEndCapture(stream: Object, graph: *mut Object);
    fn cuGraphDestroy(graph: Object);
    fn cuGraphInstantiateWithFlags(executable: *mut Object, graph: Object, flags: u64);
    fn cuGraphExecDestroy(executable: Object);
    fn cuGraphLaunch(executable: Object, stream: Object);
}

impl Api {
    /// Opens the driver's library. It is never unloaded, because it starts threads that never stop.
    pub fn open() -> Result<Self, String> {
        // SAFETY: a library of this name is NVIDIA's driver.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|error| error.to_string())?;
        let library: &Library = Box::leak(Box::new(library));
        // SAFETY: a symbol is read as a bare address, and the library is never closed.
        unsafe { Self::from_lookup(|name| library.get(name.as_bytes()).map_or(ptr::null(), |symbol| *symbol)) }
            .map_err(|name| format!("{LIBRARY} has no {name}: update the NVIDIA driver"))
    }

    /// Turns the status that the function `call` returned into a result.
    #[inline]
    pub fn check(&self, call: &'static str, code: Status) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.error(call, code)) }
    }

    #[cold]
    fn error(&self, call: &'static str, code: Status) -> Error {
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
