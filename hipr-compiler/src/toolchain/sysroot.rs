//! Builds the sysroot that every device crate is compiled against: `core`, and a small `std` that adds the float
//! methods.

use std::fs;
use std::path::{Path, PathBuf};

use hipr_target::Vendor;

use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, stamp};
use crate::error::{Context, Result};
use crate::process::run;
use crate::toolchain::Toolchain;

/// Flags for every device crate.
const FLAGS: [&str; 12] = [
    "--cfg=hipr_device",
    "-Copt-level=3",
    "-Cpanic=abort",
    "-Ccodegen-units=1",
    "-Csymbol-mangling-version=v0",
    // This makes rustc's object files LLVM bitcode.
    "-Clinker-plugin-lto",
    // rustc marks nothing `convergent`, so it must run no pass that could move or copy a barrier.
    "-Cno-prepopulate-passes",
    "-Zmir-enable-passes=-JumpThreading",
    // UB checks test the preconditions of unsafe code, and would otherwise come with `debug_assertions`.
    "-Zub-checks=no",
    "-Zshare-generics=no",
    "-Zunstable-options",
    "-Cdebuginfo=0",
];

/// The source of an empty `compiler_builtins`. rustc requires a crate of that name, but the real one is compiled to
/// machine code, which cannot be linked with bitcode.
const COMPILER_BUILTINS: &str = "#![no_std] #![feature(compiler_builtins)] #![compiler_builtins]";

/// The crates of a sysroot, in the order that they are built.
const CRATES: [&str; 3] = ["core", "compiler_builtins", "std"];

/// The name and the text of each source file of the device's `std`.
const STD: [(&str, &str); 3] = [
    ("std.rs", include_str!("../../sysroot/std.rs")),
    ("float.rs", include_str!("../../sysroot/float.rs")),
    ("builtins.rs", include_str!("../../sysroot/builtins.rs")),
];

/// One toolchain's `core` and `std`, built for one vendor and kept in the cache.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Sysroot {
    pub vendor: Vendor,
    folder: PathBuf,
}

impl Sysroot {
    /// Returns the sysroot, after building it if it is missing or damaged.
    pub fn get(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Result<Self> {
        let (key, core) = Self::key(toolchain, vendor)?;
        let sysroot = Self::unchecked(cache, toolchain, vendor)?;
        let build = |_: &Path| {
            sysroot.build(toolchain, &core)?;
            Checksums::of(CRATES.map(|name| sysroot.library_folder().join(format!("lib{name}.rlib"))))
        };
        // In a cache that was copied from elsewhere, the checksums are those of the original's files, and say nothing
        // about the copy's.
        cache.get(Kind::Sysroot, key, |sums: &Checksums| sums.are_in(&sysroot.folder) && sums.hold(), build)?;
        Ok(sysroot)
    }

    /// Returns the sysroot without building it or checking its files. That is enough to look up what was built against
    /// it.
    pub fn unchecked(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Result<Self> {
        Ok(Self { vendor, folder: cache.folder(Kind::Sysroot, Self::key(toolchain, vendor)?.0)? })
    }

    /// Returns the key of the sysroot's cache entry, and the path of `core/src/lib.rs`.
    fn key(toolchain: &Toolchain, vendor: Vendor) -> Result<(u64, PathBuf)> {
        let core = toolchain.rust_src()?.join("core/src/lib.rs");
        Ok((digest((stamp(&toolchain.program("rustc")), stamp(&core), vendor, FLAGS, STD)), core))
    }

    fn build(&self, toolchain: &Toolchain, core: &Path) -> Result<()> {
        for (name, text) in STD.into_iter().chain([("compiler_builtins.rs", COMPILER_BUILTINS)]) {
            fs::write(self.folder.join(name), text).context("write to", &self.folder)?;
        }
        let core = core.display().to_string();
        for (name, root) in CRATES.into_iter().zip([&*core, "compiler_builtins.rs", "std.rs"]) {
            let mut rustc = toolchain.rustc();
            rustc.current_dir(&self.folder).args([root, "--crate-name", name, "--target", self.vendor.triple()]);
            rustc.args(self.library_flags()).args(["--crate-type=rlib", "--edition=2024", "--cap-lints=allow"]);
            rustc.args((name == "core").then_some("-Zforce-unstable-if-unmarked"));
            let purpose = format!("build `{name}` for {} GPUs from the source in {core}", self.vendor.name());
            run(rustc.arg("--out-dir").arg(self.library_folder()), &purpose)?;
        }
        Ok(())
    }

    fn library_folder(&self) -> PathBuf {
        self.folder.join("lib/rustlib").join(self.vendor.triple()).join("lib")
    }

    /// Returns the flags for compiling the sysroot's own crates.
    fn library_flags(&self) -> Vec<String> {
        let processor = format!("-Ctarget-cpu={}", self.vendor.base_processor());
        FLAGS
            .map(str::to_owned)
            .into_iter()
            .chain([processor, format!("--sysroot={}", self.folder.display())])
            .collect()
    }

    /// Returns the flags for a crate that is built against this sysroot, except for `--target`.
    pub fn flags(&self) -> Vec<String> {
        // Forcing `std` on `no_std` crates gives them the float methods too.
        let [std, _] = self.libraries();
        self.library_flags().into_iter().chain([format!("--extern=force:std={}", std.display())]).collect()
    }

    /// The rlibs of `std` and `core`.
    pub fn libraries(&self) -> [PathBuf; 2] {
        ["libstd.rlib", "libcore.rlib"].map(|name| self.library_folder().join(name))
    }
}
