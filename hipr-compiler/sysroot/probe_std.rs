//! Uses `std` in ways that hipr treats specially, in edition 2018. `src/probe.rs` says what each function must come to.

#[no_mangle]
fn probe_heap(len: usize) -> Vec<u8> {
    vec![1; len]
}

#[no_mangle]
fn probe_file() -> bool {
    std::fs::File::open("file").map(std::mem::forget).map_err(std::mem::forget).is_ok()
}

#[no_mangle]
fn probe_clock() -> std::time::Instant {
    std::time::Instant::now()
}

#[no_mangle]
fn probe_panic() {
    panic!("plain")
}

#[no_mangle]
fn probe_float(value: f64) -> f64 {
    value.floor()
}
