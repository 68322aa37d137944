//! Read-modify-write instructions, on global and on shared memory.

use super::Action;
use super::access::{Address, Location, Space};
use super::operand::{Destination, Source};
use super::operation::Operation;
use super::rounding::Mode;
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{Context, Flow, Workspace, each};
use crate::gpu::AtomicClass;
use crate::processor::Generation;

/// An atomic's operation: computes the new bits from the old ones, the data operand and a second operand.
type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// Makes an update from the operation `stem` of the arithmetic tables. With a 16-bit `kind`, it is applied to both
/// halves of the dword.
fn arithmetic(stem: &str, kind: Type) -> Option<Update> {
    let (operation, ..) = Operation::find(&format!("{stem}_{kind:?}").to_lowercase())?;
    let one = move |old: u64, operand: u64| {
        let result = operation.function.one([kind.widen(old), kind.widen(operand), 0, 0], kind.rounder(0));
        kind.narrow(result, Mode::Nearest)
    };
    Some(Box::new(move |old, operand, _| match kind.bits() {
        16 => one(old, operand) | one(old >> 16, operand >> 16) << 16,
        _ => one(old, operand),
    }))
}

/// Wraps an update of an `f32`, so that subnormal operands and results are flushed to zero.
fn flushing(update: Update) -> Update {
    let flush = |bits: u64| if f32::from_bits(bits as u32).is_subnormal() { bits & 1 << 31 } else { bits };
    Box::new(move |old, operand, second| flush(update(flush(old), flush(operand), second)))
}

/// Looks up the atomic operation `stem` on values of type `kind`.
fn update(stem: &str, kind: Type) -> Option<Update> {
    Some(match stem {
        "swap" | "wrxchg" | "storexchg" => Box::new(|_, new, _| new),
        "cmpswap" | "cmpstore" if kind.format().is_none() => {
            Box::new(|old, new, expected| if old == expected { new } else { old })
        }
        "cmpst" if kind.format().is_none() => Box::new(|old, expected, new| if old == expected { new } else { old }),
        "min" if kind == Type::U64 => Box::new(|old, operand, _| old.min(operand)),
        "max" if kind == Type::U64 => Box::new(|old, operand, _| old.max(operand)),
        "inc" => Box::new(|old, limit, _| if old >= limit { 0 } else { old + 1 }),
        "dec" => Box::new(|old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
        "rsub" => Box::new(|old, operand, _| operand.wrapping_sub(old)),
        "csub" | "sub_clamp" => Box::new(|old, operand, _| old.saturating_sub(operand)),
        "cond_sub" => Box::new(|old, operand, _| old.checked_sub(operand).unwrap_or(old)),
        "mskor" => Box::new(|old, mask, bits| old & !mask | bits),
        "add" | "sub" | "min" | "max" | "and" | "or" | "xor" => arithmetic(stem, kind)?,
        "pk_add" => arithmetic("add", kind)?,
        _ => return None,
    })
}

/// Splits an atomic's name into its stem and its type. Before RDNA 3, those on global memory spell their types with a
/// prefix and `_x2`, as in `smin_x2`.
fn split(name: &str) -> (&str, Type) {
    let (name, wide) = name.strip_suffix("_x2").map_or((name, false), |name| (name, true));
    let (stem, [narrow_type, wide_type]) = match name {
        "smin" | "smax" => (&name[1..], [Type::I32, Type::I64]),
        "umin" | "umax" => (&name[1..], [Type::U32, Type::U64]),
        "fmin" | "fmax" => (&name[1..], [Type::F32, Type::F64]),
        _ => (Type::split(name).0, [Type::split(name).1, Type::U64]),
    };
    (stem, if wide { wide_type } else { narrow_type })
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let (family, name) = syntax.mnemonic.split_once('_')?;
    let (name, returns) = match family {
        "ds" => (name.replace("_rtn", ""), name.contains("_rtn")),
        "global" => (name.strip_prefix("atomic_")?.into(), syntax.operands.len() == 4),
        "flat" => (name.strip_prefix("atomic_")?.into(), syntax.operands.len() == 3),
        _ => return None,
    };
    let name = name.replace("_num", "");
    let (stem, kind) = split(&name);
    let mut update = update(stem, kind)?;
    if (family, stem, kind, syntax.generation) == ("global", "add", Type::F32, Generation::Cdna2) {
        update = flushing(update);
    }
    let (bits, len) = if kind.bits() == 64 { (Type::U64, 8) } else { (Type::U32, 4) };

    let destination = Destination::new(if returns { syntax.operand(0)?.place } else { Place::Null }, bits);
    let [vector, data, rest @ ..] = &syntax.operands[usize::from(returns)..] else { return None };
    let (second, rest) = match (family, rest) {
        ("ds", [second]) => (*second, &[][..]),
        _ if stem == "cmpswap" => (Place::Vector(data.vector()? + len / 4).into(), rest),
        _ => (Operand::from(Place::Null), rest),
    };
    let address = Address::new(family, syntax, *vector, rest)?;
    let sources = [*data, second].map(|operand| Source::new(operand, bits));
    let class = match stem {
        _ if matches!(syntax.generation, Generation::Cdna3 | Generation::Rdna4) && stem != "add" => {
            AtomicClass::Emulated
        }
        "add" if kind.format().is_some() && matches!(syntax.generation, Generation::Cdna3 | Generation::Rdna4) => {
            AtomicClass::Emulated
        }
        _ if kind.format().is_some() => AtomicClass::Float,
        "add" | "swap" | "cmpswap" => AtomicClass::Basic,
        _ => AtomicClass::Integer,
    };
    let operands = Operands { address, sources, destination, class };
    Some(match (address.space, stem, kind) {
        // Counting in shared memory is so common that it has a loop of its own.
        (Space::Shared, "add", Type::U32) => operands.action::<4>(|| Space::Shared, |old, operand, _| old + operand),
        (space, ..) if len == 4 => operands.action::<4>(move || space, update),
        (space, ..) => operands.action::<8>(move || space, update),
    })
}

/// The decoded operands of an atomic instruction.
struct Operands {
    address: Address,
    sources: [Source; 2],
    destination: Destination,
    class: AtomicClass,
}

impl Operands {
    /// Makes the action that applies `update` to `LEN` bytes for each active lane in turn. `space` is a closure so that
    /// the address space can be a constant in the loop.
    fn action<const LEN: usize>(
        self,
        space: impl Fn() -> Space + Send + Sync + 'static,
        update: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Action {
        Box::new(move |wave, Context { memory, cache, shared, workspace }| {
            let Workspace { sources: [addresses, first, second, _], results: [olds, _], .. } = &mut **workspace;
            let active = wave.exec();
            let lanes = 64 - wave.exec().leading_zeros() as usize;
            self.address.read(wave, addresses)?;
            self.sources[0].read(wave, &mut first[..lanes]);
            self.sources[1].read(wave, &mut second[..lanes]);
            for lane in each(active) {
                let first = first[lane];
                let second = second[lane];
                let stacks = (&mut wave.stacks[..], wave.size);
                olds[lane] = match space().locate(addresses[lane], LEN, lane, stacks, shared)? {
                    Location::Global(address) => {
                        cache.update(memory, address, LEN, self.class, &|old| update(old, first, second))?
                    }
                    Location::Local(bytes) => {
                        let mut old = [0; 8];
                        old[..LEN].copy_from_slice(bytes);
                        let old = u64::from_le_bytes(old);
                        bytes.copy_from_slice(&update(old, first, second).to_le_bytes()[..LEN]);
                        old
                    }
                };
            }
            self.destination.write(wave, active, &olds[..lanes]);
            Ok(Flow::Next)
        })
    }
}
