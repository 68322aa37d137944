//! Keeps a kernel whose loops depend on its data from running on poison.
//!
//! A launch is queued before the host knows whether the launches that write its input will panic. A loop that ends for
//! all real input may never end on what those left behind. So such a kernel starts with the guard of
//! `platform/gpu/guard.rs` in `hipr-kernels`, which ends every thread if one of them did panic.
//!
//! Other kernels take the same number of steps whatever memory holds, and get no guard. A value is *loaded* here if it
//! may depend on memory, through arithmetic or through the branches that led to it. A kernel needs the guard if a
//! branch on a loaded value has a loop between it and the place where its sides join. A side that only panics does not
//! count.

use std::collections::{HashMap, HashSet};

use super::entry::Kernel;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Block, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED, opcode};

/// The guard. It takes the two hidden words.
pub const GUARD: &str = "hipr_guard";

/// An image holds a constant named `hipr$guarded$SYMBOL$` for each kernel that has the guard, and the runtime looks for
/// those.
const MARK_PREFIX: &str = "hipr$guarded$";

/// Declares the guard, for the libraries to define.
pub fn declare(module: Module) {
    let context = module.context();
    let words = [api::PointerTypeInContext(context, 0), api::IntTypeInContext(context, 64)];
    module.declare(GUARD, api::VoidTypeInContext(context).function(&words));
}

/// Starts each optimised entry that needs it with a call of the guard, ready to be inlined.
pub fn insert(module: Module, kernels: &[Kernel]) -> Result<()> {
    let guard = module.function(GUARD).filter(|guard| guard.is_defined());
    let guard = guard.ok_or_else(|| Error::new(format!("the device libraries do not define `{GUARD}`")))?;
    guard.set_linkage(Linkage::Internal);
    let (builder, mut marks) = (module.context().builder(), String::new());
    for kernel in kernels.iter().filter(|kernel| kernel.stack > 0 || has_loop_on_data(kernel.entry(module))) {
        let entry = kernel.entry(module);
        // Inlining splits the first block, and the stack's slots must stay in it.
        let first = entry.blocks().next().expect("a function has a block");
        match first.instructions().filter(|instruction| instruction.opcode() == opcode::LOCAL).last() {
            Some(slot) => builder.after(slot),
            None => builder.before(first.instructions().next().expect("a block is never empty")),
        };
        let generic = api::GetParam(guard, 0).kind();
        let context = api::BuildAddrSpaceCast(builder, api::GetParam(entry, 0), generic, UNNAMED);
        builder.call(guard, &[context, api::GetParam(entry, 1)]);
        marks += &format!("@\"{MARK_PREFIX}{}$\" = protected addrspace(1) constant i8 1\n", kernel.symbol);
    }
    module.link(module.sibling(&marks)?);
    Ok(())
}

/// Whether what memory holds can decide if a loop of `function` runs, or for how long.
fn has_loop_on_data(function: Value) -> bool {
    let first = function.blocks().next().expect("a function has a block");
    let (_, loop_headers) = depth_first(first, |block| block.successors());
    if loop_headers.is_empty() {
        return false;
    }
    let joins = immediate_post_dominators(function);
    let can_return = |block: &Block| joins.contains_key(block);
    if !loop_headers.iter().all(can_return) {
        return true;
    }
    let mut pending: Vec<_> = function.instructions().filter(|value| reads_memory(*value)).collect();
    let mut loaded = HashSet::new();
    while let Some(value) = pending.pop() {
        if !loaded.insert(value) {
            continue;
        }
        pending.extend(value.users());
        let branch = api::GetInstructionParent(value);
        if value != branch.terminator() || branch.successors().into_iter().filter(can_return).count() < 2 {
            continue;
        }
        let join = joins[&branch];
        let onwards = |block: Block| {
            block.successors().into_iter().filter(|next| can_return(next) && Some(*next) != join).collect()
        };
        let (apart, inner_headers) = depth_first(branch, onwards);
        if !inner_headers.is_empty() {
            return true;
        }
        pending.extend(apart.into_iter().filter(|block| *block != branch).chain(join).flat_map(Block::phis));
    }
    false
}

/// Whether an instruction's result can differ between two launches that have the same arguments and the same operands
/// for it.
fn reads_memory(instruction: Value) -> bool {
    match instruction.opcode() {
        // Both vendors keep constants in this address space, and AMD the size of the grid.
        opcode::LOAD => instruction.operand(0).kind().text() != "ptr addrspace(4)",
        opcode::COMPARE_EXCHANGE | opcode::ATOMIC_UPDATE => true,
        _ => {
            instruction.callee().is_some_and(|callee| !(callee.is_intrinsic() && callee.has_attribute("speculatable")))
        }
    }
}

/// The nodes that `next` leads to from `start`, in post-order, and the targets of the edges that close a cycle.
fn depth_first<N: Copy + Eq + std::hash::Hash>(start: N, next: impl Fn(N) -> Vec<N>) -> (Vec<N>, HashSet<N>) {
    let (mut order, mut headers) = (Vec::new(), HashSet::new());
    let (mut path, mut is_on_path) = (vec![(start, next(start))], HashMap::from([(start, true)]));
    while let Some((node, unvisited)) = path.last_mut() {
        match unvisited.pop().map(|successor| (successor, is_on_path.get(&successor))) {
            Some((successor, None)) => {
                is_on_path.insert(successor, true);
                path.push((successor, next(successor)));
            }
            Some((successor, Some(true))) => _ = headers.insert(successor),
            Some((_, Some(false))) => {}
            None => {
                is_on_path.insert(*node, false);
                order.push(*node);
                path.pop();
            }
        }
    }
    (order, headers)
}

/// For each block that can reach a return, the first block that lies on all its ways there, if there is one.
///
/// This is the algorithm of Cooper, Harvey and Kennedy on the reversed graph, in which `None` follows every return.
fn immediate_post_dominators(function: Value) -> HashMap<Block, Option<Block>> {
    let successors = |block: Block| match block.terminator().opcode() {
        opcode::RETURN => vec![None],
        _ => block.successors().into_iter().map(Some).collect(),
    };
    let mut predecessors = HashMap::<_, Vec<_>>::new();
    for block in function.blocks() {
        successors(block).into_iter().for_each(|next| predecessors.entry(next).or_default().push(Some(block)));
    }
    let (order, _) = depth_first(None, |node| predecessors.get(&node).cloned().unwrap_or_default());
    let numbers: HashMap<_, _> = order.iter().copied().zip(0usize..).collect();
    let end = order.len() - 1;
    let mut parents = HashMap::from([(end, end)]);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (number, block) in order.iter().enumerate().rev().filter_map(|(number, node)| Some((number, (*node)?))) {
            let numbered = successors(block).into_iter().filter_map(|next| numbers.get(&next).copied());
            let common_ancestor = |mut a: usize, mut b: usize| {
                while a != b {
                    (a, b) = (parents[&a.min(b)], a.max(b));
                }
                a
            };
            let parent = numbered.filter(|next| parents.contains_key(next)).reduce(common_ancestor);
            let parent = parent.expect("the successor that the search came from is earlier in this order");
            has_changed |= parents.insert(number, parent) != Some(parent);
        }
    }
    parents.into_iter().filter_map(|(number, parent)| Some((order[number]?, order[parent]))).collect()
}
