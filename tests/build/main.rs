//! Tests of the compiler. They build crates outside the checkout, as users would, and check the errors and the
//! generated code.

mod agreement;
mod caches;
mod codegen;
mod dependencies;
mod errors;
mod fragments;
mod guards;
mod images;
mod intrinsics;
mod matrices;
mod nesting;
mod porting;
mod prelude;
mod processors;
mod project;
mod release_kernels;
mod twins;
mod users;
mod waits;
mod whole_crate;
