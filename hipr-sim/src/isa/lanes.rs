//! Cross-lane instructions, which move values between the lanes of a wave.

use super::operand::Source;
use super::syntax::Syntax;
use super::value::Type;
use super::wave::{Lanes, Wave, each};
use super::{Action, simple};

/// An instruction's DPP (data-parallel primitives) modifiers, which make each lane take its first source from another
/// lane.
pub(super) struct Dpp {
    /// The lane that each lane reads, or `None` if that would be out of range.
    from: [Option<u8>; 64],
    /// The lanes that `row_mask` and `bank_mask` let take part.
    enabled: u64,
    /// Whether a lane with nothing to read gets zero (`bound_ctrl`). Otherwise it writes no result.
    zero_fill: bool,
    /// Whether a lane may read one that is not active (`fi`, fetch inactive).
    reads_inactive: bool,
}

impl Dpp {
    /// Returns the instruction's DPP modifiers, or `None` if it has none.
    pub fn parse(syntax: &Syntax) -> Option<Box<Self>> {
        const PATTERNS: &str = "dpp8 quad_perm row_shl row_shr row_ror row_mirror row_half_mirror row_bcast \
            row_newbcast row_share row_xmask wave_shl wave_shr wave_rol wave_ror";
        let pattern = PATTERNS.split_whitespace().find(|pattern| syntax.has(pattern))?;
        let by = syntax.number(pattern).unwrap_or(0) as usize;
        let list = syntax.list(pattern);
        let from = |lane: usize| {
            let (row, column) = (lane & !15, lane & 15);
            match pattern {
                "dpp8" | "quad_perm" => Some(lane - lane % list.len() + list[lane % list.len()]),
                "row_shl" => (column + by < 16).then_some(lane + by),
                "row_shr" => (column >= by).then(|| lane - by),
                "row_ror" => Some(row + (column + 16 - by) % 16),
                "row_mirror" => Some(lane ^ 15),
                "row_half_mirror" => Some(lane ^ 7),
                "row_bcast" if by == 15 => row.checked_sub(1),
                "row_bcast" => (lane >= 32).then_some(31),
                "row_newbcast" | "row_share" => Some(row + by),
                "row_xmask" => Some(lane ^ by),
                "wave_shl" => (lane < 63).then_some(lane + 1),
                "wave_shr" => lane.checked_sub(1),
                "wave_rol" => Some((lane + 1) % 64),
                _ => Some((lane + 63) % 64),
            }
        };
        let [rows, banks] = ["row_mask", "bank_mask"].map(|mask| syntax.number(mask).unwrap_or(15));
        Some(Box::new(Self {
            from: std::array::from_fn(|lane| from(lane).map(|lane| lane as u8)),
            enabled: (0..64).map(|lane| ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane).sum(),
            zero_fill: syntax.has("bound_ctrl") || pattern == "dpp8",
            reads_inactive: syntax.has("fi"),
        }))
    }

    /// Permutes `values` into `to`, and returns the lanes that go on to write a result.
    pub fn apply(&self, exec: u64, values: &Lanes, to: &mut Lanes) -> u64 {
        let mut active = exec & self.enabled;
        for lane in each(active) {
            match self.from[lane].filter(|from| self.reads_inactive || exec >> from & 1 == 1) {
                Some(from) => to[lane] = values[usize::from(from)],
                None if self.zero_fill => to[lane] = 0,
                None => active &= !(1 << lane),
            }
        }
        active
    }
}

/// What a lane gets when the lane that it reads is not active: that lane's value, zero, or its own old value.
#[derive(Clone, Copy)]
enum Inactive {
    Value,
    Zero,
    Unchanged,
}

/// Makes an action that writes register `to` of each active lane with the value of register `data` in the lane that
/// `from` returns.
fn gather(
    to: usize,
    data: usize,
    inactive: Inactive,
    from: impl Fn(&Wave, usize) -> usize + Send + Sync + 'static,
) -> Action {
    simple(move |wave, _| {
        let exec = wave.exec();
        let mut row = wave.vgprs[to];
        for lane in each(exec) {
            let from = from(wave, lane);
            match if exec >> from & 1 == 1 { Inactive::Value } else { inactive } {
                Inactive::Value => row[lane] = wave.vgprs[data][from],
                Inactive::Zero => row[lane] = 0,
                Inactive::Unchanged => {}
            }
        }
        wave.vgprs[to] = row;
    })
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let vector = |index| syntax.operand(index)?.vector();
    let source = |index| Some(Source::new(syntax.operand(index)?, Type::U32));
    let last = syntax.wave_size - 1;
    // On RDNA, `ds_permute` and `ds_bpermute` work within each group of 32 lanes.
    let reach = if syntax.generation.is_cdna() { 63 } else { 31 };
    let offset = syntax.number("offset").unwrap_or(0) as usize;
    let addressed = move |wave: &Wave, address: usize, lane: usize| {
        lane & !reach | ((wave.vgprs[address][lane] as usize + offset) / 4) & reach
    };
    Some(match syntax.mnemonic {
        "v_readfirstlane_b32" => {
            let to = syntax.operand(0)?.scalar()?;
            let from = source(1)?;
            simple(move |wave, _| wave.sgprs[to] = from.bits(wave, each(wave.exec()).next().unwrap_or(0)) as u32)
        }
        "v_readlane_b32" => {
            let to = syntax.operand(0)?.scalar()?;
            let from = source(1)?;
            let lane = source(2)?;
            simple(move |wave, _| wave.sgprs[to] = from.bits(wave, lane.uniform(wave) as usize & last) as u32)
        }
        "v_writelane_b32" => {
            let to = vector(0)?;
            let value = source(1)?;
            let lane = source(2)?;
            simple(move |wave, _| {
                let lane = lane.uniform(wave) as usize & last;
                wave.vgprs[to][lane] = value.uniform(wave) as u32;
            })
        }
        "ds_bpermute_b32" | "ds_bpermute_fi_b32" => {
            let address = vector(1)?;
            let inactive = if syntax.mnemonic.contains("_fi") { Inactive::Value } else { Inactive::Zero };
            gather(vector(0)?, vector(2)?, inactive, move |wave, lane| addressed(wave, address, lane))
        }
        "ds_permute_b32" => {
            let to = vector(0)?;
            let address = vector(1)?;
            let data = vector(2)?;
            simple(move |wave, _| {
                let mut sent = [0; 64];
                each(wave.exec()).for_each(|lane| sent[addressed(wave, address, lane)] = wave.vgprs[data][lane]);
                each(wave.exec()).for_each(|lane| wave.vgprs[to][lane] = sent[lane]);
            })
        }
        "ds_swizzle_b32" if syntax.immediate < 0xe000 => {
            let bits = usize::from(syntax.immediate);
            gather(vector(0)?, vector(1)?, Inactive::Zero, move |_, lane| match bits {
                ..0x8000 => lane & 32 | (lane & bits | bits >> 5) & 31 ^ bits >> 10,
                0x8000..0xc000 => lane & !3 | bits >> (2 * (lane & 3)) & 3,
                _ => {
                    let by = bits >> 5 & 31;
                    let fixed = bits & 31 | 32;
                    lane & fixed | (if bits & 0x400 == 0 { lane + by } else { lane + 32 - by }) & !fixed & 31
                }
            })
        }
        "v_permlane16_b32" | "v_permlanex16_b32" | "v_permlane16_var_b32" | "v_permlanex16_var_b32" => {
            let inactive = match [0, 1].map(|index| syntax.flag("op_sel", index) == Some(true)) {
                [true, _] => Inactive::Value,
                [_, true] => Inactive::Zero,
                _ => Inactive::Unchanged,
            };
            let low = source(2)?;
            let high = source(3);
            let across = if syntax.mnemonic.contains('x') { 16 } else { 0 };
            gather(vector(0)?, vector(1)?, inactive, move |wave, lane| {
                let selector = match high {
                    Some(high) => (low.uniform(wave) | high.uniform(wave) << 32) >> (4 * (lane & 15)),
                    None => low.bits(wave, lane),
                };
                (lane & !15 ^ across) | selector as usize & 15
            })
        }
        "v_permlane64_b32" if last == 31 => simple(|_, _| {}),
        "v_permlane64_b32" => gather(vector(0)?, vector(1)?, Inactive::Value, |_, lane| lane ^ 32),
        "v_permlane16_swap_b32" | "v_permlane32_swap_b32" => {
            let (first, second) = (vector(0)?, vector(1)?);
            let span = if syntax.mnemonic.contains("16") { 16 } else { 32 };
            simple(move |wave, _| {
                let (old_first, old_second) = (wave.vgprs[first], wave.vgprs[second]);
                for lane in each(wave.exec()) {
                    let (register, old) = if lane & span == 0 { (second, &old_first) } else { (first, &old_second) };
                    wave.vgprs[register][lane] = old[lane ^ span];
                }
            })
        }
        _ => return None,
    })
}
