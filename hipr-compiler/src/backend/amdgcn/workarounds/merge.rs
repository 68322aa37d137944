//! Keeps the AMD back end from losing a value where paths of control flow merge.
//!
//! As it structurises the control flow, LLVM hoists an instruction that costs nothing, such as a cast, out of an `else`
//! branch, and assumes that the value is already available there. That holds for a plain `if` and `else`. With a
//! condition like `a && (b || c)`, or an early return, some lanes get another value (llvm-project 183792).
//!
//! Before that step the back end still moves, simplifies and splits instructions, so any of them may end up as a free
//! instruction in an `else` branch. Every computed value that enters a phi therefore goes through a `select`, which is
//! never hoisted. Its condition is a pinned `true`, and both vanish during instruction selection. The phis in a loop's
//! header are not at risk, and are left for the loop optimisations to see.
//!
//! Needed by: LLVM 22.
//! Price: at most a move.

use std::collections::HashSet;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::{BasicBlock, Value};

pub const WORKAROUND: Workaround = Workaround::rewrite("merge", protect_phis);

fn protect_phis(opaque: &Opaque) -> Result<()> {
    // These passes give each loop a single entry edge, so paths from outside a loop merge before its header.
    opaque.module.run_passes("function(fix-irreducible,loop-simplify)", None);
    for function in opaque.module.functions().filter(|function| function.is_defined()) {
        let headers = loop_headers(function);
        for phi in function.basic_blocks().filter(|block| !headers.contains(block)).flat_map(BasicBlock::phis) {
            phi.change_incoming(|value, from| {
                if may_become_free(value) { opaque.pin_in_place(value, from.terminator()) } else { value }
            });
        }
    }
    Ok(())
}

/// Returns whether a phi's incoming value may end up as an instruction that costs nothing. That is so for any
/// instruction, and for a vector that is not a constant, since its phi may be split into elements.
fn may_become_free(value: Value) -> bool {
    value.opcode() != 0 || value.ty().vector_size().is_some() && !value.is_constant()
}

/// Returns the basic blocks that a back edge leads to, which a depth-first search finds.
fn loop_headers(function: Value) -> HashSet<BasicBlock> {
    let entry = function.basic_blocks().next().expect("a definition has a block");
    let mut path = vec![(entry, entry.successors())];
    let mut on_path = HashSet::from([entry]);
    let mut seen = on_path.clone();
    let mut headers = HashSet::new();
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if on_path.contains(&next) => {
                headers.insert(next);
            }
            Some(next) if seen.insert(next) => {
                on_path.insert(next);
                path.push((next, next.successors()));
            }
            Some(_) => {}
            None => {
                on_path.remove(block);
                path.pop();
            }
        }
    }
    headers
}
