//! Keeps a kernel whose loops depend on its data from running on poison.
//!
//! A launch is queued before the host knows whether the launches that write its input will panic. A loop that ends for
//! all real input may never end on what those left behind. So such a kernel starts with the guard of
//! `platform/gpu/guard.rs` in `hipr-kernels`, which ends every thread if one of them did panic.
//!
//! Other kernels run the same number of iterations whatever memory holds, and get no guard. Here a value is called
//! *loaded* if it may depend on memory, through arithmetic or through the branches that led to it. A kernel needs the
//! guard if a branch on a loaded value has a loop between it and its immediate post-dominator, where its sides
//! reconverge. A side that only panics does not count.
//!
//! The guard starts with a load, whose latency delays the whole of a short kernel. So the runtime is told which
//! parameters *steer* the loops, and turns the guard off for a launch if nothing in flight writes the memory that those
//! parameters point to.

use std::collections::{BTreeMap, HashSet};

use hipr_target::GuardMark;

use super::entry::Kernel;
use crate::error::{Error, Result};
use crate::llvm::api::{self, BasicBlock, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED, opcode};
use crate::passes::analysis::flow::{DERIVES_POINTER, FlowGraph, Loop, reach, underlying_objects};

/// The name of the guard function in `hipr-kernels`. Its arguments are the launch's two hidden words.
pub const GUARD: &str = "hipr_guard";

/// The bit, in a mask of words, which says that any memory may steer a kernel's loops.
const ANY_MEMORY: u64 = GuardMark::ANY_MEMORY;

/// Declares the guard, so that its definition is linked in from the libraries.
pub fn declare(module: Module) {
    let context = module.context();
    let words = [api::PointerTypeInContext(context, 0), api::IntTypeInContext(context, 64)];
    module.declare(GUARD, api::VoidTypeInContext(context).fn_type(&words));
}

/// Inserts a call of the guard, ready to be inlined, at the start of each optimised entry that needs one. Each such
/// kernel also gets a [`GuardMark`], which tells the runtime which words steer its loops.
pub fn insert(module: Module, kernels: &[Kernel]) -> Result<()> {
    let guard = module.function(GUARD).filter(|guard| guard.is_defined());
    let guard = guard.ok_or_else(|| Error::new(format!("the device libraries do not define `{GUARD}`")))?;
    guard.set_linkage(Linkage::Internal);
    let builder = module.context().builder();
    let mut marks = String::new();
    for kernel in kernels {
        let entry = kernel.entry(module);
        let words = match if kernel.stack > 0 { ANY_MEMORY } else { steering_words(entry) } {
            0 => continue,
            words if words & ANY_MEMORY != 0 => ANY_MEMORY | unread_words(entry),
            words => words,
        };
        // Inlining the guard splits the first basic block, and the `alloca`s must stay in the first part.
        let first = entry.basic_blocks().next().expect("a function has a block");
        match first.instructions().filter(|instruction| instruction.opcode() == opcode::ALLOCA).last() {
            Some(alloca) => builder.after(alloca),
            None => builder.before(first.instructions().next().expect("a block is never empty")),
        };
        let generic = api::GetParam(guard, 0).ty();
        let context = api::BuildAddrSpaceCast(builder, api::GetParam(entry, 0), generic, UNNAMED);
        builder.call(guard, &[context, api::GetParam(entry, 1)]);
        let mark = GuardMark { symbol: &kernel.symbol, words };
        marks += &format!("@\"{mark}\" = protected addrspace(1) constant i8 1\n");
    }
    module.link(module.sibling(&marks)?);
    Ok(())
}

/// Returns a mask with a bit for each word of the arguments that points to memory which can decide whether a loop of
/// `entry` runs, or for how long. The mask has [`ANY_MEMORY`] if that memory cannot be traced to words.
fn steering_words(entry: Value) -> u64 {
    let flow = FlowGraph::new(entry, |_| false);
    let loops = flow.loops();
    if loops.is_empty() {
        return 0;
    } else if loops.iter().any(|cycle| !cycle.has_exit(&flow)) {
        return ANY_MEMORY;
    }
    let mut reads = BTreeMap::<_, Vec<_>>::new();
    for read in entry.instructions().filter(|value| reads_memory(*value)) {
        reads.entry(words_read(entry, read)).or_default().push(read);
    }
    reads.into_iter().filter_map(|(words, reads)| steers(&flow, &loops, reads).then_some(words)).fold(0, |a, b| a | b)
}

/// Returns the mask of the words that point to the memory which the instruction `read` reads. Returns [`ANY_MEMORY`]
/// unless that memory is a read-only parameter's, since memory that the kernel can write may hold values from any other
/// memory.
fn words_read(entry: Value, read: Value) -> u64 {
    let word = |object: Value| {
        let is_constant = object.is_parameter_with("noalias") && object.is_parameter_with("readonly");
        let index = entry.parameters().take(u64::BITS as usize).position(|parameter| parameter == object);
        index.filter(|_| is_constant).map_or(ANY_MEMORY, |index| 1 << index)
    };
    let words =
        (read.opcode() == opcode::LOAD).then(|| underlying_objects(read.operand(0)).map(word).reduce(|a, b| a | b));
    words.flatten().unwrap_or(ANY_MEMORY)
}

/// Returns a mask with a bit for each word that points to memory which `entry` never reads.
fn unread_words(entry: Value) -> u64 {
    let is_derived = |user: &Value| DERIVES_POINTER.contains(&user.opcode());
    let makes_pointers = entry.instructions().any(|it| it.opcode() == opcode::INT_TO_PTR);
    let cannot_read = |pointer: Value, user: Value| match user.opcode() {
        opcode::STORE => user.operand(0) != pointer,
        opcode::ICMP => true,
        opcode::PTR_TO_INT => !makes_pointers,
        _ => is_derived(&user) || user.calls_intrinsic(&["assume", "memset"]),
    };
    let is_unread = |word: Value| {
        let pointers = reach([word], |pointer| pointer.users().filter(is_derived));
        word.ty().integer_bits().is_none()
            && pointers.into_iter().all(|it| it.users().all(|user| cannot_read(it, user)))
    };
    entry
        .parameters()
        .zip(0..u64::BITS)
        .filter(|&(word, _)| is_unread(word))
        .fold(0, |set, (_, index)| set | 1 << index)
}

/// Returns whether any of the `pending` values can decide whether one of `loops` runs, or for how long. Follows both
/// data dependence and control dependence.
fn steers(flow: &FlowGraph, loops: &[Loop], mut pending: Vec<Value>) -> bool {
    let mut loaded = HashSet::new();
    while let Some(value) = pending.pop() {
        if !loaded.insert(value) {
            continue;
        }
        pending.extend(value.users());
        let block = api::GetInstructionParent(value);
        if value == block.terminator() && flow.is_branch_point(block) {
            let region = flow.influence_region(block);
            if loops.iter().any(|cycle| region.contains(&cycle.header)) {
                return true;
            }
            pending.extend(region.into_iter().chain(flow.post_dominator(block)).flat_map(BasicBlock::phis));
        }
    }
    false
}

/// Returns whether an instruction's result may depend on memory. That is, whether it can differ between two launches
/// that have the same arguments, when the instruction has the same operands in both.
fn reads_memory(instruction: Value) -> bool {
    match instruction.opcode() {
        // Address space 4 is constant memory. Both vendors keep constants there, and AMD also the size of the grid.
        opcode::LOAD => instruction.operand(0).ty().text() != "ptr addrspace(4)",
        opcode::ATOMIC_CMP_XCHG | opcode::ATOMIC_RMW => true,
        _ => {
            instruction.callee().is_some_and(|callee| !(callee.is_intrinsic() && callee.has_attribute("speculatable")))
        }
    }
}
