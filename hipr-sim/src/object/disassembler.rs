//! The AMDGPU disassembler in the toolchain's libLLVM.
//!
//! Executing its text, and not the bits, spares the simulator five generations of encodings.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use libloading::Library;
use once_cell::sync::OnceCell;

use crate::Error;

type Opaque = *mut c_void;

struct Llvm {
    create: unsafe extern "C" fn(*const c_char, *const c_char, *const c_char, Opaque, c_int, Opaque, Opaque) -> Opaque,
    instruction: unsafe extern "C" fn(Opaque, *const u8, u64, u64, *mut c_char, usize) -> usize,
    dispose: unsafe extern "C" fn(Opaque),
    _library: Library,
}

impl Llvm {
    fn get() -> Result<&'static Self, Error> {
        static LLVM: OnceCell<Llvm> = OnceCell::new();
        let folder = Path::new(env!("HIPR_SIM_SYSROOT")).join("lib");
        LLVM.get_or_try_init(|| Self::open(&folder))
            .map_err(|error| Error::Disassembler(format!("{}: {error}", folder.display())))
    }

    fn open(folder: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        // A short file of nearly the same name is a linker script.
        let files =
            folder.read_dir()?.flatten().filter(|file| file.file_name().to_string_lossy().starts_with("libLLVM"));
        let path = files.map(|file| file.path()).max_by_key(|path| path.metadata().map_or(0, |data| data.len()));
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

pub(crate) struct Disassembler {
    llvm: &'static Llvm,
    context: Mutex<Opaque>,
}

// SAFETY: a context belongs to no thread, and the mutex admits one at a time.
unsafe impl Send for Disassembler {}
// SAFETY: as above.
unsafe impl Sync for Disassembler {}

impl Disassembler {
    pub fn new(processor: &str, wave_size: u32) -> Result<Self, Error> {
        let llvm = Llvm::get()?;
        let unknown = || Error::Disassembler(format!("it does not know `{processor}`"));
        // LLVM ends the process when asked for a processor that it has no disassembler for.
        if !KNOWN.split_whitespace().any(|number| processor.strip_prefix("gfx") == Some(number)) {
            return Err(unknown());
        }
        let name = CString::new(processor).map_err(|_| unknown())?;
        let features = if wave_size == 64 { c"+wavefrontsize64" } else { c"+wavefrontsize32" };
        let (triple, none) = (c"amdgcn-amd-amdhsa".as_ptr(), null_mut());
        // SAFETY: the strings end in NUL, and the callbacks are optional.
        let context = unsafe { (llvm.create)(triple, name.as_ptr(), features.as_ptr(), none, 0, none, none) };
        if context.is_null() { Err(unknown()) } else { Ok(Self { llvm, context: Mutex::new(context) }) }
    }

    /// The text and length of the instruction that `bytes` starts with.
    pub fn instruction(&self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 256];
        let context = self.context.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: both buffers have the lengths given.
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

const KNOWN: &str = "900 902 904 906 908 909 90a 90c 942 950 1010 1011 1012 1013 1030 1031 1032 1033 1034 1035 1036 \
                     1100 1101 1102 1103 1150 1151 1152 1153 1200 1201 1250 1251";

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context came from `create`, and this is its last use.
        unsafe { (self.llvm.dispose)(*self.context.get_mut().unwrap_or_else(PoisonError::into_inner)) }
    }
}
