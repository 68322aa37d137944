//! What an instruction means to the wait counters. It is worked out once, when the instruction is decoded.

use super::Counter;
use crate::isa::lanes::Shuffle;
use crate::isa::syntax::{Operand, Place, Syntax};
use crate::isa::wave::VCC;
use crate::processor::Generation;

/// Consecutive registers of one kind.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    is_vector: bool,
    first: usize,
    count: usize,
    /// Whether it is the high half, for the data of a load or a store that leaves the other half alone.
    high: Option<bool>,
}

impl Registers {
    /// The whole of each register. Arithmetic on one half can clobber a load to the other, so it has no exception.
    fn of(operand: &Operand) -> Option<Self> {
        let (Place::Vector(first) | Place::Scalar(first)) = operand.place else { return None };
        Some(Self { is_vector: operand.vector().is_some(), first, count: operand.count, high: None })
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.is_vector == other.is_vector
            && self.first < other.first + other.count
            && other.first < self.first + self.count
            && self.high.zip(other.high).is_none_or(|(ours, theirs)| ours == theirs)
    }

    #[inline]
    pub fn summary(self) -> Summary {
        let bits = (u128::MAX >> (128 - self.count)).rotate_left(self.first as u32);
        if self.is_vector { Summary { scalars: 0, vectors: bits } } else { Summary { scalars: bits, vectors: 0 } }
    }
}

/// A set of registers by their numbers modulo 128, with which most instructions are cleared in a few operations.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    scalars: u128,
    vectors: u128,
}

impl Summary {
    #[inline(always)]
    pub fn meets(self, other: Self) -> bool {
        self.scalars & other.scalars | self.vectors & other.vectors != 0
    }

    #[inline]
    pub fn with(self, other: Self) -> Self {
        Self { scalars: self.scalars | other.scalars, vectors: self.vectors | other.vectors }
    }
}

/// The order in which instructions leave a counter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// The order of their issue.
    Issue,
    /// Any order, so only a wait for zero proves one complete.
    Any,
}

/// An instruction's entry on one counter.
#[derive(Clone, Copy)]
pub(super) struct Issue {
    pub counter: Counter,
    pub order: Order,
    /// The counter's highest count.
    pub limit: u64,
    /// Whether the instruction must have left this counter before its wave arrives at a barrier.
    pub is_ordered_by_barrier: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// It waits until each [`Counter`] is at most this count.
    Wait([Option<u8>; 4]),
    Barrier,
    /// It writes the L2 cache back, as the first half of a release.
    WriteBack,
    /// It is counted, and writes its result after those of earlier instructions of the same class.
    InOrder(Counter),
    /// It is counted, and may write its result at any time.
    Counted,
    Other,
}

/// All that the record of a wave's instructions in flight needs to know of one instruction.
pub(in crate::isa) struct Effects {
    pub(super) class: Class,
    /// The registers of `operands` and `result`.
    pub(super) summary: Summary,
    /// The registers that it reads or writes at once.
    pub(super) operands: Vec<Registers>,
    /// The registers that it writes later.
    pub(super) result: Option<Registers>,
    pub(super) issues: Vec<Issue>,
    /// Whether it may touch the registers of lanes that are not active.
    pub(super) crosses_lanes: bool,
    /// Whether it may write to global memory.
    pub(super) publishes: bool,
}

impl Effects {
    /// The effects of an instruction, which has two `parts` if it is a dual one.
    pub fn of(parts: &[Syntax]) -> Self {
        let mut this = Self {
            class: Class::Other,
            summary: Summary::default(),
            operands: Vec::new(),
            result: None,
            issues: Vec::new(),
            crosses_lanes: false,
            publishes: false,
        };
        parts.iter().for_each(|syntax| this.add(syntax));
        this.summary = this.operands.iter().chain(&this.result).fold(this.summary, |all, one| all.with(one.summary()));
        this
    }

    /// Whether it waits for the stores of RDNA, which have a counter of their own.
    #[inline(always)]
    pub fn waits_for_stores(&self) -> bool {
        matches!(self.class, Class::Wait(counts) if counts[Counter::Store as usize].is_some())
    }

    fn add(&mut self, syntax: &Syntax) {
        let name = syntax.mnemonic;
        let mut operands: Vec<_> = syntax.operands.iter().map(Registers::of).collect();
        if let Some(counts) = counts(syntax) {
            self.class = Class::Wait(counts);
        } else if matches!(name, "s_barrier" | "s_barrier_signal") {
            self.class = Class::Barrier;
        } else if let Some(access) = Access::of(syntax) {
            if let Some(Some(data)) = operands.get_mut(access.data) {
                data.high = access.high;
            }
            self.result = if access.returns { operands.first_mut().and_then(Option::take) } else { None };
            (self.class, self.issues) = access.counting(syntax.generation);
            self.publishes = access.writes && matches!(access.path, Path::Global | Path::Flat);
        }
        self.operands.extend(operands.into_iter().flatten());
        if ["s_cbranch_vcc", "v_div_fmas", "v_dual_cndmask"].iter().any(|prefix| name.starts_with(prefix)) {
            self.operands.push(Registers { is_vector: false, first: VCC, count: syntax.wave_size / 32, high: None });
        }
        self.crosses_lanes |= name.contains("lane") || name.contains("_fi_") || Shuffle::parse(syntax).is_some();
    }
}

/// The count that a wait allows on each [`Counter`].
fn counts(syntax: &Syntax) -> Option<[Option<u8>; 4]> {
    let bits = |low: u32, width: u32| (syntax.immediate >> low & ((1 << width) - 1)) as u8;
    let (low, high) = (Some(bits(0, 6)), Some(bits(8, 6)));
    let combined = |vector: u8, others: u8| [Some(vector), None, Some(others), Some(others)];
    // The forms of RDNA 2 and 3 for one counter can add a register to their count, which then proves nothing.
    let is_constant = syntax.operand(0).is_some_and(|operand| operand.place == Place::Null);
    Some(match (syntax.mnemonic, syntax.generation) {
        ("s_waitcnt", Generation::Cdna2 | Generation::Cdna3) => combined(bits(0, 4) | bits(14, 2) << 4, bits(8, 4)),
        ("s_waitcnt", Generation::Rdna2) => combined(bits(0, 4) | bits(14, 2) << 4, bits(8, 6)),
        ("s_waitcnt", Generation::Rdna3) => combined(bits(10, 6), bits(4, 6)),
        // RDNA 4 ignores the operand of the older instruction, and waits for everything.
        ("s_waitcnt" | "s_wait_idle", _) => [Some(0); 4],
        ("s_waitcnt_vmcnt", _) if is_constant => [low, None, None, None],
        ("s_waitcnt_vscnt", _) if is_constant => [None, low, None, None],
        ("s_waitcnt_lgkmcnt", _) if is_constant => [None, None, low, low],
        ("s_wait_loadcnt", _) => [low, None, None, None],
        ("s_wait_storecnt", _) => [None, low, None, None],
        ("s_wait_dscnt", _) => [None, None, low, None],
        ("s_wait_kmcnt", _) => [None, None, None, Some(bits(0, 5))],
        ("s_wait_loadcnt_dscnt", _) => [high, None, low, None],
        ("s_wait_storecnt_dscnt", _) => [None, high, low, None],
        _ => return None,
    })
}

/// Where a counted instruction goes.
#[derive(Clone, Copy, PartialEq)]
enum Path {
    Global,
    /// To global memory, shared memory or the stack, so it is on two counters.
    Flat,
    Stack,
    Shared,
    /// Through the shared memory's crossbar, from lane to lane.
    Permute,
    Scalar,
    WriteBack,
    Invalidate,
}

/// An instruction that is counted.
struct Access {
    path: Path,
    /// Whether its first operand is a result.
    returns: bool,
    /// Whether it is a store or an atomic.
    writes: bool,
    /// The index of the operand that is loaded or stored.
    data: usize,
    /// As [`Registers::high`], for that operand.
    high: Option<bool>,
}

impl Access {
    fn of(syntax: &Syntax) -> Option<Self> {
        let words: Vec<_> = syntax.mnemonic.split('_').collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let path = match words[..] {
            ["s", "load" | "memtime" | "memrealtime", ..] | ["s", "sendmsg", "rtn", _] => Path::Scalar,
            ["buffer", "wbl2"] | ["global", "wb" | "wbinv"] => Path::WriteBack,
            ["buffer" | "global", "inv"] => Path::Invalidate,
            ["scratch", ..] | ["buffer", "load" | "store", ..] => Path::Stack,
            ["global" | "image", ..] => Path::Global,
            ["flat", ..] => Path::Flat,
            ["ds", "permute" | "bpermute" | "swizzle", ..] => Path::Permute,
            ["ds", ..] => Path::Shared,
            _ => return None,
        };
        let loads = has(&["load", "read", "read2", "read2st64"]) || matches!(path, Path::Scalar | Path::Permute);
        let is_returning_atomic =
            has(&["rtn"]) || has(&["atomic"]) && syntax.operands.len() == if path == Path::Flat { 3 } else { 4 };
        let data = usize::from(!loads && !matches!(words[0], "buffer" | "image"));
        let is_half = if loads { has(&["d16"]) } else { has(&["byte", "short", "b8", "b16"]) };
        let is_high = has(&["hi"]) || syntax.operand(data).is_some_and(|operand| operand.high == Some(true));
        Some(Self {
            path,
            returns: loads || is_returning_atomic,
            writes: !loads,
            data,
            high: is_half.then_some(is_high),
        })
    }

    fn counting(&self, generation: Generation) -> (Class, Vec<Issue>) {
        let is_cdna = generation.is_cdna();
        let issue = |counter: Counter, order, is_ordered_by_barrier| Issue {
            counter,
            order,
            limit: counter.limit(generation),
            is_ordered_by_barrier,
        };
        let counter =
            if is_cdna || self.returns || self.path == Path::Invalidate { Counter::Load } else { Counter::Store };
        // The waves of a block on CDNA share one cache, which keeps their global accesses in order without a wait.
        let vector = |order| issue(counter, order, !is_cdna && matches!(self.path, Path::Global | Path::Flat));
        match self.path {
            Path::Scalar => (Class::Counted, vec![issue(Counter::Scalar, Order::Any, false)]),
            Path::Shared | Path::Permute => {
                (Class::InOrder(Counter::Shared), vec![issue(Counter::Shared, Order::Issue, self.path == Path::Shared)])
            }
            Path::Flat => {
                // On CDNA it can leave the counter that it has no use for ahead of its turn.
                let order = if is_cdna { Order::Any } else { Order::Issue };
                (Class::Counted, vec![vector(order), issue(Counter::Shared, order, true)])
            }
            Path::WriteBack => (Class::WriteBack, vec![vector(Order::Issue)]),
            // RDNA 4 counts loads in order, but does not write their results in order.
            _ if generation == Generation::Rdna4 => (Class::Counted, vec![vector(Order::Issue)]),
            _ => (Class::InOrder(counter), vec![vector(Order::Issue)]),
        }
    }
}
