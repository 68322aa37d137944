//! Tests that a kernel pays for a divergence check, a poll for panics or a zero fill of shared memory only if it may
//! need one.
//!
//! The name of each kernel in `programs/guards.rs` starts with the one that it must have: `check`, `poll`, `fill` or
//! `none`.

use std::fs;

use crate::codegen::section;
use crate::project::{Project, Run};

const TARGETS: [&str; 3] = ["gfx942", "gfx1100", "sm_75"];
const PROGRAM: &str = include_str!("programs/guards.rs");

/// Whether a line of IR belongs to a divergence check. Only a check has an exchange in the grid's header, a comparison
/// of the calls that a wave's lanes are at, or an atomic in shared memory.
fn is_check(line: &str) -> bool {
    [["atomicrmw xchg", ", i64 "], ["@llvm.nvvm.match.any", ""], ["atomicrmw", "addrspace(3)"]]
        .iter()
        .any(|parts| parts.iter().all(|part| line.contains(part)))
}

#[test]
fn only_the_kernels_that_may_need_a_guard_have_it() {
    let project = Project::new("guards", "");
    project.write("src/lib.rs", PROGRAM);
    project.cargo("build").env("HIPR_TARGETS", TARGETS.join(",")).env("HIPR_DUMP", project.path("")).succeeds();
    for target in TARGETS {
        let module = fs::read_to_string(project.path(&format!("guards.{target}.ll"))).unwrap();
        for kernel in PROGRAM.split("pub fn ").skip(1).map(|rest| rest.split('(').next().unwrap()) {
            let code = section(&module, &format!(" @{kernel}("), "\n}");
            let is_fill = |line: &str| line.contains("@llvm.memset.") || line.contains("store <4 x i32> zero");
            let is_equality = |line: &str| line.contains("icmp eq") || line.contains("icmp ne");
            let found = [
                ("check", code.lines().any(is_check)),
                ("poll", code.lines().any(|line| is_equality(line) && line.ends_with(", 1023"))),
                ("fill", code.lines().any(is_fill)),
            ];
            for (safeguard, is_there) in found {
                // `check_blocks_that_part` polls too, since its grid barrier waits in a loop that depends on other
                // blocks.
                let is_expected =
                    kernel.starts_with(safeguard) || (safeguard, kernel) == ("poll", "check_blocks_that_part");
                assert_eq!(is_there, is_expected, "the {safeguard} of {kernel} on {target}:\n{code}");
            }
        }
    }
}
