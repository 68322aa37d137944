//! Branches, calls, barriers, fences, clocks and the hardware registers.

use super::operand::{Destination, Source};
use super::syntax::Syntax;
use super::value::Type;
use super::wave::{Flow, M0, SCC, VCC, Wave};
use super::{Action, simple};
use crate::error::Fault;

// The IDs of hardware registers, as `s_getreg` and `s_setreg` name them. Each pair is a low and a high half.
const MODE: u16 = 1;
const FLAT_SCRATCH: [u16; 2] = [20, 21];
const CYCLES: [u16; 2] = [29, 30];
// The IDs of messages, as `s_sendmsg_rtn` and `s_sendmsg` name them.
const GET_REAL_TIME: u16 = 131;
const DEALLOCATE_VGPRS: u16 = 3;

/// Makes an action that does nothing but return `flow`.
fn flow(flow: Flow) -> Action {
    Box::new(move |_, _| Ok(flow))
}

/// Makes an action that faults, for an instruction with which a wave would stop for good or call on the host.
fn trap() -> Action {
    Box::new(|_, _| Err(Fault::instruction("is a trap")))
}

/// Makes a relative branch, whose immediate is a signed distance in dwords from the next instruction.
fn branch(syntax: &Syntax, taken: impl Fn(&Wave) -> bool + Send + Sync + 'static) -> Action {
    let distance = 4 * i64::from(syntax.immediate as i16);
    simple(move |wave, _| wave.pc = wave.pc.wrapping_add_signed(if taken(wave) { distance } else { 0 }))
}

/// Sets `width` bits of the MODE register from `offset` up.
fn set_mode(wave: &mut Wave, offset: u32, width: u32, value: u32) {
    let mask = u32::MAX >> (32 - width) << offset;
    wave.mode = wave.mode & !mask | value << offset & mask;
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let source = |index, kind| Some(Source::new(syntax.operand(index)?, kind));
    let destination = |kind| Some(Destination::new(syntax.operand(0)?.place, kind));
    let immediate = syntax.immediate;
    let (register, offset, width) = (immediate & 63, u32::from(immediate >> 6 & 31), u32::from(immediate >> 11) + 1);
    Some(match syntax.mnemonic {
        // The simulator completes every instruction before the next begins, so waits and hints do nothing here. Waits
        // matter to the checks in the module `waits`.
        name if name.starts_with("s_wait") || name.starts_with("s_prefetch") => flow(Flow::Next),
        "s_nop"
        | "v_nop"
        | "s_clause"
        | "s_delay_alu"
        | "s_setprio"
        | "s_inst_prefetch"
        | "s_icache_inv"
        | "s_set_inst_prefetch_distance"
        | "s_dcache_inv"
        | "s_dcache_wb"
        | "s_gl1_inv"
        | "s_wakeup" => flow(Flow::Next),
        "s_sendmsg" if immediate == DEALLOCATE_VGPRS => flow(Flow::Next),

        "s_endpgm" => flow(Flow::End),
        "s_trap" | "s_sethalt" | "s_sendmsg" | "s_sendmsg_rtn_b32" | "s_code_end" => trap(),
        "s_barrier" => flow(Flow::Barrier),
        "s_barrier_signal" => flow(Flow::Arrive),
        "s_barrier_wait" => flow(Flow::Wait),
        "s_sleep" => Box::new(move |_, context| {
            context.workspace.slept += 64 * u64::from(immediate & 0x7f);
            Ok(Flow::Sleep)
        }),

        "s_branch" => branch(syntax, |_| true),
        "s_cbranch_scc0" => branch(syntax, |wave| wave.sgprs[SCC] == 0),
        "s_cbranch_scc1" => branch(syntax, |wave| wave.sgprs[SCC] != 0),
        "s_cbranch_vccz" => branch(syntax, |wave| wave.mask(VCC) == 0),
        "s_cbranch_vccnz" => branch(syntax, |wave| wave.mask(VCC) != 0),
        "s_cbranch_execz" => branch(syntax, |wave| wave.exec() == 0),
        "s_cbranch_execnz" => branch(syntax, |wave| wave.exec() != 0),
        "s_getpc_b64" => {
            let destination = destination(Type::U64)?;
            simple(move |wave, _| destination.write_uniform(wave, wave.pc))
        }
        "s_setpc_b64" => {
            let source = source(0, Type::U64)?;
            simple(move |wave, _| wave.pc = source.uniform(wave))
        }
        "s_swappc_b64" => {
            let destination = destination(Type::U64)?;
            let source = source(1, Type::U64)?;
            simple(move |wave, _| {
                let callee = source.uniform(wave);
                let back = std::mem::replace(&mut wave.pc, callee);
                destination.write_uniform(wave, back);
            })
        }

        // Only the fences that reach past a block's own caches have anything to do.
        "buffer_inv" | "global_inv" if !syntax.is_coherent() => flow(Flow::Next),
        "buffer_gl0_inv" | "buffer_invl2" => flow(Flow::Next),
        "buffer_inv" | "global_inv" | "buffer_gl1_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "global_wbinv" => {
            simple(|_, context| context.cache.invalidate())
        }
        "buffer_wbl2" | "global_wb" => simple(|_, context| context.cache.write_back()),

        "s_memtime" | "s_memrealtime" | "s_sendmsg_rtn_b64" => {
            (syntax.mnemonic.starts_with("s_mem") || immediate & 0xff == GET_REAL_TIME).then_some(())?;
            let destination = destination(Type::U64)?;
            simple(move |wave, context| destination.write_uniform(wave, context.workspace.clock()))
        }
        "s_getreg_b32" if register == MODE || CYCLES.contains(&register) => {
            let destination = destination(Type::U32)?;
            simple(move |wave, context| {
                let word = if register == MODE {
                    wave.mode.into()
                } else {
                    context.workspace.clock() >> (32 * (register - CYCLES[0]))
                };
                destination.write_uniform(wave, word >> offset & u64::MAX >> (64 - width));
            })
        }
        // The simulator finds a lane's stack without the FLAT_SCRATCH registers, so writes to them are ignored.
        "s_setreg_b32" if FLAT_SCRATCH.contains(&register) => flow(Flow::Next),
        "s_setreg_b32" | "s_setreg_imm32_b32" if register == MODE => {
            let source = source(0, Type::U32)?;
            simple(move |wave, _| set_mode(wave, offset, width, source.uniform(wave) as u32))
        }
        "s_round_mode" => simple(move |wave, _| set_mode(wave, 0, 4, immediate.into())),
        "s_denorm_mode" => simple(move |wave, _| set_mode(wave, 4, 4, immediate.into())),

        "s_set_gpr_idx_on" => {
            let source = source(0, Type::U32)?;
            simple(move |wave, _| {
                wave.indexing = u32::from(immediate >> 8 & 15);
                wave.sgprs[M0] = wave.indexing << 12 | source.uniform(wave) as u32 & 0xff;
            })
        }
        "s_set_gpr_idx_off" => simple(|wave, _| wave.indexing = 0),
        _ => return None,
    })
}
