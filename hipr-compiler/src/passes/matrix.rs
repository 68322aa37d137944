//! Keeps a wave's matrix operations from running with some lanes missing, which is unsound and not just wrong.
//!
//! `hipr-kernels` puts a *site* before each: a marker of [`collectives`](super::collectives), which becomes a check unless
//! the whole wave is sure to reach it. This file closes the gaps that those checks leave. Lanes that have ended by a
//! panic are the back end's concern.

use hipr_target::Target;

use super::analysis::doomed::{Doomed, paths_from};
use super::analysis::flow::{FlowGraph, Loop};
use super::analysis::uniformity::Uniformity;
use super::marker;
use crate::llvm::api::{self, BasicBlock, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;

/// The code of `Step::Matrix` of `hipr-kernels`, which is in bits 32 to 39 of a site's purpose.
const STEP: u8 = 10;

/// The number of low bits of a purpose that hold its rank and its step. The rest are free in a site's.
const PURPOSE_BITS: u32 = 40;

/// The function whose every call [`number_sites`] replaces with a number of its own.
const SERIAL: &str = "hipr.serial";

/// The most instructions on the way to a panic that every back end can take out of a wave's control flow.
const MAX_PANIC_PATH: usize = 2000;

/// Returns whether an instruction is a marker, of a wave or of a block, before a matrix operation or what stands in for one.
pub fn is_site(instruction: Value) -> bool {
    let is_matrix = |purpose: i64| (purpose >> u32::BITS) as u8 == STEP;
    (marker::LANES.is_called_by(instruction) || marker::BLOCK.is_called_by(instruction))
        && instruction.operand(1).constant_integers().any(is_matrix)
}

/// Returns whether a function has a matrix operation of a wave.
pub fn has_operations(function: Value, dialect: &Dialect) -> bool {
    function.instructions().any(|it| dialect.matrix_operations.include(it))
}

/// Returns whether a module has code for matrix units. That code may lie behind a test of the target's features.
pub fn is_used(module: Module, dialect: &Dialect) -> bool {
    module.instructions().any(|it| is_used_by(it, dialect))
}

/// Returns whether an instruction is an operation of a wave's matrix unit, or of a pipeline.
pub fn is_used_by(instruction: Value, dialect: &Dialect) -> bool {
    dialect.matrix_operations.include(instruction) || dialect.pipeline_operations.include(instruction)
}

/// Marks each call of a wave's matrix operation `convergent`.
///
/// LLVM takes some of them for plain arithmetic, and so could move one into a branch that only some lanes take. The
/// mark is on the call, because an intrinsic gets LLVM's own attributes back whenever its module is parsed.
pub fn mark_convergent(module: Module, dialect: &Dialect) {
    let calls = module.instructions().filter(|&call| dialect.matrix_operations.include(call));
    calls.for_each(|call| call.add_attribute("convergent"));
}

/// Returns whether only some lanes of a wave may turn towards an exit that does not end the wave at once. That is a poll's
/// exit, or a panic at the end of a path that is long or involves other threads. `polled` are the loops that get a poll.
///
/// In a wave with one program counter those lanes are switched off, and the others may run on without them until the
/// wave comes to that exit's instruction. So the function's sites must be checked.
pub fn may_wait_to_end(flow: &FlowGraph, uniformity: &Uniformity<'_>, polled: &[Loop], target: Target) -> bool {
    let wave = target.wave_size.ilog2();
    let is_partial = |block: BasicBlock| uniformity.span_at(block.terminator()) < wave;
    let ends_thread =
        |call: Value| call.callee().and_then(api::IsAFunction).is_some_and(|it| it.has_attribute("noreturn"));
    let mut copyable = Doomed::new(ends_thread);
    let mut may_wait = |block: BasicBlock, end: BasicBlock| {
        let path = Vec::from_iter(paths_from([end]).into_iter().flat_map(BasicBlock::instructions));
        if !copyable.contains(end) || path.len() > MAX_PANIC_PATH {
            return is_partial(block) || uniformity.span_of(block.terminator()) < wave;
        }
        // The lanes that poll together read one word with one instruction, and so agree.
        is_partial(block) && path.iter().any(|it| it.calls_intrinsic(&[uniformity.dialect().thread_exit]))
    };
    let ends = |block: BasicBlock| {
        block.successors().into_iter().filter(move |&end| flow.successors(block).all(|it| it != end))
    };
    polled.iter().any(|cycle| is_partial(cycle.header))
        || flow.blocks.iter().any(|&block| ends(block).any(|end| may_wait(block, end)))
}

/// Gives each site of a function a purpose that no other has, once [`number_sites`] has run.
///
/// Independent lanes, and the waves of a block, pass a check if they come from one line of the source, even through two copies of it, as when both
/// sides of a branch call one helper. That is enough for a shuffle or a barrier, but a matrix operation needs one
/// instruction.
pub fn tell_sites_apart(module: Module, function: Value) {
    let context = module.context();
    let builder = context.builder();
    for site in Vec::from_iter(function.instructions().filter(|&it| is_site(it))) {
        let purpose = site.operand(1);
        let serial = module.declare(SERIAL, purpose.ty().fn_type(&[]));
        serial.copy_attributes(api::GetCalledValue(site));
        let number = builder.before(site).call(serial, &[]);
        let high = builder.binary(opcode::SHL, number, context.const_int(64, PURPOSE_BITS.into()));
        let low = builder.binary(opcode::AND, purpose, context.const_int(64, (1 << PURPOSE_BITS) - 1));
        api::SetOperand(site, 1, builder.binary(opcode::OR, high, low));
    }
}

/// Completes [`tell_sites_apart`]. It must run after the last pass that unrolls loops, and so copies sites.
pub fn number_sites(module: Module) {
    let Some(serial) = module.function(SERIAL) else { return };
    let calls = Vec::from_iter(module.instructions().filter(|call| call.callee() == Some(serial)));
    calls.into_iter().zip(0..).for_each(|(call, number)| call.replace(module.context().const_int(64, number)));
}
