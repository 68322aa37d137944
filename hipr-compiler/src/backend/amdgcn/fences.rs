//! Turns every release into a fence that only releases, and every acquiring fence into one that only acquires. Then
//! labels the fences, so that [`wait_check`](super::wait_check) can find them in the machine code.
//!
//! A fence often has no instruction of its own, only waits. So each is put between two labels, which end up among the
//! object's local symbols and cost no code.

use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode, ordering};

/// The prefix of the label before a fence.
pub const START_LABEL: &str = "hipr.fence.start.";

/// The threads that a fence orders memory for. There is no variant for a wave, whose own accesses are in order already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The threads of one block, which is LLVM's `workgroup` scope.
    Block,
    /// The device, or the whole system, which needs the same waits.
    Device,
}

impl Scope {
    pub const ALL: [Self; 2] = [Self::Block, Self::Device];

    /// Returns the scope of a fence or an atomic access, or `None` if that scope is no wider than a wave.
    fn of(instruction: Value) -> Option<Self> {
        let is = |name: &str| {
            api::GetAtomicSyncScopeID(instruction)
                == api::GetSyncScopeID(instruction.context(), name.as_ptr().cast(), name.len())
        };
        match () {
            _ if is("wavefront") || is("singlethread") => None,
            _ if is("workgroup") => Some(Self::Block),
            _ => Some(Self::Device),
        }
    }

    /// Returns the prefix of the label after a fence of this scope.
    pub fn end_label(self) -> &'static str {
        match self {
            Self::Block => "hipr.fence.block.",
            Self::Device => "hipr.fence.device.",
        }
    }
}

/// Splits the module's fences and releasing stores with [`split`], and puts labels around each fence that must wait.
pub fn split_and_label(module: Module) -> Result<()> {
    split(module)?;
    let builder = module.context().builder();
    for (fence, scope) in needing_waits(module) {
        // LLVM replaces `${:uid}` with a number, which increases from each label that it emits to the next.
        builder.before(fence).inline_asm(&format!("{START_LABEL}${{:uid}}:"));
        builder.after(fence).inline_asm(&format!("{}${{:uid}}:", scope.end_label()));
    }
    Ok(())
}

/// Rewrites the ordered instructions, so that only three kinds are left: fences that release, fences that acquire, and
/// loads that acquire. Fails on an ordered access that is neither an acquiring load nor a releasing store.
fn split(module: Module) -> Result<()> {
    let builder = module.context().builder();
    let is_ordered = |instruction: &Value| instruction.ordering() > ordering::MONOTONIC;
    for instruction in module.instructions().filter(is_ordered).collect::<Vec<_>>() {
        let release_before = || {
            let scope = api::GetAtomicSyncScopeID(instruction);
            api::BuildFenceSyncScope(builder.before(instruction), ordering::RELEASE, scope, UNNAMED);
        };
        match (instruction.opcode(), instruction.ordering()) {
            (opcode::LOAD | opcode::FENCE, ordering::ACQUIRE) | (opcode::FENCE, ordering::RELEASE) => {}
            (opcode::STORE, ordering::RELEASE) => {
                release_before();
                api::SetOrdering(instruction, ordering::MONOTONIC);
            }
            // On AMD a sequentially consistent fence is the same code as one that releases and acquires.
            (opcode::FENCE, _) => {
                release_before();
                api::SetOrdering(instruction, ordering::ACQUIRE);
            }
            _ => return Err(Error::new("an atomic access has its own ordering, not a fence's: please report this")),
        }
    }
    Ok(())
}

/// Returns the fences that may have accesses to wait for, with their scopes. A fence is left out if it follows one
/// whose scope is at least as wide, with no memory access between them, unless it [may write back](may_write_back) a
/// cache.
pub fn needing_waits(module: Module) -> Vec<(Value, Scope)> {
    let mut fences = Vec::new();
    for block in module.functions().flat_map(Value::basic_blocks) {
        let mut settled = None;
        for instruction in block.instructions() {
            if instruction.opcode() != opcode::FENCE {
                settled = settled.filter(|_| is_label_or_barrier(instruction));
            } else if let Some(scope) = Scope::of(instruction)
                && (settled < Some(scope) || may_write_back(instruction))
            {
                fences.push((instruction, scope));
                settled = Some(scope);
            }
        }
    }
    fences
}

/// Returns whether a fence may start by writing back a cache. It must then wait for that write-back too.
pub fn may_write_back(fence: Value) -> bool {
    Scope::of(fence) == Some(Scope::Device) && fence.ordering() == ordering::RELEASE
}

/// Returns whether this is a barrier, or inline assembly with no operands such as a label. Neither accesses memory.
fn is_label_or_barrier(instruction: Value) -> bool {
    is_barrier(instruction) || (instruction.inline_asm_text().is_some() && instruction.arguments().is_empty())
}

/// Returns whether this is a call of a block's barrier, or of either half of a split barrier.
pub fn is_barrier(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with("llvm.amdgcn.s.barrier"))
}

/// Returns whether this is the inline assembly that defines the label before a fence.
pub fn is_start(instruction: Value) -> bool {
    instruction.inline_asm_text().is_some_and(|text| text.starts_with(START_LABEL))
}
