//! Fills a kernel's shared memory with zeros, unless the kernel writes every byte that it reads.
//!
//! To show that, each thread of a block is followed as far as its first barrier. Sizes and ranks are constants, so most
//! addresses in shared memory can be worked out. The fill is dead if every later read is of bytes that some thread was
//! sure to write by then. The fill itself is `platform/gpu/shared_fill.rs` in `hipr-kernels`.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use hipr_target::Vendor;

use super::entry::Kernel;
use super::marker;
use crate::llvm::api::{self, Block, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;
use crate::passes::analysis::evaluate::Thread;
use crate::passes::analysis::flow::{Flow, origins, reach};

/// The steps that the proof for one variable may take, which is about a tenth of a second's worth.
const FUEL: u32 = 1 << 20;

/// How many times one thread's way may fork on an unknown value, with a barrier or a read on both sides.
const MOST_FORKS: u32 = 8;

/// Turns each marker into a fill, or removes it.
pub fn resolve(module: Module, kernels: &[Kernel], vendor: Vendor) {
    let builder = module.context().builder();
    for kernel in kernels {
        let is_needed = |&fill: &Value| !kernel.uninit_shared && Proof::is_dead(module, vendor, kernel, fill).is_none();
        let (needed, dead): (Vec<_>, Vec<_>) =
            marker::FILL.calls_in(kernel.entry(module)).into_iter().partition(is_needed);
        dead.into_iter().for_each(api::InstructionEraseFromParent);
        needed.iter().for_each(|fill| fill.set_callee(marker::routine(module, marker::FILL_SHARED)));
        if let Some(&last) = needed.last() {
            builder.after(last).call(marker::routine(module, marker::FILL_END), &[]);
        }
    }
    marker::release(module, &[marker::FILL_SHARED, marker::FILL_END]);
}

/// A use of the variable.
#[derive(Clone, Copy)]
struct Access {
    address: Value,
    /// How many bytes it reaches, if that is a constant.
    bytes: Option<u64>,
    reads: bool,
}

/// What one thread has written on every way to its first barrier, or `None` if it comes to none.
type Written = Option<Vec<Range<u64>>>;

struct Proof {
    flow: Flow,
    size: u64,
    /// The accesses of each block before its first barrier.
    accesses: HashMap<Block, Vec<Access>>,
    with_barrier: HashSet<Block>,
    /// The blocks from which a read or a barrier can be reached.
    eventful: HashSet<Block>,
    /// For each fork that is done with before any read or barrier: where its sides join, and the phis up to there.
    detours: HashMap<Block, (Block, Vec<Value>)>,
}

impl Proof {
    /// It is `Some` if no thread can read what a fill writes.
    fn is_dead(module: Module, vendor: Vendor, kernel: &Kernel, fill: Value) -> Option<()> {
        let (entry, variable) = (kernel.entry(module), origins(fill.operand(0)).next()?);
        let size = fill.operand(1).constant_integers().next().filter(|_| variable.is_defined())?.cast_unsigned();
        let uses = uses(module, variable)?;
        let is_barrier = |it: Value| it.callee().is_some_and(|callee| callee.name() == Dialect::of(vendor).barrier);
        let reads = |it: Value| uses.get(&it).into_iter().flatten().filter(|access| access.reads);
        let flow = Flow::new(entry, |it| is_barrier(it) || reads(it).next().is_some());
        let proof = Self::new(flow, size, &uses, is_barrier);

        let ([x, y, z], fuel) = (kernel.block, Cell::new(FUEL));
        let threads = || {
            let indices = (0..x * y * z).map(|rank| [rank % x, rank / x % y, rank / x / y]);
            indices.map(|index| Thread { module, vendor, index, variable, phis: HashMap::new(), fuel: &fuel })
        };
        let mut is_written = vec![false; size as usize];
        for mut thread in threads() {
            let start = *proof.flow.blocks.first()?;
            for bytes in proof.follow(&mut thread, start, Vec::new(), MOST_FORKS)?.into_iter().flatten() {
                is_written[bytes.start as usize..bytes.end as usize].fill(true);
            }
        }
        if !is_written.contains(&false) {
            return Some(());
        }

        let onwards = |block| proof.flow.successors(block);
        let later = reach(proof.with_barrier.iter().copied().flat_map(onwards), onwards);
        let after_barrier = |block: Block| {
            let is_later = later.contains(&block);
            block.instructions().skip_while(move |&it| !is_later && !is_barrier(it))
        };
        let late: Vec<_> = proof.flow.blocks.iter().copied().flat_map(after_barrier).flat_map(reads).collect();
        let is_covered = |bytes: Range<u64>| !is_written[bytes.start as usize..bytes.end as usize].contains(&false);
        threads().all(|thread| late.iter().all(|read| proof.bytes(&thread, read).is_some_and(is_covered))).then_some(())
    }

    fn new(flow: Flow, size: u64, uses: &HashMap<Value, Vec<Access>>, is_barrier: impl Fn(Value) -> bool) -> Self {
        let blocks = || flow.blocks.iter().copied();
        let early = |block: Block| {
            let instructions = block.instructions().take_while(|&instruction| !is_barrier(instruction));
            instructions.filter_map(|instruction| uses.get(&instruction)).flatten().copied().collect::<Vec<_>>()
        };
        let accesses: HashMap<_, _> = blocks().map(|block| (block, early(block))).collect();
        let with_barrier: HashSet<_> = blocks().filter(|block| block.instructions().any(&is_barrier)).collect();
        let has_event = |block: &Block| with_barrier.contains(block) || accesses[block].iter().any(|it| it.reads);
        let eventful = reach(blocks().filter(has_event), |block| flow.predecessors(block));

        let onwards = |block| (!with_barrier.contains(&block)).then(|| flow.successors(block)).into_iter().flatten();
        let detour = |fork: Block| {
            let (join, region) = (flow.join(fork)?, flow.region(fork));
            let phis = || region.iter().copied().chain([join]).flat_map(Block::phis).collect();
            (!region.iter().any(has_event)).then(|| (fork, (join, phis())))
        };
        let forks = reach(blocks().take(1), onwards).into_iter().filter(|&block| flow.is_fork(block));
        let detours = forks.filter_map(detour).collect();
        Self { flow, size, accesses, with_barrier, eventful, detours }
    }

    /// Follows a thread from the start of a block. It is `None` if the thread may read what it has not `written`.
    fn follow(
        &self,
        thread: &mut Thread<'_>,
        mut block: Block,
        mut written: Vec<Range<u64>>,
        forks: u32,
    ) -> Option<Written> {
        while self.eventful.contains(&block) {
            thread.step()?;
            for access in &self.accesses[&block] {
                match self.bytes(thread, access) {
                    bytes if access.reads => bytes.filter(|bytes| covers(&written, bytes)).map(drop)?,
                    bytes => written.extend(bytes),
                }
            }
            if self.with_barrier.contains(&block) {
                return Some(Some(written));
            }
            let end = block.terminator();
            let taken = (end.opcode() == opcode::BRANCH && self.flow.is_fork(block))
                .then(|| thread.value(api::GetCondition(end)))
                .flatten();
            let ways: Vec<_> = match (taken, self.detours.get(&block)) {
                (Some(condition), _) => vec![block.successors()[usize::from(condition == 0)]],
                (None, Some((join, phis))) => {
                    phis.iter().for_each(|phi| _ = thread.phis.remove(phi));
                    block = *join;
                    continue;
                }
                (None, None) => self.flow.successors(block).filter(|next| self.eventful.contains(next)).collect(),
            };
            let [next] = ways[..] else { return self.follow_each(thread, block, &ways, &written, forks) };
            thread.enter(next, block);
            block = next;
        }
        Some(None)
    }

    /// Follows a thread along each of some `ways` from the end of `fork`, and keeps what it writes on all.
    fn follow_each(
        &self,
        thread: &Thread<'_>,
        fork: Block,
        ways: &[Block],
        written: &[Range<u64>],
        forks: u32,
    ) -> Option<Written> {
        let mut outcomes = Vec::new();
        for &way in ways {
            let mut thread = Thread { phis: thread.phis.clone(), ..*thread };
            thread.enter(way, fork);
            outcomes.extend(self.follow(&mut thread, way, written.to_vec(), forks.checked_sub(1)?)?);
        }
        Some(outcomes.into_iter().reduce(|mut common, other| {
            common.retain(|bytes| covers(&other, bytes));
            common
        }))
    }

    /// What an access reaches in a thread. One that is out of bounds does not happen, and so reaches nothing.
    fn bytes(&self, thread: &Thread<'_>, access: &Access) -> Option<Range<u64>> {
        // An address in shared memory has 32 bits.
        let start = u64::from(thread.value(access.address)? as u32);
        let end = start.saturating_add(access.bytes?);
        Some(if end <= self.size { start..end } else { 0..0 })
    }
}

fn covers(ranges: &[Range<u64>], bytes: &Range<u64>) -> bool {
    bytes.clone().all(|byte| ranges.iter().rev().any(|range| range.contains(&byte)))
}

/// The accesses that each instruction makes to a variable, unless its address goes where it cannot be followed.
fn uses(module: Module, variable: Value) -> Option<HashMap<Value, Vec<Access>>> {
    let is_address = |value: &Value| {
        [opcode::ELEMENT_ADDRESS, opcode::ADDRESS_SPACE_CAST, opcode::FREEZE, opcode::SELECT, opcode::PHI]
            .contains(&value.operation())
    };
    let size_of = |value: Value| Some(api::StoreSizeOfType(api::GetModuleDataLayout(module), value.kind()));
    let mut uses = HashMap::<_, Vec<_>>::new();
    for address in reach([variable], |address: Value| address.users().filter(is_address)) {
        for user in address.users().filter(|user| !is_address(user)) {
            let mut add = |bytes, reads| uses.entry(user).or_default().push(Access { address, bytes, reads });
            match user.operation() {
                opcode::LOAD => add(size_of(user), true),
                opcode::STORE if user.operand(0) != address => add(size_of(user.operand(0)), false),
                opcode::ATOMIC_UPDATE | opcode::COMPARE_EXCHANGE => add(size_of(user.operand(1)), true),
                opcode::COMPARE | opcode::POINTER_TO_INTEGER => {}
                _ if user.calls_intrinsic(&["memset", "memcpy", "memmove"]) => {
                    let bytes = user.operand(2).constant_integers().next().map(i64::cast_unsigned);
                    add(bytes, user.operand(1) == address);
                }
                _ if user.calls_intrinsic(&["assume"]) || marker::FILL.is_called_by(user) => {}
                _ => return None,
            }
        }
    }
    // A copy within the variable reads before it writes.
    uses.values_mut().for_each(|accesses| accesses.sort_by_key(|access| !access.reads));
    Some(uses)
}
