//! Checks the barriers and collectives that some threads might miss. A kernel that has none is left as it was.
//!
//! The checks are `platform/gpu/divergence.rs` in `hipr-kernels`. There is one kind for the lanes of a wave, one for the waves of a
//! block and one for the blocks of a grid. If those might part at any call, they are checked at every call, since the others may
//! be at any of them. Blocks are also checked as they return.

use hipr_target::Target;

use super::marker;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::opcode;
use crate::passes::analysis::uniformity::{self, Span, Uniformity};

/// Whether this marks a barrier or a step of a collective.
pub fn is_site(instruction: Value) -> bool {
    marker::LANES.is_called_by(instruction)
}

/// Which of a function's markers become checks.
pub struct Checks {
    function: Value,
    pub lanes: bool,
    waves: bool,
    grid: bool,
}

impl Checks {
    /// Only those that the threads of a group might not all come to, or at which they might come for different purposes.
    pub fn where_in_doubt(entry: Value, uniformity: &Uniformity<'_>, target: Target) -> Self {
        let is_in_doubt =
            |call: Value, span: Span| uniformity.span_at(call).min(uniformity.span_of(call.operand(1))) < span;
        let width = |call: Value| call.operand(2).constant_integers().next().unwrap_or(target.wave_size.into());
        Self {
            function: entry,
            lanes: marker::LANES.calls_in(entry).into_iter().any(|call| is_in_doubt(call, width(call).ilog2())),
            waves: marker::BLOCK.calls_in(entry).into_iter().any(|call| is_in_doubt(call, uniformity::BLOCK)),
            grid: marker::GRID.calls_in(entry).into_iter().any(|call| is_in_doubt(call, uniformity::GRID)),
        }
    }

    /// All of them, for a function that stays out of line or an entry that calls one.
    pub fn everywhere(module: Module, function: Value) -> Self {
        let is_linked = |routine| module.function(routine).is_some();
        let [lanes, waves, grid] = [marker::CHECK_LANES, marker::CHECK_BLOCK, marker::CHECK_GRID].map(is_linked);
        Self { function, lanes, waves, grid }
    }

    /// Readies the checks as a kernel starts, and has its blocks say when they return.
    pub fn enclose_entry(&self, module: Module) {
        let builder = module.context().builder();
        let first = self.function.instructions().find(|instruction| instruction.opcode() != opcode::LOCAL);
        builder.before(first.expect("a block ends in a terminator"));
        for (is_needed, name) in [(self.lanes, marker::START_LANES), (self.waves, marker::START_BLOCK)] {
            if is_needed {
                builder.call(marker::routine(module, name), &[]);
            }
        }
        let site = marker::GRID.calls(module).into_iter().filter(|call| call.operand(0).is_constant());
        if self.grid
            && let Some(header) = marker::HEADER.calls_in(self.function).first()
            && let Some(site) = site.min_by_key(|call| call.function() != Some(self.function))
        {
            let arguments = [site.operand(0), header.operand(0)];
            for end in self.function.instructions().filter(|instruction| instruction.opcode() == opcode::RETURN) {
                builder.before(end).call(marker::routine(module, marker::CHECK_RETURN), &arguments);
            }
        }
    }

    /// Turns the markers that are to be checked into calls.
    pub fn apply(self, module: Module) {
        let kinds = [
            (self.lanes, marker::LANES, marker::CHECK_LANES),
            (self.waves, marker::BLOCK, marker::CHECK_BLOCK),
            (self.grid, marker::GRID, marker::CHECK_GRID),
        ];
        for (_, kind, name) in kinds.into_iter().filter(|&(is_checked, ..)| is_checked) {
            kind.calls_in(self.function).into_iter().for_each(|call| call.set_callee(marker::routine(module, name)));
        }
    }
}

/// Removes the markers that have not become checks.
pub fn remove_markers(module: Module) {
    for marker in [marker::LANES, marker::BLOCK, marker::GRID, marker::HEADER] {
        marker.calls(module).into_iter().for_each(api::InstructionEraseFromParent);
    }
    marker::UNIFORM.calls(module).into_iter().for_each(|call| call.replace(call.operand(0)));
}
