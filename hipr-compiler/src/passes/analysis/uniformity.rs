//! Uniformity analysis: which threads agree on each value and on each branch, and which values depend on other threads.
//!
//! Uniformity is measured in aligned runs of ranks whose length is a power of two: a `Tile` group, a wave, a block or
//! the grid. Threads that panic are left out. The lanes of a wave may be assumed to read the same value from one address,
//! which only a race can make false: see [`Races`]. That is never assumed of two waves.

use std::collections::HashMap;

use hipr_target::Target;

use super::flow::{FlowGraph, underlying_objects};
use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{opcode, predicate};
use crate::passes::marker;

/// The base-2 logarithm of the length of an aligned run of threads. A span of 0 is one thread, and 5 is 32 threads.
pub type Span = u32;

/// The span of a whole block, which has at most 1024 threads.
pub const BLOCK: Span = 10;
/// The span that means the whole grid, whatever its size.
pub const GRID: Span = 11;

/// How a value varies within each aligned run of `2^span` threads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    /// The value is the same in all threads of a run, and has at least `zeros` trailing zero bits.
    Uniform { span: Span, zeros: u32 },
    /// The value goes up by 1 from thread to thread, starting from a multiple of the run's length, as a rank does.
    Ramp { span: Span },
}

use Pattern::{Ramp, Uniform};

/// The pattern that says nothing, since every value is uniform in a run of one thread.
const UNKNOWN: Pattern = Uniform { span: 0, zeros: 0 };

impl Pattern {
    fn uniform(span: Span) -> Self {
        Uniform { span, zeros: 0 }
    }

    /// Returns the span in which the value is uniform. For a ramp that is 0.
    fn span(self) -> Span {
        if let Uniform { span, .. } = self { span } else { 0 }
    }

    /// Returns the pattern of a value that may have either of two patterns.
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Uniform { span: a, zeros: x }, Uniform { span: b, zeros: y }) => {
                Uniform { span: a.min(b), zeros: x.min(y) }
            }
            (Ramp { span: a }, Ramp { span: b }) => Ramp { span: a.min(b) },
            _ => UNKNOWN,
        }
    }

    /// Narrows the pattern to a span of at most `limit`. This is for a value whose threads are sure to have taken the
    /// same path only within that span.
    fn within(self, limit: Span) -> Self {
        match self {
            Uniform { span, zeros } => Uniform { span: span.min(limit), zeros },
            Ramp { span } => Ramp { span: span.min(limit) },
        }
    }
}

/// What a value may depend on. Each variant includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The launch's parameters, and the thread's position in the grid.
    Launch,
    /// The contents of memory at the start of the launch.
    Input,
    /// Something that another thread of the launch did.
    OtherThread,
}

/// What the analysis knows about one value, or about the conditions of some branches.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fact {
    pattern: Pattern,
    source: Source,
}

impl Fact {
    const UNIFORM: Self = Self { pattern: Uniform { span: GRID, zeros: u64::BITS }, source: Source::Launch };

    fn meet(self, other: Self) -> Self {
        Self { pattern: self.pattern.meet(other.pattern), source: self.source.max(other.source) }
    }
}

/// Who can have written the memory that a load reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Writers {
    /// The driver, before the launch. This is AMD's implicit arguments.
    Driver,
    /// The host or earlier work. The memory is read-only during the launch.
    Host,
    /// The host, earlier work or the loading thread, but no other thread of the launch.
    Own,
    /// Any thread of the launch.
    Any,
}

/// What the analysis assumes when the lanes of a wave read one address that another thread may be writing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Races {
    /// They read the same value. If a race makes that false, a kernel's results are wrong, as those of a race may be.
    Ignored,
    /// They may read different values. This is for code whose memory safety rests on the analysis.
    Feared,
}

/// The results of the uniformity analysis for one function.
pub struct Uniformity<'a> {
    flow: &'a FlowGraph,
    target: Target,
    races: Races,
    /// The block's dimensions, or `None` if the function is not a kernel's entry.
    block_dim: Option<[u32; 3]>,
    /// For each load, who can have written what it reads.
    writers: HashMap<Value, Writers>,
    /// Whether a thread may obtain values from other threads. It may then have stored them in its own memory too.
    has_foreign_values: bool,
    /// The fact about each instruction that has been visited.
    facts: HashMap<Value, Fact>,
    /// For each basic block, the meet of the facts about the branches that decide whether it runs.
    controls: HashMap<BasicBlock, Fact>,
    /// For each basic block, the meet of the facts about the branches whose sides reconverge there.
    merges: HashMap<BasicBlock, Fact>,
}

impl<'a> Uniformity<'a> {
    /// Analyses the function of `flow`. `block_dim` is the block's dimensions if that function is a kernel's entry, and
    /// otherwise `None`.
    pub fn new(flow: &'a FlowGraph, target: Target, block_dim: Option<[u32; 3]>, races: Races) -> Self {
        let instructions = || flow.blocks.iter().copied().flat_map(BasicBlock::instructions);
        let loads = instructions().filter(|instruction| instruction.opcode() == opcode::LOAD);
        let writers: HashMap<_, _> =
            loads.map(|load| (load, writers(load, Dialect::of(target.vendor()), races))).collect();
        let has_foreign_values = block_dim.is_none()
            || writers.values().any(|&writers| writers == Writers::Any)
            || instructions().any(|instruction| instruction.ordering() != 0 || is_opaque_call(instruction));
        let controls = HashMap::new();
        let merges = HashMap::new();
        let mut this = Self {
            flow,
            target,
            races,
            block_dim,
            writers,
            has_foreign_values,
            facts: HashMap::new(),
            controls,
            merges,
        };
        let headers: Vec<_> = flow.loops().iter().filter(|it| it.latches.len() == 1).map(|it| it.header).collect();
        while this.sweep(&headers) {}
        this
    }

    /// Returns the span in which `value` is sure to be uniform.
    pub fn span_of(&self, value: Value) -> Span {
        self.fact(value).map_or(GRID, |fact| fact.pattern.span())
    }

    /// Returns the span in which control flow is uniform at an instruction: all threads of such a run execute the
    /// instruction equally often. Outside an entry it is 0, since the callers are unknown.
    pub fn span_at(&self, instruction: Value) -> Span {
        let control = self.controls.get(&api::GetInstructionParent(instruction));
        if self.block_dim.is_some() { control.map_or(GRID, |control| control.pattern.span()) } else { 0 }
    }

    /// Returns LLVM's spellings for the target's vendor.
    pub fn dialect(&self) -> &'static Dialect {
        Dialect::of(self.target.vendor())
    }

    /// Returns what `value` may depend on.
    pub fn source_of(&self, value: Value) -> Source {
        self.fact(value).map_or(Source::Launch, |fact| fact.source)
    }

    /// Revises every fact once, and returns whether any changed. Facts start out unset and only ever get weaker, so
    /// repeated sweeps reach a fixed point. `headers` lists the headers of the loops that have one latch.
    fn sweep(&mut self, headers: &[BasicBlock]) -> bool {
        let mut has_changed = false;
        for &block in &self.flow.blocks {
            let is_header = headers.contains(&block) && self.flow.predecessors(block).count() == 2;
            for instruction in block.instructions() {
                let old = self.facts.get(&instruction).copied();
                let new = self.infer(instruction, block, is_header);
                let new = old.map_or(new, |old| old.meet(new));
                if self.facts.insert(instruction, new) == Some(new) {
                    continue;
                }
                has_changed = true;
                let is_harmless = new.pattern.span() == GRID && new.source == Source::Launch;
                if instruction == block.terminator() && self.flow.is_branch_point(block) && !is_harmless {
                    let weaken = |fact: &mut Fact| *fact = fact.meet(new);
                    for inner in self.flow.influence_region(block) {
                        weaken(self.controls.entry(inner).or_insert(Fact::UNIFORM));
                    }
                    if let Some(post_dominator) = self.flow.post_dominator(block) {
                        weaken(self.merges.entry(post_dominator).or_insert(Fact::UNIFORM));
                    }
                }
            }
        }
        has_changed
    }

    /// Derives the fact about an instruction of `block` from the facts so far. `is_header` says that `block` is a
    /// loop's header with just two predecessors: one before the loop, and the latch.
    fn infer(&self, instruction: Value, block: BasicBlock, is_header: bool) -> Fact {
        let operands = || instruction.operands().filter_map(|operand| self.fact(operand));
        let mut source = operands().map(|fact| fact.source).max().unwrap_or(Source::Launch);
        let agreed = operands().map(|fact| fact.pattern.span()).min().unwrap_or(GRID);
        let control = self.controls.get(&block).copied().unwrap_or(Fact::UNIFORM);
        let pattern = match instruction.opcode() {
            opcode::PHI => {
                let paths = self.merges.get(&block).map_or(control, |merge| merge.meet(control));
                // A loop's induction variable does not depend on the branches that brought a thread to the loop.
                if !is_header {
                    source = source.max(paths.source);
                }
                let pattern = operands().map(|fact| fact.pattern).reduce(Pattern::meet).unwrap_or(UNKNOWN);
                pattern.within(paths.pattern.span())
            }
            opcode::LOAD if instruction.ordering() == 0 => {
                let writers = self.writers[&instruction];
                source = source.max(match writers {
                    Writers::Driver => Source::Launch,
                    Writers::Own if self.has_foreign_values => Source::OtherThread,
                    Writers::Host | Writers::Own => Source::Input,
                    Writers::Any => Source::OtherThread,
                });
                let limit = match writers {
                    Writers::Driver | Writers::Host => GRID,
                    Writers::Any if self.races == Races::Feared => 0,
                    Writers::Own | Writers::Any => control.pattern.span().min(self.target.wave_size.ilog2()),
                };
                Pattern::uniform(agreed.min(limit))
            }
            opcode::LOAD | opcode::ATOMIC_CMP_XCHG | opcode::ATOMIC_RMW => {
                source = Source::OtherThread;
                UNKNOWN
            }
            opcode::ALLOCA => UNKNOWN,
            opcode::CALL if marker::UNIFORM.is_called_by(instruction) => {
                let promised = instruction.operand(1).constant_integers().next().map_or(0, i64::ilog2);
                Pattern::uniform(agreed.max(self.widen(Pattern::uniform(promised)).span().min(control.pattern.span())))
            }
            opcode::CALL => self.index_pattern(instruction).unwrap_or_else(|| {
                if !is_opaque_call(instruction) {
                    return Pattern::uniform(agreed);
                }
                source = Source::OtherThread;
                UNKNOWN
            }),
            _ => self.arithmetic(instruction).unwrap_or(Pattern::uniform(agreed)),
        };
        Fact { pattern: self.widen(pattern), source }
    }

    /// Raises a uniform pattern's span to [`BLOCK`] if its run already holds all the threads of the block.
    fn widen(&self, pattern: Pattern) -> Pattern {
        match (pattern, self.block_dim) {
            (Uniform { span, zeros }, Some([x, y, z])) if 1 << span >= x * y * z => {
                Uniform { span: span.max(BLOCK), zeros }
            }
            _ => pattern,
        }
    }

    /// Returns the pattern of a call that reads a thread's or a block's index, or `None` for any other call.
    fn index_pattern(&self, call: Value) -> Option<Pattern> {
        let name = call.callee()?.name();
        let dialect = self.dialect();
        let Some(axis) = name.strip_prefix(dialect.thread_index) else {
            return name.starts_with(dialect.block_index).then_some(Pattern::uniform(BLOCK));
        };
        let Some([x, y, z]) = self.block_dim else { return Some(UNKNOWN) };
        Some(match axis {
            ".x" => Ramp { span: if y * z == 1 { BLOCK } else { x.trailing_zeros() } },
            ".y" => Pattern::uniform(x.trailing_zeros()),
            _ => Pattern::uniform((x * y).trailing_zeros()),
        })
    }

    /// Returns the pattern of an integer operation that preserves a ramp or trailing zeros, or that drops the bits in
    /// which a ramp varies. Returns `None` if no rule applies.
    fn arithmetic(&self, instruction: Value) -> Option<Pattern> {
        use opcode::*;
        let pattern = |index| self.fact(instruction.operand(index)).map(|fact| fact.pattern);
        let bits = instruction.ty().integer_bits().filter(|_| instruction.ty().vector_size().is_none())?;
        let operation = instruction.opcode();
        match operation {
            ZEXT | FREEZE => return pattern(0),
            SEXT if instruction.operand(0).ty().integer_bits()? > BLOCK => return pattern(0),
            TRUNC if bits > BLOCK => return pattern(0),
            SELECT => return Some(pattern(1)?.meet(pattern(2)?).within(pattern(0)?.span())),
            AND if let Some(pattern) = self.masked_shift(instruction) => return Some(pattern),
            ADD..=XOR | ICMP => {}
            _ => return None,
        }
        let constant = instruction.operand(1).constant_integers().next();
        let (left, right) = (pattern(0)?, pattern(1)?);
        if let (Uniform { span: a, zeros: x }, Uniform { span: b, zeros: y }) = (left, right) {
            let zeros = match operation {
                ADD | SUB | OR | XOR => x.min(y),
                AND => x.max(y),
                MUL => x + y,
                SHL => x + constant.map_or(0, |amount| amount as u32 % bits),
                _ => 0,
            };
            return Some(Uniform { span: a.min(b), zeros: zeros.min(u64::BITS) });
        }
        let ((Ramp { span: ramp }, Uniform { span, zeros }) | (Uniform { span, zeros }, Ramp { span: ramp })) =
            (left, right)
        else {
            return None;
        };
        let span = ramp.min(span);
        let is_ramp_first = matches!(left, Ramp { .. });
        let ones = constant.map_or(0, i64::trailing_ones);
        Some(match operation {
            ADD | OR | XOR => Ramp { span: span.min(zeros) },
            SUB if is_ramp_first => Ramp { span: span.min(zeros) },
            AND if ones > 0 => Ramp { span: span.min(ones) },
            AND => Pattern::uniform(span.min(zeros)),
            UDIV if is_ramp_first => Pattern::uniform(span.min(zeros)),
            LSHR | ASHR => Pattern::uniform(span.min(constant? as u32)),
            ICMP => Pattern::uniform(span.min(match (api::GetICmpPredicate(instruction), is_ramp_first) {
                (predicate::ULT | predicate::UGE, true) | (predicate::UGT | predicate::ULE, false) => zeros,
                (predicate::UGT | predicate::ULE, true) => ones,
                _ => 0,
            })),
            _ => return None,
        })
    }

    /// Returns the pattern of an `and` of a constant and a shifted ramp, or `None` if it has other operands. LLVM gives
    /// this form to an offset such as `rank / 32 * 16`.
    fn masked_shift(&self, and: Value) -> Option<Pattern> {
        let zeros = and.operand(1).constant_integers().next()?.trailing_zeros();
        let mut shift = and.operand(0);
        while matches!(shift.opcode(), opcode::ZEXT | opcode::TRUNC) {
            shift = shift.operand(0);
        }
        let amount = || u32::try_from(shift.operand(1).constant_integers().next()?).ok();
        let dropped = match shift.opcode() {
            opcode::LSHR => zeros.checked_add(amount()?)?,
            opcode::SHL => zeros.checked_sub(amount()?)?,
            _ => return None,
        };
        let Ramp { span } = self.fact(shift.operand(0))?.pattern else { return None };
        Some(Uniform { span: span.min(dropped), zeros })
    }

    /// Returns the fact about any value. Returns `None` for an instruction that has not been visited yet, or that only
    /// runs on the way to a panic.
    fn fact(&self, value: Value) -> Option<Fact> {
        if value.opcode() != 0 {
            return self.facts.get(&value).copied();
        }
        if self.block_dim.is_none() && api::IsAArgument(value).is_some() {
            return Some(Fact { pattern: UNKNOWN, source: Source::OtherThread });
        }
        let zeros = api::IsAConstantInt(value).and_then(|_| value.constant_integers().next());
        Some(Fact {
            pattern: Uniform { span: GRID, zeros: zeros.map_or(0, i64::trailing_zeros) },
            source: Source::Launch,
        })
    }
}

/// Returns whether this is a call whose result may depend on more than its arguments and the thread's position in the
/// grid.
fn is_opaque_call(instruction: Value) -> bool {
    let Some(callee) = instruction.callee() else { return false };
    if let Some(assembly) = api::IsAInlineAsm(callee) {
        return api::GetInlineAsmHasSideEffects(assembly) != 0 || instruction.call_has_attribute("convergent");
    }
    let is_arithmetic = || callee.has_attribute("speculatable") && !callee.has_attribute("convergent");
    api::IsAFunction(callee).is_none()
        || !(is_arithmetic() || instruction.calls_intrinsic(&["assume", "lifetime", "memset", "expect"]))
}

/// Returns who can have written the memory that `load` reads, judging by the objects that its address is based on.
fn writers(load: Value, dialect: &Dialect, races: Races) -> Writers {
    // LLVM also infers `readonly` for `Cells` that the kernel only reads, whose memory another parameter may share.
    let is_constant = |object: Value| {
        object.is_parameter_with("readonly") && (races == Races::Ignored || object.is_parameter_with("noalias"))
    };
    let of_object = |object: Value| match () {
        () if object.opcode() == opcode::ALLOCA => Writers::Own,
        () if api::IsAGlobalVariable(object).is_some() && api::IsGlobalConstant(object) != 0 => Writers::Host,
        () if object.calls_intrinsic(dialect.driver_memory) => Writers::Driver,
        () if is_constant(object) => Writers::Host,
        () if object.is_parameter_with("noalias") => Writers::Own,
        () => Writers::Any,
    };
    underlying_objects(load.operand(0)).map(of_object).max().unwrap_or(Writers::Host)
}
