//! Tests of `hipr doctor`.

use crate::{assert_has, failure, hipr, run};

#[test]
fn the_toolchain_that_built_this_passes_and_the_cpu_runs_a_kernel() {
    // The machine's own GPUs may have problems, so the test asks only that the exit status agrees with the report.
    let printed = run(hipr(["doctor"]).env("HIPR_TARGETS", "gfx942,sm_75"));
    let sections: Vec<_> = printed.out.split("\n\n").collect();
    assert!(!sections[0].contains("FAIL"), "{}", printed.out);
    assert_has(sections[0], "been tested with");
    assert_has(sections[0], "targets: gfx942, sm_75");
    assert!(sections[2].lines().any(|line| line.starts_with("  ok    cpu") && line.contains("ran a kernel")));
    assert_eq!(printed.succeeded, !printed.out.contains("FAIL"));
}

#[test]
fn the_targets_for_matrix_units_are_listed_only_beside_the_default_ones() {
    let more = "sm_70, and for matrix units sm_75, sm_80, sm_90a\n";
    assert_has(&run(hipr(["doctor"]).env_remove("HIPR_TARGETS")).out, more);
    assert_has(&run(hipr(["doctor"]).env("HIPR_TARGETS", "sm_70")).out, "targets: sm_70\n");
}

#[test]
fn each_wrong_setting_fails_and_says_what_to_do() {
    let empty = tempfile::tempdir().unwrap();
    let nothing = empty.path().join("nothing").display().to_string();
    for (variable, value, advice) in [
        ("RUSTC", &*nothing, "install Rust"),
        ("HIPR_RUST_SRC", &nothing, "rustup component add rust-src"),
        ("HIPR_TARGETS", "gfx9000", "choose from gfx900"),
        ("HIPR_HIP_LIBRARY", &nothing, "install ROCm"),
        ("HIPR_DEVICE", "abacus", "set HIPR_DEVICE"),
    ] {
        assert_has(&failure(hipr(["doctor"]).env_remove("HIPR_TARGETS").env(variable, value)), advice);
    }
}

#[test]
#[cfg(feature = "sim")]
fn a_gpu_runs_the_kernel_if_the_command_has_code_for_it() {
    let has_code = hipr_compiler::selected_targets()
        .unwrap()
        .iter()
        .any(|target| ["gfx1100", "gfx11-generic"].contains(&target.name));
    let report = run(hipr(["doctor"]).env("HIPR_DEVICE", "sim:gfx1100")).out;
    assert_has(&report, if has_code { "gfx1100) loaded and ran a kernel" } else { "add gfx1100 to HIPR_TARGETS" });
}
