//! Routes every panic to one cheap exit. The exit itself is in `platform/panic.rs` of `hipr-kernels`.

use crate::llvm::api::{self, Module, Value};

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
const REDIRECTS: [(&str, &str); 4] = [
    ("core::panicking::panic_bounds_check", "hipr_panic_index"),
    ("core::slice::index::slice_index_fail", "hipr_panic_range"),
    ("core::option::expect_failed", "hipr_panic_expect"),
    ("core::panicking::assert_failed_inner", "hipr_panic_assert"),
];

/// Redirects the calls of each function in [`REDIRECTS`], and of the panics of `std` and `Result` that have a message, to
/// a declaration of its replacement, which must then be linked in. `probe.rs` checks that each redirect takes effect.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4core", &REDIRECTS);
    super::link::redirect(module, "3std", &[("std::panicking::begin_panic::<&str>", "hipr_panic_expect")]);

    // `Result` passes its message first and the location last. How it passes the error in between depends on the version,
    // and in some the function is generic.
    let is_unwrap =
        |it: &Value| it.name().contains("unwrap_failed") && it.rust_name().starts_with("core::result::unwrap_failed");
    let builder = module.context().builder();
    for function in Vec::from_iter(module.functions().filter(is_unwrap)) {
        for call in module.calls_of(&function.name()) {
            let [text, len, .., location] = call.arguments()[..] else { continue };
            let report = module.declare("hipr_panic_expect", call.ty().fn_type(&[text.ty(), len.ty(), location.ty()]));
            builder.before(call).call(report, &[text, len, location]);
            api::InstructionEraseFromParent(call);
        }
    }
}

/// Stops the function named `exit`, which every panic calls, from being inlined.
pub fn mark_noinline(module: Module, exit: &str) {
    if let Some(exit) = module.function(exit) {
        exit.remove_attribute("alwaysinline");
        exit.add_attribute("noinline");
    }
}
