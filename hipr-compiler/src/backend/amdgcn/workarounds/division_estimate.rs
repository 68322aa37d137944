//! Divides 32-bit integers by a method that is right for any reciprocal within AMD's documented error of 1 ulp.
//!
//! LLVM starts from `2^32 / divisor`, estimated in `f32` and scaled down so that it is never too large. Its margin is
//! too small for some divisors above 2^24, such as 24683721, if the reciprocal is 0.6 ulp high. The quotient is then
//! far off. Whether any GPU's reciprocal errs so for those numbers is not known. So each division by a variable is
//! written out here, by LLVM's method (Rodeheffer, "Software Integer Division", 2008) with a larger margin.
//!
//! Needed by: LLVM 22. LLVM 23 has not been tried.
//! Price: none, since only a constant differs.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode, predicate};

pub const WORKAROUND: Workaround = Workaround::visit("division_estimate", expand);

/// The factor that turns a reciprocal into an estimate of `2^32 / divisor`. It is the third `f32` below 2^32, where
/// LLVM uses the second.
///
/// With this factor the estimate is below the true value for every divisor, whichever way the reciprocal is rounded.
const SCALE: f64 = 4_294_967_296.0 - 3.0 * 256.0;

/// Replaces a 32-bit division or remainder by a variable with the code that computes it. A vector is done one element
/// at a time.
fn expand(opaque: &Opaque, division: Value) {
    use opcode::{SDIV, SREM, UDIV, UREM};
    let operation = division.opcode();
    let ty = division.ty();
    if !matches!(operation, SDIV | SREM | UDIV | UREM)
        || ty.integer_bits() != Some(32)
        || division.operand(1).is_constant()
    {
        return;
    }
    let builder = opaque.builder.before(division);
    let divide = |[dividend, divisor]: [Value; 2]| match operation {
        UDIV => unsigned(opaque, dividend, divisor).quotient,
        UREM => unsigned(opaque, dividend, divisor).remainder,
        SDIV => signed(opaque, dividend, divisor).quotient,
        _ => signed(opaque, dividend, divisor).remainder,
    };
    let operands = [0, 1].map(|index| division.operand(index));
    division.replace(match ty.vector_size() {
        None => divide(operands),
        Some(len) => (0..len).fold(api::GetPoison(ty), |results, element| {
            let element = opaque.module.context().const_int(32, element.into());
            let result = divide(operands.map(|vector| api::BuildExtractElement(builder, vector, element, UNNAMED)));
            api::BuildInsertElement(builder, results, result, element, UNNAMED)
        }),
    });
}

/// The quotient and the remainder of one division. LLVM removes the code of whichever is not used.
struct Division {
    quotient: Value,
    remainder: Value,
}

/// Builds a signed division, from an unsigned division of the operands' magnitudes.
fn signed(opaque: &Opaque, dividend: Value, divisor: Value) -> Division {
    let binary = |operation, left, right| api::BuildBinOp(opaque.builder, operation, left, right, UNNAMED);
    // `sign` is 0 to keep the value, or -1 to negate it.
    let negate_if = |sign, value| binary(opcode::SUB, binary(opcode::XOR, value, sign), sign);
    let signs = [dividend, divisor].map(|value| binary(opcode::ASHR, value, value.ty().const_int(31)));
    let magnitudes = unsigned(opaque, negate_if(signs[0], dividend), negate_if(signs[1], divisor));
    Division {
        quotient: negate_if(binary(opcode::XOR, signs[0], signs[1]), magnitudes.quotient),
        remainder: negate_if(signs[0], magnitudes.remainder),
    }
}

/// Builds an unsigned division. It estimates `2^32 / divisor`, refines that once, multiplies by it, and corrects the
/// quotient twice.
fn unsigned(opaque: &Opaque, dividend: Value, divisor: Value) -> Division {
    use opcode::{ADD, FMUL, FP_TO_UI, MUL, SUB, UI_TO_FP};
    let builder = opaque.builder;
    let int32 = divisor.ty();
    let float = api::FloatTypeInContext(opaque.module.context());
    let binary = |operation, left, right| api::BuildBinOp(builder, operation, left, right, UNNAMED);
    let convert = |operation, value, ty| api::BuildCast(builder, operation, value, ty, UNNAMED);
    let high_product = |left, right| {
        let [left, right] =
            [left, right].map(|value| api::BuildZExt(builder, value, int32.with_integer_bits(64), UNNAMED));
        let high = api::BuildLShr(builder, binary(MUL, left, right), left.ty().const_int(32), UNNAMED);
        api::BuildTrunc(builder, high, int32, UNNAMED)
    };

    let reciprocal = opaque.module.intrinsic("llvm.amdgcn.rcp", &[float]);
    let reciprocal = builder.call(reciprocal, &[convert(UI_TO_FP, divisor, float)]);
    let inverse = convert(FP_TO_UI, binary(FMUL, reciprocal, api::ConstReal(float, SCALE)), int32);
    // After one step of Newton's method the inverse is too small by less than 2, and so the quotient is too small by at
    // most 2.
    let shortfall = binary(MUL, binary(SUB, int32.const_int(0), divisor), inverse);
    let quotient = high_product(dividend, binary(ADD, inverse, high_product(inverse, shortfall)));
    let remainder = binary(SUB, dividend, binary(MUL, quotient, divisor));

    let correct = |Division { quotient, remainder }| {
        let is_short = api::BuildICmp(builder, predicate::UGE, remainder, divisor, UNNAMED);
        let if_short = |new, old| api::BuildSelect(builder, is_short, new, old, UNNAMED);
        Division {
            quotient: if_short(binary(ADD, quotient, int32.const_int(1)), quotient),
            remainder: if_short(binary(SUB, remainder, divisor), remainder),
        }
    };
    correct(correct(Division { quotient, remainder }))
}
