//! Keeps the AMD back end from dropping the waits of fences, and so those of barriers.
//!
//! LLVM deletes a fence's wait if it sees nothing in flight, and it can be wrong about that in two ways.
//!
//! - It decides on its first visit, before it has followed any loop's back edge. A fence in or after a loop then does not
//!   wait for the accesses of the round before (llvm-project 220357). That goes for every scope, and
//!   for fences that acquire as for those that release. A load that acquires is safe, as its wait follows it at once.
//! - It does not count `buffer_wbl2`, so on gfx90a, gfx942 and gfx950 a release can overtake its own write-back of the
//!   cache (178316).
//!
//! So each fence gets explicit waits, which LLVM never deletes, for just the counters that its own would name.
//!
//! Needed by: LLVM 22, and LLVM 23 for the first.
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
    for (fence, scope) in fences::that_wait(module) {
        // A write-back is the first of a fence's instructions, and an invalidation is the last.
        let place = if fences::may_write_back(fence) { builder.after(fence) } else { builder.before(fence) };
        wait(module, place, target, scope);
    }
    Ok(())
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
    match target.isa() {
        // On gfx9 a block's waves share the cache that orders their global accesses, so `lgkmcnt(0)` is enough.
        Isa::Gfx9 if scope == Scope::Block => call("s.waitcnt", 32, 0xc07f),
        Isa::Gfx9 => call("s.waitcnt", 32, 0x70),
        isa @ (Isa::Gfx10 | Isa::Gfx11) => {
            // This is `vmcnt(0) lgkmcnt(0)`, as above. Stores have their own counter, which has no intrinsic.
            call("s.waitcnt", 32, if isa == Isa::Gfx10 { 0x70 } else { 0x7 });
            builder.assembly("s_waitcnt_vscnt null, 0");
        }
        Isa::Ptx => unreachable!("this workaround is AMD's"),
        Isa::Gfx12 => {
            ["loadcnt", "storecnt", "dscnt"].into_iter().for_each(|counter| call(&format!("s.wait.{counter}"), 16, 0))
        }
    }
}
