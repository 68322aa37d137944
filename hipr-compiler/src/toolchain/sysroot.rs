//! Builds the sysroot that every device crate is compiled against: `core`, and `hipr_sysroot`, which adds the float
//! methods. [`standard`](super::standard) adds `alloc` and `std`, for the builds that need them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hipr_target::Vendor;

use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, stamp};
use crate::error::{Context, Result};
use crate::process::{progress, run};
use crate::toolchain::{Toolchain, standard};

/// Flags for every device crate.
const FLAGS: [&str; 13] = [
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
    // `getrandom`, which `rand` depends on, refuses unknown targets. With this it calls a function that nothing defines.
    "--cfg=getrandom_backend=\"custom\"",
];

/// Flags that keep rustc from inlining a crate's functions into those of other crates, so that the compiler can still
/// find their calls. rustc never inlines a function into one with other sanitizer settings, and the attribute has no
/// other effect because no sanitizer is on.
pub(crate) const NO_INLINING: [&str; 3] =
    ["-Zinline-mir=no", "-Zcrate-attr=feature(sanitize)", "-Zcrate-attr=sanitize(address = \"off\")"];

/// The source of an empty `compiler_builtins`. rustc requires a crate of that name, but the real one is compiled to
/// machine code, which cannot be linked with bitcode.
const COMPILER_BUILTINS: &str = "#![no_std] #![feature(compiler_builtins)] #![compiler_builtins]";

/// The crates of a sysroot, in the order that they are built.
const CRATES: [&str; 3] = ["core", "compiler_builtins", "hipr_sysroot"];

/// The name and the text of each source file of `hipr_sysroot`.
const SOURCES: [(&str, &str); 3] = [
    ("base.rs", include_str!("../../sysroot/base.rs")),
    ("float.rs", include_str!("../../sysroot/float.rs")),
    ("builtins.rs", include_str!("../../sysroot/builtins.rs")),
];

/// One toolchain's `core`, built for one vendor and kept in the cache.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Sysroot {
    pub vendor: Vendor,
    pub(super) folder: PathBuf,
    /// The folder in which `alloc` and `std` lie, once they have been built.
    pub(super) standard_folder: PathBuf,
}

impl Sysroot {
    /// Returns the sysroot, after building it if it is missing or damaged.
    pub fn get(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Result<Self> {
        let (key, core) = Self::key(toolchain, vendor)?;
        let sysroot = Self::unchecked(cache, toolchain, vendor)?;
        let build = |_: &Path| {
            let what = format!("`core` for {} GPUs, once for this toolchain", vendor.name());
            progress::during(&what, || sysroot.build(toolchain, &core))?;
            let libraries = CRATES.map(|name| sysroot.library_folder().join(format!("lib{name}.rlib")));
            Checksums::of(libraries.into_iter().chain(Some(sysroot.target_file()).filter(|file| file.exists())))
        };
        // In a cache that was copied from elsewhere, the checksums are those of the original's files, and say nothing
        // about the copy's.
        cache.get(Kind::Sysroot, key, |sums: &Checksums| sums.are_in(&sysroot.folder) && sums.hold(), build)?;
        Ok(sysroot)
    }

    /// Returns the sysroot without building it or checking its files. That is enough to look up what was built against
    /// it.
    pub fn unchecked(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Result<Self> {
        let (key, _) = Self::key(toolchain, vendor)?;
        let folder = cache.folder(Kind::Sysroot, key)?;
        let standard_folder = cache.folder(Kind::Sysroot, standard::key(&folder))?;
        Ok(Self { vendor, folder, standard_folder })
    }

    /// Returns the key of the sysroot's cache entry, and the path of `core/src/lib.rs`.
    fn key(toolchain: &Toolchain, vendor: Vendor) -> Result<(u64, PathBuf)> {
        let core = toolchain.rust_src()?.join("core/src/lib.rs");
        Ok((digest((stamp(&toolchain.program("rustc")), stamp(&core), vendor, FLAGS, CRATES, SOURCES)), core))
    }

    fn build(&self, toolchain: &Toolchain, core: &Path) -> Result<()> {
        for (name, text) in SOURCES.into_iter().chain([("compiler_builtins.rs", COMPILER_BUILTINS)]) {
            fs::write(self.folder.join(name), text).context("write to", &self.folder)?;
        }
        if self.target() != self.vendor.triple() {
            self.write_target(toolchain)?;
        }
        let roots = [core, Path::new("compiler_builtins.rs"), Path::new("base.rs")];
        for (name, root) in CRATES.into_iter().zip(roots) {
            let mut rustc = self.rustc(toolchain, name, root, &self.library_folder());
            rustc.current_dir(&self.folder).arg("--edition=2024");
            rustc.args((name == "core").then_some("-Zforce-unstable-if-unmarked"));
            run(&mut rustc, &format!("build `{name}` for {} GPUs from {}", self.vendor.name(), core.display()))?;
        }
        Ok(())
    }

    /// The name to give rustc's `--target`.
    ///
    /// For its own NVIDIA target rustc refuses statics that refer to each other in a cycle, which the workaround `cycles`
    /// can compile. So the sysroot has a copy of that target without the rule.
    pub fn target(&self) -> &'static str {
        match self.vendor {
            Vendor::Amd => self.vendor.triple(),
            Vendor::Nvidia => "nvptx64-nvidia-cuda-hipr",
        }
    }

    /// Writes the specification of [`target`](Self::target) to where rustc looks for it.
    fn write_target(&self, toolchain: &Toolchain) -> Result<()> {
        let mut rustc = toolchain.rustc();
        rustc.args(["-Zunstable-options", "--print=target-spec-json", "--target", self.vendor.triple()]);
        let mut target: serde_json::Map<_, _> =
            serde_json::from_str(&run(&mut rustc, "describe a target")?).context("read the answer of", "rustc")?;
        target.remove("static-initializer-must-be-acyclic");
        let file = self.target_file();
        fs::create_dir_all(self.library_folder()).context("write to", &self.folder)?;
        fs::write(&file, serde_json::Value::from(target).to_string()).context("write", &file)
    }

    fn target_file(&self) -> PathBuf {
        self.library_folder().with_file_name("target.json")
    }

    /// Returns a command that builds one crate of the standard library, whose source starts at `root`, into `folder`.
    pub(super) fn rustc(&self, toolchain: &Toolchain, name: &str, root: &Path, folder: &Path) -> Command {
        let mut rustc = toolchain.rustc();
        rustc.arg(root).args(["--crate-name", name, "--target", self.target()]).args(self.library_flags());
        rustc.args(["--crate-type=rlib", "--cap-lints=allow", "--out-dir"]).arg(folder);
        rustc
    }

    fn library_folder(&self) -> PathBuf {
        self.folder.join("lib/rustlib").join(self.target()).join("lib")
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
        let standard = format!("-Lall={}", self.standard_folder.join("lib").display());
        self.library_flags().into_iter().chain([self.float_methods(), standard]).collect()
    }

    /// Returns the flag that forces `hipr_sysroot` on a crate, which gives it the float methods even if it is `no_std`.
    pub(super) fn float_methods(&self) -> String {
        let [own, _] = self.libraries();
        format!("--extern=force:hipr_sysroot={}", own.display())
    }

    /// The rlibs of `hipr_sysroot` and `core`.
    pub fn libraries(&self) -> [PathBuf; 2] {
        ["libhipr_sysroot.rlib", "libcore.rlib"].map(|name| self.library_folder().join(name))
    }
}
