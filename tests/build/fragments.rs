//! Compares the AMD code of a product on matrix fragments, which has bounds checks, with clang's for a C++ twin, which has none.

use std::path::Path;
use std::process::Command;

use hipr_sim::CodeObject;

use crate::project::{Project, ROOT, Run, tool};

const TARGETS: [&str; 5] = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"];

#[test]
fn the_loop_of_a_product_has_no_scratch_and_runs_at_most_15_percent_more_instructions_than_clangs() {
    let (Some(clang), Some(_)) = (tool("clang-22"), tool("ld.lld-22")) else { return };
    let project = Project::unchecked("count-fragments", "");
    project.write("src/main.rs", include_str!("programs/count_fragments.rs"));
    let cargo = |arguments: &str| {
        let mut cargo = project.cargo(arguments);
        cargo.env("HIPR_TARGETS", TARGETS.join(","));
        cargo
    };
    let images = cargo("build").images();
    for target in TARGETS {
        let object = CodeObject::parse(&images[target]).unwrap();
        let scratch: Vec<_> = object.kernels().iter().map(|kernel| kernel.scratch_bytes).collect();
        assert_eq!(scratch, [0], "{target}");

        let mut compile = Command::new(&clang);
        compile.args(["-xhip", "-O3", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"]);
        compile.args(["-mcode-object-version=5", "-c", &format!("--offload-arch={target}")]);
        compile.arg(Path::new(ROOT).join("tests/build/programs/fragments.hip"));
        compile.arg("-o").arg(project.path("twins")).succeeds();

        let report = cargo(&format!("run -- {target} twins")).succeeds();
        let counts: Vec<f64> = report.lines().map(|line| line.parse().unwrap()).collect();
        let (ours, twins) = counts.split_first().unwrap();
        let least = twins.iter().copied().reduce(f64::min).unwrap();
        println!("{target}: {ours} / {least} = {:.2}, where the twin's forms have {twins:?}", ours / least);
        assert!(ours / least <= 1.15, "{target}: {ours} against {least}");
    }
}
