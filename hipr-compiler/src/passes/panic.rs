//! Routes every panic to one cheap exit. The other half of this is `platform/panic.rs` in `hipr-kernels`.

use crate::llvm::api::Module;

/// The function that every panic ends in. It calls the recorder with the launch's and the thread's own values.
pub const REPORT: &str = "hipr_panic";
/// The function that writes the panic record and ends the thread.
pub const RECORDER: &str = "hipr_panic_recorder";

/// Whether this names one of the functions that handle a panic.
pub fn is_handler(name: &str) -> bool {
    name.starts_with(REPORT)
}

/// Functions of `core` whose arguments would be lost in formatting, and those that take their place.
const REDIRECTS: [(&str, &str); 6] = [
    ("core::panicking::panic_bounds_check", "hipr_panic_index"),
    ("core::slice::index::slice_index_fail", "hipr_panic_range"),
    ("core::option::expect_failed", "hipr_panic_expect"),
    ("core::result::unwrap_failed", "hipr_panic_unwrap"),
    ("core::panicking::assert_failed_inner", "hipr_panic_assert"),
    ("core::panicking::panic_display::<&str>", "hipr_panic_display"),
];

/// Sends the calls of [`REDIRECTS`] to declarations of their replacements.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4core", &REDIRECTS);
}

/// Stops the function named `exit`, which every panic calls, from being inlined.
pub fn keep_apart(module: Module, exit: &str) {
    if let Some(exit) = module.function(exit) {
        exit.remove_attribute("alwaysinline");
        exit.add_attribute("noinline");
    }
}
