//! The AMDGPU disassembler in the toolchain's libLLVM.
//!
//! The simulator decodes the text that it prints, and not the bits, and so need not know five generations of encodings.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use hipr_target::{Target, Vendor};
use libloading::Library;
use once_cell::sync::OnceCell;

use crate::Error;

type Opaque = *mut c_void;

/// The functions of LLVM's C interface that the disassembler needs, and the library that keeps them loaded.
struct Llvm {
    create: unsafe extern "C" fn(*const c_char, *const c_char, *const c_char, Opaque, c_int, Opaque, Opaque) -> Opaque,
    instruction: unsafe extern "C" fn(Opaque, *const u8, u64, u64, *mut c_char, usize) -> usize,
    dispose: unsafe extern "C" fn(Opaque),
    _library: Library,
}

impl Llvm {
    /// Returns the functions, and loads the library on the first call.
    fn get() -> Result<&'static Self, Error> {
        static LLVM: OnceCell<Llvm> = OnceCell::new();
        let sysroot = Path::new(env!("HIPR_SIM_SYSROOT"));
        LLVM.get_or_try_init(|| Self::open(sysroot))
            .map_err(|error| Error::Disassembler(format!("{}: {error}", sysroot.display())))
    }

    fn open(sysroot: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let path = hipr_target::llvm_library(sysroot);
        // SAFETY: this is the library that rustc itself loads, and the signatures are those of LLVM's C interface.
        unsafe {
            let library = Library::new(path.ok_or("it is not there")?)?;
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                library.get::<unsafe extern "C" fn()>(format!("LLVMInitializeAMDGPU{part}").as_bytes())?();
            }
            Ok(Self {
                create: *library.get(b"LLVMCreateDisasmCPUFeatures")?,
                instruction: *library.get(b"LLVMDisasmInstruction")?,
                dispose: *library.get(b"LLVMDisasmDispose")?,
                _library: library,
            })
        }
    }
}

/// An LLVM disassembler context for one processor and wave size.
pub(crate) struct Disassembler {
    llvm: &'static Llvm,
    context: Mutex<Opaque>,
}

// SAFETY: an LLVM disassembler context is not tied to the thread that made it.
unsafe impl Send for Disassembler {}
// SAFETY: the context is reached only through the mutex, so one thread uses it at a time.
unsafe impl Sync for Disassembler {}

impl Disassembler {
    pub fn new(processor: &str, wave_size: u32) -> Result<Self, Error> {
        let llvm = Llvm::get()?;
        let unknown = || Error::Disassembler(format!("it does not know `{processor}`"));
        let is_target = Target::named(processor).is_some_and(|target| target.vendor() == Vendor::Amd);
        // LLVM ends the process when asked for a processor that it has no disassembler for.
        if !is_target && !Target::DISASSEMBLED_ONLY.contains(&processor) {
            return Err(unknown());
        }
        let name = CString::new(processor).map_err(|_| unknown())?;
        let features = if wave_size == 64 { c"+wavefrontsize64" } else { c"+wavefrontsize32" };
        let triple = CString::new(Vendor::Amd.triple()).expect("a triple holds no NUL");
        let none = null_mut();
        // SAFETY: the strings end in NUL, and the callbacks are optional.
        let context = unsafe { (llvm.create)(triple.as_ptr(), name.as_ptr(), features.as_ptr(), none, 0, none, none) };
        if context.is_null() { Err(unknown()) } else { Ok(Self { llvm, context: Mutex::new(context) }) }
    }

    /// Returns the text and the length in bytes of the instruction that `bytes` starts with, or `None` if it is
    /// invalid.
    pub fn instruction(&self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 256];
        let context = self.context.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the context is live and locked, and both buffers have the lengths that are passed with them.
        let len = unsafe {
            (self.llvm.instruction)(
                *context,
                bytes.as_ptr(),
                bytes.len() as u64,
                0,
                text.as_mut_ptr().cast(),
                text.len(),
            )
        };
        (len != 0).then_some((CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?.trim().to_owned(), len))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context came from `create`, and this is its last use.
        unsafe { (self.llvm.dispose)(*self.context.get_mut().unwrap_or_else(PoisonError::into_inner)) }
    }
}
