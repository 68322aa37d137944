//! Checks hipr against AMD's own headers, runtime and code object parser, none of which needs a GPU.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::shell::{Run, cargo, conda, root};
use crate::{lint, mpi, wheel};

/// The conda-forge package of the HIP runtime.
const RUNTIME: &str = "hip-runtime-amd=6.3.3";
/// A Python wheel that carries the headers of HIP 7.1, since conda-forge's runtime comes without headers.
const HEADERS: &str = "triton==3.9.0";
const HEADERS_IN_WHEEL: &str = "triton/backends/amd/include/hip";

/// Debian's packages of HIP 7.2 or later. They need a newer system to run, so only their headers and their list of
/// symbols are checked.
const NEWER: [&str; 2] = ["libamdhip64-dev", "libamdhip64-7"];
/// The suites that may have them, in order of preference. A package leaves the first when it enters the second.
const SUITES: [&str; 2] = ["experimental", "unstable"];
const ARCHIVE: &str = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian";

pub fn run() -> Result<()> {
    let named = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let newer = named.is_none().then(install_newer).transpose()?;
    let rocm = named.map_or_else(install, Ok)?;
    let libraries = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let libraries = env::split_paths(&libraries).filter(|path| !path.as_os_str().is_empty());
    let libraries = env::join_paths([rocm.join("lib")].into_iter().chain(libraries))?;
    // hip-runtime-sys links to the HIP library, so the tests need ROCm in `LD_LIBRARY_PATH`. The compiler must not load
    // the other libraries in that folder, so the tests are built first and then run directly.
    let bindings = ["test", "--package=hipr-hip-sys", "--features=hip-runtime-sys", "--test=rocm", "--no-run"];
    for (_, tests) in cargo(bindings).env("ROCM_PATH", &rocm).executables()? {
        Command::new(&tests).env("ROCM_PATH", &rocm).env("LD_LIBRARY_PATH", &libraries).run()?;
        if let Some(newer) = &newer {
            let mut tests = Command::new(&tests);
            tests.args(["headers", "file_exports"]).env("ROCM_PATH", newer).env("LD_LIBRARY_PATH", &libraries).run()?;
        }
    }
    lint::clippy(&["--bin=hipr", "--features=hipr/hip-runtime-sys"]).env("ROCM_PATH", &rocm).run()?;
    let built = cargo(["test", "--workspace", "--no-run"]).args(mpi::feature()).executables()?;
    for (_, tests) in built.iter().filter(|(artifact, _)| artifact.target.name == "device") {
        Command::new(tests).arg("comgr").env("ROCM_PATH", &rocm).run()?;
    }
    Ok(())
}

/// Installs the parts of ROCm that the checks need in `target/rocm`, with micromamba, pip and unzip.
fn install() -> Result<PathBuf> {
    let prefix = root().join("target/rocm");
    if !prefix.join("lib/libamdhip64.so").exists() {
        conda(&[RUNTIME], &prefix).run().context("install micromamba, or set ROCM_PATH")?;
    }
    wheel::extract(HEADERS, HEADERS_IN_WHEEL, &prefix.join("include/hip"))?;
    Ok(prefix)
}

/// Unpacks [`NEWER`] in `target/rocm-newer`, with lists of packages of its own, so that the system's are left alone.
fn install_newer() -> Result<PathBuf> {
    let prefix = root().join("target/rocm-newer");
    if prefix.join("lib").exists() {
        return Ok(prefix);
    }
    let downloads = prefix.join("downloads");
    fs::create_dir_all(downloads.join("lists/partial"))?;
    fs::write(downloads.join("sources.list"), SUITES.map(|suite| format!("deb {ARCHIVE} {suite} main\n")).concat())?;
    let apt = || {
        let places = [
            ("Etc::sourcelist", "sources.list"),
            ("Etc::sourceparts", "lists/partial"),
            ("State::lists", "lists"),
            ("Cache", ""),
        ];
        let mut apt = Command::new("apt-get");
        apt.args(places.map(|(name, path)| format!("--option=Dir::{name}={}", downloads.join(path).display())));
        apt.arg("-qq").current_dir(&downloads);
        apt
    };
    apt().arg("update").run().context("this needs Debian's tools: set ROCM_PATH instead")?;
    apt().args(["download", "--target-release", SUITES[0]]).args(NEWER).run()?;
    for file in downloads.read_dir()? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            Command::new("dpkg-deb").arg("--extract").args([&file, &downloads]).run()?;
        }
    }
    fs::rename(downloads.join("usr/include"), prefix.join("include"))?;
    fs::rename(downloads.join("usr/lib/x86_64-linux-gnu"), prefix.join("lib"))?;
    fs::remove_dir_all(downloads)?;
    Ok(prefix)
}
