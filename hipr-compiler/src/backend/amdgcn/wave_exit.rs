//! Makes a panic on AMD a jump that LLVM does not see.
//!
//! LLVM gives AMD code structured control flow. An ordinary branch to a panic is then one more exit from every loop
//! around it, whose lane masks cost about ten instructions in each iteration. The lanes that took it would also wait
//! until the rest of their wave is done, which never happens if the rest are waiting for the lanes that panicked.
//!
//! A panic ends the whole wave, so none of that is needed. Each check becomes
//!
//! ```text
//! if any lane fails { if this lane fails { jump to the recorder } }
//! ```
//!
//! which costs one scalar branch. The jump is inline assembly that seems to fall through. It never does, so
//! it can overwrite registers to pass its arguments, and the kernel needs neither a call nor a stack.

use std::fmt::Write;

use hipr_target::{Isa, Target};

use super::listing::{self, Function};
use crate::error::Result;
use crate::llvm::api::{self, BasicBlock, Builder, Module, Value};
use crate::llvm::ir::{Duplicate, Linkage, UNNAMED, opcode};
use crate::passes::analysis::doomed::{Doomed, paths_from};
use crate::passes::panic::RECORDER;

/// The limit on the instructions between a check and its panic, which are copied for each check that leads to them. It is
/// well above what merging checks puts there.
const MAX_COPIED: usize = 4000;

// How many registers the recorder may use. The jump names the last register of each kind as clobbered, which makes
// every kernel that can panic reserve at least that many.
const VECTOR_REGISTERS: u32 = 28;
pub const SCALAR_REGISTERS: u32 = 34;

/// The scalar register that holds the stack pointer.
const STACK_POINTER: u32 = 32;

/// The prefix of the label on each jump to the recorder. The label tells that jump from other jumps in the machine
/// code.
pub const JUMP_LABEL: &str = "hipr.panic.";

/// Replaces every call of [`RECORDER`] with a hidden jump, and rewrites the checks that lead to one. The recorder stays
/// a function of its own.
pub fn rewrite(module: Module, target: Target) -> Result<()> {
    let Some(recorder) = module.function(RECORDER) else { return Ok(()) };
    module.run_passes("function(lower-switch)", None);
    module.link(module.sibling(&support_ir(recorder, target))?);
    let support = ["hipr.any", "hipr.jump"].map(|name| module.function(name).expect("it was just linked"));
    let [any, jump] = support;
    let rewriter = Rewriter { builder: module.context().builder(), any, jump };

    let mut doomed = Doomed::new(is_panic);
    let mut panics = |block: BasicBlock| {
        let instructions = || paths_from([block]).into_iter().flat_map(BasicBlock::instructions);
        doomed.contains(block) && instructions().any(is_panic) && instructions().nth(MAX_COPIED).is_none()
    };
    let side_that_panics = |block: BasicBlock| {
        let side = block.conditional_branch()?.1.into_iter().position(&mut panics)?;
        (!panics(block)).then_some((block.terminator(), side))
    };
    let checks: Vec<_> = module.functions().flat_map(Value::basic_blocks).filter_map(side_that_panics).collect();
    checks.into_iter().for_each(|(branch, side)| rewriter.rewrite_branch(api::GetInstructionParent(branch), side));
    // The remaining calls have become unreachable, or are not behind any check.
    for call in module.calls_of(RECORDER) {
        rewriter.builder.before(call).call(jump, &call.arguments());
        api::InstructionEraseFromParent(call);
    }
    support.into_iter().for_each(|function| function.set_linkage(Linkage::Internal));
    recorder.set_hidden_visibility();
    Ok(())
}

/// Checks that the recorder's machine code uses no stack, and no more registers than kernels reserve for it.
pub fn verify(recorder: &Function) -> Result<(), String> {
    for instruction in &recorder.instructions {
        let count = |file: char| listing::registers_needed(&instruction.text, file);
        let fault = match () {
            _ if count('v') > VECTOR_REGISTERS || count('a') > 0 => "more vector registers than kernels reserve",
            _ if count('s') > SCALAR_REGISTERS => "more scalar registers than kernels reserve",
            // A function reaches its stack only through the stack pointer, or the frame pointer that follows it.
            _ if count('s') > STACK_POINTER || instruction.is_call() => "a stack",
            _ => continue,
        };
        return Err(format!("{instruction} of the panic handler needs {fault}"));
    }
    Ok(())
}

/// Returns the IR text of two functions that are inlined into each check:
///
/// - `hipr.any` returns whether its argument is true in any lane of the wave.
/// - `hipr.jump` jumps to the recorder with the first active lane's arguments. It passes them as the C calling
///   convention does, in v0 and up.
fn support_ir(recorder: Value, target: Target) -> String {
    let mut parameters = Vec::new();
    let mut register = 0;
    let [mut body, mut moves, mut constraints, mut operands] = [const { String::new() }; 4];
    for (index, ty) in recorder.parameters().map(|parameter| parameter.ty().text()).enumerate() {
        // A shift by 0 is the only 64-bit move that every processor has.
        let (instruction, constraint, registers) = match ty.as_str() {
            "i32" => (format!("v_mov_b32 v{register}"), "is", 1),
            _ => (format!("v_lshlrev_b64 v[{register}:{}], 0", register + 1), "Is", 2),
        };
        register += registers;
        parameters.push(format!("{ty} %parameter{index}"));
        let _ = writeln!(body, "%scalar{index} = call {ty} @llvm.amdgcn.readfirstlane({ty} %parameter{index})");
        let _ = writeln!(moves, "{instruction}, ${index}");
        let _ = write!(constraints, "{constraint},");
        let _ = write!(operands, "{ty} %scalar{index}, ");
    }
    // The jump waits before and after its moves. Loads in flight would overwrite the arguments, and LLVM adds no waits
    // for hazards inside inline assembly.
    let settle = if target.isa() == Isa::Gfx9 { "s_nop 4" } else { "s_waitcnt_depctr 0" };
    format!(
        r#"declare {signature}
        define void @hipr.jump({parameters}) alwaysinline convergent {{
            {body}
            call void asm sideeffect "s_waitcnt 0
            {settle}
            {moves}{settle}
            {JUMP_LABEL}${{:uid}}:
            s_setpc_b64 ${count}", "{constraints}s,~{{v{last_vector}}},~{{s{last_scalar}}}"({operands}ptr @{RECORDER})
                convergent cold nounwind memory(inaccessiblemem: readwrite)
            ret void
        }}
        define i1 @hipr.any(i1 %fails) alwaysinline convergent {{
            %votes = call i{lanes} @llvm.amdgcn.ballot.i{lanes}(i1 %fails)
            %any = icmp ne i{lanes} %votes, 0
            %rarely = call i1 @llvm.expect.i1(i1 %any, i1 false)
            ret i1 %rarely
        }}"#,
        signature = recorder.function_type().text().replacen(" (", &format!(" @{RECORDER}("), 1),
        parameters = parameters.join(", "),
        count = parameters.len(),
        last_vector = VECTOR_REGISTERS - 1,
        last_scalar = SCALAR_REGISTERS - 1,
        lanes = target.wave_size,
    )
}

fn is_panic(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name() == RECORDER)
}

/// Rewrites the checks of one module.
struct Rewriter {
    builder: Builder,
    /// The function `hipr.any` of [`support_ir`].
    any: Value,
    /// The function `hipr.jump` of [`support_ir`].
    jump: Value,
}

impl Rewriter {
    /// Rewrites the conditional branch that ends `block` into the form that the module's header shows. `side` is the
    /// index of the successor that leads to a panic.
    fn rewrite_branch(&self, block: BasicBlock, side: usize) {
        let builder = self.builder;
        let branch = block.terminator();
        let condition = api::GetCondition(branch);
        let [cold, merge] = [(); 2].map(|()| block.new_sibling());
        let failure = self.copy(block.successors()[side], block, merge);

        // The old branch moves to `rest`, where a constant condition makes it always take the side that does not panic.
        let rest = block.split_off_terminator();
        api::SetCondition(branch, branch.context().const_int(1, side as u64));

        builder.at_end(block);
        let fails = if side == 0 { condition } else { api::BuildNot(builder, condition, UNNAMED) };
        api::BuildCondBr(builder, builder.call(self.any, &[fails]), cold, rest);
        api::BuildCondBr(builder.at_end(cold), fails, failure, merge);
        api::BuildBr(builder.at_end(merge), rest);
    }

    /// Copies all paths from `block` to the panic, as they run when `block` is entered from `from`, and returns the
    /// copy of `block`. Each path ends in the jump, and then seems to continue at `merge`.
    fn copy(&self, block: BasicBlock, from: BasicBlock, merge: BasicBlock) -> BasicBlock {
        let blocks = paths_from([block]);
        let copy = Duplicate::of(&blocks, |phi| phi.incoming_value(from));
        for block in blocks.into_iter().map(|block| copy.block(block)) {
            for call in block.instructions().filter(|&it| is_panic(it)).collect::<Vec<_>>() {
                self.builder.before(call).call(self.jump, &call.arguments());
                api::InstructionEraseFromParent(call);
            }
            if block.terminator().opcode() == opcode::UNREACHABLE {
                api::InstructionEraseFromParent(block.terminator());
                api::BuildBr(self.builder.at_end(block), merge);
            }
        }
        copy.block(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorder_that_needs_more_than_is_reserved_is_refused() {
        let verdict = |text: &str| verify(&Function::from_text(false, &format!("s_nop 0; {text}; s_endpgm")));
        assert_eq!(verdict("global_store_dwordx4 v0, v[24:27], s[30:31] offset:64"), Ok(()));
        for (text, fault) in [
            ("v_mov_b32_e32 v28, 0", "more vector registers"),
            ("global_load_dwordx4 v[26:29], v0, s[0:1]", "more vector registers"),
            ("v_accvgpr_write_b32 a0, v1", "more vector registers"),
            ("s_mov_b64 s[34:35], exec", "more scalar registers"),
            ("scratch_store_dword off, v1, s32", "a stack"),
            ("s_swappc_b64 s[30:31], s[4:5]", "a stack"),
        ] {
            let error = verdict(text).unwrap_err();
            assert!(error.contains(text) && error.contains(fault), "{error}");
        }
    }
}
