//! Routes every panic to one cheap exit. The exit itself is in `platform/panic.rs` of `hipr-kernels`.

use crate::llvm::api::Module;

/// The function that every panic ends in. It calls [`RECORDER`] with the launch's and the thread's own values.
pub const REPORT: &str = "hipr_panic";
/// The function that writes the panic record and ends the thread.
pub const RECORDER: &str = "hipr_panic_recorder";

/// Returns whether `name` is that of a function of `hipr-kernels` that handles a panic.
pub fn is_handler(name: &str) -> bool {
    name.starts_with(REPORT)
}

/// The panicking functions of `core` that would format their arguments, each with the function of `hipr-kernels` that
/// replaces it. Nothing is formatted on a GPU, so those arguments would otherwise be lost.
const REDIRECTS: [(&str, &str); 6] = [
    ("core::panicking::panic_bounds_check", "hipr_panic_index"),
    ("core::slice::index::slice_index_fail", "hipr_panic_range"),
    ("core::option::expect_failed", "hipr_panic_expect"),
    ("core::result::unwrap_failed", "hipr_panic_unwrap"),
    ("core::panicking::assert_failed_inner", "hipr_panic_assert"),
    ("core::panicking::panic_display::<&str>", "hipr_panic_display"),
];

/// Redirects the calls of each function in [`REDIRECTS`] to a declaration of its replacement, which must then be linked
/// in.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4core", &REDIRECTS);
}

/// Stops the function named `exit`, which every panic calls, from being inlined.
pub fn mark_noinline(module: Module, exit: &str) {
    if let Some(exit) = module.function(exit) {
        exit.remove_attribute("alwaysinline");
        exit.add_attribute("noinline");
    }
}
