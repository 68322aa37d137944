//! Lets statics refer to each other in a cycle, as the states of a state machine do.
//!
//! In PTX a variable must be declared before an initialiser names it. LLVM orders the definitions to suit, and fails if
//! no order does. So each variable on a cycle is used only through a declaration, and in the PTX that becomes a forward
//! declaration of the variable itself.
//!
//! Needed by: LLVM 22.
//! Price: none.

use std::collections::HashSet;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::{Context, Result};
use crate::llvm::api::{self, Value};
use crate::llvm::ir::Linkage;

pub const WORKAROUND: Workaround = Workaround::rewrite("cycles", cut).then_patch(join);

/// The start of the symbol of each variable on a cycle.
const DEFINED: &str = "hipr$cycle$";
/// The start of the symbol of each declaration that stands for such a variable.
const DECLARED: &str = "hipr$ahead$";

fn cut(opaque: &Opaque) -> Result<()> {
    let cyclic = Vec::from_iter(opaque.module.global_variables().filter(|variable| is_on_cycle(*variable)));
    for (index, variable) in cyclic.into_iter().enumerate() {
        api::ReplaceAllUsesWith(variable, opaque.module.declare_like(variable, &format!("{DECLARED}{index}$")));
        variable.set_name(&format!("{DEFINED}{index}$"));
        variable.set_linkage(Linkage::External);
    }
    Ok(())
}

/// Whether the initialiser of `variable` leads back to it.
fn is_on_cycle(variable: Value) -> bool {
    let mut seen = HashSet::new();
    let mut left = vec![variable];
    while let Some(value) = left.pop() {
        left.extend(value.users().filter(|user| api::IsConstant(*user) != 0 && seen.insert(*user)));
    }
    seen.contains(&variable)
}

/// Turns each declaration into a forward declaration of its variable, which must have the type of the definition.
fn join(ptx: &str) -> Result<String> {
    if !ptx.contains(DECLARED) {
        return Ok(ptx.to_owned());
    }
    let line = |line: &str| {
        let Some((_, rest)) = line.split_once(DECLARED).filter(|_| line.starts_with(".extern")) else {
            return Ok(line.replace(DECLARED, DEFINED));
        };
        let symbol = format!("{DEFINED}{}$", rest.split('$').next().unwrap_or_default());
        let mut heads = ptx.lines().filter_map(|line| line.strip_prefix(".visible")?.split([';', '=']).next());
        let head =
            heads.find(|head| head.contains(&symbol)).ok_or("it is not in the PTX").context("declare", &symbol)?;
        Ok(format!(".extern{};\n", head.trim_end()))
    };
    let (declarations, rest): (Vec<_>, Vec<_>) =
        ptx.split_inclusive('\n').partition(|line| line.starts_with(".extern") && line.contains(DECLARED));
    // LLVM may put a declaration after a definition that does not depend on it, such as that of its own variable.
    let start = rest.iter().position(|line| line.starts_with(".address_size")).map_or(0, |header| header + 1);
    rest[..start].iter().chain(&declarations).chain(&rest[start..]).copied().map(line).collect()
}
