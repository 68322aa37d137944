//! The control flow of AMD machine code: which instructions can run after each one.

use super::listing::{self, Function, Instruction};
use super::wave_exit::JUMP_LABEL;

/// The most instructions that a long branch takes to compute its destination, including the waits that LLVM puts among
/// them for hazards.
const LONG_BRANCH: usize = 12;

/// Returns the indexes of the instructions that can run after the one at `index`: first the next instruction, if
/// control can fall through, and then a branch's destination. Fails if a destination cannot be found.
pub fn successors(function: &Function, index: usize) -> Result<[Option<usize>; 2], String> {
    let instruction = &function.instructions[index];
    let (mnemonic, operand) = instruction.parts();
    let lost = || format!("the destination of {instruction} is not known");
    let near = || {
        // The operand is a signed 16-bit count of dwords from the next instruction, which the disassembler prints as
        // unsigned.
        let dwords = listing::number(operand).ok_or_else(lost)? as i16;
        function.index_at(instruction.offset.wrapping_add_signed(4 + 4 * i64::from(dwords))).ok_or_else(lost)
    };
    let is_panic =
        || function.labels.iter().any(|(name, offset)| *offset == instruction.offset && name.starts_with(JUMP_LABEL));
    Ok(match mnemonic {
        "s_endpgm" => [None, None],
        "s_branch" => [None, Some(near()?)],
        "s_setpc_b64" if is_panic() => [None, None],
        "s_setpc_b64" => match long_branch(function, index) {
            None if function.is_kernel => return Err(lost()),
            // With no destination in the function, this is a return or a tail call.
            destination => [None, destination],
        },
        _ if mnemonic.starts_with("s_cbranch") => [Some(index + 1), Some(near()?)],
        _ => [Some(index + 1), None],
    })
}

/// Returns the destination of the `s_setpc_b64` at index `jump` if it is a long branch: one whose address was just
/// computed by adding a constant to the program counter.
fn long_branch(function: &Function, jump: usize) -> Option<usize> {
    let instructions = &function.instructions;
    let pair = function.instructions[jump].parts().1;
    let start =
        (jump.saturating_sub(LONG_BRANCH)..jump).rfind(|&at| instructions[at].parts() == ("s_getpc_b64", pair))?;
    let (low, _) = pair.strip_prefix("s[")?.split_once(':')?;
    let addend = |instruction: &Instruction| match instruction.parts() {
        ("s_add_u32" | "s_add_co_u32", operands) => {
            listing::number(operands.strip_prefix(&format!("s{low}, s{low}, "))?)
        }
        _ => None,
    };
    let distance = instructions[start..jump].iter().find_map(addend)? as i32;
    // A distance of 0 is that of a jump to another function, which the linker has yet to fill in.
    function.index_at(instructions[start + 1].offset.wrapping_add_signed(distance.into())).filter(|_| distance != 0)
}
