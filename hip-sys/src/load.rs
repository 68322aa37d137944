//! Finding libamdhip64 and deciding whether it will do.

use std::ffi::{OsStr, c_int, c_void};
use std::path::{Path, PathBuf};
use std::{env, fmt, ptr};

use libloading::Library;

use crate::{Api, hipError_t, hipSuccess};

/// The library's names, newest first. The last has no version, and may be that of a HIP that is too old.
static NAMES: [&str; 3] = if cfg!(windows) {
    ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
} else {
    ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"]
};

/// Why an [`Api`] could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// HIP is not installed, which is normal on a machine without an AMD GPU.
    #[error("libamdhip64 was not found: install ROCm, or set ROCM_PATH or HIPR_HIP_LIBRARY")]
    NotFound,
    /// A library was named, or is there, but the system would not load it.
    #[error("cannot open {}: {reason}", path.display())]
    Open {
        /// The file.
        path: PathBuf,
        /// What the system's loader said.
        reason: String,
    },
    /// The runtime cannot load the kernels that current compilers make.
    #[error("the HIP runtime is version {found}, and {} or later is needed: update ROCm", Version::MINIMUM)]
    TooOld {
        /// The runtime's version.
        found: Version,
    },
    /// The runtime failed to report its version.
    #[error("hipRuntimeGetVersion failed with status {status}")]
    NoVersion {
        /// The status that `hipRuntimeGetVersion` returned.
        status: hipError_t,
    },
    /// The library is not a complete HIP runtime.
    #[error("the HIP library has no function {name}")]
    MissingFunction {
        /// The name of the missing function.
        name: &'static str,
    },
}

/// The version of a HIP runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the usual parts of a version")]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// The oldest supported runtime. It is the first to fill in `hidden_dynamic_lds_size`, a hidden argument that
    /// kernels with dynamic shared memory ask for.
    pub const MINIMUM: Self = Self { major: 6, minor: 1, patch: 0 };

    /// Asks a runtime for its version, and refuses one that is too old.
    ///
    /// # Safety
    ///
    /// `function` must be the address of `hipRuntimeGetVersion`.
    pub(crate) unsafe fn query(function: *const c_void) -> Result<Self, LoadError> {
        type Query = unsafe extern "C" fn(*mut c_int) -> hipError_t;
        let mut number = 0;
        // SAFETY: the caller guarantees that `function` is `hipRuntimeGetVersion`, and `number` is valid for a write.
        let status = unsafe { std::mem::transmute::<*const c_void, Query>(function)(&mut number) };
        if status != hipSuccess {
            return Err(LoadError::NoVersion { status });
        }
        let number = number.unsigned_abs();
        let found = Self { major: number / 10_000_000, minor: number / 100_000 % 100, patch: number % 100_000 };
        if found < Self::MINIMUM { Err(LoadError::TooOld { found }) } else { Ok(found) }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

impl Api {
    /// Opens the library that `HIPR_HIP_LIBRARY` names. With that unset, it takes the one that the process has
    /// already loaded, or else the first usable one under `ROCM_PATH`, under `HIP_PATH`, on the system's search path or
    /// under `/opt/rocm`.
    ///
    /// The library stays loaded until the process ends, since it starts threads that never stop.
    ///
    /// # Errors
    ///
    /// [`LoadError::NotFound`] if there is no library. If there are some but none is usable, the error of the first one
    /// found.
    pub fn open() -> Result<Self, LoadError> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(path) = variable("HIPR_HIP_LIBRARY") {
            // SAFETY: whoever set the variable says that this library is HIP. They could equally substitute one through
            // the loader's own variables.
            return unsafe { Self::open_at(path) };
        }
        // Two runtimes in one process do not share devices, memory or streams. PyTorch, for one, brings its own.
        if let Some(name) = NAMES.into_iter().find(|name| is_loaded(name)) {
            // SAFETY: a library of this name is HIP.
            return unsafe { Self::open_at(name) };
        }
        let mut first_fault = None;
        let roots = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(variable).map(PathBuf::from);
        for path in candidates(roots, Path::new("/opt/rocm")) {
            // SAFETY: a library of this name is HIP.
            match unsafe { Self::open_at(&path) } {
                Ok(api) => return Ok(api),
                Err(error) if is_absent(&error) => {}
                Err(error) => first_fault = first_fault.or(Some(error)),
            }
        }
        Err(first_fault.unwrap_or(LoadError::NotFound))
    }

    /// Opens the library at `path`.
    ///
    /// # Errors
    ///
    /// If it cannot be loaded, is too old or lacks a function.
    ///
    /// # Safety
    ///
    /// The library must be safe to load, which runs its code, and its functions must have the signatures and behaviour
    /// that HIP documents.
    pub unsafe fn open_at(path: impl AsRef<OsStr>) -> Result<Self, LoadError> {
        let path = Path::new(&path);
        // SAFETY: the caller guarantees that the library is safe to load.
        let library = unsafe { Library::new(path) }
            .map_err(|error| LoadError::Open { path: path.into(), reason: error.to_string() })?;
        let library: &'static Library = Box::leak(Box::new(library));
        // SAFETY: each symbol is read as a bare address, the library is never closed, and the caller guarantees that
        // its functions are HIP's.
        unsafe {
            Self::from_lookup(library, |library, name| {
                library.get::<*const c_void>(name.as_bytes()).map_or(ptr::null(), |symbol| *symbol)
            })
        }
    }
}

/// Whether the process has already loaded a library of this name.
fn is_loaded(name: &str) -> bool {
    #[cfg(unix)]
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no code runs.
    let library = unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    #[cfg(windows)]
    let library = libloading::os::windows::Library::open_already_loaded(name);
    library.is_ok()
}

/// Returns the paths to try, in order: under each of `roots`, on the loader's search path, and under `usual_root`.
///
/// Of the last two, a name with no version is tried only after all the others. It may be a distribution's HIP 5, and
/// merely opening that would load an HSA runtime that shadows a newer installation's.
fn candidates(roots: impl Iterator<Item = PathBuf>, usual_root: &Path) -> Vec<PathBuf> {
    let named = roots.flat_map(|root| library_folders(&root)).flat_map(|folder| NAMES.map(|name| folder.join(name)));
    let usual: Vec<_> = [PathBuf::new()].into_iter().chain(library_folders(usual_root)).collect();
    let (versioned, bare) = NAMES.split_at(NAMES.len() - 1);
    let paths =
        |names: &'static [&str]| usual.iter().flat_map(move |folder| names.iter().map(|name| folder.join(name)));
    named.chain(paths(versioned)).chain(paths(bare)).collect()
}

/// Returns the folders of an installation of ROCm that may hold the library. From 7.14 it is under `core`, or under a
/// `core-X.Y` for each version, of which the newest comes first.
fn library_folders(root: &Path) -> Vec<PathBuf> {
    let version = |folder: &Path| -> Option<Vec<u32>> {
        folder.file_name()?.to_str()?.strip_prefix("core-")?.split('.').map(|number| number.parse().ok()).collect()
    };
    let children = root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut cores: Vec<_> = children.filter_map(|folder| Some((version(&folder)?, folder))).collect();
    cores.sort();
    let parts =
        [root.to_owned(), root.join("core")].into_iter().chain(cores.into_iter().rev().map(|(_, folder)| folder));
    parts.map(|part| part.join(if cfg!(windows) { "bin" } else { "lib" })).collect()
}

/// Whether the library itself is missing, rather than something that it needs.
fn is_absent(error: &LoadError) -> bool {
    let LoadError::Open { path, reason } = error else { return false };
    if path.parent() == Some(Path::new("")) {
        // The loader searched for it, and its message starts with the file that it could not find.
        cfg!(windows) || reason.starts_with(&*path.to_string_lossy())
    } else {
        !path.exists()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the error from loading a runtime that reports the version `NUMBER` and has no other function.
    fn with_only_a_version<const NUMBER: c_int>() -> LoadError {
        unsafe extern "C" fn version<const NUMBER: c_int>(out: *mut c_int) -> hipError_t {
            // SAFETY: the caller passes a valid pointer.
            unsafe { out.write(NUMBER) };
            hipSuccess
        }
        let lookup = |_: &(), name: &str| match name {
            "hipRuntimeGetVersion" => version::<NUMBER> as *const c_void,
            _ => ptr::null(),
        };
        // SAFETY: the one function offered has HIP's signature.
        unsafe { Api::from_lookup((), lookup) }.unwrap_err()
    }

    #[test]
    fn an_old_runtime_is_refused_for_its_age() {
        assert_eq!(
            with_only_a_version::<60_032_831>().to_string(),
            "the HIP runtime is version 6.0.32831, and 6.1.0 or later is needed: update ROCm"
        );
    }

    #[test]
    fn a_missing_function_is_named() {
        assert_eq!(with_only_a_version::<70_125_424>(), LoadError::MissingFunction { name: "hipInit" });
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn named_installations_come_first_and_a_name_with_no_version_last() {
        let usual = tempfile::tempdir().unwrap();
        for core in ["core-7.9", "core-7.14"] {
            std::fs::create_dir(usual.path().join(core)).unwrap();
        }
        let paths = candidates([PathBuf::from("/mine")].into_iter(), usual.path());
        let under = |folder: &str| usual.path().join(folder).join("libamdhip64.so.7");
        let expected = [
            "/mine/lib/libamdhip64.so".into(),
            "/mine/core/lib/libamdhip64.so.7".into(),
            "libamdhip64.so.6".into(),
            under("lib"),
            under("core/lib"),
            under("core-7.14/lib"),
            under("core-7.9/lib"),
            "libamdhip64.so".into(),
        ];
        assert!(paths.iter().filter(|path| expected.contains(path)).eq(&expected), "{paths:?}");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_broken_library_is_not_taken_for_an_absent_one() {
        // SAFETY: neither is a library, so nothing runs.
        let open = |path: &str| unsafe { Api::open_at(path) }.unwrap_err();
        assert!(is_absent(&open("libamdhip64.so.0")));
        assert!(!is_absent(&open(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"))));
    }
}
