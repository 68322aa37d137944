//! Keeps the arguments of a panic from overwriting each other.
//!
//! The [jump to the recorder](crate::backend::amdgcn::wave_exit) asks for its arguments in scalar registers, and moves them
//! to v0 and up. Where LLVM has merged a uniform value through a divergent branch, it gives the inline assembly a vector
//! register instead, which an earlier move may overwrite. With a wrong ticket the panic is then never reported. So each such
//! argument is first copied to a scalar register. All of those are free, since the jump does not return.
//!
//! Needed by: LLVM 22. Later versions have not been tried without it.
//! Price: none, but for a few instructions on the way to a panic.

use crate::backend::amdgcn::wave_exit::{JUMP_LABEL, SCALAR_REGISTERS};
use crate::backend::amdgcn::{assembly, listing};
use crate::backend::workarounds::Workaround;
use crate::error::{Error, Result};

pub const WORKAROUND: Workaround = Workaround::assembly("panic_operands", |_| true, read_into_scalars);

/// Returns a module's assembly, in which each jump's moves read only scalar registers and constants.
fn read_into_scalars(text: &str) -> Result<String> {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    // The moves are followed by a wait, the label and the jump.
    for label in Vec::from_iter((1..lines.len()).filter(|&it| lines[it].trim_start().starts_with(JUMP_LABEL))) {
        let wait = label - 1;
        let first = wait - lines[..wait].iter().rev().take_while(|line| assembly::code(line).starts_with("v_")).count();
        let source = |line: &str| assembly::code(line).rsplit(' ').next().unwrap_or_default().to_owned();
        let sources = lines[first..=label + 1].iter().map(|line| listing::registers_needed(&source(line), 's'));
        let taken: Vec<_> = sources.filter_map(|end| Some(end.checked_sub(1)? / 2)).collect();
        let mut free = (0..SCALAR_REGISTERS / 2).filter(|pair| !taken.contains(pair)).map(|pair| 2 * pair);
        let mut copies = String::new();
        for line in &mut lines[first..wait] {
            let old = source(line);
            let vectors = assembly::vector_registers(&old);
            if !vectors.is_empty() {
                let scalar = free.next().ok_or_else(|| Error::new("a panic has too many arguments"))?;
                let last = scalar + vectors.len() as u32 - 1;
                copies.extend(vectors.zip(scalar..).map(|(from, to)| format!("v_readfirstlane_b32 s{to}, v{from}\n")));
                *line = format!("{}s[{scalar}:{last}]", assembly::code(line).trim_end_matches(&old));
            }
        }
        if !copies.is_empty() {
            lines[first] = format!("{copies}{}\n{}", lines[wait], lines[first]);
        }
    }
    Ok(lines.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_arguments_go_through_free_scalar_registers() {
        let jump = |moves: &str| format!("s_nop 4\n{moves}\ns_nop 4\n{JUMP_LABEL}1:\ns_setpc_b64 s[2:3]\n");
        let before = "v_lshlrev_b64 v[0:1], 0, v[1:2]\nv_mov_b32 v2, s1\nv_mov_b32 v3, v0\nv_mov_b32 v4, 7";
        let after = "v_readfirstlane_b32 s4, v1\nv_readfirstlane_b32 s5, v2\nv_readfirstlane_b32 s6, v0\ns_nop 4\n\
                     v_lshlrev_b64 v[0:1], 0, s[4:5]\nv_mov_b32 v2, s1\nv_mov_b32 v3, s[6:6]\nv_mov_b32 v4, 7";
        assert_eq!(read_into_scalars(&jump(before)).unwrap(), jump(after));
        assert_eq!(read_into_scalars(&jump(after)).unwrap(), jump(after));
    }
}
