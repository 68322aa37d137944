//! Keeps the AMD back end from dropping the waits of fences, and so those of barriers.
//!
//! LLVM deletes a fence's wait if it sees nothing in flight, and it can be wrong about that in two ways.
//!
//! - It decides on its first visit, before it has followed any loop's back edge. A fence in or after a loop then does
//!   not wait for the accesses of the previous iteration (llvm-project 220357). That goes for every scope, and for
//!   fences that acquire as for those that release. A load that acquires is safe, as its wait follows it at once.
//! - It does not count `buffer_wbl2`, so on gfx90a, gfx942 and gfx950 a release can overtake its own write-back of the
//!   cache (178316).
//!
//! So each fence gets explicit waits, which LLVM never deletes, for just the counters that the fence's own waits would
//! name.
//!
//! Needed by: LLVM 22, and LLVM 23 for the first fault.
//! Price: an instruction or two at a fence that has nothing to wait for.

use hipr_target::{Isa, Target};

use crate::backend::amdgcn::fences::{self, Scope};
use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::{self, Builder, Module};

pub const WORKAROUND: Workaround = Workaround::rewrite("waits", make_explicit);

fn make_explicit(opaque: &Opaque) -> Result<()> {
    let &Opaque { module, target, builder, .. } = opaque;
    for (fence, scope) in fences::needing_waits(module) {
        // A write-back is the first of a fence's instructions, so the wait goes after such a fence. A cache
        // invalidation is the last, so the wait goes before any other fence.
        let place = if fences::may_write_back(fence) { builder.after(fence) } else { builder.before(fence) };
        wait(module, place, target, scope);
    }
    Ok(())
}

/// Inserts waits for every access that a fence of `scope` must wait for. They are intrinsics where possible, since LLVM
/// merges such a wait with its own if the two are adjacent.
fn wait(module: Module, builder: Builder, target: Target, scope: Scope) {
    let context = module.context();
    let call = |name: &str, bits: u32, counts: u64| {
        let counts = context.const_int(bits, counts);
        let function_type = api::VoidTypeInContext(context).fn_type(&[counts.ty()]);
        builder.call(module.declare(&format!("llvm.amdgcn.{name}"), function_type), &[counts]);
    };
    // The operand of `s_waitcnt` has a field for each counter. A counter whose field is all ones is not waited for.
    match target.isa() {
        // On gfx9 a block's waves share the cache that orders their global accesses, so `lgkmcnt(0)` is enough.
        Isa::Gfx9 if scope == Scope::Block => call("s.waitcnt", 32, 0xc07f),
        Isa::Gfx9 => call("s.waitcnt", 32, 0x70),
        isa @ (Isa::Gfx10 | Isa::Gfx11) => {
            // Both operands encode `vmcnt(0) lgkmcnt(0)`. Stores have a counter of their own, which has no intrinsic.
            call("s.waitcnt", 32, if isa == Isa::Gfx10 { 0x70 } else { 0x7 });
            builder.inline_asm("s_waitcnt_vscnt null, 0");
        }
        Isa::Ptx => unreachable!("this workaround is AMD's"),
        Isa::Gfx12 => {
            ["loadcnt", "storecnt", "dscnt"].into_iter().for_each(|counter| call(&format!("s.wait.{counter}"), 16, 0))
        }
    }
}
