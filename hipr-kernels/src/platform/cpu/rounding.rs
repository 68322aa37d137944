//! Directed rounding. Rust has no sound way to change a CPU's rounding mode.

/// The instruction that does an operation in a mode, or else the expression after `else`.
macro_rules! natively {
    ($mode:ident, $operation:ident $operands:tt -> $output:ident, else $emulated:expr) => {
        $emulated
    };
}
pub(crate) use natively;
