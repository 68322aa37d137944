//! Compares the AMD code of the twins and the natural kernels, which has bounds checks, with clang's for their C++ versions, which have none.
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

/// Creates a project that compiles the twins as a release build does.
fn project(name: &str) -> Project {
    let project = Project::unchecked(name, "");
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

/// Compiles one of the baselines' sources to a code object, which is the project's file `baselines`.
fn compile_baselines(clang: &Path, source: &str, target: &str, project: &Project) {
    let (root, mut compile) = (Path::new(ROOT), Command::new(clang));
    compile.args(["-xhip", "-O3", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"]);
    compile.args(["-mcode-object-version=5", "-munsafe-fp-atomics", "-DKERNELS_ONLY", "-c"]);
    compile.arg(format!("--offload-arch={target}")).arg("-I").arg(root.join("tests/build/programs"));
    compile
        .arg(root.join(format!("benches/baselines/{source}.cu")))
        .arg("-o")
        .arg(project.path("baselines"))
        .succeeds();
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
    let images = cargo(&project, "build").images();
    for target in TARGETS {
        compile_baselines(&clang, "twins", target, &project);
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

#[test]
fn natural_kernels_run_about_as_many_instructions_as_clangs_and_wait_no_more_often() {
    let (Some(clang), Some(_)) = (tool("clang-22"), tool("ld.lld-22")) else { return };
    let project =
        Project::unchecked("count-natural", "bytemuck = { version = \"1\", features = [\"extern_crate_alloc\"] }");
    project.write("src/main.rs", include_str!("programs/count_natural.rs"));
    project.write("src/random.rs", include_str!("../support/random.rs"));
    project.write("src/drafts.rs", include_str!("../../benches/gpu/natural/drafts.rs"));
    project.write("src/plain.rs", include_str!("../../benches/gpu/natural/plain.rs"));
    project.write("src/problems.rs", include_str!("../../benches/gpu/natural/problems.rs"));
    for target in TARGETS {
        compile_baselines(&clang, "natural", target, &project);
        let report = cargo(&project, &format!("run -- {target} baselines")).succeeds();
        for (topic, kernels) in [("natural/", 17), ("draft/", 10)] {
            let (mut instructions, mut overlap) = (1.0, 1.0);
            let lines: Vec<_> = report.lines().filter(|line| line.starts_with(topic)).collect();
            assert_eq!(lines.len(), kernels);
            for line in lines {
                let numbers: Vec<f64> = line.split(' ').skip(1).map(|number| number.parse().unwrap()).collect();
                let [ours, theirs, our_loads, their_loads] = numbers[..] else { panic!("{line}") };
                let name = line.split(' ').next().unwrap();
                println!(
                    "{target} {name}: {:.2} of the instructions, {our_loads:.1} / {their_loads:.1} loads",
                    ours / theirs
                );
                instructions *= (ours / theirs).powf(1.0 / kernels as f64);
                overlap *= (our_loads / their_loads).powf(1.0 / kernels as f64);
            }
            println!(
                "{target} {topic}: {instructions:.2} of the instructions, {overlap:.2} of the loads for each wait"
            );
            assert!(instructions <= 1.15 && overlap >= 1.0, "{target} {topic}");
        }
    }
}
