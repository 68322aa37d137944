//! The scalar unit: the operations of the tables on one value, and what each does to the condition code.

use super::operand::{Source, Target};
use super::operation::{Implicit, Operation};
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{EXEC, M0, SCC};
use super::{Action, simple};

/// What an instruction leaves in SCC.
#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Unchanged,
    NonZero,
    Overflow,
    /// Whether the first source is the result, and the second is not.
    FirstChosen,
}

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
    let (suffix, mut stem) = (&name[stem.len()..], stem.replace("_co", "").replace("_nc", ""));
    let mut operands = syntax.operands.clone();
    let [scc, exec] = [SCC, EXEC].map(|register| Operand::from(Place::Scalar(register)));

    // Each special form is rewritten as an operation of the tables, with all its operands spelled out.
    if let Some(k) = ["movk", "cmovk", "addk", "mulk", "cmpk"].iter().find(|prefix| stem.starts_with(**prefix)) {
        let value = if from == Type::I32 { i64::from(syntax.immediate as i16) } else { syntax.immediate.into() };
        *operands.last_mut()? = Place::Integer(value).into();
        if matches!(*k, "addk" | "mulk") {
            operands.insert(0, operands[0]);
        }
        stem.remove(k.len() - 1);
    }
    // The forms that set EXEC also save its old value, or a copy of its new one.
    let (mut saved, saves_result) = (None, stem.ends_with("_wrexec"));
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
    let target =
        Target { clamp: operation.saturates || syntax.has("clamp"), ..Target::new(operands.first()?.place, result) };
    match operation.implicit {
        Some((_, Implicit::Result)) => operands.push(operands[0]),
        Some((index, Implicit::Place(place))) if index == operands.len() - 1 => operands.push(place.into()),
        _ => {}
    }
    let sources: Vec<_> = operands[1..].iter().zip(kinds).map(|(&operand, kind)| Source::new(operand, kind)).collect();
    let (condition, saved) = (condition(stem, from), saved.map(|place| Target::new(place, result)));
    let needs_narrowing = target.clamp || result.format().is_some();
    Some(simple(move |wave, _| {
        let mut values = [0; 4];
        values.iter_mut().zip(&sources).for_each(|(value, source)| *value = source.uniform(wave));
        let mut value = [operation.function.one(values, result.rounder(wave.mode))];
        match condition {
            Condition::Unchanged => {}
            Condition::NonZero => wave.scalars[SCC] = (value[0] << (64 - result.bits()) != 0).into(),
            Condition::Overflow => wave.scalars[SCC] = (!result.range().contains(&(value[0] as i64))).into(),
            Condition::FirstChosen => wave.scalars[SCC] = (value[0] != values[1]).into(),
        }
        if needs_narrowing {
            target.narrow(wave.mode, &mut value);
        }
        target.write_uniform(wave, value[0]);
        if let Some(saved) = saved {
            saved.write_uniform(wave, if saves_result { value[0] } else { values[1] });
        }
    }))
}

/// A move from or to the register that lies M0 past the one named.
fn relative(stem: &str, operands: &[Operand], kind: Type) -> Option<Action> {
    let (to, source, from_moves) = (operands[0].scalar()?, Source::new(*operands.get(1)?, kind), stem == "movrels");
    Some(simple(move |wave, _| {
        // Out of range, a read gets the first register and a write is dropped.
        let moved = |register: usize| Some(register + wave.scalars[M0] as usize).filter(|&moved| moved < 106);
        let (mut source, mut to) = (source, Some(to));
        match source.place {
            Place::Scalar(register) if from_moves => source.place = Place::Scalar(moved(register).unwrap_or(0)),
            _ => to = to.and_then(moved),
        }
        Target::new(to.map_or(Place::Null, Place::Scalar), kind).write_uniform(wave, source.uniform(wave));
    }))
}
