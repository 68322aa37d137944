//! Keeps the AMD back end from merging a wave's floating-point atomics.
//!
//! Where all lanes update one address, LLVM combines their operands first and issues one atomic. Float addition is not
//! associative, so the total may be one that no order of the atomics gives (llvm-project 223608). The address gets an
//! offset of zero that LLVM must treat as divergent. Integer atomics are still merged.
//!
//! Needed by: LLVM 22 and 23.
//! Price: one atomic for each lane, not for each wave, and the arithmetic of the address.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("float_atomic", make_address_divergent);

fn make_address_divergent(opaque: &Opaque, atomic: Value) {
    if atomic.opcode() == opcode::ATOMIC_RMW && atomic.ty().float_bits().is_some() {
        let builder = opaque.builder.before(atomic);
        let offset = builder.pure_inline_asm(
            "v_mov_b32 $0, 0",
            "=v",
            api::GetBuilderContext(builder).const_int(32, 0).ty(),
            &[],
        );
        let byte = offset.ty().with_integer_bits(8);
        api::SetOperand(atomic, 0, api::BuildGEP2(builder, byte, atomic.operand(0), &offset, 1, UNNAMED));
    }
}
