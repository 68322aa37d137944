//! Vector ALU (VALU) instructions: binds an operation from the arithmetic tables to the operands and the modifiers of
//! one instruction.

use super::dwords::Dwords;
use super::lanes::Dpp;
use super::operand::{Destination, Field, Rest, Source};
use super::operation::{Flag, Implicit, Operation};
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{EXEC, Lanes, M0, Wave, Workspace, gather, vectorised};
use super::{Action, simple};
use crate::processor::Generation;

/// The bit of [`Wave::indexing`] for the destination.
const INDEXED_RESULT: u32 = 8;

/// An operation that is bound to its operands. A packed, dual-issue or swap instruction has two, and any other has one.
struct Computation {
    operation: Operation,
    sources: Vec<Source>,
    destination: Destination,
    /// The destination of the second result, such as a carry-out. Its place is [`Place::Null`] if there is none.
    flag: Destination,
    /// The DPP permutation of the first source, if there is one.
    dpp: Option<Box<Dpp>>,
    /// The operands whose register number always has M0 added, as in `v_movrels_b32`. The bits are those of
    /// [`Wave::indexing`].
    indexing: u32,
    /// Whether the result is also written to EXEC, as in `v_cmpx`.
    sets_exec: bool,
}

/// What [`Computation::compute`] leaves for [`Computation::commit`], besides the results: the lanes to write, and the
/// mask of second results.
struct Pending {
    active: u64,
    flags: u64,
}

impl Computation {
    /// Binds the operation `name` to its whole operands, before any modifier selects a part of them.
    fn new(name: &str, operands: &[Operand]) -> Option<Self> {
        let (operation, kinds, result) = Operation::find(name)?;
        let (&destination, rest) = operands.split_first()?;
        let (flag, rest) =
            if operation.flag.is_some() { (rest.first()?.place, &rest[1..]) } else { (Place::Null, rest) };
        let mut operands = rest.to_vec();
        match operation.implicit {
            Some((index, Implicit::Result)) if index == operands.len() => operands.push(destination),
            Some((index, Implicit::Place(place))) if index == operands.len() => operands.push(place.into()),
            _ => {}
        }
        Some(Self {
            sources: operands.into_iter().zip(kinds).map(|(operand, kind)| Source::new(operand, kind)).collect(),
            destination: Destination { clamp: operation.saturates, ..Destination::new(destination.place, result) },
            flag: Destination::new(flag, Type::Mask),
            operation,
            dpp: None,
            indexing: 0,
            sets_exec: false,
        })
    }

    /// Decodes an instruction that is not packed, and so has one result in each lane.
    fn plain(name: &str, syntax: &Syntax) -> Option<Self> {
        let mut operands = syntax.operands.clone();
        let constant = |value| Operand::from(Place::Integer(value));
        let mut indexing = 0;
        let sets_exec = name.starts_with("cmpx_");
        let name = match name {
            _ if sets_exec => {
                if !syntax.generation.is_cdna() {
                    operands.insert(0, Place::Scalar(EXEC).into());
                }
                &name.replacen("cmpx", "cmp", 1)
            }
            "cvt_f32_ubyte0" | "cvt_f32_ubyte1" | "cvt_f32_ubyte2" | "cvt_f32_ubyte3" => {
                operands.push(constant(name[name.len() - 1..].parse().ok()?));
                "cvt_byte_f32"
            }
            "movrels_b32" | "movreld_b32" | "movrelsd_b32" => {
                indexing = u32::from(name.starts_with("movrels")) + INDEXED_RESULT * u32::from(name.ends_with("d_b32"));
                "mov_b32"
            }
            "bitop3_b16" | "bitop3_b32" => {
                operands.push(constant(syntax.number("bitop3").unwrap_or(0)));
                name
            }
            "dot4_i32_iu8" | "dot8_i32_iu4" => {
                let signed = |index| i64::from(syntax.flag("neg_lo", index) == Some(true));
                operands.push(constant(signed(0) | signed(1) << 1));
                name
            }
            _ => name,
        };
        let mut this = Self { indexing, sets_exec, dpp: Dpp::parse(syntax), ..Self::new(name, &operands)? };
        this.destination.clamp |= syntax.has("clamp");
        this.destination.scale =
            syntax.number("mul").map(|by| by as f64).or(syntax.number("div").map(|by| 1.0 / by as f64));
        if name.starts_with("fma_mix") {
            this.mix(name, syntax)?;
        } else {
            this.select(syntax)?;
        }
        if name.starts_with("dot2") {
            this.apply_dot2_modifiers(name, syntax)?;
        }
        Some(this)
    }

    /// Applies the modifiers that choose a half or a byte of a register: `op_sel` and SDWA's selectors.
    fn select(&mut self, syntax: &Syntax) -> Option<()> {
        let spelled = syntax.operands.len() - 1;
        for (index, source) in self.sources.iter_mut().enumerate() {
            if let Some(selector) = syntax.text(&format!("src{index}_sel")) {
                source.field = Field::selected(selector);
            } else if syntax.flag("op_sel", index) == Some(true) && source.kind.bits() == 16 && index < spelled.max(2) {
                source.field = Some(Field::half(true));
            }
        }
        if let Some(field) = syntax.text("dst_sel").and_then(Field::selected) {
            let rest = match syntax.text("dst_unused")? {
                "UNUSED_PAD" => Rest::Zero,
                "UNUSED_SEXT" => Rest::SignExtend,
                _ => Rest::Keep,
            };
            self.destination.field = Some((field, rest));
        } else if self.destination.kind.bits() == 16 {
            let selectors = syntax.list("op_sel");
            let high = syntax.operand(0)?.high.unwrap_or(selectors.len() > spelled && selectors.last() == Some(&1));
            // CDNA's older 16-bit instructions clear the other half, and compilers count on it.
            let clears =
                syntax.generation.is_cdna() && !high && (self.sources.len() < 3 || syntax.mnemonic.contains("legacy"));
            let rest = if clears || syntax.has("dst_sel") { Rest::Zero } else { Rest::Keep };
            self.destination.field = Some((Field::half(high), rest));
        }
        Some(())
    }

    /// Gives each source of a mixed-precision instruction (`v_fma_mix`) its own type: `op_sel_hi` chooses between `f32`
    /// and `f16`, and `op_sel` chooses the half.
    fn mix(&mut self, name: &str, syntax: &Syntax) -> Option<()> {
        for (index, source) in self.sources.iter_mut().enumerate() {
            let half = syntax.flag("op_sel_hi", index) == Some(true);
            *source = Source::new(syntax.operand(index + 1)?, if half { Type::F16 } else { Type::F32 });
            source.field = half.then(|| Field::half(syntax.flag("op_sel", index) == Some(true)));
        }
        self.destination.field =
            (self.destination.kind == Type::F16).then(|| (Field::half(name.contains("mixhi")), Rest::Keep));
        Some(())
    }

    /// Applies the modifiers of `v_dot2`, whose first two sources are each read as a dword that holds a pair of 16-bit
    /// values.
    fn apply_dot2_modifiers(&mut self, name: &str, syntax: &Syntax) -> Option<()> {
        let set = |modifier, index| u64::from(syntax.flag(modifier, index) == Some(true));
        for (index, source) in self.sources.iter_mut().enumerate().take(2) {
            let half = Source::new(syntax.operand(index + 1)?, Type::split(name).2);
            source.place = half.place;
            (source.clear, source.flip) = (half.clear * 0x1_0001, half.flip * 0x1_0001);
        }
        // Only the forms with a 32-bit result can select or negate the halves of a pair.
        if self.destination.kind.bits() == 32 {
            let [first, second] = [0, 1].map(|index| {
                let low = 16 * set("op_sel", index);
                let high = 16 * u64::from(syntax.flag("op_sel_hi", index) != Some(false));
                let signs = set("neg_lo", index) << 15 | set("neg_hi", index) << 31;
                move |pair: u64| (pair >> low & 0xffff | (pair >> high & 0xffff) << 16) ^ signs
            });
            // CDNA 2 flushes a subnormal `f16` to zero here, whatever the MODE register says (llvm-project 205101).
            let flushes = syntax.generation == Generation::Cdna2 && name.ends_with("_f16");
            let flush_half = move |half: u64| if flushes && half & 0x7c00 == 0 { half & 0x8000 } else { half & 0xffff };
            let flush = move |pair: u64| flush_half(pair) | flush_half(pair >> 16) << 16;
            self.operation.prepare(move |[a, b, c, d]| [flush(first(a)), flush(second(b)), c, d]);
        }
        self.sources[2].flip ^= set("neg_lo", 2) << 31;
        Some(())
    }

    /// Decodes the low or the high half of a packed (`v_pk_`) instruction.
    fn packed(name: &str, syntax: &Syntax, high: bool) -> Option<Self> {
        let mut this = Self::new(name, &syntax.operands)?;
        let wide = this.destination.kind.bits() == 32;
        let next = |place, by: bool| match place {
            Place::Vector(register) => Place::Vector(register + usize::from(by)),
            Place::Scalar(register) => Place::Scalar(register + usize::from(by)),
            constant => constant,
        };
        if name == "mov_b32" {
            // In `v_pk_mov_b32`, the low result comes from the first source and the high result from the second.
            let source = this.sources[usize::from(high)];
            let place = next(source.place, syntax.flag("op_sel", high.into()) == Some(true));
            this.sources = vec![source];
            this.sources[0].place = place;
        } else {
            let (selector, negator) = if high { ("op_sel_hi", "neg_hi") } else { ("op_sel", "neg_lo") };
            for (index, source) in this.sources.iter_mut().enumerate() {
                let upper = syntax.flag(selector, index).unwrap_or(high);
                if wide {
                    source.place = next(source.place, upper);
                } else {
                    source.field = Some(Field::half(upper));
                }
                source.flip ^= u64::from(syntax.flag(negator, index) == Some(true)) << (source.kind.bits() - 1);
            }
        }
        this.destination.clamp = syntax.has("clamp");
        this.destination.place = next(this.destination.place, wide && high);
        this.destination.field = (!wide).then(|| (Field::half(high), Rest::Keep));
        Some(this)
    }

    /// Whether this computation can take the fast path, through [`Self::dwords`].
    fn is_on_dwords(&self) -> bool {
        let is_plain = self.dpp.is_none() && self.indexing == 0 && self.flag.place == Place::Null;
        is_plain && Dwords::suit(&self.operation, &self.sources, &self.destination)
    }

    /// Returns this computation's fast path. [`Self::is_on_dwords`] must hold.
    #[inline]
    fn dwords(&self) -> Dwords<'_> {
        let (_, function) = self.operation.rows.as_ref().expect("it is on words");
        Dwords { function, sources: &self.sources, destination: self.destination.place }
    }

    /// Reads the sources and computes the narrowed `results`, on the general path. It writes no register.
    #[inline]
    fn compute(&self, wave: &Wave, sources: &mut [Lanes; 4], results: &mut Lanes) -> Pending {
        let mut active = wave.exec();
        let lanes = 64 - active.leading_zeros() as usize;
        let indexing = self.indexing | wave.indexing;
        for (index, (source, values)) in self.sources.iter().zip(sources.iter_mut()).enumerate() {
            match &self.dpp {
                Some(dpp) if index == 0 => {
                    source.read(wave, &mut results[..wave.size]);
                    active = dpp.apply(active, results, values);
                }
                _ if indexing >> index & 1 == 1 => {
                    let mut source = *source;
                    // Hardware reads the first register for one that is out of range.
                    source.place = indexed(source.place, wave).unwrap_or(Place::Vector(0));
                    source.read(wave, &mut values[..lanes]);
                }
                _ => source.read(wave, &mut values[..lanes]),
            }
        }
        let results = &mut results[..64 - active.leading_zeros() as usize];
        let rounder = self.destination.kind.rounder(wave.mode);
        let mut flags = 0;
        let flag = self.operation.flag.as_ref().filter(|_| self.flag.place != Place::Null);
        if let Some(Flag::Other(function)) = flag {
            function.each(sources, rounder, results);
            flags = gather(results.iter().copied());
        }
        self.operation.function.each(sources, rounder, results);
        if let Some(Flag::Overflow) = flag {
            flags = gather(results.iter().map(|value| value >> 32 & 1));
        }
        self.destination.narrow(wave.mode, results);
        Pending { active, flags }
    }

    /// Writes what [`Self::compute`] computed to the wave's registers.
    #[inline]
    fn commit(&self, wave: &mut Wave, results: &Lanes, Pending { active, flags }: Pending) {
        let results = &results[..64 - active.leading_zeros() as usize];
        if (self.indexing | wave.indexing) & INDEXED_RESULT == 0 {
            self.destination.write(wave, active, results);
        } else if let Some(place) = indexed(self.destination.place, wave) {
            Destination { place, ..self.destination }.write(wave, active, results);
        }
        if let Place::Scalar(register) = self.flag.place {
            wave.set_mask(register, flags & active);
        }
    }
}

/// Returns `place` with M0 added to its number if it is a vector register, or `None` if that is past the wave's
/// registers.
fn indexed(place: Place, wave: &Wave) -> Option<Place> {
    let Place::Vector(register) = place else { return Some(place) };
    let offset = if wave.indexing == 0 { wave.sgprs[M0] } else { wave.sgprs[M0] & 0xff };
    let register = (register as u32).wrapping_add(offset) as usize;
    (register < wave.vgprs.len()).then_some(Place::Vector(register))
}

/// Makes the action for one computation, or for two that both read their sources before either writes.
fn together<const N: usize>(computations: [Computation; N]) -> Action {
    let are_dwords = computations.iter().all(Computation::is_on_dwords);
    simple(move |wave, context| {
        let Workspace { sources, results, source_rows, result_rows, .. } = context.workspace;
        if are_dwords && Dwords::can_run(wave) {
            let active = wave.exec();
            vectorised(
                #[inline(always)]
                || {
                    for (computation, results) in computations.iter().zip(&mut *result_rows) {
                        computation.dwords().compute(wave, source_rows, results);
                    }
                    for (computation, results) in computations.iter().zip(&*result_rows) {
                        computation.dwords().commit(wave, active, results);
                    }
                },
            );
        } else {
            let pending: [_; N] = std::array::from_fn(|i| computations[i].compute(wave, sources, &mut results[i]));
            (0..N).zip(pending).for_each(|(i, pending)| computations[i].commit(wave, &results[i], pending));
        }
        if let (true, Place::Scalar(register)) = (computations[0].sets_exec, computations[0].destination.place) {
            wave.set_mask(EXEC, wave.mask(register));
        }
    })
}

/// Decodes a dual-issue (VOPD) instruction.
pub(super) fn dual(first: &Syntax, second: &Syntax) -> Option<Action> {
    let half = |syntax: &Syntax| Computation::plain(syntax.mnemonic.strip_prefix("v_dual_")?, syntax);
    Some(together([half(first)?, half(second)?]))
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let name = syntax.mnemonic.strip_prefix("v_")?;
    if let Some(name) = name.strip_prefix("pk_") {
        return Some(together([Computation::packed(name, syntax, false)?, Computation::packed(name, syntax, true)?]));
    }
    if let ("swap_b32" | "swap_b16", &[a, b]) = (name, &syntax.operands[..]) {
        let moving = |operands: [Operand; 2]| {
            let mut syntax = syntax.clone();
            syntax.operands = operands.into();
            Computation::plain(&name.replace("swap", "mov"), &syntax)
        };
        return Some(together([moving([a, b])?, moving([b, a])?]));
    }
    Some(together([Computation::plain(name, syntax)?]))
}
