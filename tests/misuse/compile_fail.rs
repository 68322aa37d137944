//! Each misuse is a compile error at the user's line. `TRYBUILD=overwrite` rewrites the expected messages.
//!
//! These are the errors that `cargo check` finds. Those that take a device build are in `tests/build`.

#[test]
fn misuses_do_not_compile() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
