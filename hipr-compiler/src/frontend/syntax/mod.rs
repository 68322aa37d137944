//! Reads as much of Rust's syntax as the compiler needs, from text that rustc has accepted or printed.

pub(crate) mod generics;
pub(crate) mod lexer;
pub(crate) mod types;
