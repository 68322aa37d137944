//! Directed rounding, which is nearly all emulated: the hardware's rounding mode is the state of a whole wave, and LLVM
//! assumes that it never changes.

use half::f16;

llvm! {
    pub safe fn truncate_to_f16(x: f32) -> f16 = "i16 (float %x) {
        %pair = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float %x, float 0.0)
        %narrow = extractelement <2 x half> %pair, i32 0
        %bits = bitcast half %narrow to i16
        ret i16 %bits
    }";
}

/// Expands to the instruction that does an operation in a rounding mode, or to the expression after `else` if there is
/// none. AMD has one only for converting `f32` to `f16` toward zero.
macro_rules! natively {
    ($mode:ident, cvt($x:ident: f32) -> f16, else $emulated:expr) => {
        if $mode == $crate::Rounding::TowardZero { $crate::platform::rounding::truncate_to_f16($x) } else { $emulated }
    };
    ($mode:ident, $operation:ident $operands:tt -> $output:ident, else $emulated:expr) => {
        $emulated
    };
}
pub(crate) use natively;
