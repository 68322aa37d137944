//! Directed rounding, which is a modifier of each instruction.

/// Expands to a piece of inline PTX: a scalar's type suffix, the constraint for its register, or a list of operands.
#[rustfmt::skip]
macro_rules! ptx {
    (type i32) => { ".s32" };
    (type i64) => { ".s64" };
    (type $other:ident) => { concat!(".", stringify!($other)) };
    (register f16) => { "h" };
    (register bf16) => { "h" };
    (register f32) => { "f" };
    (register f64) => { "d" };
    (register i32) => { "r" };
    (register u32) => { "r" };
    (register i64) => { "l" };
    (register u64) => { "l" };
    (operands $a:ident) => { " $0, $1;" };
    (operands $a:ident $b:ident) => { " $0, $1, $2;" };
    (operands $a:ident $b:ident $c:ident) => { " $0, $1, $2, $3;" };
}

/// Runs the PTX instruction that is spelt `$opcode`, then the rounding modifier for `$mode`, then `$types`.
macro_rules! in_mode {
    ($mode:ident, $opcode:expr, $types:expr, ($($name:ident: $type:ident),*) -> $output:ident) => {
        match $mode {
            $crate::Rounding::Nearest => in_mode!($opcode, ".rn", $types, ($($name: $type),*) -> $output),
            $crate::Rounding::Up => in_mode!($opcode, ".rp", $types, ($($name: $type),*) -> $output),
            $crate::Rounding::Down => in_mode!($opcode, ".rm", $types, ($($name: $type),*) -> $output),
            $crate::Rounding::TowardZero => in_mode!($opcode, ".rz", $types, ($($name: $type),*) -> $output),
        }
    };
    ($opcode:expr, $modifier:literal, $types:expr, ($($name:ident: $type:ident),*) -> $output:ident) => {{
        llvm! {
            safe fn instruction($($name: $type),*) -> $output = call_ir!(
                ($($name: $type),*) -> $output =
                "asm \"", $opcode, $modifier, $types, ptx!(operands $($name)*),
                "\", \"=", ptx!(register $output), $(",", ptx!(register $type),)* "\""
            );
        }
        instruction($($name),*)
    }};
}

/// Expands to the instruction that does an operation in a rounding mode, or to the expression after `else` if the
/// processor has none.
macro_rules! natively {
    (exists bf16) => { $crate::platform::has(hipr_target::Feature::Bf16Rounding) };
    (exists $other:ident) => { true };
    ($mode:ident, $operation:ident $operands:tt -> $output:ident, else $emulated:expr) => {{
        use $crate::platform::rounding::{in_mode, ptx};
        if natively!(exists $output) { natively!($mode, $operation $operands -> $output) } else { $emulated }
    }};
    ($mode:ident, cvt($x:ident: $from:ident) -> $to:ident) => {
        in_mode!($mode, "cvt", concat!(ptx!(type $to), ptx!(type $from)), ($x: $from) -> $to)
    };
    ($mode:ident, cvt_integer($x:ident: $from:ident) -> $to:ident) => {{
        let integer = in_mode!($mode, "cvt", concat!("i", ptx!(type $to), ptx!(type $from)), ($x: $from) -> $to);
        // Only between 32-bit types does the instruction turn a NaN into 0.
        if size_of::<$from>() + size_of::<$to>() > 8 && $x.is_nan() { 0 } else { integer }
    }};
    ($mode:ident, $operation:ident $operands:tt -> $output:ident) => {
        in_mode!($mode, stringify!($operation), ptx!(type $output), $operands -> $output)
    };
}
pub(crate) use in_mode;
pub(crate) use natively;
pub(crate) use ptx;
