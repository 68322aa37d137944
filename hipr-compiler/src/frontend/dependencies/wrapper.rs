//! The nested Cargo's `RUSTC_WRAPPER`, which adjusts each run of rustc in ways that Cargo has no setting for.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use super::prebuilt;
use crate::frontend::dep_info::DepInfo;
use crate::process::path_variable;

/// The variable that holds the folder of the host's `hipr_macros` library, which is added to rustc's search path. The
/// folder differs between projects, so putting it in Cargo's flags would stop them from sharing builds.
pub(super) const SEARCH_VARIABLE: &str = "HIPR_MACROS_FOLDER";

/// The variable that holds the path of the `std` for crates that use hipr.
pub(super) const STD_VARIABLE: &str = "HIPR_DEVICE_STD";

/// The crate types that need a linker. A library may have these beside `rlib`, and a GPU has no use for them.
const LINKED: [&str; 3] = ["cdylib", "dylib", "staticlib"];

/// The start of a line of dep-info that has a source's checksum, its length and its path.
const CHECKSUM: &str = "# checksum:";

/// Runs `rustc` with Cargo's `arguments`, adjusted.
pub(crate) fn wrap(rustc: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
    let values = |option: &'static str| {
        arguments.windows(2).filter(move |pair| pair[0] == option).filter_map(|pair| pair[1].to_str())
    };
    let mut command = Command::new(rustc);
    let out_folder = values("--out-dir").next().map(Path::new);
    let is_for_gpu = out_folder.is_some() && values("--target").next().is_some();
    let is_dropped =
        |pair: &[OsString]| is_for_gpu && pair[0] == "--crate-type" && LINKED.iter().any(|it| pair[1] == *it);
    let dropped: Vec<_> =
        (0..arguments.len()).filter(|&at| arguments.get(at..at + 2).is_some_and(is_dropped)).collect();
    let is_kept = |at: &usize| !dropped.iter().any(|&first| (first..first + 2).contains(at));
    command.args((0..arguments.len()).filter(is_kept).map(|at| &arguments[at]));
    // Cargo gets every crate by its path, and so would let one from a registry fail on a lint.
    if out_folder.is_some() && values("--cap-lints").next().is_none() {
        command.arg("--cap-lints=allow");
    }
    command.arg(joined("-Ldependency=", SEARCH_VARIABLE));
    if is_for_gpu && values("--extern").any(|library| library.starts_with("hipr=")) {
        command.arg(joined("--extern=noprelude:std=", STD_VARIABLE));
    }
    if !command.status()?.success() {
        return Ok(ExitCode::FAILURE);
    }
    let suffix = values("-C").find_map(|option| option.strip_prefix("extra-filename=")).unwrap_or_default();
    if let Some((folder, name)) = out_folder.zip(values("--crate-name").next()) {
        mend_checksums(&folder.join(format!("{name}{suffix}.d")))?;
    }

    let prebuilt = path_variable("CARGO_MANIFEST_DIR").map(|package| package.join(prebuilt::LIBRARY));
    let prebuilt = prebuilt.filter(|library| out_folder.is_some() && library.is_file());
    if prebuilt.is_some() || !dropped.is_empty() {
        let names = Command::new(rustc).args(arguments).arg("--print=file-names").output()?.stdout;
        let files = String::from_utf8_lossy(&names);
        for file in files.lines().filter_map(|name| Some(out_folder?.join(name))) {
            finish(&file, prebuilt.as_ref())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Mends the checksums that a dep-info file has for paths with spaces, if there is such a file. Cargo would otherwise
/// rebuild the library in every run.
///
/// rustc puts a backslash before each space, which Cargo takes literally in a checksum's path. It also looks for an
/// included file under that spelling, and so writes no checksum for it.
fn mend_checksums(dep_info: &Path) -> io::Result<()> {
    let Some(text) = fs::read_to_string(dep_info).ok().filter(|text| text.contains("\\ ")) else { return Ok(()) };
    let unescape = |line: &str| if line.starts_with(CHECKSUM) { line.replace("\\ ", " ") } else { line.to_owned() };
    let mut mended = String::from_iter(text.split_inclusive('\n').map(unescape));
    let summed = Vec::from_iter(mended.lines().filter_map(|line| line.strip_prefix(CHECKSUM)?.splitn(3, ' ').nth(2)));
    let mut files = DepInfo::parse(&text).files;
    files.retain(|file| file.is_file() && !summed.iter().any(|path| file == Path::new(path)));
    for file in files {
        let bytes = fs::read(&file)?;
        let sum = String::from_iter(hmac_sha256::Hash::hash(&bytes).map(|byte| format!("{byte:02x}")));
        mended += &format!("{CHECKSUM}sha256={sum} file_len:{} {}\n", bytes.len(), file.display());
    }
    fs::write(dep_info, mended)
}

/// Replaces one of rustc's outputs with `prebuilt`, if there is one. Otherwise it creates the output if rustc did not,
/// since Cargo would take the crate for stale in every build.
fn finish(output: &Path, prebuilt: Option<&PathBuf>) -> io::Result<()> {
    match prebuilt {
        Some(library) => fs::copy(library, output).map(drop),
        None => fs::File::options().create(true).append(true).open(output).map(drop),
    }
}

/// Returns `flag` with the value of an environment variable after it.
fn joined(flag: &str, variable: &str) -> OsString {
    OsString::from_iter([flag.into(), env::var_os(variable).unwrap_or_default()])
}
