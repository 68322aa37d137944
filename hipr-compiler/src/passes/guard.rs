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
//!
//! The guard's load delays all of a short kernel. So the runtime is told which parameters *steer* the loops, and turns
//! the guard off for a launch if nothing in flight writes those.

use std::collections::{BTreeMap, HashSet};

use hipr_target::GuardMark;

use super::entry::Kernel;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Block, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED, opcode};
use crate::passes::analysis::flow::{Flow, Loop, origins, reach};

/// The guard. It takes the two hidden words.
pub const GUARD: &str = "hipr_guard";

const ANY_MEMORY: u64 = GuardMark::ANY_MEMORY;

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
    for kernel in kernels {
        let entry = kernel.entry(module);
        let words = match if kernel.stack > 0 { ANY_MEMORY } else { steering_words(entry) } {
            0 => continue,
            words if words & ANY_MEMORY != 0 => ANY_MEMORY | unread_words(entry),
            words => words,
        };
        // Inlining splits the first block, and the stack's slots must stay in it.
        let first = entry.blocks().next().expect("a function has a block");
        match first.instructions().filter(|instruction| instruction.opcode() == opcode::LOCAL).last() {
            Some(slot) => builder.after(slot),
            None => builder.before(first.instructions().next().expect("a block is never empty")),
        };
        let generic = api::GetParam(guard, 0).kind();
        let context = api::BuildAddrSpaceCast(builder, api::GetParam(entry, 0), generic, UNNAMED);
        builder.call(guard, &[context, api::GetParam(entry, 1)]);
        let mark = GuardMark { symbol: &kernel.symbol, words };
        marks += &format!("@\"{mark}\" = protected addrspace(1) constant i8 1\n");
    }
    module.link(module.sibling(&marks)?);
    Ok(())
}

/// One bit for each word that points at memory which can decide if a loop of `entry` runs, or for how long.
fn steering_words(entry: Value) -> u64 {
    let flow = Flow::new(entry, |_| false);
    let loops = flow.loops();
    if loops.is_empty() {
        return 0;
    } else if loops.iter().any(|cycle| !cycle.has_way_out(&flow)) {
        return ANY_MEMORY;
    }
    let mut reads = BTreeMap::<_, Vec<_>>::new();
    for read in entry.instructions().filter(|value| reads_memory(*value)) {
        reads.entry(words_read(entry, read)).or_default().push(read);
    }
    reads.into_iter().filter_map(|(words, reads)| steers(&flow, &loops, reads).then_some(words)).fold(0, |a, b| a | b)
}

/// The words that point at what an instruction reads. Memory that the kernel can write may hold values from any other.
fn words_read(entry: Value, read: Value) -> u64 {
    let word = |origin: Value| {
        let is_constant = origin.is_parameter_with("noalias") && origin.is_parameter_with("readonly");
        let index = entry.parameters().take(u64::BITS as usize).position(|parameter| parameter == origin);
        index.filter(|_| is_constant).map_or(ANY_MEMORY, |index| 1 << index)
    };
    let words = (read.opcode() == opcode::LOAD).then(|| origins(read.operand(0)).map(word).reduce(|a, b| a | b));
    words.flatten().unwrap_or(ANY_MEMORY)
}

/// One bit for each word that points at memory which `entry` only stores to.
fn unread_words(entry: Value) -> u64 {
    let is_derived = |user: &Value| {
        [opcode::ELEMENT_ADDRESS, opcode::ADDRESS_SPACE_CAST, opcode::FREEZE, opcode::SELECT, opcode::PHI]
            .contains(&user.opcode())
    };
    let makes_pointers = entry.instructions().any(|it| it.opcode() == opcode::INTEGER_TO_POINTER);
    let cannot_read = |pointer: Value, user: Value| match user.opcode() {
        opcode::STORE => user.operand(0) != pointer,
        opcode::COMPARE => true,
        opcode::POINTER_TO_INTEGER => !makes_pointers,
        _ => is_derived(&user) || user.calls_intrinsic(&["assume", "memset"]),
    };
    let is_unread = |word: Value| {
        let pointers = reach([word], |pointer| pointer.users().filter(is_derived));
        word.kind().integer_bits().is_none()
            && pointers.into_iter().all(|it| it.users().all(|user| cannot_read(it, user)))
    };
    entry
        .parameters()
        .zip(0..u64::BITS)
        .filter(|&(word, _)| is_unread(word))
        .fold(0, |set, (_, index)| set | 1 << index)
}

/// Whether any of the `pending` values can decide if one of the loops runs, or for how long.
fn steers(flow: &Flow, loops: &[Loop], mut pending: Vec<Value>) -> bool {
    let mut loaded = HashSet::new();
    while let Some(value) = pending.pop() {
        if !loaded.insert(value) {
            continue;
        }
        pending.extend(value.users());
        let fork = api::GetInstructionParent(value);
        if value == fork.terminator() && flow.is_fork(fork) {
            let region = flow.region(fork);
            if loops.iter().any(|cycle| region.contains(&cycle.header)) {
                return true;
            }
            pending.extend(region.into_iter().chain(flow.join(fork)).flat_map(Block::phis));
        }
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
