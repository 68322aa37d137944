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
    /// The scope of a fence or an atomic access, unless it is within one wave.
    pub fn of(instruction: Value) -> Option<Self> {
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

/// Leaves only fences that either release or acquire, and loads that acquire, and labels the fences.
pub fn mark(module: Module) -> Result<()> {
    let builder = module.context().builder();
    let is_ordered = |instruction: &Value| instruction.ordering() > ordering::RELAXED;
    for instruction in module.instructions().filter(is_ordered).collect::<Vec<_>>() {
        let Some(scope) = Scope::of(instruction) else { continue };
        let fence = |order: i32| {
            // LLVM writes a number in place of `${:uid}`, and a different one in each copy that it makes.
            let label = |stem: &str| builder.before(instruction).assembly(&format!("{stem}${{:uid}}:"));
            label(START_LABEL);
            api::BuildFenceSyncScope(builder, order, api::GetAtomicSyncScopeID(instruction), UNNAMED);
            label(scope.end_label());
        };
        match (instruction.opcode(), instruction.ordering()) {
            (opcode::LOAD, ordering::ACQUIRE) => {}
            (opcode::STORE, ordering::RELEASE) => {
                fence(ordering::RELEASE);
                api::SetOrdering(instruction, ordering::RELAXED);
            }
            (opcode::FENCE, order) => {
                // On AMD a sequentially consistent fence is the same code as these two.
                if order != ordering::ACQUIRE {
                    fence(ordering::RELEASE);
                }
                if order != ordering::RELEASE {
                    fence(ordering::ACQUIRE);
                }
                api::InstructionEraseFromParent(instruction);
            }
            _ => return Err(Error::new("an atomic access has its own ordering, not a fence's: please report this")),
        }
    }
    Ok(())
}
