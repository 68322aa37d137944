//! Each `rust` block in README.md, examples/README.md and docs/ is a doctest here: `cargo test -p hipr-snippets`.
//!
//! A test is named after its page and line. A block with no `fn main` becomes the body of one, in which the prelude is
//! imported, `gpu` is a device and `?` works. A block may be marked `no_run` or `compile_fail`, but not `ignore`.

include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
