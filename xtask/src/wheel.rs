//! Takes vendors' headers out of Python wheels, with pip and unzip.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::Run;

/// Makes `to` a copy of `folder` in the wheel that `requirement` names, unless `to` exists.
pub fn extract(requirement: &str, folder: &str, to: &Path) -> Result<()> {
    if to.exists() {
        return Ok(());
    }
    let downloads = to.with_extension("downloads");
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", requirement]);
    pip.args(["manylinux_2_28", "manylinux_2_17", "manylinux2014"].map(|tag| format!("--platform={tag}_x86_64")));
    pip.args(["--python-version=3.12", "--dest"]).arg(&downloads).run()?;
    Command::new("unzip").args(["-q", "-o", "*.whl", &format!("{folder}/*")]).current_dir(&downloads).run()?;
    fs::rename(downloads.join(folder), to)?;
    Ok(fs::remove_dir_all(downloads)?)
}
