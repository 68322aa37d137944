//! Checks that this machine can build kernels.

use std::path::PathBuf;
use std::process::Command;

use hipr_compiler::Toolchain;
use hipr_target::Target;

use super::Finding;

/// The oldest version of Rust that hipr supports.
const MINIMUM: &str = env!("CARGO_PKG_RUST_VERSION");

/// Checks the compiler's version, `rust-src`, LLVM, the linker and `HIPR_TARGETS`.
pub fn check() -> Vec<Finding> {
    let toolchain = match Toolchain::find() {
        Ok(toolchain) => toolchain,
        Err(error) => return vec![Finding::problem(error, "install Rust with rustup, from https://rustup.rs")],
    };
    let targets = match hipr_compiler::selected_targets() {
        Ok(targets) if targets.is_empty() => {
            return vec![
                rustc(&toolchain),
                Finding::Absent("HIPR_TARGETS is empty, so builds are for the CPU alone".into()),
            ];
        }
        Ok(targets) => {
            let names = |targets: &[Target]| Vec::from_iter(targets.iter().map(|target| target.name)).join(", ");
            Finding::Good(match &hipr_compiler::matrix_targets()[..] {
                [] => format!("targets: {}", names(&targets)),
                more => format!("targets: {}, and for matrix units {}", names(&targets), names(more)),
            })
        }
        Err(error) => Finding::error(error),
    };
    let part = |name: &str, found: Result<PathBuf, _>| {
        found.map_or_else(Finding::error, |path| Finding::Good(format!("{name}: {}", path.display())))
    };
    vec![
        rustc(&toolchain),
        part("rust-src", toolchain.rust_src()),
        part("LLVM", toolchain.llvm()),
        part("linker", toolchain.linker()),
        targets,
    ]
}

fn rustc(toolchain: &Toolchain) -> Finding {
    let program = toolchain.sysroot().join("bin/rustc");
    match Command::new(&program).arg("--version").output() {
        Ok(output) => judge(String::from_utf8_lossy(&output.stdout).trim()),
        Err(error) => Finding::problem(format!("cannot run {}: {error}", program.display()), "install it again"),
    }
}

/// Compares a version line, such as `rustc 1.95.0 (59807616e 2026-04-14)`, with [`MINIMUM`] and the tested versions.
fn judge(version: &str) -> Finding {
    let numbers = |text: &str| -> Vec<u32> { text.split('.').map_while(|number| number.parse().ok()).collect() };
    if numbers(version.trim_start_matches("rustc ")) >= numbers(MINIMUM) {
        return match version.split(' ').nth(1).is_some_and(Toolchain::is_tested) {
            true => Finding::Good(format!("{version}, which hipr has been tested with")),
            false => Finding::Absent(format!(
                "{version}, which hipr has not been tested with: the first build checks what hipr relies on"
            )),
        };
    }
    Finding::problem(format!("the compiler is {version}, and hipr needs {MINIMUM} or later"), "run `rustup update`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        let says = |version: &str, text: &str| judge(version).to_string().contains(text);
        assert!(says(&format!("rustc {MINIMUM}.0 (0123abc 2026-01-01)"), "has been tested"));
        assert!(says("rustc 1.1000.0-nightly", "has not been tested") && !says("rustc 1.1000.0", "FAIL"));
        assert!(says("rustc 1.9.0", "FAIL") && says("", "FAIL"));
    }
}
