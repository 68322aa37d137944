//! Panics in each way that hipr treats specially. `src/probe.rs` says what each function must come to.

#![no_std]

const _: () = assert!(file!().len() == "named.rs".len(), "rustc ignores the name that its standard input is given");

#[unsafe(no_mangle)]
fn probe_index() -> u8 {
    let elements: &[u8] = &[0; 3];
    elements[7]
}

#[unsafe(no_mangle)]
fn probe_range() -> usize {
    let elements: &[u8] = &[0; 3];
    elements[2..9].len()
}

#[unsafe(no_mangle)]
fn probe_option() {
    None.expect("absent")
}

#[unsafe(no_mangle)]
fn probe_result() {
    Err(5u8).expect("refused")
}

#[unsafe(no_mangle)]
fn probe_equal() {
    assert_eq!(1, 2);
}

#[unsafe(no_mangle)]
fn probe_unequal() {
    assert_ne!(1, 1, "the same");
}

#[unsafe(no_mangle)]
fn probe_literal() {
    panic!("plain")
}

#[unsafe(no_mangle)]
fn probe_template(value: f32) {
    panic!("a{0}b{0:>5.2}c", value)
}

#[unsafe(no_mangle)]
fn probe_long_template(value: u8) {
    panic!(
        "0123456789012345678901234567890123456789012345678901234567890123456789\
         012345678901234567890123456789012345678901234567890123456789{value}"
    )
}

unsafe extern "C" {
    safe fn barrier();
    safe fn work(step: u32);
}

/// Jump threading would give each side of the first branch a copy of the barrier.
#[unsafe(no_mangle)]
fn probe_barrier(condition: bool) {
    let step = if condition { Some(1) } else { None };
    barrier();
    match step {
        Some(step) => work(step),
        None => work(0),
    }
}
