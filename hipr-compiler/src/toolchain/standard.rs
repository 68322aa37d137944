//! Builds the toolchain's own `alloc` and `std` for a GPU, so that code which names them compiles there.
//!
//! Nothing that needs a heap or an operating system works on a GPU. `passes/refusal.rs` fails the build if a kernel reaches
//! any of it. So `std` is built for a made-up system, and its dependencies that only a real one needs are empty.

use std::fs;
use std::hash::Hash;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use cargo_metadata::{Metadata, Package};
use toml::{Table, toml};

use super::sysroot::{NO_INLINING, Sysroot};
use super::{Toolchain, children};
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind};
use crate::error::{Context, Error, Result};
use crate::process::invoker::Invoker;
use crate::process::{progress, run};

/// The flags for `std` itself.
const FLAGS: [&str; 4] = [
    // Of the systems that `std` knows, this one needs no threads and no other crate.
    "--cfg=target_os=\"zkvm\"",
    // `std` must know its allocator's alignment for the architecture, and has no other code for this one.
    "--cfg=target_arch=\"mips64r6\"",
    "-Aexplicit_builtin_cfgs_in_flags",
    "--cfg=backtrace_in_libstd",
];

/// The changes to the source of `std`: in each file that has the first text, the second becomes the third. They get what
/// `hipr_sysroot` and `hipr-kernels` define out of the way, which is the float methods and the panic handler.
const EDITS: [[&str; 3]; 7] = [
    ["\nimpl f32 {", "\n    pub fn ", "\n    pub fn replaced_"],
    ["\nimpl f32 {", "\n    pub const fn ", "\n    pub const fn replaced_"],
    ["\nimpl f64 {", "\n    pub fn ", "\n    pub fn replaced_"],
    ["\nimpl f64 {", "\n    pub const fn ", "\n    pub const fn replaced_"],
    ["\n#[panic_handler]", "\n#[panic_handler]", "\n"],
    // On AMD rustc writes bitcode that LLVM cannot read for a static that must be kept.
    ["\n#[used]", "\n#[used]", "\n"],
    ["\n#[used(", "\n#[used(compiler)]", "\n"],
];

/// The name and the source of each dependency of `std` that it uses nothing of.
const EMPTY: [(&str, &str); 2] = [
    ("libc", "#![no_std]"),
    ("unwind", r#"#![no_std] #![feature(staged_api)] #![unstable(feature = "panic_unwind", issue = "none")]"#),
];

/// The dependencies of `std` that `rust-src` lacks, each with its features. `hipr-compiler` depends on them too, so
/// Cargo has their sources even when it is offline.
const DOWNLOADED: [(&str, &[&str]); 3] =
    [("cfg-if", &[]), ("rustc-demangle", &[]), ("hashbrown", &["nightly", "rustc-dep-of-std", "rustc-internal-api"])];

/// A library feature that `hashbrown` needs. Its releases for a Rust in which that is stable do not ask for it, and Cargo
/// may have downloaded one of those.
const ALLOCATORS: &str = "allocator_api";

/// The source of the `std` that crates which use hipr get.
const FACADE: &str = include_str!("../../sysroot/std.rs");

/// Returns the key of the cache entry that goes with the sysroot in `folder`.
pub(super) fn key(folder: &Path) -> impl Hash {
    (folder, FLAGS, EDITS, EMPTY, DOWNLOADED, FACADE, NO_INLINING)
}

/// One toolchain's `alloc` and `std`, built for one vendor.
pub(crate) struct Standard<'a>(&'a Sysroot);

impl<'a> Standard<'a> {
    /// Returns the libraries, after building them if they are missing or damaged.
    pub fn get(cache: &Cache, toolchain: &Toolchain, sysroot: &'a Sysroot) -> Result<Self> {
        let standard = Self(sysroot);
        let build = |_: &Path| {
            let what = format!("`std` for {} GPUs, once for this toolchain", sysroot.vendor.name());
            progress::during(&what, || standard.build(toolchain)).map_err(|error| {
                Error::new(format!(
                    "hipr cannot build this toolchain's `std` for a GPU, so device code must be `no_std`: turn off the \
                     default features of the device dependencies, update hipr, or use an earlier Rust\n{error}"
                ))
            })?;
            Checksums::of(standard.libraries().into_iter().chain([facade(sysroot)]))
        };
        let is_fresh = |sums: &Checksums| sums.are_in(&sysroot.standard_folder) && sums.hold();
        cache.get(Kind::Sysroot, key(&sysroot.folder), is_fresh, build)?;
        Ok(standard)
    }

    /// The rlibs of `std` and of the crates that it is made of, but for `core`.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let mut libraries: Vec<_> = children(&self.0.standard_folder.join("lib")).collect();
        libraries.sort();
        libraries
    }

    fn build(&self, toolchain: &Toolchain) -> Result<()> {
        let folder = &self.0.standard_folder;
        let [libraries, source] = ["lib", "library"].map(|name| folder.join(name));
        for old in [&libraries, &source].into_iter().filter(|old| old.exists()) {
            fs::remove_dir_all(old).context("remove", old)?;
        }
        let library = toolchain.rust_src()?;
        mirror(&library, &source, Path::new("std/src"))?;
        let rustc = |name: &str, root: &Path, edition: &str| {
            let mut rustc = self.0.rustc(toolchain, name, root, &libraries);
            rustc.arg("-L").arg(&libraries).args(["--edition", edition, "-Zforce-unstable-if-unmarked"]);
            // The suffix keeps these crates apart from a user's of the same names.
            rustc.args(["-Cmetadata=standard", "-Cextra-filename=-standard"]);
            rustc
        };
        let write = |name: &str, text: &str| {
            let file = folder.join(name).with_extension("rs");
            fs::write(&file, text).context("write", &file).map(|()| file)
        };
        run(&mut rustc("alloc", &library.join("alloc/src/lib.rs"), "2024"), "build `alloc`")?;
        run(&mut rustc("std_detect", &library.join("std_detect/src/lib.rs"), "2024"), "build `std_detect`")?;
        for (name, text) in EMPTY {
            run(&mut rustc(name, &write(name, text)?, "2024"), &format!("build `{name}`"))?;
        }
        let mut std = rustc("std", &source.join("std/src/lib.rs"), "2024");
        for (name, features) in DOWNLOADED {
            let package = locate(toolchain, &library, name, &folder.join("search"))?;
            let root = package.targets.iter().find(|target| target.is_lib()).ok_or("it has no library");
            let root = root.context("build", name)?;
            let mut rustc = rustc(&root.name, root.src_path.as_std_path(), root.edition.as_str());
            rustc.args(features.iter().map(|feature| format!("--cfg=feature={feature:?}")));
            if !fs::read_to_string(&root.src_path).context("read", &root.src_path)?.contains(ALLOCATORS) {
                rustc.arg(format!("-Zcrate-attr=feature({ALLOCATORS})"));
            }
            run(&mut rustc, &format!("build `{name}`"))?;
            std.args(["--extern", &root.name]);
        }
        std.args(["--extern=alloc", "--extern=std_detect", &self.0.float_methods()]).args(FLAGS).args(NO_INLINING);
        run(std.env("STD_ENV_ARCH", ""), "build `std`")?;

        let mut facade = self.0.rustc(toolchain, "std", &write("std", FACADE)?, folder);
        facade.arg("-L").arg(&libraries).args(["--edition=2024", &self.0.float_methods()]);
        facade.arg(format!("--extern=full={}", libraries.join("libstd-standard.rlib").display()));
        run(&mut facade, "build `std`").map(drop)
    }
}

/// Returns the path of the `std` for crates that use hipr. The file is there only after [`Standard::get`].
pub(crate) fn facade(sysroot: &Sysroot) -> PathBuf {
    sysroot.standard_folder.join("libstd.rlib")
}

/// Makes `to` a tree of links to the files of `from`, with [`EDITS`] made to copies of those under `edited`, which is
/// relative to `from`.
fn mirror(from: &Path, to: &Path, edited: &Path) -> Result<()> {
    fs::create_dir_all(to).context("create", to)?;
    for original in children(from) {
        let name = original.file_name().unwrap_or_default();
        let copy = to.join(name);
        let is_inside = edited.as_os_str().is_empty();
        let rest = if is_inside { Ok(edited) } else { edited.strip_prefix(name) };
        if let (true, Ok(rest)) = (original.is_dir(), rest) {
            mirror(&original, &copy, rest)?;
        } else if let Some(text) = is_inside.then(|| fs::read_to_string(&original).ok()).flatten()
            && EDITS.iter().any(|[mark, ..]| text.contains(mark))
        {
            let edits = EDITS.iter().filter(|[mark, ..]| text.contains(mark));
            fs::write(&copy, edits.fold(text.clone(), |text, [_, old, new]| text.replace(old, new)))
                .context("write", &copy)?;
        } else {
            symlink(&original, &copy).context("create", &copy)?;
        }
    }
    Ok(())
}

/// Asks Cargo, in `folder`, for the source of the package `name`: a version that the `std` in `library` asks for, or if
/// none has been downloaded, the newest that has.
fn locate(toolchain: &Toolchain, library: &Path, name: &str, folder: &Path) -> Result<Package> {
    let own = library.join("std/Cargo.toml");
    let own: Table = fs::read_to_string(&own).context("read", &own)?.parse().context("read", &own)?;
    let wanted = own.get("dependencies").and_then(|all| all.get(name)?.get("version")?.as_str());
    let manifest = folder.join("Cargo.toml");
    let ask = |version: &str| {
        let text = toml! {
            [package]
            name = "search"
            edition = "2024"
            [lib]
            path = "lib.rs"
            [workspace]
            [dependencies]
            wanted = { package = name, version = version, default-features = false }
        };
        _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder).and_then(|()| fs::write(&manifest, text.to_string())).context("write", &manifest)?;
        let mut cargo = Invoker::current().cargo(toolchain.cargo(), "metadata", folder)?;
        let answer =
            run(cargo.args(["--format-version=1", "--manifest-path"]).arg(&manifest), &format!("find `{name}`"))?;
        let Metadata { packages, .. } = serde_json::from_str(&answer).context("read the answer of", "cargo")?;
        packages.into_iter().find(|package| package.name == name).ok_or("Cargo does not list it").context("find", name)
    };
    ask(wanted.unwrap_or("*")).or_else(|_| ask("*"))
}
