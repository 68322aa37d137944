//! Keeps the AMD back end from dropping the waits of fences, and so those of barriers.
//!
//! LLVM deletes a fence's wait if it sees nothing in flight, and it can be wrong about that in two ways.
//!
//! - It decides on its first visit, before it has followed any loop's back edge. A fence in or after a loop then does not
//!   wait for the accesses of the round before (llvm-project 220357, in LLVM 22 and 23). That goes for every scope, and
//!   for fences that acquire as for those that release. A load that acquires is safe, as its wait follows it at once.
//! - It does not count `buffer_wbl2`, so on gfx90a, gfx942 and gfx950 a release can overtake its own write-back of the
//!   cache (178316, in LLVM 22).
//!
//! So each fence gets explicit waits, which LLVM never deletes, for just the counters that its own would name. The price
//! is an instruction or two at a fence that has nothing to wait for.

use crate::Target;
use crate::backend::amdgcn::fences::Scope;
use crate::backend::workaround::Workaround;
use crate::llvm::api::{self, Builder, Module, Value};
use crate::llvm::ir::{opcode, ordering};

pub const WORKAROUND: Workaround = Workaround::rewrite("waits", |module, target| Ok(make_explicit(module, target)));

/// Adds waits to each fence, unless the fence before it has left nothing in flight.
fn make_explicit(module: Module, target: Target) {
    let builder = module.context().builder();
    for block in module.functions().flat_map(Value::blocks) {
        let mut settled = None;
        for instruction in block.instructions().collect::<Vec<_>>() {
            if instruction.opcode() != opcode::FENCE {
                settled = settled.filter(|_| is_label_or_barrier(instruction));
                continue;
            }
            let Some(scope) = Scope::of(instruction) else { continue };
            // A write-back is the first of a fence's instructions, and an invalidation is the last.
            if scope == Scope::Device && instruction.ordering() == ordering::RELEASE {
                let next = api::GetNextInstruction(instruction).expect("a fence does not end a block");
                wait(module, builder.before(next), target, scope);
            } else if settled < Some(scope) {
                wait(module, builder.before(instruction), target, scope);
            }
            settled = settled.max(Some(scope));
        }
    }
}

/// Whether this is a barrier or assembly with no operands, neither of which accesses memory.
fn is_label_or_barrier(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| match api::IsAInlineAsm(callee) {
        Some(_) => instruction.arguments().is_empty(),
        None => callee.name() == "llvm.amdgcn.s.barrier",
    })
}

/// Waits for all that a fence of this scope must. LLVM merges an intrinsic with its own wait, if that is next to it.
fn wait(module: Module, builder: Builder, target: Target, scope: Scope) {
    let context = module.context();
    let call = |name: &str, bits: u32, counts: u64| {
        let counts = context.constant(bits, counts);
        let signature = api::VoidTypeInContext(context).function(&[counts.kind()]);
        builder.call(module.declare(&format!("llvm.amdgcn.{name}"), signature), &[counts]);
    };
    // The operand of `s_waitcnt` has a field for each counter. One that is all ones is not waited for.
    match target.processor() {
        // On gfx9 a block's waves share the cache that orders their global accesses, so `lgkmcnt(0)` is enough.
        ..0x1000 if scope == Scope::Block => call("s.waitcnt", 32, 0xc07f),
        ..0x1000 => call("s.waitcnt", 32, 0x70),
        processor @ ..0x1200 => {
            // This is `vmcnt(0) lgkmcnt(0)`, as above. Stores have their own counter, which has no intrinsic.
            call("s.waitcnt", 32, if processor < 0x1100 { 0x70 } else { 0x7 });
            builder.assembly("s_waitcnt_vscnt null, 0");
        }
        _ => ["loadcnt", "storecnt", "dscnt"].into_iter().for_each(|counter| call(&format!("s.wait.{counter}"), 16, 0)),
    }
}
