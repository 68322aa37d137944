//! The assembly by which generic code reaches the instances of the crate that monomorphised it.

/// Expands to the assembly of the symbol that leads to the current crate's `Instances`. If a crate does not define it,
/// its name is the linker's error.
#[doc(hidden)]
#[macro_export]
macro_rules! __instances_symbol {
    () => {
        "\"{this_crate}: a crate launches a generic kernel that nothing has built. Add `hipr::find_instances!();` to that crate\""
    };
}

/// Expands to the assembly that jumps to `$target`.
#[doc(hidden)]
#[macro_export]
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
macro_rules! __jump {
    ($target:expr) => {
        ::core::concat!("jmp ", $target)
    };
}

/// Expands to the assembly that jumps to `$target`.
#[doc(hidden)]
#[macro_export]
#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
macro_rules! __jump {
    ($target:expr) => {
        ::core::concat!("b ", $target)
    };
}

/// Makes `$instances`, an `extern "C" fn() -> &'static Instances`, what `instances_of_crate` calls in this crate.
#[doc(hidden)]
#[macro_export]
macro_rules! __define_instances {
    ($instances:path) => {
        ::core::arch::global_asm!(
            ::core::concat!(".globl ", $crate::__instances_symbol!()),
            ".p2align 2",
            ::core::concat!($crate::__instances_symbol!(), ":"),
            $crate::__jump!("{instances}"),
            this_crate = sym $crate::__private::this_crate::<()>,
            instances = sym $instances,
        );
    };
}
