//! Takes the branches of bounds checks out from between loads.
//!
//! A *check* is a branch with one side that ends in a panic. Its comparison is cheap, but no load can start before the
//! checks ahead of it, so the loads of a loop or a stencil wait for memory one at a time. Two passes undo that:
//!
//! - [`unroll`] runs a loop several iterations at a time, for as long as their checks are known to pass.
//! - [`merge`] gives the checks of a stretch of code one branch, ahead of its loads.
//!
//! [`narrow`] then makes the comparisons that are left cheaper.
//!
//! No pass changes what a thread does. When a check is going to fail, the thread is sent to code that is as the
//! program wrote it, and so panics at the same check, with the same numbers, after the same side effects. No value
//! stands in for one that could not be loaded.

mod body;
mod bound;
mod extents;
mod hoist;
mod merge;
mod narrow;
mod recurrence;
mod room;
mod unroll;

use std::collections::HashSet;

use hipr_target::Target;

use self::extents::Extents;
use super::analysis::doomed::Doomed;
use super::entry::Kernel;
use crate::llvm::api::{self, BasicBlock, Module, TargetMachine, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{INSTCOMBINE, opcode};

/// Runs the passes on each kernel of an optimised module, and tidies up after them.
pub fn optimise(module: Module, kernels: &[Kernel], target: Target, machine: TargetMachine) {
    module.run_passes("function(loop-simplify,lcssa)", Some(machine));
    for kernel in kernels {
        let entry = &mut Entry::new(module, kernel);
        spell_out_sums(entry.function);
        unroll::unroll_loops(entry, Dialect::of(target.vendor()));
        merge::merge_checks(entry);
        narrow::narrow_comparisons(entry);
    }
    let tidy = format!("simplifycfg,early-cse,{INSTCOMBINE},adce,loop-mssa(licm),simplifycfg,{INSTCOMBINE}");
    module.run_passes(&format!("function({tidy})"), Some(machine));
}

/// A kernel's entry, and what the passes know about it.
struct Entry {
    function: Value,
    is_compact: bool,
    /// Whether the kernel limits its registers, with `min_blocks`.
    has_few_registers: bool,
    extents: Extents,
    doomed: Doomed,
    /// The loads that are known to stay within their buffer, even if a check between them and the test that showed this
    /// is going to fail. They may be moved above such checks.
    safe_loads: HashSet<Value>,
}

/// A conditional branch with one doomed side.
#[derive(Clone, Copy)]
struct Check {
    branch: Value,
    condition: Value,
    /// The value of the condition for which the thread goes on.
    passes_if: bool,
}

impl Check {
    /// Makes the branch always go on. The doomed side is removed later.
    fn remove(branch: Value, passes_if: bool) {
        api::SetCondition(branch, branch.context().const_int(1, passes_if.into()));
    }
}

impl Entry {
    fn new(module: Module, kernel: &Kernel) -> Self {
        let is_exit =
            |call: Value| call.callee().and_then(api::IsAFunction).is_some_and(|it| it.has_attribute("noreturn"));
        Self {
            function: kernel.entry(module),
            is_compact: kernel.is_compact(),
            has_few_registers: kernel.min_blocks > 1,
            extents: Extents::new(module, kernel),
            doomed: Doomed::new(is_exit),
            safe_loads: HashSet::new(),
        }
    }

    /// Returns the check that ends `block`, if one does.
    fn check(&mut self, block: BasicBlock) -> Option<Check> {
        let (condition, destinations) = block.conditional_branch()?;
        let [yes, no] = destinations.map(|next| self.doomed.contains(next));
        (yes != no).then(|| Check { branch: block.terminator(), condition, passes_if: no })
    }
}

/// Turns each `or disjoint` back into the `add` that it stands for. The two differ once the reason for the flag, which
/// may be a check, no longer holds.
fn spell_out_sums(function: Value) {
    let builder = function.context().builder();
    let is_sum = |it: &Value| it.opcode() == opcode::OR && api::GetIsDisjoint(*it) != 0;
    for or in function.instructions().filter(is_sum).collect::<Vec<_>>() {
        let sum = builder.before(or).binary(opcode::ADD, or.operand(0), or.operand(1));
        if sum.opcode() == opcode::ADD {
            api::SetNUW(sum, 1);
            api::SetNSW(sum, 1);
        }
        or.replace(sum);
    }
}
