//! Tests of the table of processors in `hipr-target`: its rows agree with clang, and one row is all that a new
//! processor needs.

use std::fs;
use std::path::Path;
use std::process::Command;

use hipr_target::{Feature, Target, Vendor};

use crate::errors::assert_says;
use crate::project::{Project, ROOT, Run, package, tool};

/// The folders of `hipr` and of the crates that it is made of.
const CRATES: [&str; 8] =
    ["hip-sys", "hipr", "hipr-compiler", "hipr-cpu", "hipr-kernels", "hipr-macros", "hipr-sim", "hipr-target"];

/// The table already has every processor of LLVM's that the simulator can run. So this test copies hipr, takes one
/// processor's row out of the copy, and then adds a row for it as a contributor would.
#[test]
fn a_new_amd_processor_is_one_added_row() {
    // The copy has the same path in every run, so that its builds replace each other in the target directory.
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hipr-copy");
    _ = fs::remove_dir_all(&copy);
    fs::create_dir_all(&copy).unwrap();
    Command::new("cp").arg("-RL").args(CRATES).arg(&copy).current_dir(ROOT).succeeds();
    let manifest = fs::read_to_string(Path::new(ROOT).join("Cargo.toml")).unwrap();
    let inherited = &manifest[manifest.find("[workspace.package]").unwrap()..manifest.find("\n[package]").unwrap()];
    fs::write(copy.join("Cargo.toml"), format!("[workspace]\n{inherited}")).unwrap();

    let dependency = format!("hipr = {{ path = {:?}, features = [\"sim\"] }}", copy.join("hipr"));
    let project = Project::with_manifest(&format!("{}[dependencies]\n{dependency}", package("new-row")));
    project.write("src/main.rs", include_str!("programs/new_processor.rs"));
    let run = |targets: &str| {
        let mut cargo = project.cargo("run");
        cargo.env("HIPR_TARGETS", targets).env("HIPR_DEVICE", "sim:gfx1152");
        cargo
    };

    let file = copy.join("hipr-target/src/table.rs");
    let table = fs::read_to_string(&file).unwrap();
    let table = table.replace(table.lines().find(|line| line.contains("gfx1152")).unwrap(), "");
    fs::write(&file, &table).unwrap();
    assert_says(&run("gfx1152").fails(), &["`gfx1152` in HIPR_TARGETS is not a target"]);
    assert_says(&run("").fails(), &["cannot simulate `gfx1152`"]);

    let row = r#"row("gfx1152", Rdna3, 32, 64, (1024, 16), RDNA3),"#;
    let next = r#"row("gfx1153""#;
    fs::write(&file, table.replace(next, &format!("{row}\n{next}"))).unwrap();
    assert_eq!(run("gfx1152").succeeds(), "gfx1152 32 65536");
}

#[test]
fn amd_rows_have_the_features_that_clang_gives_their_processors() {
    let Some(clang) = tool("clang-22") else { return };
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("probe.hip");
    // The IR lists the processor's features among a function's attributes. Support for image instructions is not among
    // them, but HIP has a macro for that.
    let probe =
        "#ifdef __HIP_NO_IMAGE_SUPPORT\n#define probe no_images\n#endif\n__attribute__((device)) void probe() {}";
    fs::write(&source, probe).unwrap();
    for target in Target::ALL.iter().filter(|target| target.vendor() == Vendor::Amd) {
        let mut compile = Command::new(&clang);
        compile.args(["--cuda-device-only", "-nogpuinc", "-nogpulib", "-S", "-emit-llvm", "-o-"]);
        let ir = compile.arg(format!("--offload-arch={}", target.name)).arg(&source).succeeds();
        let has = |feature: &str| ir.contains(&format!("+{feature}"));
        assert!(has(&format!("wavefrontsize{}", target.wave_size)), "the wave size of {}", target.name);
        for (feature, expected) in [
            (Feature::Images, !ir.contains("no_images")),
            (Feature::Dot, has("dot7-insts")),
            (Feature::DotI16, has("dot2-insts")),
            (Feature::Mfma, has("mai-insts")),
            (Feature::Wmma, has("gfx11-insts")),
            (Feature::CycleCounter, has("s-memtime-inst")),
            (Feature::PermlaneX16, has("gfx10-insts")),
            (Feature::PackedF32, has("gfx90a-insts")),
            (Feature::PackedClamp, has("ashr-pk-insts")),
        ] {
            assert_eq!(target.has(feature), expected, "{feature:?} on {}", target.name);
        }
    }
}

#[test]
fn a_generic_target_that_shares_a_processors_code_has_the_code_that_it_would_have_alone() {
    let project = Project::new("same-code", "");
    project.write("src/main.rs", include_str!("programs/histogram.rs"));
    project.write("src/bin/same-code-sums.rs", include_str!("programs/wave_sums.rs"));
    let pairs: Vec<_> = Target::ALL.iter().filter_map(|target| Some([target.name, target.same_code_as?])).collect();
    assert_eq!(pairs.len(), 2);
    for program in ["same-code", "same-code-sums"] {
        let images = |names: Vec<&str>| {
            project.cargo(&format!("build --bin {program}")).env("HIPR_TARGETS", names.join(",")).images()
        };
        let together = images(pairs.concat());
        let alone = images(pairs.iter().map(|[generic, _]| *generic).collect());
        assert!(pairs.iter().all(|[generic, _]| together[*generic] == alone[*generic]), "{program}");
    }
}
