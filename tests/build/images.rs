//! Tests the image instructions with which AMD GPUs read and write surfaces.
//!
//! No independent emulator runs these instructions, so their operands are compared with clang's for the same calls.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::codegen::section;
use crate::project::{Project, ROOT, Run, tool};

/// One target for each encoding of the image instructions.
const TARGETS: [&str; 4] = ["gfx90a", "gfx1030", "gfx1100", "gfx1201"];
const KERNELS: [&str; 7] = ["line", "plane", "volume", "lines", "planes", "cube", "cubes"];

/// Returns a kernel's calls of image intrinsics, each as its name and constant operands: the channel mask, the
/// coordinates in order, and the flags.
fn intrinsics(ir: &str, kernel: &str) -> Vec<String> {
    let calls = section(ir, &format!(" @{kernel}("), "\n}").split("@llvm.amdgcn.image.").skip(1);
    let constants = |call: &str| {
        let words = call.split(')').next().unwrap().split(['(', ',', ' ']);
        words.filter(|word| word.contains(".v4f32") || word.parse::<u32>().is_ok()).collect::<Vec<_>>().join(" ")
    };
    calls.map(constants).collect()
}

/// Returns a kernel's image instructions, without their register operands.
fn instructions(assembly: &str, kernel: &str) -> Vec<String> {
    let lines = section(assembly, &format!("\n{kernel}:"), ".Lfunc_end").lines();
    let parts = lines.filter_map(|line| Some((line.trim().strip_prefix("image_")?.split_once(' ')?.0, line)));
    let mut all: Vec<_> = parts.map(|(name, line)| format!("{name} {}", section(line, "dmask:", "\n"))).collect();
    // LLVM's back end may duplicate the end of a kernel.
    all.dedup();
    all
}

#[test]
fn image_operands_are_those_that_clang_gives() {
    let Some(clang) = tool("clang-22") else { return };
    let project = Project::new("images", "");
    project.write("src/lib.rs", include_str!("programs/images.rs"));
    project.cargo("build").env("HIPR_TARGETS", TARGETS.join(",")).env("HIPR_DUMP", project.path("")).succeeds();
    for target in TARGETS {
        for (extension, flags, read) in
            [("ll", &["-emit-llvm"][..], intrinsics as fn(&str, &str) -> Vec<String>), ("s", &[], instructions)]
        {
            let ours = fs::read_to_string(project.path(&format!("images.{target}.{extension}"))).unwrap();
            let mut compile = Command::new(&clang);
            compile.args(["-xhip", "-O3", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-S", "-o-"]).args(flags);
            compile.arg(format!("--offload-arch={target}"));
            let theirs = compile.arg(Path::new(ROOT).join("tests/build/programs/images.hip")).succeeds();
            for kernel in KERNELS {
                assert_eq!(read(&theirs, kernel).len(), 2, "`{kernel}` on {target}");
                assert_eq!(read(&ours, kernel), read(&theirs, kernel), "`{kernel}` on {target}");
            }
        }
    }
}
