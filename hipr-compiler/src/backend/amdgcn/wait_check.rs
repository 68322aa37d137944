//! Checks, over all paths through a function's machine code, that each fence and barrier waits for the memory accesses
//! that are in flight before it.
//!
//! The rules are those of the memory model in LLVM's AMDGPU guide. The hardware counts the accesses in flight, and only
//! a wait for a counter to reach 0 is accepted as finishing them.

use hipr_target::{Isa, Target};

use super::fences::{self, START_LABEL, Scope};
use super::flow;
use super::listing::{self, Function, Instruction};
use crate::llvm::api::Value;

/// A set of kinds of memory access, with a bit each for [`SHARED`], [`FLAT_LOAD`], [`LOAD`], [`STORE`] and
/// [`WRITE_BACK`].
type Accesses = u8;

/// An access to shared memory (LDS).
const SHARED: Accesses = 1;
/// The part of a `flat` load that goes to shared memory, if its address is there. A `flat` load is a [`LOAD`] too.
const FLAT_LOAD: Accesses = 2;
/// A load from global memory, or an atomic there that returns a value.
const LOAD: Accesses = 4;
/// A store to global memory, or an atomic there that returns nothing.
const STORE: Accesses = 8;
/// A write-back of the cache.
const WRITE_BACK: Accesses = 16;
const ALL: Accesses = SHARED | FLAT_LOAD | LOAD | STORE | WRITE_BACK;

/// How an error describes each kind of access.
const NAMES: [(Accesses, &str); 4] = [
    (SHARED | FLAT_LOAD, "an access to shared memory"),
    (LOAD, "a load"),
    (STORE, "a store"),
    (WRITE_BACK, "the write-back of the cache"),
];

/// The fences and barriers that a function's machine code must hold, according to its IR.
#[derive(Clone, Copy)]
pub struct Expected {
    fences: usize,
    has_barrier: bool,
}

impl Expected {
    /// Counts the labelled fences and looks for a barrier in a function's IR. This must run after code generation,
    /// which removes dead code, and the barriers of a block that is only one wave.
    pub fn of(function: Value) -> Self {
        let calls: Vec<_> = function.instructions().filter(|instruction| instruction.callee().is_some()).collect();
        let fences = calls.iter().filter(|call| fences::is_start(**call)).count();
        Self { fences, has_barrier: calls.into_iter().any(fences::is_barrier) }
    }

    /// Returns whether the function has no fence and no barrier, and so nothing to check.
    pub fn is_nothing(self) -> bool {
        self.fences == 0 && !self.has_barrier
    }
}

/// One fence in the machine code. Its instructions have the indexes `start..end`, which may be an empty range.
struct Fence {
    start: usize,
    end: usize,
    scope: Scope,
}

/// What an instruction does to the accesses in flight.
#[derive(Clone, Copy, Default)]
struct Effect {
    starts: Accesses,
    finishes: Accesses,
}

impl Effect {
    fn apply(self, in_flight: Accesses) -> Accesses {
        in_flight & !self.finishes | self.starts
    }
}

/// Checks the waits of every fence and barrier in `function`. The error says which instruction lacks which wait, or
/// else which fence, barrier or branch destination could not be found.
pub fn verify(function: &Function, expected: Expected, target: Target) -> Result<(), String> {
    if expected.is_nothing() {
        return Ok(());
    }
    let instructions = &function.instructions;
    let fences = find_fences(function)?;
    let barriers: Vec<_> = (0..instructions.len()).filter(|&index| is_barrier(&instructions[index])).collect();
    if fences.len() < expected.fences {
        return Err(format!("only {} of {} fences can be found", fences.len(), expected.fences));
    }
    if expected.has_barrier && barriers.is_empty() {
        return Err("no barrier can be found".into());
    }

    // On gfx9 one counter serves loads and stores, and a block's waves share the cache that orders them.
    let is_gfx9 = target.isa() == Isa::Gfx9;
    let mut effects: Vec<_> = instructions.iter().map(|instruction| effect(instruction, is_gfx9)).collect();
    // The only loads that LLVM can move between a fence's labels are loads of constants, which need no ordering.
    for fence in &fences {
        effects[fence.start..fence.end].iter_mut().for_each(|effect| effect.starts &= !(LOAD | FLAT_LOAD));
    }
    let before = in_flight(function, &effects)?;
    let needs = |scope: Scope| if is_gfx9 && scope == Scope::Block { SHARED | FLAT_LOAD } else { ALL };
    let require = |in_flight: Option<Accesses>, needed: Accesses, culprit: &dyn Fn() -> String| {
        let missed = NAMES.iter().find(|(kinds, _)| in_flight.is_some_and(|accesses| accesses & needed & kinds != 0));
        missed.map_or(Ok(()), |(_, access)| Err(format!("{} does not wait for {access}", culprit())))
    };

    // A load of a constant can come between a barrier and the fence before it. So a barrier is not checked for global
    // loads, which the check of that fence covers.
    for index in barriers {
        require(before[index], needs(Scope::Block) & (SHARED | STORE), &|| instructions[index].to_string())?;
    }
    for Fence { start, end, scope } in fences {
        // Other paths may merge just after a fence, so the state is taken from the fence's last instruction. If the
        // fence has no instruction, those paths cannot be told from paths that merge just before it, and so they count.
        let after = if start < end { before[end - 1].map(|state| effects[end - 1].apply(state)) } else { before[end] };
        let next = || instructions.get(end).map_or_else(|| "the end".into(), Instruction::to_string);
        require(after, needs(scope), &|| format!("the fence before {}", next()))?;
    }
    Ok(())
}

/// Returns whether this is a barrier, or the signalling half of gfx12's split barrier.
fn is_barrier(instruction: &Instruction) -> bool {
    matches!(instruction.parts().0, "s_barrier" | "s_barrier_signal")
}

/// Finds a function's fences by the labels that [`fences::split_and_label`] put around them.
fn find_fences(function: &Function) -> Result<Vec<Fence>, String> {
    let mut fences = Vec::new();
    let mut start = None;
    for (name, offset) in &function.labels {
        let index = function.index_at(*offset).ok_or_else(|| format!("`{name}` is inside an instruction"))?;
        if name.starts_with(START_LABEL) {
            start = Some(index);
        } else if let Some(scope) = Scope::ALL.into_iter().find(|scope| name.starts_with(scope.end_label())) {
            // If no start label precedes this end label, the fence is taken to have no instructions, which is the
            // strictest reading.
            fences.push(Fence {
                start: start.take().filter(|start| *start <= index).unwrap_or(index),
                end: index,
                scope,
            });
        }
    }
    Ok(fences)
}

/// Returns the accesses that may be in flight before each instruction and at the function's end, or `None` where
/// control cannot reach. This is a forward data-flow analysis. A kernel starts with nothing in flight, and any other
/// function with everything.
fn in_flight(function: &Function, effects: &[Effect]) -> Result<Vec<Option<Accesses>>, String> {
    let successors: Vec<_> =
        (0..effects.len()).map(|index| flow::successors(function, index)).collect::<Result<_, _>>()?;
    let mut before = vec![None; effects.len() + 1];
    let mut work = vec![(0, if function.is_kernel { 0 } else { ALL })];
    while let Some((index, arriving)) = work.pop() {
        let merged = before[index].map_or(arriving, |known: Accesses| known | arriving);
        if before[index].replace(merged) != Some(merged) && index < effects.len() {
            let after = effects[index].apply(merged);
            work.extend(successors[index].into_iter().flatten().map(|next| (next, after)));
        }
    }
    Ok(before)
}

/// Returns the accesses that an instruction starts, and those that it waits for.
fn effect(instruction: &Instruction, is_gfx9: bool) -> Effect {
    let (mnemonic, operands) = instruction.parts();
    let starts = match mnemonic.split_once('_') {
        Some(("s", _)) if instruction.is_call() => ALL,
        Some(("s", _)) => return Effect { starts: 0, finishes: waited_for(mnemonic, operands, is_gfx9) },
        // These exchange registers between lanes, and touch no memory.
        Some(("ds", "bpermute_b32" | "permute_b32" | "swizzle_b32")) => 0,
        Some(("ds", _)) => SHARED,
        Some(("buffer", "wbl2") | ("global", "wb")) => WRITE_BACK,
        // `scratch` and `buffer` accesses are left out, since hipr's code uses them only for a thread's own stack.
        Some((space @ ("global" | "flat" | "image"), operation)) => {
            // An atomic that returns a value counts as a load. On gfx9 it makes no difference.
            let returns = operands.contains(" glc") || operands.contains("_RETURN");
            let (global, shared) = match operation.split('_').next() {
                Some("load") => (LOAD, FLAT_LOAD),
                Some("atomic") if returns => (LOAD, SHARED),
                Some("atomic" | "store") => (STORE, SHARED),
                _ => (0, 0),
            };
            if space == "flat" { global | shared } else { global }
        }
        _ => 0,
    };
    Effect { starts, finishes: 0 }
}

/// Returns the accesses that are sure to have finished after a scalar instruction. There are none unless it is a wait.
fn waited_for(mnemonic: &str, operands: &str, is_gfx9: bool) -> Accesses {
    const DS_COUNTER: Accesses = SHARED | FLAT_LOAD;
    const STORE_COUNTER: Accesses = STORE | WRITE_BACK;
    let only_if = |is_zero: bool, accesses: Accesses| if is_zero { accesses } else { 0 };
    let is_zero =
        |mask: i64| listing::number(operands.trim_start_matches("null, ")).is_some_and(|bits| bits & mask == 0);
    match mnemonic {
        "s_waitcnt" => {
            only_if(operands.contains("vmcnt(0)"), LOAD | only_if(is_gfx9, STORE_COUNTER))
                | only_if(operands.contains("lgkmcnt(0)"), DS_COUNTER)
        }
        "s_waitcnt_vscnt" | "s_wait_storecnt" => only_if(is_zero(!0), STORE_COUNTER),
        "s_wait_loadcnt" => only_if(is_zero(!0), LOAD),
        "s_wait_dscnt" => only_if(is_zero(!0), DS_COUNTER),
        "s_wait_loadcnt_dscnt" => only_if(is_zero(0xff00), LOAD) | only_if(is_zero(0xff), DS_COUNTER),
        "s_wait_storecnt_dscnt" => only_if(is_zero(0xff00), STORE_COUNTER) | only_if(is_zero(0xff), DS_COUNTER),
        _ => 0,
    }
}

#[cfg(test)]
mod tests;
