//! Adds run-time checks to the barriers and collectives that some threads of a group might miss. A kernel that has no
//! such call gets no checks.
//!
//! The checks are in `platform/gpu/divergence.rs` of `hipr-kernels`. There is one kind for the lanes of a wave, one for
//! the waves of a block and one for the blocks of a grid. If the members of a group might diverge at any one call,
//! every call of that kind is checked, since the missing members may be at any of them. Blocks are also checked as they
//! return.

use hipr_target::Target;

use super::marker;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::opcode;
use crate::passes::analysis::uniformity::{self, Span, Uniformity};

/// Returns whether an instruction is the marker before a barrier, or before one step of a collective.
pub fn is_site(instruction: Value) -> bool {
    marker::LANES.is_called_by(instruction)
}

/// Which kinds of marker become checks in one function.
pub struct Checks {
    function: Value,
    /// Whether the lanes of a wave are checked, at each [`marker::LANES`].
    pub lanes: bool,
    /// Whether the waves of a block are checked, at each [`marker::BLOCK`].
    pub waves: bool,
    /// Whether the blocks of the grid are checked, at each [`marker::GRID`].
    grid: bool,
}

impl Checks {
    /// Chooses each kind of check for which some call is in doubt: the threads of its group might not all reach it, or
    /// might reach it with different purposes.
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

    /// Chooses every kind of check whose routine is linked in. This is for a function that stays out of line, or an
    /// entry that may call one.
    pub fn everywhere(module: Module, function: Value) -> Self {
        let is_linked = |routine| module.function(routine).is_some();
        let [lanes, waves, grid] = [marker::CHECK_LANES, marker::CHECK_BLOCK, marker::CHECK_GRID].map(is_linked);
        Self { function, lanes, waves, grid }
    }

    /// Adds the calls that set up the chosen checks at the start of an entry. If the grid is checked, also has each
    /// block report when it returns.
    pub fn enclose_entry(&self, module: Module) {
        let builder = module.context().builder();
        let first = self.function.instructions().find(|instruction| instruction.opcode() != opcode::ALLOCA);
        builder.before(first.expect("a block ends in a terminator"));
        for (is_needed, name) in [(self.lanes, marker::START_LANES), (self.waves, marker::START_BLOCK)] {
            if is_needed {
                builder.call(marker::routine(module, name), &[]);
            }
        }
        let site = marker::GRID.calls(module).into_iter().filter(|call| call.operand(0).is_constant());
        if self.grid
            && let Some(header) = marker::HEADER.calls_in(self.function).first()
            && let Some(site) = site.min_by_key(|call| call.parent_function() != Some(self.function))
        {
            let arguments = [site.operand(0), header.operand(0)];
            for end in self.function.instructions().filter(|instruction| instruction.opcode() == opcode::RET) {
                builder.before(end).call(marker::routine(module, marker::CHECK_RETURN), &arguments);
            }
        }
    }

    /// Turns the markers of the chosen kinds into calls of their checks.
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

/// Removes the markers that have not become checks. Those of uniform values stay in the functions of `analysed_later`,
/// for which this must be called again.
pub fn remove_markers(module: Module, analysed_later: &[Value]) {
    for marker in [marker::LANES, marker::BLOCK, marker::GRID, marker::HEADER] {
        marker.calls(module).into_iter().for_each(api::InstructionEraseFromParent);
    }
    let is_done = |call: &Value| call.parent_function().is_some_and(|function| !analysed_later.contains(&function));
    marker::UNIFORM.calls(module).into_iter().filter(is_done).for_each(|call| call.replace(call.operand(0)));
}
