//! Adds the checks that keep a kernel from hanging or computing garbage when its threads diverge: those of
//! [`collectives`] and those of [`polls`].

use hipr_target::Target;

use super::collectives::{self, Checks};
use super::entry::Kernel;
use super::{guard, marker, matrix, panic, polls};
use crate::llvm::api::{Module, Value};
use crate::llvm::dialect::Dialect;
use crate::passes::analysis::flow::FlowGraph;
use crate::passes::analysis::uniformity::{Races, Uniformity};

/// Adds the checks and polls that each function needs, and removes the markers of collectives that need none.
///
/// The target's constants must already have been supplied and folded.
pub fn insert_checks(module: Module, kernels: &[Kernel], target: Target) {
    let is_runtime = |name: &str| marker::is_routine(name) || panic::is_handler(name) || name == guard::GUARD;
    let functions: Vec<_> = module.functions().filter(|it| it.is_defined() && !is_runtime(&it.name())).collect();
    let dialect = Dialect::of(target.vendor());
    let kernel_of = |function: Value| kernels.iter().find(|kernel| kernel.entry(module) == function);
    let has_sites_out_of_line = functions
        .iter()
        .any(|&function| kernel_of(function).is_none() && function.instructions().any(collectives::is_site));

    let plan = |function: Value| {
        let kernel = kernel_of(function);
        let flow = FlowGraph::new(function, collectives::is_site);
        let needs_whole_waves = function.instructions().any(matrix::is_site);
        let races = if needs_whole_waves { Races::Feared } else { Races::Ignored };
        let uniformity = Uniformity::new(&flow, target, kernel.map(|kernel| kernel.block), races);
        let may_call = kernel.is_none_or(|kernel| kernel.stack > 0);
        let mut checks = match may_call && has_sites_out_of_line {
            true => Checks::everywhere(module, function),
            false => Checks::where_in_doubt(function, &uniformity, target),
        };
        let mut loops = polls::loops_at_risk(&flow, &uniformity, kernel.is_some());
        if needs_whole_waves && !dialect.has_independent_lanes {
            checks.lanes |= matrix::may_wait_to_end(&flow, &uniformity, &loops, target);
        }
        // A loop that polls by itself needs no other poll, unless lanes are checked. In that case the poll also tells
        // the lanes that wait for this one that it is still busy.
        loops.retain(|cycle| checks.lanes || !polls::polls_itself(&flow, cycle, dialect));
        (function, checks, loops)
    };
    let plans: Vec<_> = functions.iter().copied().map(plan).collect();
    let entries = plans.iter().filter(|(function, ..)| kernel_of(*function).is_some());
    entries.for_each(|(_, checks, _)| checks.enclose_entry(module));
    for (function, checks, loops) in plans {
        if (checks.lanes || checks.waves) && dialect.has_independent_lanes {
            matrix::tell_sites_apart(module, function);
        }
        loops.iter().for_each(|cycle| polls::insert(module, cycle, checks.lanes));
        checks.apply(module);
    }
    // Where lanes end one at a time, the back end works out which of them may be missing at a matrix operation.
    let is_analysed_later = |function: &Value| {
        dialect.has_independent_lanes && function.instructions().any(|it| matrix::is_used_by(it, dialect))
    };
    collectives::remove_markers(module, &Vec::from_iter(functions.into_iter().filter(is_analysed_later)));
    marker::internalise(module, &marker::CHECKS);
}
