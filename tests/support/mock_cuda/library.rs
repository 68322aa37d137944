//! The mock CUDA driver's functions. The build script compiles this file alone, to a shared library.
//!
//! The C calling convention lets a function ignore its last arguments, so each declares only as many as it needs. The
//! outputs that are left unwritten are handles.

#![allow(non_snake_case, reason = "these are the names of CUDA's functions")]

use std::cell::Cell;
use std::env;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Mutex;

const MEMORY_BYTES: usize = 1 << 30;

/// The error log that the mock returns for code that is not PTX.
const LOG: &str = "ptxas fatal: missing .version directive";

const SUCCESS: c_uint = 0;
const OUT_OF_MEMORY: c_uint = 2;
const INVALID_CONTEXT: c_uint = 201;
const INVALID_PTX: c_uint = 218;

thread_local! {
    /// The thread's current context. That of a device is its number plus one.
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// Returns the numbers in an environment variable, which are separated by commas, or else those in `default`.
fn setting(variable: &str, default: &str) -> Vec<c_int> {
    env::var(variable).as_deref().unwrap_or(default).split(',').filter_map(|number| number.parse().ok()).collect()
}

/// The compute capability of each device: 90 for `sm_90`.
fn capabilities() -> Vec<c_int> {
    setting("MOCK_CUDA_GPUS", "90,61")
}

/// Exports functions that do nothing but return a status.
macro_rules! do_nothing {
    ($status:expr => $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_uint {
            $status
        }
    )*};
}

do_nothing!(SUCCESS => cuInit cuGetErrorName cuGetErrorString);
do_nothing! {
    if CURRENT.get() == 0 { INVALID_CONTEXT } else { SUCCESS } =>
    cuDeviceCanAccessPeer cuCtxEnablePeerAccess cuCtxGetLimit cuCtxSetLimit cuMemGetInfo_v2 cuMemcpyAsync
    cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async cuArray3DCreate_v2 cuArrayDestroy cuSurfObjectCreate
    cuSurfObjectDestroy cuMemcpy3DAsync_v2 cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent
    cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventSynchronize cuEventQuery cuEventElapsedTime cuModuleUnload
    cuModuleGetFunction cuFuncSetAttribute cuOccupancyMaxActiveBlocksPerMultiprocessor cuLaunchKernel
    cuLaunchCooperativeKernel cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphDestroy cuGraphInstantiateWithFlags
    cuGraphExecDestroy cuGraphLaunch cuTexObjectCreate cuTexObjectDestroy
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut c_int) -> c_uint {
    *version = setting("MOCK_CUDA_VERSION", "11080")[0];
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: &mut usize, device: c_int) -> c_uint {
    *context = device as usize + 1;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: &mut usize) -> c_uint {
    *context = CURRENT.get();
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> c_uint {
    CURRENT.set(context);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut c_int) -> c_uint {
    *count = capabilities().len() as c_int;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut c_int, index: c_int) -> c_uint {
    *device = index;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: &mut [u8; 9]) -> c_uint {
    *name = *b"Mock GPU\0";
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut c_int, attribute: c_uint, device: c_int) -> c_uint {
    const WARP_SIZE: c_uint = 10;
    const MULTIPROCESSOR_COUNT: c_uint = 16;
    const MAX_THREADS_PER_MULTIPROCESSOR: c_uint = 39;
    const COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
    const COMPUTE_CAPABILITY_MINOR: c_uint = 76;
    const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_uint = 97;
    *value = match attribute {
        WARP_SIZE => 32,
        MULTIPROCESSOR_COUNT => 1,
        MAX_THREADS_PER_MULTIPROCESSOR => 2048,
        COMPUTE_CAPABILITY_MAJOR => capabilities()[device as usize] / 10,
        COMPUTE_CAPABILITY_MINOR => capabilities()[device as usize] % 10,
        MAX_SHARED_MEMORY_PER_BLOCK_OPTIN if capabilities()[device as usize] == 90 => 227 * 1024,
        MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => 48 * 1024,
        _ => 0,
    };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: &mut c_int, attribute: c_uint) -> c_uint {
    const MAX_THREADS_PER_BLOCK: c_uint = 0;
    *value = if attribute == MAX_THREADS_PER_BLOCK { 1024 } else { 0 };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: &mut usize) -> c_uint {
    *bytes = MEMORY_BYTES;
    SUCCESS
}

unsafe extern "C" {
    safe fn aligned_alloc(align: usize, bytes: usize) -> *mut c_void;
    fn free(address: *mut c_void);
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: &mut *mut c_void, bytes: usize) -> c_uint {
    *address = aligned_alloc(256, bytes.next_multiple_of(256));
    if address.is_null() { OUT_OF_MEMORY } else { SUCCESS }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: &mut *mut c_void, bytes: usize) -> c_uint {
    cuMemAlloc_v2(address, bytes)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemFree_v2(address: *mut c_void) -> c_uint {
    // SAFETY: the caller passes a live address from `cuMemAlloc_v2`, which got it from `aligned_alloc`.
    unsafe { free(address) };
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemFreeHost(address: *mut c_void) -> c_uint {
    // SAFETY: the caller got the address from `cuMemHostAlloc`, which allocates as `cuMemAlloc_v2` does.
    unsafe { cuMemFree_v2(address) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    _module: *mut c_void,
    code: *const c_char,
    _option_count: c_uint,
    _options: *mut c_uint,
    log: &*mut u8,
) -> c_uint {
    // SAFETY: hipr passes code that ends in a NUL, and as the first option's value a zeroed log with room for `LOG`.
    unsafe {
        let code = CStr::from_ptr(code).to_string_lossy();
        if code.contains(".version") {
            if env::var_os("MOCK_CUDA_SHOW_TARGETS").is_some() {
                code.lines().filter(|line| line.starts_with(".target")).for_each(|line| eprintln!("{line}"));
            }
            return SUCCESS;
        }
        log.copy_from(LOG.as_ptr(), LOG.len());
    }
    INVALID_PTX
}

/// The tensors that have been given maps: the sides, the strides in bytes, and the width of the box.
static TENSORS: Mutex<Vec<[u64; 6]>> = Mutex::new(Vec::new());

#[unsafe(no_mangle)]
extern "C" fn cuTensorMapEncodeTiled(
    _map: *mut c_void,
    _element: c_uint,
    _rank: c_uint,
    _address: *mut c_void,
    &[width, height, depth]: &[u64; 3],
    &[row, layer]: &[u64; 2],
    &box_width: &u32,
) -> c_uint {
    TENSORS.lock().unwrap().push([width, height, depth, row, layer, box_width.into()]);
    if CURRENT.get() == 0 { INVALID_CONTEXT } else { SUCCESS }
}

/// Takes the last tensor that was given a map, and returns whether there was one. CUDA has no such function.
#[unsafe(no_mangle)]
extern "C" fn mock_take_tensor(tensor: &mut [u64; 6]) -> bool {
    TENSORS.lock().unwrap().pop().map(|last| *tensor = last).is_some()
}
