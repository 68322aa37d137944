//! Keeps the AMD back end from narrowing a division.
//!
//! Where both operands are known to be small, LLVM divides in fewer bits. With 24 bits it divides in `f32` and can
//! overshoot, so `(hash >> 8) % n` with a `u8` of 3 for `n` gives 0xffffff, after the optimiser has dropped a bounds
//! check on it (llvm-project 201186, 202753, 209711). And a narrow type's signed minimum divided by -1 wraps, even if
//! it was widened first (203436). With its dividend hidden, a division keeps its width.
//!
//! Needed by: LLVM 22. LLVM 23 still has the 24-bit fault in a second copy of that code.
//! Price: small numbers in a wide type take the full division, which is about 8 instructions longer at 32 bits.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("division", hide_dividend);

fn hide_dividend(opaque: &Opaque, division: Value) {
    let is_signed = match division.opcode() {
        opcode::SDIV | opcode::SREM => true,
        opcode::UDIV | opcode::UREM => false,
        _ => return,
    };
    let bits = division.ty().integer_bits().expect("these opcodes divide integers");
    // Up to 32 bits, a division by a constant becomes a multiplication. For unsigned numbers of up to 16 bits, `f32`
    // has precision to spare.
    let is_safe = bits <= 32 && division.operand(1).is_constant() || bits <= 16 && !is_signed;
    if !is_safe {
        opaque.hide_operand(division, 0);
    }
}
