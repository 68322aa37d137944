//! Scalar ALU (SALU) instructions: the operations of the arithmetic tables on one value, and what each does to the
//! scalar condition code, SCC.

use super::operand::{Destination, Source};
use super::operation::{Implicit, Operation};
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{EXEC, M0, SCC};
use super::{Action, simple};

/// What an instruction leaves in SCC.
#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Unchanged,
    /// Whether the result is not zero.
    NonZero,
    /// Whether the result does not fit its type: a carry, a borrow or a signed overflow.
    Overflow,
    /// For `s_min` and `s_max`: whether the result differs from the second source, and so is the first.
    FirstChosen,
}

/// Returns what the operation `stem` on sources of type `kind` leaves in SCC.
fn condition(stem: &str, kind: Type) -> Condition {
    match stem {
        _ if kind.format().is_some() => Condition::Unchanged,
        "add" | "sub" if kind.bits() == 64 => Condition::Unchanged,
        "add" | "sub" | "add3" | "subb_co" | "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            Condition::Overflow
        }
        "min" | "max" => Condition::FirstChosen,
        "not" | "and" | "or" | "xor" | "nand" | "nor" | "xnor" | "andn1" | "andn2" | "orn1" | "orn2" | "and_not0"
        | "and_not1" | "or_not0" | "or_not1" | "lshl" | "lshr" | "ashr" | "bfe_packed" | "bcnt0" | "bcnt1" | "abs"
        | "absdiff" => Condition::NonZero,
        _ => Condition::Unchanged,
    }
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let name = syntax.mnemonic.strip_prefix("s_").or(syntax.mnemonic.strip_prefix("v_s_"))?;
    let (stem, _, from) = Type::split(name);
    let suffix = &name[stem.len()..];
    let mut stem = stem.replace("_co", "").replace("_nc", "");
    let mut operands = syntax.operands.clone();
    let [scc, exec] = [SCC, EXEC].map(|register| Operand::from(Place::Scalar(register)));

    // Each special form is rewritten as an operation of the arithmetic tables, with all its operands explicit. The
    // first are the SOPK forms, whose last operand is a 16-bit immediate.
    if let Some(k) = ["movk", "cmovk", "addk", "mulk", "cmpk"].iter().find(|prefix| stem.starts_with(**prefix)) {
        let value = if from == Type::I32 { i64::from(syntax.immediate as i16) } else { syntax.immediate.into() };
        *operands.last_mut()? = Place::Integer(value).into();
        if matches!(*k, "addk" | "mulk") {
            operands.insert(0, operands[0]);
        }
        stem.remove(k.len() - 1);
    }
    // The forms that set EXEC also write their destination: `saveexec` with the old mask, and `wrexec` with the new
    // one.
    let mut saved = None;
    let saves_result = stem.ends_with("_wrexec");
    if let Some(logic) = stem.strip_suffix("_saveexec").or(stem.strip_suffix("_wrexec")) {
        saved = Some(operands[0].place);
        (operands, stem) = (vec![exec, syntax.operand(1)?, exec], logic.into());
    }
    if stem.starts_with("cmp_") || stem.starts_with("bitcmp") {
        operands.insert(0, scc);
    }
    let stem = match &*stem {
        "movrels" | "movreld" => return relative(&stem, &operands, from),
        "cselect" => {
            operands = vec![operands[0], syntax.operand(2)?, syntax.operand(1)?, scc];
            "cndmask"
        }
        "cmov" => {
            operands = vec![operands[0], operands[0], *operands.get(1)?, scc];
            "cndmask"
        }
        "addc" | "add_ci" | "subb" | "sub_ci" => {
            operands.push(scc);
            if stem.starts_with("add") { "add3" } else { "subb_co" }
        }
        "bfe" => "bfe_packed",
        other => other,
    };

    let (operation, kinds, result) = Operation::find(&format!("{stem}{suffix}"))?;
    let destination = Destination {
        clamp: operation.saturates || syntax.has("clamp"),
        ..Destination::new(operands.first()?.place, result)
    };
    match operation.implicit {
        Some((_, Implicit::Result)) => operands.push(operands[0]),
        Some((index, Implicit::Place(place))) if index == operands.len() - 1 => operands.push(place.into()),
        _ => {}
    }
    let sources: Vec<_> = operands[1..].iter().zip(kinds).map(|(&operand, kind)| Source::new(operand, kind)).collect();
    let condition = condition(stem, from);
    let saved = saved.map(|place| Destination::new(place, result));
    let needs_narrowing = destination.clamp || result.format().is_some();
    Some(simple(move |wave, _| {
        let mut values = [0; 4];
        values.iter_mut().zip(&sources).for_each(|(value, source)| *value = source.uniform(wave));
        let mut value = [operation.function.one(values, result.rounder(wave.mode))];
        match condition {
            Condition::Unchanged => {}
            Condition::NonZero => wave.sgprs[SCC] = (value[0] << (64 - result.bits()) != 0).into(),
            Condition::Overflow => wave.sgprs[SCC] = (!result.range().contains(&(value[0] as i64))).into(),
            Condition::FirstChosen => wave.sgprs[SCC] = (value[0] != values[1]).into(),
        }
        if needs_narrowing {
            destination.narrow(wave.mode, &mut value);
        }
        destination.write_uniform(wave, value[0]);
        if let Some(saved) = saved {
            saved.write_uniform(wave, if saves_result { value[0] } else { values[1] });
        }
    }))
}

/// Decodes `s_movrels` or `s_movreld`: a move in which M0 is added to the number of the source or of the destination.
fn relative(stem: &str, operands: &[Operand], kind: Type) -> Option<Action> {
    let to = operands[0].scalar()?;
    let source = Source::new(*operands.get(1)?, kind);
    let from_moves = stem == "movrels";
    Some(simple(move |wave, _| {
        // Out of range, a read gets the first register and a write is dropped.
        let moved = |register: usize| Some(register + wave.sgprs[M0] as usize).filter(|&moved| moved < 106);
        let mut source = source;
        let mut to = Some(to);
        match source.place {
            Place::Scalar(register) if from_moves => source.place = Place::Scalar(moved(register).unwrap_or(0)),
            _ => to = to.and_then(moved),
        }
        Destination::new(to.map_or(Place::Null, Place::Scalar), kind).write_uniform(wave, source.uniform(wave));
    }))
}
