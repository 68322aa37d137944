//! The parts of an atomic's IR that are NVIDIA's own.

macro_rules! scope_name {
    (Block) => {
        r#"syncscope("block")"#
    };
    (Device) => {
        r#"syncscope("device")"#
    };
    (System) => {
        ""
    };
}

// LLVM's NVPTX back end gives every native read-modify-write the device's scope, so one with the system's scope is
// written as inline PTX. Those that LLVM expands to a compare-and-swap loop keep their scope.
macro_rules! update_ir {
    (System, $operation:literal, $value:tt, $ptx:expr) => {
        concat!(
            "call ",
            $value,
            " asm sideeffect \"atom.relaxed.sys.",
            $ptx,
            " $0, [$1], $2;\", ",
            "\"=",
            $crate::platform::register!($value),
            ",l,",
            $crate::platform::register!($value),
            ",~{memory}\"",
            "(ptr %at, ",
            $value,
            " %value)"
        )
    };
    ($scope:ident, $operation:literal, $value:tt $(, $ptx:expr)?) => {
        concat!("atomicrmw ", $operation, " ptr %at, ", $value, " %value ", scope_name!($scope), " monotonic")
    };
}

/// The inline PTX constraint for a register of an IR type.
macro_rules! register {
    ("i32") => {
        "r"
    };
    ("i64") => {
        "l"
    };
    ("float") => {
        "f"
    };
    ("double") => {
        "d"
    };
}

/// Whether the processor's atomic addition of `f32`s flushes subnormals. `atom.add.f32` does so in global memory.
#[inline(always)]
pub fn atomic_add_flushes() -> bool {
    true
}

pub(crate) use register;
pub(crate) use scope_name;
pub(crate) use update_ir;
