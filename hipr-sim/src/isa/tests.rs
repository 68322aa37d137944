//! Tests of single instructions that no kernel of the device tests is sure to contain.

use super::wave::{EXEC, SCC};
use super::*;
use crate::gpu::{Cache, Memory};
use crate::processor::Generation;

/// Makes a wave with 16 vector registers, whose first scalar and vector registers hold `words`.
fn wave(generation: Generation, words: &[u32]) -> Wave {
    let size = if generation.is_cdna() { 64 } else { 32 };
    let mut wave = Wave::new(size, size, 16, 0);
    wave.mode = 0xf0;
    wave.sgprs[..words.len()].copy_from_slice(words);
    wave.vgprs.iter_mut().zip(words).for_each(|(row, word)| row.fill(*word));
    wave
}

/// Runs the instruction `text`, whose encoding starts with the dword `word`.
pub(super) fn run(generation: Generation, wave: &mut Wave, text: &str, word: u32) -> Faulty<Flow> {
    let action = decode(&Syntax::parts(text, word, generation, wave.size as u32).unwrap()).unwrap();
    let mut context = Context {
        memory: &mut Memory::default(),
        cache: &mut Cache::new(0, generation),
        shared: &mut [],
        workspace: &mut Workspace::new(),
    };
    action(wave, &mut context)
}

#[test]
fn wrexec_copies_the_new_mask_where_saveexec_saves_the_old() {
    for (generation, name, saved) in [
        (Generation::Rdna2, "s_andn2_wrexec_b32", 0b1000),
        (Generation::Rdna4, "s_and_not1_wrexec_b32", 0b1000),
        (Generation::Rdna4, "s_and_not1_saveexec_b32", 0b0110),
    ] {
        let mut wave = wave(generation, &[0, 0b1100]);
        wave.sgprs[EXEC] = 0b0110;
        run(generation, &mut wave, &format!("{name} s0, s1"), 0).unwrap();
        assert_eq!([0, EXEC, SCC].map(|register| wave.sgprs[register]), [saved, 0b1000, 1], "{name}");
    }
}

#[test]
fn a_conditional_move_of_a_short_constant_extends_its_sign() {
    for (condition, expected) in [(0, 5), (1, -2)] {
        let mut wave = wave(Generation::Cdna3, &[5]);
        wave.sgprs[SCC] = condition;
        run(Generation::Cdna3, &mut wave, "s_cmovk_i32 s0, 0xfffe", 0xfffe).unwrap();
        assert_eq!(wave.sgprs[0] as i32, expected);
    }
}

#[test]
fn a_dot_product_chooses_and_negates_its_halves() {
    let result = |text, words: [u32; 3]| {
        let mut wave = wave(Generation::Rdna2, &words);
        run(Generation::Rdna2, &mut wave, text, 0).unwrap();
        wave.vgprs[3][0]
    };
    let integers = [0xfffd_0002, 0x0007_0005, 100];
    assert_eq!(result("v_dot2_i32_i16 v3, v0, v1, v2", integers), 100 + 2 * 5 - 3 * 7);
    assert_eq!(result("v_dot2_i32_i16 v3, v0, v1, v2 op_sel_hi:[0,1,1]", integers), 100 + 2 * 5 + 2 * 7);
    // The pairs are (2, 3) and (5, 7).
    let floats = [0x4200_4000, 0x4700_4500, 100f32.to_bits()];
    let swapped = "v_dot2_f32_f16 v3, v0, v1, v2 op_sel:[0,1,0] op_sel_hi:[1,0,1] neg_lo:[0,1,0]";
    assert_eq!(f32::from_bits(result(swapped, floats)), 100.0 - 2.0 * 7.0 + 3.0 * 5.0);
}

#[test]
fn a_wide_shift_by_the_last_register_is_a_fault_on_cdna() {
    for generation in [Generation::Cdna2, Generation::Cdna3, Generation::Rdna2] {
        for (name, amount) in ["v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"]
            .map(|name| [7, 14, 15].map(|amount| (name, amount)))
            .concat()
        {
            let outcome = run(generation, &mut wave(generation, &[]), &format!("{name} v[0:1], v{amount}, v[2:3]"), 0);
            assert_eq!(outcome.is_err(), generation.is_cdna() && amount == 15, "{name} v{amount} on {generation:?}");
        }
    }
}

#[test]
fn modifiers_that_hardware_does_not_honour_are_faults() {
    for (text, faults_on_rdna2, faults_on_rdna3) in [
        ("v_subrev_nc_u32_dpp v0, v1, v2 row_shr:1", true, true),
        ("v_lshlrev_b32_dpp v0, v1, v2 row_shr:1", true, false),
        ("v_subrev_f32_dpp v0, v1, v2 row_shr:1", false, false),
        ("v_sub_nc_u32_dpp v0, v1, v2 row_shr:1", false, false),
        ("v_subrev_nc_u32_e32 v0, v1, v2", false, false),
        ("v_pk_add_u16 v0, v1, v2 neg_hi:[1,0]", true, true),
        ("v_pk_add_f16 v0, v1, v2 neg_hi:[1,0]", false, false),
    ] {
        let faults = |generation| run(generation, &mut wave(generation, &[]), text, 0).is_err();
        assert_eq!([Generation::Rdna2, Generation::Rdna3].map(faults), [faults_on_rdna2, faults_on_rdna3], "{text}");
    }
}
