//! Adds the checks that keep a kernel from hanging or computing garbage when its threads diverge: those of
//! [`collectives`] and those of [`polls`].

use hipr_target::Target;

use super::collectives::{self, Checks};
use super::entry::Kernel;
use super::{guard, marker, panic, polls};
use crate::llvm::api::{Module, Value};
use crate::passes::analysis::flow::FlowGraph;
use crate::passes::analysis::uniformity::Uniformity;

/// Adds the checks and polls that each function needs, and removes the markers of collectives that need none.
///
/// The target's constants must already have been supplied and folded.
pub fn insert_checks(module: Module, kernels: &[Kernel], target: Target) {
    let is_runtime = |name: &str| marker::is_routine(name) || panic::is_handler(name) || name == guard::GUARD;
    let functions: Vec<_> = module.functions().filter(|it| it.is_defined() && !is_runtime(&it.name())).collect();
    let kernel_of = |function: Value| kernels.iter().find(|kernel| kernel.entry(module) == function);
    let has_sites_out_of_line = functions
        .iter()
        .any(|&function| kernel_of(function).is_none() && function.instructions().any(collectives::is_site));

    let plan = |function: Value| {
        let kernel = kernel_of(function);
        let flow = FlowGraph::new(function, collectives::is_site);
        let uniformity = Uniformity::new(&flow, target, kernel.map(|kernel| kernel.block));
        let may_call = kernel.is_none_or(|kernel| kernel.stack > 0);
        let checks = match may_call && has_sites_out_of_line {
            true => Checks::everywhere(module, function),
            false => Checks::where_in_doubt(function, &uniformity, target),
        };
        let mut loops = polls::loops_at_risk(&flow, &uniformity, kernel.is_some());
        // A loop that polls by itself needs no other poll, unless lanes are checked. In that case the poll also tells
        // the lanes that wait for this one that it is still busy.
        loops.retain(|cycle| checks.lanes || !polls::polls_itself(&flow, cycle, uniformity.dialect()));
        (kernel.is_some(), checks, loops)
    };
    let plans: Vec<_> = functions.iter().copied().map(plan).collect();
    plans.iter().filter(|(is_entry, ..)| *is_entry).for_each(|(_, checks, _)| checks.enclose_entry(module));
    for (_, checks, loops) in plans {
        loops.iter().for_each(|cycle| polls::insert(module, cycle, checks.lanes));
        checks.apply(module);
    }
    collectives::remove_markers(module);
    marker::internalise(module, &marker::CHECKS);
}
