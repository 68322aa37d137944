//! Guards the instructions of gfx90a, gfx942 and gfx950 that work on two `f32` at once.
//!
//! LLVM takes `f32::from_bits((x >> 16) as u32)` for the upper element of `x`, as it would be for `f16`, and so reads bits
//! 32 to 63. A float that is made from computed bits is therefore hidden as it enters a vector. LLVM also negates a pair
//! by adding it to zero, which changes the bits of a signalling NaN. A negation whose bits can be seen becomes an XOR.
//!
//! Needed by: LLVM 22, and LLVM 23 for the first.
//! Price: one instruction for each such element.

use crate::backend::opaque::Opaque;
use crate::backend::workaround::Workaround;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("packed_floats", guard);

fn guard(opaque: &Opaque, vector: Value) {
    let has_packed_floats = matches!(opaque.target.processor(), 0x90a | 0x940..=0x950);
    let kind = vector.kind();
    if !has_packed_floats || kind.lanes().is_none() || kind.float_bits() != Some(32) {
        return;
    }
    match vector.opcode() {
        opcode::INSERT_ELEMENT if is_from_computed_bits(vector.operand(1)) => opaque.hide_operand(vector, 1),
        opcode::BIT_CAST if is_from_computed_bits(vector) => opaque.hide_operand(vector, 0),
        opcode::FLOAT_NEGATE if !vector.users().all(is_arithmetic) => {
            let signs = opaque.hide(kind.with_integer_bits(32).constant(i32::MIN.into()), vector);
            let bits = api::BuildBitCast(opaque.builder, vector.operand(0), signs.kind(), UNNAMED);
            let flipped = api::BuildXor(opaque.builder, bits, signs, UNNAMED);
            vector.replace(api::BuildBitCast(opaque.builder, flipped, kind, UNNAMED));
        }
        _ => {}
    }
}

fn is_from_computed_bits(float: Value) -> bool {
    float.opcode() == opcode::BIT_CAST && !matches!(float.operand(0).opcode(), 0 | opcode::LOAD | opcode::PHI)
}

/// Whether an instruction quiets a signalling NaN in any case.
fn is_arithmetic(user: Value) -> bool {
    matches!(user.opcode(), opcode::FLOAT_ADD | opcode::FLOAT_SUBTRACT | opcode::FLOAT_MULTIPLY)
        || user.calls_intrinsic(&["fma"])
}
