//! Tests that each numeric operation compiles to the target's own instruction, wherever the target has one.

use std::collections::HashMap;
use std::fs;
use std::sync::LazyLock;

use crate::codegen::section;
use crate::project::{Project, Run};

const TARGETS: [&str; 8] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "sm_75", "sm_90"];

/// The assembly of `programs/intrinsics.rs`, by target.
static ASSEMBLY: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
    let project = Project::new("intrinsics", "");
    project.write("src/lib.rs", include_str!("programs/intrinsics.rs"));
    project.cargo("build").env("HIPR_TARGETS", TARGETS.join(",")).env("HIPR_DUMP", project.path("")).succeeds();
    TARGETS.map(|target| (target, fs::read_to_string(project.path(&format!("intrinsics.{target}.s"))).unwrap())).into()
});

/// Returns a kernel's assembly for one target.
fn code(target: &str, kernel: &str) -> &'static str {
    match target.starts_with("sm") {
        true => section(&ASSEMBLY[target], &format!(".entry {kernel}("), "\n}\n"),
        false => section(&ASSEMBLY[target], &format!("\n{kernel}:"), ".Lfunc_end"),
    }
}

/// Asserts that kernels contain the instructions that `table` lists. Each row is a kernel's name, and then a
/// `PREFIX=INSTRUCTION` for each set of targets that has such an instruction.
///
/// `PREFIX` selects the targets whose names start with it. `INSTRUCTION` may list several spellings, separated by `|`.
fn check(table: &str) {
    let mut missing = Vec::new();
    for mut row in table.trim().lines().map(str::split_whitespace) {
        let kernel = row.next().unwrap();
        for (prefix, spellings) in row.map(|cell| cell.split_once('=').unwrap()) {
            for target in TARGETS.into_iter().filter(|target| target.starts_with(prefix)) {
                if !spellings.split('|').any(|spelling| code(target, kernel).contains(spelling)) {
                    missing.push(format!("`{kernel}` has no {spellings} on {target}:{}", code(target, kernel)));
                }
            }
        }
    }
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}

#[test]
fn fast_functions_are_native() {
    check(
        "fast_sin    gfx=v_sin_f32  sm=sin.approx.ftz.f32
         fast_cos    gfx=v_cos_f32  sm=cos.approx.ftz.f32
         fast_exp    gfx=v_exp_f32  sm=ex2.approx.ftz.f32
         fast_ln     gfx=v_log_f32  sm=lg2.approx.ftz.f32
         fast_div    gfx=v_rcp_f32  sm=rcp.approx.ftz.f32
         fast_rsqrt  gfx=v_rsq_f32  sm=rsqrt.approx.ftz.f32
         saturate    gfx=clamp      sm=cvt.sat.f32.f32",
    );
}

#[test]
fn directed_rounding_is_native() {
    check(
        "add_up           sm=add.rp.f32
         mul_down         sm=mul.rm.f64
         div_toward_zero  sm=div.rz.f32
         mul_add_up       sm=fma.rp.f64
         recip_down       sm=rcp.rm.f32
         sqrt_up          sm=sqrt.rp.f64
         floor_to_i32     sm=cvt.rmi.s32.f32  gfx=v_floor_f32
         u64_to_f32_up    sm=cvt.rp.f32.u64
         truncate_to_f16  sm=cvt.rz.f16.f32   gfx=v_cvt_pkrtz_f16_f32|v_cvt_pk_rtz_f16_f32
         f64_to_f16       sm=cvt.rn.f16.f64",
    );
}

#[test]
fn half_precision_is_native() {
    check(
        "to_f16              gfx=v_cvt_f16_f32            sm=cvt.rn.f16.f32
         from_f16            gfx=v_cvt_f32_f16            sm=cvt.f32.f16
         add_f16             gfx=v_add_f16                sm=add.rn.f16
         mul_add_f16         gfx=v_fma_f16|v_fmac_f16     sm=fma.rn.f16
         floor_f16           gfx=v_floor_f16              sm=cvt.rmi.f16.f16
         sqrt_f16            gfx=v_sqrt_f16
         rsqrt_f16           gfx=v_rsq_f16
         exp2_f16            gfx=v_exp_f16
         log2_f16            gfx=v_log_f16
         add_pairs           gfx=v_pk_add_f16             sm=add.rn.f16x2
         mul_pairs           gfx=v_pk_mul_f16             sm=mul.rn.f16x2
         mul_add_pairs       gfx=v_pk_fma_f16             sm=fma.rn.f16x2
         pair_polynomial     gfx=v_pk_mul_f16             sm=sub.rn.f16x2
         max_pairs           gfx=v_pk_max                 sm_90=max.f16x2
         dot_f16             gfx90a=v_fma_mix_f32  gfx94=v_dot2c_f32_f16  gfx95=v_dot2c_f32_f16  gfx1=v_dot2_f32_f16|v_dot2c_f32_f16|v_dot2acc_f32_f16
         to_bf16             gfx950=v_cvt_pk_bf16_f32     sm_90=cvt.rn.bf16.f32
         add_bf16            gfx950=v_cvt_pk_bf16_f32     sm_90=add.rn.bf16
         add_bf16_pairs      gfx950=v_cvt_pk_bf16_f32     sm_90=add.rn.bf16x2
         mul_add_bf16_pairs                               sm_90=fma.rn.bf16x2",
    );
}

#[test]
fn integer_operations_are_native() {
    check(
        "reverse        gfx=v_bfrev_b32                sm=brev.b32
         leading_zeros  gfx=v_ffbh_u32|v_clz_i32_u32   sm=clz.b32
         first_set      gfx=v_ffbl_b32|v_ctz_i32_b32
         count_ones     gfx=v_bcnt_u32_b32             sm=popc.b64
         permute        gfx=v_perm_b32                 sm=prmt.b32
         mul24_i32      gfx=v_mul_i32_i24
         mul24_u32      gfx=v_mul_u32_u24
         mul_high_i32   gfx=v_mul_hi_i32               sm=mul.hi.s32
         mul_high_u64                                  sm=mul.hi.u64
         abs_diff_add   gfx=v_sad_u32                  sm=sad.u32
         dot_i16        gfx9=v_dot2c_i32_i16|v_dot2_i32_i16  gfx10=v_dot2_i32_i16
         dot_u16        gfx9=v_dot2_u32_u16            gfx10=v_dot2_u32_u16
         dot_i8         gfx=v_dot4_i32_i  gfx=clamp    sm=dp4a.s32.s32
         dot_u8         gfx=v_dot4_u32_u8              sm=dp4a.u32.u32
         dot_i4         gfx=v_dot8_i32_i|v_dot8c_i32_i4  sm=dp4a.s32.s32
         dot_u4         gfx=v_dot8_u32_u4              sm=dp4a.u32.u32",
    );
}

#[test]
fn a_vector_is_one_load_and_one_store() {
    for target in TARGETS {
        let accesses =
            if target.starts_with("sm") { ["ld.global", "st.global"] } else { ["global_load", "global_store"] };
        for kernel in ["four_floats", "four_bytes", "four_halves", "four_roots", "two_doubles"] {
            let code = code(target, kernel);
            assert_eq!(accesses.map(|access| code.matches(access).count()), [1, 1], "`{kernel}` on {target}:{code}");
        }
    }
}

#[test]
fn math_needs_no_stack_and_f32_math_no_f64() {
    check_precision_and_stack("singles", "doubles");
}

#[test]
fn random_draws_need_no_stack_and_f32_draws_no_f64() {
    check_precision_and_stack("random_singles", "random_doubles");
}

/// Asserts that neither kernel has a stack, and that only the second uses `f64`.
fn check_precision_and_stack(singles: &str, doubles: &str) {
    for target in TARGETS {
        let (singles, doubles) = (code(target, singles), code(target, doubles));
        assert!(doubles.contains("f64") && !singles.contains("f64"), "on {target}:{singles}");
        for code in [singles, doubles] {
            let is_stackless = match target.starts_with("sm") {
                true => !code.contains(".local") && !code.contains("call"),
                false => code.contains(".amdhsa_private_segment_fixed_size 0\n"),
            };
            assert!(is_stackless, "on {target}:{code}");
        }
    }
}
