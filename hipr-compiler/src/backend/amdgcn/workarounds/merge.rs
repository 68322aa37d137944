//! Keeps the AMD back end from losing a value where paths meet.
//!
//! As it gives code its structured control flow, LLVM lifts an instruction that costs nothing, such as a cast, out of an
//! `else` block, and takes the value to be there already. That holds for a plain `if` and `else`. With a condition like
//! `a && (b || c)`, or an early return, some lanes get another value (llvm-project 183792).
//!
//! Before that step the back end still moves, simplifies and splits instructions, so any of them may come to be a free
//! one in an `else` block. Every computed value that enters a phi therefore goes through a `select`, which is never
//! lifted. Its condition is a `true` that stays hidden until instructions are selected, when both vanish. The phis at the
//! head of a loop are not at risk, and are left for the loop optimisations to see.
//!
//! Needed by: LLVM 22.
//! Price: at most a move.

use std::collections::HashSet;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::{Block, Value};

pub const WORKAROUND: Workaround = Workaround::rewrite("merge", protect_phis);

fn protect_phis(opaque: &Opaque) -> Result<()> {
    // Afterwards each loop has one way in, so paths from outside it meet before its head.
    opaque.module.run("function(fix-irreducible,loop-simplify)", None);
    for function in opaque.module.functions().filter(|function| function.is_defined()) {
        let heads = loop_heads(function);
        for phi in function.blocks().filter(|block| !heads.contains(block)).flat_map(Block::phis) {
            phi.change_incoming(|value, from| {
                if may_become_free(value) { opaque.pin_in_place(value, from.terminator()) } else { value }
            });
        }
    }
    Ok(())
}

/// Whether this is an instruction, or a vector whose phi may be split into elements.
fn may_become_free(value: Value) -> bool {
    value.opcode() != 0 || value.kind().lanes().is_some() && !value.is_constant()
}

/// The blocks that a back edge leads to, found by a depth-first search.
fn loop_heads(function: Value) -> HashSet<Block> {
    let entry = function.blocks().next().expect("a definition has a block");
    let mut path = vec![(entry, entry.successors())];
    let mut on_path = HashSet::from([entry]);
    let mut seen = on_path.clone();
    let mut heads = HashSet::new();
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if on_path.contains(&next) => {
                heads.insert(next);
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
    heads
}
