//! Gives every release and every acquiring fence one form, and marks its place for the check of the machine code.
//!
//! A fence often has no instruction of its own, only waits. So each is put between two labels, which end up among the
//! object's local symbols and cost no code.

use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode, ordering};

/// What the label before a fence starts with.
pub const START_LABEL: &str = "hipr.fence.start.";

/// The threads that a fence orders memory for. A wave's own accesses are in order already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    /// The device, or the whole system, which needs the same waits.
    Device,
}

impl Scope {
    pub const ALL: [Self; 2] = [Self::Block, Self::Device];

    /// The scope of a fence or an atomic access, unless it is within one wave.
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

    /// What the label after a fence of this scope starts with.
    pub fn end_label(self) -> &'static str {
        match self {
            Self::Block => "hipr.fence.block.",
            Self::Device => "hipr.fence.device.",
        }
    }
}

/// Leaves only fences that either release or acquire, and loads that acquire. Labels the fences that must wait.
pub fn mark(module: Module) -> Result<()> {
    split(module)?;
    let builder = module.context().builder();
    for (fence, scope) in that_wait(module) {
        // LLVM writes a number in place of `${:uid}`, which grows from each label that it emits to the next.
        builder.before(fence).assembly(&format!("{START_LABEL}${{:uid}}:"));
        builder.after(fence).assembly(&format!("{}${{:uid}}:", scope.end_label()));
    }
    Ok(())
}

fn split(module: Module) -> Result<()> {
    let builder = module.context().builder();
    let is_ordered = |instruction: &Value| instruction.ordering() > ordering::RELAXED;
    for instruction in module.instructions().filter(is_ordered).collect::<Vec<_>>() {
        let release_before = || {
            let scope = api::GetAtomicSyncScopeID(instruction);
            api::BuildFenceSyncScope(builder.before(instruction), ordering::RELEASE, scope, UNNAMED);
        };
        match (instruction.opcode(), instruction.ordering()) {
            (opcode::LOAD | opcode::FENCE, ordering::ACQUIRE) | (opcode::FENCE, ordering::RELEASE) => {}
            (opcode::STORE, ordering::RELEASE) => {
                release_before();
                api::SetOrdering(instruction, ordering::RELAXED);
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

/// The fences that may have something to wait for. That leaves out one that directly follows another as wide.
pub fn that_wait(module: Module) -> Vec<(Value, Scope)> {
    let mut fences = Vec::new();
    for block in module.functions().flat_map(Value::blocks) {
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

/// Whether a fence may start by writing back a cache, which it must then wait for too.
pub fn may_write_back(fence: Value) -> bool {
    Scope::of(fence) == Some(Scope::Device) && fence.ordering() == ordering::RELEASE
}

/// Whether this is a barrier or assembly with no operands, neither of which accesses memory.
fn is_label_or_barrier(instruction: Value) -> bool {
    is_barrier(instruction) || (instruction.assembly().is_some() && instruction.arguments().is_empty())
}

/// Whether this calls a block's barrier, or either half of one.
pub fn is_barrier(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with("llvm.amdgcn.s.barrier"))
}

/// Whether this is the label before a fence.
pub fn is_start(instruction: Value) -> bool {
    instruction.assembly().is_some_and(|text| text.starts_with(START_LABEL))
}
