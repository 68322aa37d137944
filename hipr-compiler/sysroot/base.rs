//! The crate `hipr_sysroot`, which every device crate links: the float methods, the routines that LLVM expects to find,
//! and `println!`.

#![no_std]
#![feature(core_float_math, rustc_attrs)]

mod builtins;
mod float;

/// Passes its input to `hipr::println!`. Both hipr's prelude and `std`'s export this one macro, so they do not clash.
#[macro_export]
macro_rules! println {
    ($($input:tt)*) => { ::hipr::println!($($input)*) };
}
