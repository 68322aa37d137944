//! The parts of an atomic's IR that are AMD's own.

macro_rules! scope_name {
    (Block) => {
        r#"syncscope("workgroup")"#
    };
    (Device) => {
        r#"syncscope("agent")"#
    };
    (System) => {
        ""
    };
}

// Below system scope the memory is always from `hipMalloc`, and saying so gets native instructions where
// LLVM would otherwise loop on a compare-and-swap. On fine-grained memory those can silently do nothing.
macro_rules! update_ir {
    (System, $operation:literal, $value:tt $(, $ptx:expr)?) => {
        concat!("atomicrmw ", $operation, " ptr %at, ", $value, " %value monotonic")
    };
    ($scope:ident, $operation:literal, $value:tt $(, $ptx:expr)?) => {
        concat!(
            "atomicrmw ",
            $operation,
            " ptr %at, ",
            $value,
            " %value ",
            scope_name!($scope),
            " monotonic, ",
            "!amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{}"
        )
    };
}

pub(crate) use {scope_name, update_ir};
