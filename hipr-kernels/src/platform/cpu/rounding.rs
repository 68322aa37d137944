//! Directed rounding. Rust has no sound way to change a CPU's rounding mode.

/// Expands to the instruction that does an operation in a rounding mode, or to the expression after `else` if there is
/// none. The CPU device always uses that expression.
macro_rules! natively {
    ($mode:ident, $operation:ident $operands:tt -> $output:ident, else $emulated:expr) => {
        $emulated
    };
}
pub(crate) use natively;
