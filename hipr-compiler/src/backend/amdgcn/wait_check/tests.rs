use super::*;

/// Runs [`verify`] on instructions that are separated by semicolons. In `text`, `{` starts a fence, and `}block` or
/// `}device` ends it.
fn check(target: &str, is_kernel: bool, text: &str) -> Result<(), String> {
    let expected = Expected { fences: text.matches('{').count(), has_barrier: text.contains("s_barrier") };
    let text = text.replace('{', &format!("{START_LABEL}0:;"));
    let text = text.replace("}block", &format!("{}0:", Scope::Block.end_label()));
    let text = text.replace("}device", &format!("{}0:", Scope::Device.end_label()));
    verify(&Function::from_text(is_kernel, &text), expected, Target::named(target).unwrap())
}

/// Asserts that `text` passes with `wait` in place of `WAIT`, and that without the wait it fails with an error that
/// contains `fault`.
#[track_caller]
fn needs(target: &str, text: &str, wait: &str, fault: &str) {
    assert_eq!(check(target, true, &text.replace("WAIT", wait)), Ok(()));
    let error = check(target, true, &text.replace("WAIT", "s_nop 0")).unwrap_err();
    assert!(error.contains(fault), "{error}");
}

#[test]
fn a_barrier_waits_for_the_round_before() {
    let fault = "`s_barrier` at offset 0x4 does not wait for an access to shared memory";
    needs("gfx942", "WAIT; s_barrier; ds_write_b32 v0, v1; s_cbranch_scc0 65532", "s_waitcnt lgkmcnt(0)", fault);
    for (target, add) in [("gfx942", "s_add_u32"), ("gfx1201", "s_add_co_u32")] {
        let far = format!(
            "WAIT; s_barrier; ds_write_b32 v0, v1; s_getpc_b64 s[4:5]; {add} s4, s4, 0xfffffff0; s_setpc_b64 s[4:5]"
        );
        needs(target, &far, "s_waitcnt lgkmcnt(0)", fault);
    }
}

#[test]
fn each_access_needs_its_own_counter_at_zero() {
    let atomic = "global_atomic_add_u32 v0, v1, s[0:1]";
    for (target, access, wait, wrong_wait) in [
        ("gfx900", "global_store_dword v0, v1", "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1) lgkmcnt(0)"),
        ("gfx942", "buffer_wbl2 sc1", "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"),
        ("gfx942", "flat_load_dword v0, v[0:1]", "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_waitcnt vmcnt(0)"),
        ("gfx1030", "image_store v0, v1", "s_waitcnt_vscnt null, 0x0", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
        ("gfx1100", atomic, "s_waitcnt_vscnt null, 0x0", "s_waitcnt vmcnt(0)"),
        ("gfx1100", &format!("{atomic} glc"), "s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0x0"),
        ("gfx1201", &format!("{atomic} th:TH_ATOMIC_RETURN"), "s_wait_loadcnt 0x0", "s_wait_storecnt 0x0"),
        ("gfx1201", "global_wb scope:SCOPE_SYS", "s_wait_storecnt_dscnt 0x1", "s_wait_storecnt_dscnt 0x100"),
        ("gfx1201", "ds_load_b32 v0, v1", "s_wait_loadcnt_dscnt 0x100", "s_wait_loadcnt_dscnt 0x1"),
    ] {
        let text = format!("{access}; {{ WAIT; }}device; s_endpgm");
        needs(target, &text, wait, "the fence before `s_endpgm` at offset 0x8 does not wait for");
        assert!(check(target, true, &text.replace("WAIT", wrong_wait)).is_err(), "{wrong_wait} after {access}");
    }
}

#[test]
fn global_accesses_may_cross_a_barrier_only_on_gfx9() {
    let text = "global_load_dword v0, v1; global_store_dword v0, v1; { }block; s_barrier";
    assert_eq!(check("gfx942", true, text), Ok(()));
    assert!(check("gfx1030", true, text).is_err());
}

#[test]
fn a_loop_that_starts_just_after_a_fence_is_not_its_concern() {
    assert_eq!(check("gfx942", true, "{ s_nop 0; }block; ds_write_b32 v0, v1; s_branch 65534"), Ok(()));
    assert!(check("gfx942", true, "s_nop 0; { }block; ds_write_b32 v0, v1; s_branch 65534").is_err());
}

#[test]
fn callers_and_callees_may_leave_anything_in_flight() {
    needs(
        "gfx1100",
        "s_swappc_b64 s[30:31], s[4:5]; s_waitcnt vmcnt(0) lgkmcnt(0); WAIT; s_barrier",
        "s_waitcnt_vscnt null, 0x0",
        "a store",
    );
    assert!(check("gfx1100", false, "s_barrier; s_setpc_b64 s[30:31]").is_err());
    assert_eq!(check("gfx942", false, "s_waitcnt lgkmcnt(0); s_barrier; s_setpc_b64 s[30:31]"), Ok(()));
}

#[test]
fn a_panic_ends_its_path_and_no_other_jump_of_a_kernel_does() {
    let text = "s_cbranch_vccz 2; ds_write_b32 v0, v1; hipr.panic.0:; s_setpc_b64 s[4:5]; s_barrier";
    assert_eq!(check("gfx942", true, text), Ok(()));
    let error = check("gfx942", true, &text.replace("hipr.panic.0:;", "")).unwrap_err();
    assert_eq!(error, "the destination of `s_setpc_b64 s[4:5]` at offset 0x8 is not known");
}

#[test]
fn what_the_ir_holds_must_be_found() {
    let function = Function::from_text(true, "s_endpgm");
    let target = Target::named("gfx942").unwrap();
    let error = |fences, has_barrier| verify(&function, Expected { fences, has_barrier }, target).unwrap_err();
    assert_eq!([error(2, false), error(0, true)], ["only 0 of 2 fences can be found", "no barrier can be found"]);
}
