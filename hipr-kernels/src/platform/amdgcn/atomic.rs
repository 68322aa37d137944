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

// Below system scope the memory always comes from `hipMalloc`, and so is not fine-grained. Telling LLVM that gets
// native instructions where it would otherwise emit a compare-and-swap loop. On fine-grained memory those instructions
// can silently do nothing, so system scope goes without the metadata.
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

/// Whether the processor's atomic addition of `f32`s flushes subnormals. Older ones have no such instruction.
#[inline(always)]
pub fn atomic_add_flushes() -> bool {
    crate::platform::has(hipr_target::Feature::AtomicAddFlushes)
}

pub(crate) use scope_name;
pub(crate) use update_ir;
