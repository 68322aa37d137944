//! The checks of AMD machine code must refuse the kernels of `tests/device/waits.rs` when their workarounds are off.

use crate::project::{Project, Run};

/// Builds the kernels for `target` without the `waits` and `shift_amount` workarounds. Asserts that the check of the
/// machine code reports each of `faults`, which pairs a kernel's name with a part of its error.
fn assert_refuses(target: &str, faults: &[(&str, &str)]) {
    let project = Project::new(&format!("unguarded-{target}"), "");
    let mut cargo =
        project.write("src/lib.rs", include_str!("../device/waits.rs")).cargo("build --message-format=short");
    let errors = cargo.env("HIPR_TARGETS", target).env("HIPR_WORKAROUNDS_OFF", "waits,shift_amount").fails();
    for (kernel, fault) in faults {
        let start = format!("{kernel}` fails the check of its {target} code: ");
        assert!(errors.lines().any(|line| line.contains(&start) && line.contains(fault)), "{start}{fault}:\n{errors}");
    }
}

#[test]
fn missing_waits_and_a_shift_by_the_last_register_fail_a_build_for_gfx942() {
    assert_refuses(
        "gfx942",
        &[
            ("diffuse", "`s_barrier` at offset"),
            ("publish_by_call", "does not wait for the write-back of the cache"),
            ("publish", "does not wait for the write-back of the cache"),
            ("release_each_round", "does not wait for a store"),
            ("acquire_each_round", "does not wait for a store"),
            ("", "has its amount in the last vector register"),
        ],
    );
}

#[test]
fn missing_waits_fail_a_build_for_gfx1100() {
    assert_refuses(
        "gfx1100",
        &[
            ("diffuse", "`s_barrier` at offset"),
            ("diffuse_by_call", "the fence before `s_barrier` at offset"),
            ("release_each_round", "does not wait for a store"),
            ("acquire_each_round", "does not wait for a store"),
        ],
    );
}

#[test]
fn missing_waits_fail_a_build_for_gfx1201() {
    assert_refuses(
        "gfx1201",
        &[
            ("diffuse_by_call", "`s_barrier_signal -1` at offset"),
            ("release_each_round", "does not wait for a store"),
            ("acquire_each_round", "does not wait for a store"),
        ],
    );
}
