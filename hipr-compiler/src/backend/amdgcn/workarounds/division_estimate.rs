//! Divides 32-bit integers by a method that is right for any reciprocal within AMD's documented error of 1 ulp.
//!
//! LLVM starts from `2^32 / divisor`, estimated in `f32` and scaled down so that it is never too large. Its margin is too
//! small for some divisors above 2^24, such as 24683721, if the reciprocal is 0.6 ulp high. The quotient is then far off.
//! Whether any GPU's reciprocal errs so for those numbers is not known. So each division by a variable is written out here,
//! by LLVM's method (Rodeheffer, "Software Integer Division", 2008) with a larger margin.
//!
//! Needed by: LLVM 22. LLVM 23 has not been tried.
//! Price: none, since only a constant differs.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode, predicate};

pub const WORKAROUND: Workaround = Workaround::visit("division_estimate", expand);

/// The third `f32` below 2^32. LLVM takes the second.
///
/// With it, every divisor gives an estimate below the true inverse, whichever way its reciprocal is rounded.
const SCALE: f64 = 4_294_967_296.0 - 3.0 * 256.0;

fn expand(opaque: &Opaque, division: Value) {
    use opcode::{SIGNED_DIVIDE, SIGNED_REMAINDER, UNSIGNED_DIVIDE, UNSIGNED_REMAINDER};
    let (operation, kind) = (division.opcode(), division.kind());
    if !matches!(operation, SIGNED_DIVIDE | SIGNED_REMAINDER | UNSIGNED_DIVIDE | UNSIGNED_REMAINDER)
        || kind.integer_bits() != Some(32)
        || division.operand(1).is_constant()
    {
        return;
    }
    let builder = opaque.builder.before(division);
    let divide = |[dividend, divisor]: [Value; 2]| match operation {
        UNSIGNED_DIVIDE => unsigned(opaque, dividend, divisor).quotient,
        UNSIGNED_REMAINDER => unsigned(opaque, dividend, divisor).remainder,
        SIGNED_DIVIDE => signed(opaque, dividend, divisor).quotient,
        _ => signed(opaque, dividend, divisor).remainder,
    };
    let operands = [0, 1].map(|index| division.operand(index));
    division.replace(match kind.lanes() {
        None => divide(operands),
        Some(lanes) => (0..lanes).fold(api::GetPoison(kind), |results, lane| {
            let lane = opaque.module.context().constant(32, lane.into());
            let result = divide(operands.map(|vector| api::BuildExtractElement(builder, vector, lane, UNNAMED)));
            api::BuildInsertElement(builder, results, result, lane, UNNAMED)
        }),
    });
}

/// Both results of a division. LLVM drops the code of one that is not used.
struct Division {
    quotient: Value,
    remainder: Value,
}

fn signed(opaque: &Opaque, dividend: Value, divisor: Value) -> Division {
    let binary = |operation, left, right| api::BuildBinOp(opaque.builder, operation, left, right, UNNAMED);
    // A sign is 0 or -1.
    let negate_if = |sign, value| binary(opcode::SUBTRACT, binary(opcode::XOR, value, sign), sign);
    let signs = [dividend, divisor].map(|value| binary(opcode::SIGNED_SHIFT, value, value.kind().constant(31)));
    let magnitudes = unsigned(opaque, negate_if(signs[0], dividend), negate_if(signs[1], divisor));
    Division {
        quotient: negate_if(binary(opcode::XOR, signs[0], signs[1]), magnitudes.quotient),
        remainder: negate_if(signs[0], magnitudes.remainder),
    }
}

fn unsigned(opaque: &Opaque, dividend: Value, divisor: Value) -> Division {
    use opcode::{ADD, FLOAT_MULTIPLY, FLOAT_TO_UNSIGNED, MULTIPLY, SUBTRACT, UNSIGNED_TO_FLOAT};
    let (builder, word) = (opaque.builder, divisor.kind());
    let float = api::FloatTypeInContext(opaque.module.context());
    let binary = |operation, left, right| api::BuildBinOp(builder, operation, left, right, UNNAMED);
    let convert = |operation, value, kind| api::BuildCast(builder, operation, value, kind, UNNAMED);
    let high_product = |left, right| {
        let [left, right] =
            [left, right].map(|value| api::BuildZExt(builder, value, word.with_integer_bits(64), UNNAMED));
        let high = api::BuildLShr(builder, binary(MULTIPLY, left, right), left.kind().constant(32), UNNAMED);
        api::BuildTrunc(builder, high, word, UNNAMED)
    };

    let reciprocal = opaque.module.intrinsic("llvm.amdgcn.rcp", &[float]);
    let reciprocal = builder.call(reciprocal, &[convert(UNSIGNED_TO_FLOAT, divisor, float)]);
    let inverse = convert(FLOAT_TO_UNSIGNED, binary(FLOAT_MULTIPLY, reciprocal, api::ConstReal(float, SCALE)), word);
    // After one step of Newton's method the inverse is less than 2 short, and so the quotient is at most 2 short.
    let shortfall = binary(MULTIPLY, binary(SUBTRACT, word.constant(0), divisor), inverse);
    let quotient = high_product(dividend, binary(ADD, inverse, high_product(inverse, shortfall)));
    let remainder = binary(SUBTRACT, dividend, binary(MULTIPLY, quotient, divisor));

    let correct = |Division { quotient, remainder }| {
        let is_short = api::BuildICmp(builder, predicate::AT_LEAST, remainder, divisor, UNNAMED);
        let if_short = |new, old| api::BuildSelect(builder, is_short, new, old, UNNAMED);
        Division {
            quotient: if_short(binary(ADD, quotient, word.constant(1)), quotient),
            remainder: if_short(binary(SUBTRACT, remainder, divisor), remainder),
        }
    };
    correct(correct(Division { quotient, remainder }))
}
