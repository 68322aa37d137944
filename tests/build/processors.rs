//! Tests of the table of processors in `hipr-target`: its rows agree with clang, and with the code that LLVM makes.

use std::fs;
use std::process::Command;

use hipr_target::{Feature, Target, Vendor};

use crate::project::{Project, Run, tool};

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
    // Nor is sampling, but LLVM's back end refuses a gather where there is none.
    let gather = folder.path().join("gather.ll");
    let call = "call <4 x float> @llvm.amdgcn.image.gather4.lz.2d.v4f32.f32.v8i32.v4i32(
        i32 1, float %x, float %x, <8 x i32> zeroinitializer, <4 x i32> zeroinitializer, i1 false, i32 0, i32 0)";
    fs::write(&gather, format!("define <4 x float> @f(float %x) {{ %four = {call} ret <4 x float> %four }}")).unwrap();
    for target in Target::ALL.iter().filter(|target| target.vendor() == Vendor::Amd) {
        let mut compile = Command::new(&clang);
        compile.args(["--cuda-device-only", "-nogpuinc", "-nogpulib", "-S", "-emit-llvm", "-o-"]);
        let ir = compile.arg(format!("--offload-arch={}", target.name)).arg(&source).succeeds();
        let mut gathers = Command::new(&clang);
        gathers.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-fno-crash-diagnostics", "-S", "-o-"]);
        gathers.arg(format!("-mcpu={}", target.name)).arg(&gather);
        let has = |feature: &str| ir.contains(&format!("+{feature}"));
        assert!(has(&format!("wavefrontsize{}", target.wave_size)), "the wave size of {}", target.name);
        for (feature, expected) in [
            (Feature::Images, !ir.contains("no_images")),
            (Feature::Samplers, gathers.output().unwrap().status.success()),
            (Feature::Dot, has("dot7-insts")),
            (Feature::DotI16, has("dot2-insts")),
            (Feature::Mfma, has("mai-insts")),
            (Feature::Mfma2, has("gfx90a-insts")),
            (Feature::Mfma3, has("gfx940-insts")),
            (Feature::Mfma4, has("gfx950-insts")),
            (Feature::MfmaXf32, has("xf32-insts")),
            (Feature::Wmma, has("gfx11-insts")),
            (Feature::Wmma2, has("gfx12-insts")),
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
fn nvidia_rows_have_the_features_whose_instructions_clang_compiles_for_them() {
    let Some(clang) = tool("clang-22") else { return };
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("probe.ll");
    let sums = "{float, float, float, float}";
    let mma = |name: &str, factor: &str, count: usize| {
        let operands = [vec![format!("{factor} zeroinitializer"); count], vec!["float 0.0".to_owned(); 4]].concat();
        format!("%sums = call {sums} @llvm.nvvm.mma.{name}({})  store {sums} %sums, ptr null", operands.join(", "))
    };
    for (feature, call) in [
        (Feature::Mma, mma("m16n8k8.row.col.f32.f32", "<2 x half>", 3)),
        (Feature::Mma2, mma("m16n8k16.row.col.bf16", "i32", 6)),
        (Feature::AsyncCopy, "call void @llvm.nvvm.cp.async.wait.all()".to_owned()),
        (Feature::Wgmma, "call void @llvm.nvvm.wgmma.fence.sync.aligned()".to_owned()),
    ] {
        fs::write(&source, format!("define void @f() null_pointer_is_valid {{ {call}  ret void }}")).unwrap();
        for target in Target::ALL.iter().filter(|target| target.vendor() == Vendor::Nvidia) {
            let mut compile = Command::new(&clang);
            compile.args(["-cc1", "-triple", target.vendor().triple(), "-S", "-o", "-", "-target-cpu", target.name]);
            let compiles = compile.args(["-target-feature", target.llvm_features]).arg(&source).output().unwrap();
            assert_eq!(target.has(feature), compiles.status.success(), "{feature:?} on {}", target.name);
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
