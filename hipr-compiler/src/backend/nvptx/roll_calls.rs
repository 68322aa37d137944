//! Removes the roll calls of a pipeline that cannot find a thread missing.
//!
//! A *roll call* is a barrier that counts the block's threads, after which they all end if one has. `hipr-kernels` puts one
//! before each batch of `wgmma`. It keeps the block's two groups of waves in step, so that both wait for the matrix unit and
//! then both leave it idle. Without it, one's products overlap the other's arithmetic, which makes attention a fifth faster.

use std::collections::HashSet;

use hipr_target::Target;

use super::losses::Losses;
use crate::llvm::api::{Module, Value};
use crate::passes::analysis::flow::FlowGraph;
use crate::passes::analysis::uniformity::{BLOCK, Races, Uniformity};
use crate::passes::entry::Kernel;

/// What the assembly of every roll call holds.
const INSTRUCTION: &str = "barrier.red.popc";

/// What it holds too, unless the pipeline also needs it as a barrier.
const ONLY_COUNTS: &str = "// roll call";

/// Replaces each roll call that only counts with the block's size, if no thread can have ended alone since the last one. Panics
/// must still be calls.
pub fn remove_needless(module: Module, target: Target, kernels: &[Kernel]) {
    let holds = |instruction: Value, text| instruction.inline_asm_text().is_some_and(|own| own.contains(text));
    for kernel in kernels {
        let entry = kernel.entry(module);
        let calls = HashSet::from_iter(entry.instructions().filter(|&it| holds(it, INSTRUCTION)));
        if calls.is_empty() {
            continue;
        }
        let flow = FlowGraph::new(entry, |it| calls.contains(&it));
        let uniformity = Uniformity::new(&flow, target, Some(kernel.block), Races::Feared);
        let needed = Losses::find(&flow, &uniformity, &calls, BLOCK).first_after(&flow, &calls, false);
        let size = module.context().const_int(32, kernel.block.iter().product::<u32>().into());
        calls
            .into_iter()
            .filter(|call| holds(*call, ONLY_COUNTS) && !needed.contains(call))
            .for_each(|call| call.replace(size));
    }
}
