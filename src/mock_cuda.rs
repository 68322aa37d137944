//! A CUDA driver that accepts work and does none of it, so that the host's side can be tested and timed alone.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use hipr::{Driver, Result};

/// What the driver's compiler says of code that is not PTX.
pub const LOG: &str = "ptxas fatal: missing .version directive";

const INVALID_PTX: c_uint = 218;
const MEMORY: usize = 1 << 30;

thread_local! {
    static CAPABILITY: Cell<c_int> = const { Cell::new(0) };
}

/// A driver with one GPU, of compute capability 61 for `sm_61` and so on. Its buffers hold nothing, and it has no
/// pinned memory but what a stream needs.
///
/// # Errors
///
/// If hipr refuses the driver.
pub fn driver(capability: c_int) -> Result<Driver> {
    CAPABILITY.set(capability);
    let lookup = |name: &str| match name {
        "cuDeviceGetCount" => count as *const c_void,
        "cuDeviceGetName" => device_name as _,
        "cuDeviceGetAttribute" => device_attribute as _,
        "cuDeviceTotalMem_v2" => total_memory as _,
        "cuMemAlloc_v2" | "cuMemHostAlloc" => allocate as _,
        "cuMemFree_v2" | "cuMemFreeHost" => free as _,
        "cuModuleLoadDataEx" => load as _,
        "cuFuncGetAttribute" => function_attribute as _,
        _ => succeed as _,
    };
    // SAFETY: in the C convention a function may ignore its last arguments, and the outputs left unwritten are handles.
    unsafe { Driver::from_cuda(lookup) }
}

extern "C" fn succeed() -> c_uint {
    0
}

extern "C" fn count(count: &mut c_int) -> c_uint {
    *count = 1;
    0
}

extern "C" fn device_name(name: &mut [u8; 9]) -> c_uint {
    *name = *b"Mock GPU\0";
    0
}

extern "C" fn device_attribute(value: &mut c_int, attribute: c_uint) -> c_uint {
    *value = match attribute {
        10 => 32,
        16 => 1,
        39 => 2048,
        75 => CAPABILITY.get() / 10,
        76 => CAPABILITY.get() % 10,
        97 => 48 * 1024,
        _ => 0,
    };
    0
}

extern "C" fn function_attribute(value: &mut c_int, attribute: c_uint) -> c_uint {
    *value = if attribute == 0 { 1024 } else { 0 };
    0
}

extern "C" fn total_memory(bytes: &mut usize) -> c_uint {
    *bytes = MEMORY;
    0
}

unsafe extern "C" {
    safe fn aligned_alloc(align: usize, bytes: usize) -> *mut c_void;
    #[link_name = "free"]
    fn release(address: *mut c_void);
}

extern "C" fn allocate(address: &mut *mut c_void, bytes: usize) -> c_uint {
    *address = aligned_alloc(256, bytes.next_multiple_of(256));
    if address.is_null() { 2 } else { 0 }
}

unsafe extern "C" fn free(address: *mut c_void) -> c_uint {
    // SAFETY: `allocate` gave the address.
    unsafe { release(address) };
    0
}

unsafe extern "C" fn load(_: *mut c_void, code: *const c_char, _: c_uint, _: *mut c_uint, log: &*mut u8) -> c_uint {
    // SAFETY: the code ends in a NUL, and the first option is a zeroed log with room for a line.
    unsafe {
        if CStr::from_ptr(code).to_string_lossy().contains(".version") {
            return 0;
        }
        log.copy_from(LOG.as_ptr(), LOG.len());
    }
    INVALID_PTX
}
