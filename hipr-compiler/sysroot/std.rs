//! The `std` of the device crates that use hipr. It is the toolchain's own, `full`, with a few items replaced.

#![no_std]

pub use full::*;
pub use hipr_sysroot::println;

pub mod prelude {
    macro_rules! preludes {
        ($($edition:ident)*) => {$(
            pub mod $edition {
                pub use full::prelude::$edition::*;
                pub use hipr_sysroot::println;
            }
        )*};
    }
    preludes!(v1 rust_2015 rust_2018 rust_2021 rust_2024);
}

pub mod env {
    pub use full::env::*;

    /// These describe the host's operating system. Nothing defines them, so a kernel that reads one is refused.
    pub mod consts {
        unsafe extern "Rust" {
            #[link_name = "std::env::consts::ARCH"]
            pub safe static ARCH: &'static str;
            #[link_name = "std::env::consts::FAMILY"]
            pub safe static FAMILY: &'static str;
            #[link_name = "std::env::consts::OS"]
            pub safe static OS: &'static str;
            #[link_name = "std::env::consts::DLL_PREFIX"]
            pub safe static DLL_PREFIX: &'static str;
            #[link_name = "std::env::consts::DLL_SUFFIX"]
            pub safe static DLL_SUFFIX: &'static str;
            #[link_name = "std::env::consts::DLL_EXTENSION"]
            pub safe static DLL_EXTENSION: &'static str;
            #[link_name = "std::env::consts::EXE_SUFFIX"]
            pub safe static EXE_SUFFIX: &'static str;
            #[link_name = "std::env::consts::EXE_EXTENSION"]
            pub safe static EXE_EXTENSION: &'static str;
        }
    }
}
