//! Checks that a toolchain's LLVM behaves as hipr expects.

use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use super::Toolchain;
use crate::error::{Error, Result};
use crate::process::feed;

/// Makes the helper open the LLVM library that its next argument names, and pass LLVM the remaining arguments as
/// options.
pub(crate) const OPTIONS_FLAG: &str = "--llvm-options";

/// Fails unless LLVM knows every one of `options`. LLVM silently ignores an unknown option, so a workaround that
/// depends on one would be lost.
pub(crate) fn check_options(helper: &Path, toolchain: &Toolchain, options: &[&CStr]) -> Result<()> {
    // No help text lists every option. But LLVM does complain about a bad value for an option that it knows, so each is
    // given the value `?`.
    let names = options.iter().map(|option| option.to_string_lossy().split('=').take(1).collect::<String>());
    let mut probe = Command::new(helper);
    probe.arg(OPTIONS_FLAG).arg(toolchain.llvm()?).args(names.clone().map(|name| name + "=?"));
    let output = feed(&mut probe, &[])?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(Error::new(format!("cannot try LLVM's options: {}", complaints.trim())));
    }
    match names.into_iter().find(|name| !complaints.contains(&format!("{name} option"))) {
        None => Ok(()),
        Some(name) => Err(Error::new(format!(
            "the LLVM of Rust {} has no option `{name}`, which hipr needs: update hipr, or use an earlier Rust",
            toolchain.version()?
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_whose_bad_value_draws_no_complaint_is_missing() {
        let error = check_options(Path::new("true"), &Toolchain::find().unwrap(), &[c"-gone=false"]).unwrap_err();
        assert!(error.message.contains("has no option `-gone`"), "{}", error.message);
    }
}
