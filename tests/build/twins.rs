//! Compares the twins' AMD code, which has bounds checks, with clang's for their C++ versions, which have none.
//!
//! Instruction counts and occupancy take the place of timings on AMD hardware.

use std::fs;
use std::path::Path;
use std::process::Command;

use hipr_sim::CodeObject;

use crate::codegen::section;
use crate::project::{Project, ROOT, Run, tool};

const TARGETS: [&str; 2] = ["gfx942", "gfx1100"];
const KERNELS: [&str; 7] = ["saxpy", "sum", "histogram", "transpose", "stencil", "nbody", "sgemm"];

/// Creates a project that compiles the twins as a release build does: with bounds checks, and without overflow checks.
fn project(name: &str) -> Project {
    let project =
        Project::new(name, &format!("[profile.dev.package.{name}]\ndebug-assertions = false\noverflow-checks = false"));
    project.write("src/twins.rs", include_str!("../support/twins/mod.rs"));
    project.write("src/main.rs", include_str!("programs/count_twins.rs"));
    project
}

/// Returns a Cargo command that builds for all of [`TARGETS`].
fn cargo(project: &Project, arguments: &str) -> Command {
    let mut cargo = project.cargo(arguments);
    cargo.env("HIPR_TARGETS", TARGETS.join(","));
    cargo
}

#[test]
fn the_twins_have_no_scratch_calls_or_flat_accesses() {
    let project = project("read-twins");
    cargo(&project, "build").env("HIPR_DUMP", project.path("")).succeeds();
    for target in TARGETS {
        let assembly = fs::read_to_string(project.path(&format!("twins.{target}.s"))).unwrap();
        for kernel in KERNELS {
            let code = section(&assembly, &format!("\n{kernel}:"), ".Lfunc_end");
            assert!(code.contains(".amdhsa_private_segment_fixed_size 0\n"), "{kernel} has scratch on {target}");
            assert!(!code.contains("s_swappc") && !code.contains("\tflat_"), "{kernel} on {target}:\n{code}");
        }
    }
}

#[test]
fn the_twins_match_clangs_occupancy_and_run_at_most_12_percent_more_instructions() {
    let (Some(clang), Some(_)) = (tool("clang-22"), tool("ld.lld-22")) else { return };
    let project = project("count-twins");
    let root = Path::new(ROOT);
    let images = cargo(&project, "build").images();
    for target in TARGETS {
        let mut compile = Command::new(&clang);
        compile.args(["-xhip", "-O3", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"]);
        compile.args(["-mcode-object-version=5", "-munsafe-fp-atomics", "-DKERNELS_ONLY", "-c"]);
        compile.arg(format!("--offload-arch={target}")).arg("-I").arg(root.join("tests/build/programs"));
        compile.arg(root.join("benches/baselines/twins.cu")).arg("-o").arg(project.path("baselines")).succeeds();
        let objects = [&images[target], &fs::read(project.path("baselines")).unwrap()]
            .map(|code| CodeObject::parse(code).unwrap());

        let report = cargo(&project, &format!("run -- {target} baselines")).succeeds();
        let mut product = 1.0;
        assert_eq!(report.lines().count(), KERNELS.len());
        for (line, kernel) in report.lines().zip(KERNELS) {
            let numbers: Vec<f64> = line.split(' ').skip(1).map(|number| number.parse().unwrap()).collect();
            let [ours, theirs] = numbers[..] else { panic!("{line}") };
            let [occupancy, their_occupancy] = objects.each_ref().map(|object| {
                object.waves_per_simd(object.kernels().iter().find(|found| found.name == kernel).unwrap()).unwrap()
            });
            println!(
                "{target} {kernel}: {ours} / {theirs} = {:.3}, occupancy {occupancy} / {their_occupancy}",
                ours / theirs
            );
            assert!(occupancy >= their_occupancy, "{kernel} on {target}");
            product *= ours / theirs;
        }
        let mean = product.powf(1.0 / KERNELS.len() as f64);
        println!("{target} geometric mean: {mean:.3}");
        assert!(mean <= 1.12, "{target}: {mean}");
    }
}
