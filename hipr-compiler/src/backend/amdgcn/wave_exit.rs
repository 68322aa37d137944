//! Makes a panic on AMD a jump that LLVM does not see.
//!
//! LLVM gives AMD code structured control flow. An ordinary branch to a panic is then one more way out of
//! every loop around it, whose lane masks cost about ten instructions a step. The lanes that took it would
//! also wait until the rest of their wave is done, which never happens if those are waiting for them.
//!
//! A panic ends the whole wave, so none of that is needed. Each check becomes
//!
//! ```text
//! if any lane fails { if this lane fails { jump to the recorder } }
//! ```
//!
//! which costs one scalar branch. The jump is inline assembly that seems to fall through. It never does, so
//! it can overwrite registers to pass its arguments, and the kernel needs neither a call nor a stack.

use std::collections::HashMap;
use std::fmt::Write;

use hipr_target::{Isa, Target};

use super::listing::{self, Function};
use crate::error::Result;
use crate::llvm::api::{self, Block, Builder, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED, opcode};
use crate::passes::panic::RECORDER;

/// The most instructions between a check and its panic that are copied for each way of getting there.
const MAX_COPIED: usize = 200;

// What the recorder may use. Naming the last of each as clobbered makes every kernel reserve as many.
const VECTOR_REGISTERS: u32 = 28;
const SCALAR_REGISTERS: u32 = 34;

/// The scalar register that holds the stack pointer.
const STACK_POINTER: u32 = 32;

/// What the label of each jump starts with, which tells it from other jumps in the machine code.
pub const JUMP_LABEL: &str = "hipr.panic.";

/// Rewrites every call of the recorder, which is left as a function of its own.
pub fn rewrite(module: Module, target: Target) -> Result<()> {
    let Some(recorder) = module.function(RECORDER) else { return Ok(()) };
    module.run("function(lower-switch)", None);
    module.link(module.sibling(&helpers(recorder, target))?);
    let helpers = ["hipr.any", "hipr.jump"].map(|name| module.function(name).expect("it was just linked"));
    let [any, jump] = helpers;
    let mut rewriter = Rewriter { builder: module.context().builder(), recorder, any, jump, costs: HashMap::new() };

    for block in module.functions().flat_map(Value::blocks).collect::<Vec<_>>() {
        if let [yes, no] = block.successors()[..]
            && rewriter.cost(block).is_none()
            && let Some(side) = [yes, no].iter().position(|next| rewriter.cost(*next).is_some())
        {
            rewriter.guard(block, side);
        }
    }
    // What is left is unreachable by now, or is reached by no check.
    for call in module.calls_of(RECORDER) {
        rewriter.builder.before(call).call(jump, &call.arguments());
        api::InstructionEraseFromParent(call);
    }
    helpers.into_iter().for_each(|function| function.set_linkage(Linkage::Internal));
    recorder.hide();
    Ok(())
}

/// Checks that the recorder's machine code needs no more than kernels reserve for it.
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

/// `hipr.any`, and `hipr.jump`, which passes its first lane's arguments as the C convention does: in v0 and up.
fn helpers(recorder: Value, target: Target) -> String {
    let (mut parameters, mut register) = (Vec::new(), 0);
    let [mut body, mut moves, mut constraints, mut operands] = [const { String::new() }; 4];
    for (index, kind) in recorder.parameters().map(|parameter| parameter.kind().text()).enumerate() {
        // Shifting by nothing is the one 64-bit move that every processor has.
        let (instruction, constraint, registers) = match kind.as_str() {
            "i32" => (format!("v_mov_b32 v{register}"), "is", 1),
            _ => (format!("v_lshlrev_b64 v[{register}:{}], 0", register + 1), "Is", 2),
        };
        register += registers;
        parameters.push(format!("{kind} %parameter{index}"));
        let _ = writeln!(body, "%scalar{index} = call {kind} @llvm.amdgcn.readfirstlane({kind} %parameter{index})");
        let _ = writeln!(moves, "{instruction}, ${index}");
        let _ = write!(constraints, "{constraint},");
        let _ = write!(operands, "{kind} %scalar{index}, ");
    }
    // Loads in flight would overwrite the arguments, and LLVM adds no waits for hazards inside assembly.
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
        signature = recorder.signature().text().replacen(" (", &format!(" @{RECORDER}("), 1),
        parameters = parameters.join(", "),
        count = parameters.len(),
        last_vector = VECTOR_REGISTERS - 1,
        last_scalar = SCALAR_REGISTERS - 1,
        lanes = target.wave_size,
    )
}

struct Rewriter {
    builder: Builder,
    recorder: Value,
    any: Value,
    jump: Value,
    costs: HashMap<Block, Option<usize>>,
}

impl Rewriter {
    /// The instructions on all paths from a block, if they are few, all end in a panic, and none needs other lanes.
    fn cost(&mut self, block: Block) -> Option<usize> {
        if let Some(cost) = self.costs.get(&block) {
            return *cost;
        }
        // A path that comes back here is a loop.
        self.costs.insert(block, None);
        let (mut total, mut ends) = (0, false);
        for instruction in block.instructions() {
            match instruction.callee() {
                Some(callee) if callee == self.recorder => ends = true,
                Some(callee) if api::IsAFunction(callee).is_none() || callee.has_attribute("convergent") => {
                    return None;
                }
                _ => total += usize::from(instruction.opcode() != opcode::PHI),
            }
        }
        let successors = block.successors();
        for next in &successors {
            total += self.cost(*next)?;
        }
        let cost = (total <= MAX_COPIED && (ends || !successors.is_empty())).then_some(total);
        self.costs.insert(block, cost);
        cost
    }

    /// Rewrites the branch that ends `block`, which leads to a panic on one side.
    fn guard(&mut self, block: Block, side: usize) {
        let (branch, builder) = (block.terminator(), self.builder);
        let (context, targets) = (branch.context(), block.successors());
        let [cold, join, rest] = [(); 3].map(|()| block.new_sibling());
        let failure = self.copy(targets[side], block, &HashMap::new(), join);

        // The old branch moves to the end, and always takes its other side there.
        block.give_successors_to(rest);
        let condition = api::GetCondition(branch);
        api::BuildCondBr(builder.at_end(rest), context.constant(1, side as u64), targets[0], targets[1]);
        api::InstructionEraseFromParent(branch);

        builder.at_end(block);
        let fails = if side == 0 { condition } else { api::BuildNot(builder, condition, UNNAMED) };
        api::BuildCondBr(builder, builder.call(self.any, &[fails]), cold, rest);
        api::BuildCondBr(builder.at_end(cold), fails, failure, join);
        api::BuildBr(builder.at_end(join), rest);
    }

    /// Copies the paths from `block` as they run when entered from `from`. Each copy has one way in, and so no phis.
    fn copy(&self, block: Block, from: Block, copies: &HashMap<Value, Value>, join: Block) -> Block {
        let (copy, mut inner) = (block.new_sibling(), copies.clone());
        for instruction in block.instructions() {
            if instruction.opcode() == opcode::PHI {
                let value = instruction.incoming(from);
                inner.insert(instruction, *copies.get(&value).unwrap_or(&value));
                continue;
            }
            let operands = instruction.operands().map(|operand| *inner.get(&operand).unwrap_or(&operand));
            let operands: Vec<_> = operands.collect();
            if instruction.callee() == Some(self.recorder) {
                self.builder.at_end(copy).call(self.jump, &operands[..operands.len() - 1]);
                api::BuildBr(self.builder, join);
                return copy;
            }
            let clone = api::InstructionClone(instruction);
            operands.into_iter().zip(0..).for_each(|(operand, index)| api::SetOperand(clone, index, operand));
            api::InsertIntoBuilder(self.builder.at_end(copy), clone);
            inner.insert(instruction, clone);
        }
        for (next, index) in block.successors().into_iter().zip(0..) {
            api::SetSuccessor(copy.terminator(), index, self.copy(next, block, &inner, join));
        }
        copy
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
