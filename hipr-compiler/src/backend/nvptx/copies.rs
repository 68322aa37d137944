//! Makes a thread that ends early wait for its asynchronous copies.
//!
//! A copy that outlived its block would write the shared memory of the next. A pipeline waits for its copies before it
//! returns, so only the exits of panics, polls and votes are left. Each of those that can follow a
//! [`marker::COPIES`] first runs [`marker::DRAIN_COPIES`].
//!
//! That routine reads state which is set up with the kernel's parameters, and an exit may be shared with a panic that
//! comes earlier still. So a flag says by which way the thread came. It is a constant on each way, and takes a register
//! only on the path to the exit.

use hipr_target::Vendor;

use crate::error::{Error, Result};
use crate::llvm::api::{self, BasicBlock, Module, TargetMachine, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{UNNAMED, opcode};
use crate::passes::analysis::flow::{reach, transitive_users};
use crate::passes::entry::Kernel;
use crate::passes::marker;

/// Adds the routine to the exits that need it, and removes the markers. Panics, guards and votes must have been inlined.
pub fn drain_before_exits(module: Module, machine: TargetMachine, kernels: &[Kernel]) -> Result<()> {
    marker::internalise(module, &[marker::DRAIN_COPIES]);
    let markers = marker::COPIES.calls(module);
    let Some(first) = markers.first() else { return Ok(()) };
    let users = Vec::from_iter(transitive_users(api::GetCalledValue(*first)));
    for kernel in kernels.iter().filter(|kernel| users.contains(&kernel.entry(module))) {
        let entry = kernel.entry(module);
        if kernel.stack > 0 && entry.instructions().any(is_real_call) {
            return Err(Error::in_kernel(
                &kernel.symbol,
                "has a pipeline, and also a call that is recursive or through a pointer, in which a panic could not \
                 wait for the pipeline's copies. Use a loop, an enum or generics instead, or move the call to another kernel",
            ));
        }
        drain(module, entry);
    }
    markers.into_iter().for_each(api::InstructionEraseFromParent);
    module.run_passes("always-inline,function(mem2reg,simplifycfg)", Some(machine));
    Ok(())
}

fn is_real_call(instruction: Value) -> bool {
    instruction.real_callee().is_some() && !marker::COPIES.is_called_by(instruction)
}

/// Sends the exits of an entry that can follow a marker to one new exit, which has the routine.
fn drain(module: Module, entry: Value) {
    let marked = Vec::from_iter(marker::COPIES.calls_in(entry).into_iter().map(api::GetInstructionParent));
    let later = reach(marked.iter().copied(), BasicBlock::successors);
    let is_exit = |it: &Value| it.calls_intrinsic(&[Dialect::of(Vendor::Nvidia).thread_exit]);
    let is_later = |it: &Value| later.contains(&api::GetInstructionParent(*it));
    let exits = Vec::from_iter(entry.instructions().filter(is_exit).filter(is_later));
    let Some(exit) = exits.first().and_then(|call| call.callee()) else { return };

    let context = module.context();
    let builder = context.builder();
    let [no, yes] = [0, 1].map(|value| context.const_int(1, value));
    let flag = api::BuildAlloca(builder.before(entry.instructions().next().expect("a block ends")), no.ty(), UNNAMED);
    api::BuildStore(builder, no, flag);
    // The flag is set throughout the code that does more than end the thread, so that no loop has to carry it.
    let returning = entry.basic_blocks().filter(|block| block.terminator().opcode() == opcode::RET);
    let working = reach(returning.chain(marked), BasicBlock::predecessors);
    for block in working.intersection(&later) {
        let place = Some(block.terminator()).filter(|end| end.opcode() != opcode::UNREACHABLE);
        let marker = || block.instructions().find(|&it| marker::COPIES.is_called_by(it));
        api::BuildStore(builder.before(place.or_else(marker).expect("a dead end works only by its marker")), yes, flag);
    }

    let [test, wait, end] = [(); 3].map(|()| api::AppendBasicBlockInContext(context, entry, UNNAMED));
    api::BuildCondBr(builder, api::BuildLoad2(builder.at_end(test), no.ty(), flag, UNNAMED), wait, end);
    builder.at_end(wait).call(marker::routine(module, marker::DRAIN_COPIES), &[]);
    api::BuildBr(builder, end);
    builder.at_end(end).call(exit, &[]);
    api::BuildUnreachable(builder);
    for call in exits {
        let block = api::GetInstructionParent(call);
        api::InstructionEraseFromParent(block.terminator());
        api::InstructionEraseFromParent(call);
        api::BuildBr(builder.at_end(block), test);
    }
}
