//! Short programs as text, each with the verdict that AMD's manuals give it.

use super::Mistake::{Barrier, Register, Release};
use super::*;
use crate::isa::syntax::Syntax;
use crate::processor::Generation::{Cdna2, Cdna3, Rdna2, Rdna3, Rdna4};

/// Returns the first missing wait in `program`: its kind, the index of the offending instruction, and the index of the
/// one in flight.
///
/// Semicolons separate the instructions. A last operand in hexadecimal is the immediate, and `exec N` sets the mask of
/// active lanes. `shared N` sets that of the lanes whose flat addresses are in shared memory.
fn fault(generation: Generation, program: &str) -> Option<(Mistake, usize, usize)> {
    let mut in_flight = InFlight::default();
    let mut exec = u64::MAX;
    let mut shared = u64::MAX;
    for (index, text) in program.split(';').map(str::trim).enumerate() {
        if let Some(lanes) = text.strip_prefix("exec ") {
            exec = lanes.parse().unwrap();
            continue;
        }
        if let Some(lanes) = text.strip_prefix("shared ") {
            shared = lanes.parse().unwrap();
            continue;
        }
        let word = text.rsplit_once("0x").map_or(0, |(_, digits)| u32::from_str_radix(digits, 16).unwrap());
        let parts = Syntax::parts(text, word, generation, if generation.is_cdna() { 64 } else { 32 }).unwrap();
        if let Err(missing) = in_flight.step(&Effects::of(&parts), exec, || shared, index) {
            return Some((missing.mistake, index, missing.address));
        }
    }
    None
}

/// `vmcnt(1)` and `lgkmcnt(1)` in each encoding, from LLVM's assembler.
const WAITS_FOR_ONE: [(Generation, &str, &str); 5] = [
    (Cdna2, "s_waitcnt 0x0f71", "s_waitcnt 0xc17f"),
    (Cdna3, "s_waitcnt 0x0f71", "s_waitcnt 0xc17f"),
    (Rdna2, "s_waitcnt 0x3f71", "s_waitcnt 0xc17f"),
    (Rdna3, "s_waitcnt 0x07f7", "s_waitcnt 0xfc17"),
    (Rdna4, "s_wait_loadcnt 0x1", "s_wait_dscnt 0x1"),
];

#[test]
fn a_wait_covers_all_but_the_last_loads_of_its_own_counter() {
    for (generation, vector, shared) in WAITS_FOR_ONE {
        let global = "global_load_b64 v[0:1], v9, s[0:1]; global_load_b32 v2, v9, s[0:1]";
        for (loads, right, wrong) in
            [(global, vector, shared), ("ds_load_b64 v[0:1], v9; ds_load_b32 v2, v9", shared, vector)]
        {
            let verdict = |wait, user| fault(generation, &format!("{loads}; {wait}; {user}"));
            assert_eq!(verdict(right, "v_mov_b32 v5, v1"), None);
            assert_eq!(verdict(wrong, "v_mov_b32 v5, v1"), Some((Register, 3, 0)));
            assert_eq!(verdict(right, "v_mov_b32 v5, v2"), Some((Register, 3, 1)));
            assert_eq!(verdict(right, "v_mov_b32 v2, 0"), Some((Register, 3, 1)));
            assert_eq!(verdict(right, "v_mov_b32 v130, s2"), None);
        }
    }
}

#[test]
fn stores_share_the_counter_of_loads_only_on_cdna() {
    for (generation, wait, _) in WAITS_FOR_ONE {
        let program =
            format!("global_load_b32 v0, v9, s[0:1]; global_store_b32 v9, v8, s[0:1]; {wait}; v_mov_b32 v1, v0");
        assert_eq!(fault(generation, &program), (!generation.is_cdna()).then_some((Register, 3, 0)));
    }
}

#[test]
fn scalar_loads_return_in_any_order() {
    let loads = "s_load_dwordx2 vcc, s[0:1], 0; s_load_dword s5, s[0:1], 8";
    for user in ["s_mov_b32 s9, vcc_hi", "s_cbranch_vccz 4"] {
        assert_eq!(fault(Cdna3, &format!("{loads}; s_waitcnt 0xc17f; {user}")), Some((Register, 3, 0)));
        assert_eq!(fault(Cdna3, &format!("{loads}; s_waitcnt 0xc07f; {user}")), None);
    }
    let overtaken = "ds_read_b32 v0, v9; s_load_dword s5, s[0:1], 0; s_waitcnt 0xc17f; v_mov_b32 v1, v0";
    assert_eq!(fault(Cdna3, overtaken), Some((Register, 3, 0)));
    let verdict = |wait| fault(Rdna4, &format!("s_load_b32 s5, s[0:1], 0; {wait}; s_mov_b32 s6, s5"));
    assert_eq!([verdict("s_wait_dscnt 0x0"), verdict("s_wait_kmcnt 0x0")], [Some((Register, 2, 0)), None]);
}

#[test]
fn a_flat_load_needs_both_counters_and_on_cdna_needs_them_at_zero() {
    for (generation, vector, shared) in WAITS_FOR_ONE {
        let loads = "flat_load_b32 v0, v[8:9]; flat_load_b32 v1, v[8:9]";
        let verdict = |first, second| fault(generation, &format!("{loads}; {first}; {second}; v_mov_b32 v2, v0"));
        assert_eq!([verdict(vector, vector), verdict(shared, shared)], [Some((Register, 4, 0)); 2]);
        assert_eq!(verdict(vector, shared), generation.is_cdna().then_some((Register, 4, 0)));
        assert_eq!(verdict("s_nop 0", "s_waitcnt 0x0"), None);
    }
}

#[test]
fn a_flat_load_of_global_memory_alone_needs_only_the_vector_counter() {
    let verdict = |shared, wait| {
        fault(Cdna3, &format!("shared {shared}; flat_load_dword v0, v[8:9]; s_waitcnt {wait}; v_mov_b32 v2, v0"))
    };
    let (vector_counter, shared_counter) = ("0x0f70", "0xc07f");
    assert_eq!(verdict(0, vector_counter), None);
    assert_eq!([verdict(4, vector_counter), verdict(0, shared_counter)], [Some((Register, 3, 1)); 2]);
}

#[test]
fn a_full_counter_waits_for_its_oldest_load() {
    let program = |later| format!("ds_read_b32 v0, v9; {}v_mov_b32 v2, v0", "ds_read_b32 v1, v9;".repeat(later));
    assert_eq!([fault(Cdna3, &program(14)), fault(Cdna3, &program(15))], [Some((Register, 15, 0)), None]);
}

#[test]
fn a_register_is_shared_by_loads_in_order_by_halves_and_by_lanes() {
    let load = "global_load_b32 v0, v9, s[0:1]";
    let conflict = Some((Register, 1, 0));
    assert_eq!([Rdna3, Rdna4].map(|generation| fault(generation, &format!("{load}; {load}"))), [None, conflict]);
    assert_eq!(fault(Rdna3, &format!("{load}; global_load_b32 v0, v0, s[0:1]")), conflict);
    assert_eq!(fault(Rdna3, &format!("{load}; ds_load_b32 v0, v9")), conflict);

    let after_half = |user| fault(Rdna4, &format!("global_load_d16_b16 v0, v9, s[0:1]; {user}"));
    assert_eq!(after_half("global_load_d16_hi_b16 v0, v9, s[0:1]"), None);
    assert_eq!(after_half("global_store_d16_hi_b16 v9, v0, s[0:1]"), None);
    assert_eq!([after_half("global_store_b16 v9, v0, s[0:1]"), after_half("v_mov_b16 v0.h, 0")], [conflict; 2]);

    let on_lanes = |lanes, user| fault(Cdna3, &format!("exec 3; {load}; exec {lanes}; {user}"));
    assert_eq!(on_lanes(4, "v_mov_b32 v0, 0"), None);
    assert_eq!([on_lanes(6, "v_mov_b32 v0, 0"), on_lanes(4, "v_readlane_b32 s0, v0, 0")], [Some((Register, 3, 1)); 2]);
}

#[test]
fn a_barrier_needs_shared_accesses_complete_and_on_rdna_global_ones() {
    for (generation, ..) in WAITS_FOR_ONE {
        let barrier = if generation == Rdna4 { "s_barrier_signal -1" } else { "s_barrier" };
        let verdict = |access, wait| fault(generation, &format!("{access}; {wait}; {barrier}"));
        for access in ["ds_store_b32 v9, v0", "ds_load_b32 v0, v9", "ds_add_u32 v9, v0"] {
            assert_eq!([verdict(access, "s_nop 0"), verdict(access, "s_waitcnt 0x0")], [Some((Barrier, 2, 0)), None]);
        }
        for access in ["global_store_b32 v9, v0, s[0:1]", "global_load_b32 v0, v9, s[0:1]"] {
            assert_eq!(verdict(access, "s_nop 0"), (!generation.is_cdna()).then_some((Barrier, 2, 0)));
        }
        for private in ["scratch_store_b32 off, v0, s0", "ds_bpermute_b32 v0, v1, v2", "s_load_b32 s5, s[0:1], 0"] {
            assert_eq!(verdict(private, "s_nop 0"), None);
        }
    }
    let verdict = |wait| fault(Rdna3, &format!("global_store_b32 v9, v0, s[0:1]; {wait}; s_barrier"));
    assert_eq!([verdict("s_waitcnt 0x0"), verdict("s_waitcnt_vscnt null, 0x0")], [Some((Barrier, 2, 0)), None]);
}

#[test]
fn a_write_back_must_end_before_the_next_store() {
    for (generation, write_back, right, wrong) in [
        (Cdna2, "buffer_wbl2", "s_waitcnt 0x0f70", "s_waitcnt 0xc07f"),
        (Cdna3, "buffer_wbl2 sc1", "s_waitcnt 0x0f70", "s_waitcnt 0x0f71"),
        (Rdna4, "global_wb scope:SCOPE_SYS", "s_wait_storecnt_dscnt 0x0", "s_wait_loadcnt_dscnt 0x0"),
    ] {
        let verdict = |wait, access| fault(generation, &format!("{write_back}; {wait}; {access}"));
        for access in ["global_store_b32 v9, v0, s[0:1]", "global_atomic_add_u32 v1, v9, v0, s[0:1]"] {
            assert_eq!([verdict(right, access), verdict(wrong, access)], [None, Some((Release, 2, 0))]);
        }
        assert_eq!(verdict(wrong, "global_load_b32 v0, v9, s[0:1]"), None);
    }
}
