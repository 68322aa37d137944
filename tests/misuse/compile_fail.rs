//! Each misuse is a compile error at the user's line. `TRYBUILD=overwrite` rewrites the expected messages.
//!
//! These are the errors that `cargo check` finds. Those that take a device build are in `tests/build`.

#[test]
fn misuses_do_not_compile() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}

#[test]
fn no_message_names_an_internal_item_that_the_program_does_not() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("cases");
    for case in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let names_one = |extension| std::fs::read_to_string(case.with_extension(extension)).unwrap().contains("__abi");
        assert!(!names_one("stderr") || names_one("rs"), "{}", case.display());
    }
}
