//! Which threads agree on each value and on each branch, and which values come from other threads.
//!
//! Agreement is counted in aligned runs of ranks, whose length is a power of two: a tile, a wave, a block or the grid.
//! Threads that panic are left out. The lanes of a wave are taken to read the same from one address, which only a race
//! can make false, but two waves are not.

use std::collections::HashMap;

use hipr_target::Target;

use super::flow::{Flow, origins};
use crate::llvm::api::{self, Block, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{opcode, predicate};
use crate::passes::marker;

/// The base-2 logarithm of the length of a run of threads.
pub type Span = u32;

pub const BLOCK: Span = 10;
pub const GRID: Span = 11;

/// What is known of a value in each aligned run of `2^span` threads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    /// It is the same throughout, and has at least `zeros` trailing zeros.
    Same { span: Span, zeros: u32 },
    /// It counts up from a multiple of the run's length, as a rank does.
    Ramp { span: Span },
}

use Pattern::{Ramp, Same};

const UNKNOWN: Pattern = Same { span: 0, zeros: 0 };

impl Pattern {
    fn same(span: Span) -> Self {
        Same { span, zeros: 0 }
    }

    /// The run throughout which the value is the same.
    fn span(self) -> Span {
        if let Same { span, .. } = self { span } else { 0 }
    }

    /// What holds of a value that may have either pattern.
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Same { span: a, zeros: x }, Same { span: b, zeros: y }) => Same { span: a.min(b), zeros: x.min(y) },
            (Ramp { span: a }, Ramp { span: b }) => Ramp { span: a.min(b) },
            _ => UNKNOWN,
        }
    }

    /// What still holds if only the threads of a run of `limit` are sure to have taken the same way.
    fn within(self, limit: Span) -> Self {
        match self {
            Same { span, zeros } => Same { span: span.min(limit), zeros },
            Ramp { span } => Ramp { span: span.min(limit) },
        }
    }
}

/// What a value depends on. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The launch's parameters, and the thread's place in it.
    Launch,
    /// What memory held as the launch started.
    Input,
    /// What another thread of the launch did.
    OtherThread,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Fact {
    pattern: Pattern,
    source: Source,
}

impl Fact {
    const UNIFORM: Self = Self { pattern: Same { span: GRID, zeros: u64::BITS }, source: Source::Launch };

    fn meet(self, other: Self) -> Self {
        Self { pattern: self.pattern.meet(other.pattern), source: self.source.max(other.source) }
    }
}

/// Who can have written what a load reads. Only the last two are threads of the launch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Writers {
    Driver,
    Host,
    Own,
    Any,
}

/// The results for one function.
pub struct Uniformity<'a> {
    flow: &'a Flow,
    target: Target,
    /// The block's sides, unless the function is not a kernel's entry.
    block: Option<[u32; 3]>,
    writers: HashMap<Value, Writers>,
    /// Whether a thread may have another's values to put in its own memory.
    has_foreign_values: bool,
    facts: HashMap<Value, Fact>,
    /// For each block, the forks that decide whether it runs.
    controls: HashMap<Block, Fact>,
    /// For each block, the forks whose sides join there.
    merges: HashMap<Block, Fact>,
}

impl<'a> Uniformity<'a> {
    /// `block` has the sides of the kernel whose entry `flow` is of. Any other function gets `None`.
    pub fn new(flow: &'a Flow, target: Target, block: Option<[u32; 3]>) -> Self {
        let instructions = || flow.blocks.iter().copied().flat_map(Block::instructions);
        let loads = instructions().filter(|instruction| instruction.opcode() == opcode::LOAD);
        let writers: HashMap<_, _> = loads.map(|load| (load, writers(load))).collect();
        let has_foreign_values = block.is_none()
            || writers.values().any(|&writers| writers == Writers::Any)
            || instructions().any(|instruction| instruction.ordering() != 0 || is_opaque_call(instruction));
        let [controls, merges] = [(); 2].map(|()| HashMap::new());
        let mut this =
            Self { flow, target, block, writers, has_foreign_values, facts: HashMap::new(), controls, merges };
        let headers: Vec<_> = flow.loops().iter().filter(|it| it.latches.len() == 1).map(|it| it.header).collect();
        while this.sweep(&headers) {}
        this
    }

    /// The run of threads that are sure to agree on a value.
    pub fn span_of(&self, value: Value) -> Span {
        self.fact(value).map_or(GRID, |fact| fact.pattern.span())
    }

    /// The run of threads of which all or none come to an instruction, and as often.
    pub fn span_at(&self, instruction: Value) -> Span {
        let control = self.controls.get(&api::GetInstructionParent(instruction));
        if self.block.is_some() { control.map_or(GRID, |control| control.pattern.span()) } else { 0 }
    }

    pub fn source_of(&self, value: Value) -> Source {
        self.fact(value).map_or(Source::Launch, |fact| fact.source)
    }

    /// Revises every fact once, and says whether any changed. Facts start out unset, and only ever get weaker.
    fn sweep(&mut self, headers: &[Block]) -> bool {
        let mut has_changed = false;
        for &block in &self.flow.blocks {
            let is_header = headers.contains(&block) && self.flow.predecessors(block).count() == 2;
            for instruction in block.instructions() {
                let (old, new) = (self.facts.get(&instruction).copied(), self.infer(instruction, block, is_header));
                let new = old.map_or(new, |old| old.meet(new));
                if self.facts.insert(instruction, new) == Some(new) {
                    continue;
                }
                has_changed = true;
                let is_harmless = new.pattern.span() == GRID && new.source == Source::Launch;
                if instruction == block.terminator() && self.flow.is_fork(block) && !is_harmless {
                    let weaken = |fact: &mut Fact| *fact = fact.meet(new);
                    for inner in self.flow.region(block) {
                        weaken(self.controls.entry(inner).or_insert(Fact::UNIFORM));
                    }
                    if let Some(join) = self.flow.join(block) {
                        weaken(self.merges.entry(join).or_insert(Fact::UNIFORM));
                    }
                }
            }
        }
        has_changed
    }

    /// `is_header` says that the block has one way in from before a loop, and one from its end.
    fn infer(&self, instruction: Value, block: Block, is_header: bool) -> Fact {
        let operands = || instruction.operands().filter_map(|operand| self.fact(operand));
        let mut source = operands().map(|fact| fact.source).max().unwrap_or(Source::Launch);
        let agreed = operands().map(|fact| fact.pattern.span()).min().unwrap_or(GRID);
        let control = self.controls.get(&block).copied().unwrap_or(Fact::UNIFORM);
        let pattern = match instruction.opcode() {
            opcode::PHI => {
                let ways = self.merges.get(&block).map_or(control, |merge| merge.meet(control));
                // A loop's counter counts the same, whatever brought a thread to the loop.
                if !is_header {
                    source = source.max(ways.source);
                }
                let pattern = operands().map(|fact| fact.pattern).reduce(Pattern::meet).unwrap_or(UNKNOWN);
                pattern.within(ways.pattern.span())
            }
            opcode::LOAD if instruction.ordering() == 0 => {
                let writers = self.writers[&instruction];
                source = source.max(match writers {
                    Writers::Driver => Source::Launch,
                    Writers::Own if self.has_foreign_values => Source::OtherThread,
                    Writers::Host | Writers::Own => Source::Input,
                    Writers::Any => Source::OtherThread,
                });
                let limit = if writers < Writers::Own {
                    GRID
                } else {
                    control.pattern.span().min(self.target.wave_size.ilog2())
                };
                Pattern::same(agreed.min(limit))
            }
            opcode::LOAD | opcode::COMPARE_EXCHANGE | opcode::ATOMIC_UPDATE => {
                source = Source::OtherThread;
                UNKNOWN
            }
            opcode::LOCAL => UNKNOWN,
            opcode::CALL if marker::UNIFORM.is_called_by(instruction) => {
                let promised = instruction.operand(1).constant_integers().next().map_or(0, i64::ilog2);
                Pattern::same(agreed.max(self.widen(Pattern::same(promised)).span().min(control.pattern.span())))
            }
            opcode::CALL => self.place(instruction).unwrap_or_else(|| {
                if !is_opaque_call(instruction) {
                    return Pattern::same(agreed);
                }
                source = Source::OtherThread;
                UNKNOWN
            }),
            _ => self.arithmetic(instruction).unwrap_or(Pattern::same(agreed)),
        };
        Fact { pattern: self.widen(pattern), source }
    }

    /// A run that holds all of a block's threads counts as the block.
    fn widen(&self, pattern: Pattern) -> Pattern {
        match (pattern, self.block) {
            (Same { span, zeros }, Some([x, y, z])) if 1 << span >= x * y * z => Same { span: span.max(BLOCK), zeros },
            _ => pattern,
        }
    }

    /// The pattern of a call that gives a thread's or a block's index.
    fn place(&self, call: Value) -> Option<Pattern> {
        let (name, dialect) = (call.callee()?.name(), Dialect::of(self.target.vendor()));
        let Some(axis) = name.strip_prefix(dialect.thread_index) else {
            return name.starts_with(dialect.block_index).then_some(Pattern::same(BLOCK));
        };
        let Some([x, y, z]) = self.block else { return Some(UNKNOWN) };
        Some(match axis {
            ".x" => Ramp { span: if y * z == 1 { BLOCK } else { x.trailing_zeros() } },
            ".y" => Pattern::same(x.trailing_zeros()),
            _ => Pattern::same((x * y).trailing_zeros()),
        })
    }

    /// The pattern of an operation that keeps a ramp or trailing zeros, or that drops the bits in which a ramp varies.
    fn arithmetic(&self, instruction: Value) -> Option<Pattern> {
        use opcode::*;
        let pattern = |index| self.fact(instruction.operand(index)).map(|fact| fact.pattern);
        let bits = instruction.kind().integer_bits().filter(|_| instruction.kind().lanes().is_none())?;
        let operation = instruction.opcode();
        match operation {
            ZERO_EXTEND | FREEZE => return pattern(0),
            SIGN_EXTEND if instruction.operand(0).kind().integer_bits()? > BLOCK => return pattern(0),
            TRUNCATE if bits > BLOCK => return pattern(0),
            SELECT => return Some(pattern(1)?.meet(pattern(2)?).within(pattern(0)?.span())),
            ADD..=XOR | COMPARE => {}
            _ => return None,
        }
        let constant = instruction.operand(1).constant_integers().next();
        let (left, right) = (pattern(0)?, pattern(1)?);
        if let (Same { span: a, zeros: x }, Same { span: b, zeros: y }) = (left, right) {
            let zeros = match operation {
                ADD | SUBTRACT | OR | XOR => x.min(y),
                AND => x.max(y),
                MULTIPLY => x + y,
                SHIFT_LEFT => x + constant.map_or(0, |amount| amount as u32 % bits),
                _ => 0,
            };
            return Some(Same { span: a.min(b), zeros: zeros.min(u64::BITS) });
        }
        let ((Ramp { span: ramp }, Same { span, zeros }) | (Same { span, zeros }, Ramp { span: ramp })) = (left, right)
        else {
            return None;
        };
        let (span, is_ramp_first) = (ramp.min(span), matches!(left, Ramp { .. }));
        let ones = constant.map_or(0, i64::trailing_ones);
        Some(match operation {
            ADD | OR | XOR => Ramp { span: span.min(zeros) },
            SUBTRACT if is_ramp_first => Ramp { span: span.min(zeros) },
            AND if ones > 0 => Ramp { span: span.min(ones) },
            AND => Pattern::same(span.min(zeros)),
            UNSIGNED_DIVIDE if is_ramp_first => Pattern::same(span.min(zeros)),
            UNSIGNED_SHIFT | SIGNED_SHIFT => Pattern::same(span.min(constant? as u32)),
            COMPARE => Pattern::same(span.min(match (api::GetICmpPredicate(instruction), is_ramp_first) {
                (predicate::BELOW | predicate::AT_LEAST, true) | (predicate::ABOVE | predicate::AT_MOST, false) => {
                    zeros
                }
                (predicate::ABOVE | predicate::AT_MOST, true) => ones,
                _ => 0,
            })),
            _ => return None,
        })
    }

    /// It is `None` for an instruction that has not been looked at, or that only runs before a panic.
    fn fact(&self, value: Value) -> Option<Fact> {
        if value.opcode() != 0 {
            return self.facts.get(&value).copied();
        }
        if self.block.is_none() && api::IsAArgument(value).is_some() {
            return Some(Fact { pattern: UNKNOWN, source: Source::OtherThread });
        }
        let zeros = api::IsAConstantInt(value).and_then(|_| value.constant_integers().next());
        Some(Fact { pattern: Same { span: GRID, zeros: zeros.map_or(0, i64::trailing_zeros) }, source: Source::Launch })
    }
}

/// Whether this is a call that may give a thread other than a function of its arguments and its place.
fn is_opaque_call(instruction: Value) -> bool {
    let Some(callee) = instruction.callee() else { return false };
    if let Some(assembly) = api::IsAInlineAsm(callee) {
        return api::GetInlineAsmHasSideEffects(assembly) != 0;
    }
    let is_arithmetic = || callee.has_attribute("speculatable") && !callee.has_attribute("convergent");
    api::IsAFunction(callee).is_none()
        || !(is_arithmetic() || instruction.calls_intrinsic(&["assume", "lifetime", "memset", "expect"]))
}

fn writers(load: Value) -> Writers {
    let of_origin = |origin: Value| match () {
        () if origin.opcode() == opcode::LOCAL => Writers::Own,
        () if api::IsAGlobalVariable(origin).is_some() && api::IsGlobalConstant(origin) != 0 => Writers::Host,
        () if origin.calls_intrinsic(&["amdgcn.implicitarg"]) => Writers::Driver,
        () if origin.is_parameter_with("readonly") => Writers::Host,
        () if origin.is_parameter_with("noalias") => Writers::Own,
        () => Writers::Any,
    };
    origins(load.operand(0)).map(of_origin).max().unwrap_or(Writers::Host)
}
