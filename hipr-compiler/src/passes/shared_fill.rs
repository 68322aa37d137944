//! Fills a kernel's shared memory with zeros, unless the kernel writes every byte before it reads it.
//!
//! To prove that, each thread of a block is interpreted as far as its first barrier. Sizes and ranks are constants, so
//! most addresses in shared memory can be evaluated. The fill is dead if, before that barrier, each thread reads only
//! bytes that it wrote itself, and every later read is of bytes that some thread was sure to write before the barrier.
//! The fill itself is in `platform/gpu/shared_fill.rs` of `hipr-kernels`.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use hipr_target::Vendor;

use super::entry::Kernel;
use super::marker;
use crate::llvm::api::{self, BasicBlock, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;
use crate::passes::analysis::evaluate::Thread;
use crate::passes::analysis::flow::{DERIVES_POINTER, FlowGraph, reach, underlying_objects};

/// How many steps of evaluation the proof for one variable may take. They take about a tenth of a second.
const FUEL: u32 = 1 << 20;

/// How many times one thread's path may split at a branch whose condition is unknown, and which has a barrier or a read
/// on both sides.
const MAX_BRANCH_DEPTH: u32 = 8;

/// How many bytes each lane points to when a wave moves a matrix.
const MATRIX_ROW_BYTES: u64 = 16;

/// Turns each [`marker::FILL`] into a call of the fill. Removes it instead if the fill is dead, or if the kernel has
/// opted out.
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
    marker::internalise(module, &[marker::FILL_SHARED, marker::FILL_END]);
}

/// One read or write of the shared variable that a [`Proof`] is about.
#[derive(Clone, Copy)]
struct Access {
    address: Value,
    /// The size of the access in bytes, if that is a constant.
    bytes: Option<u64>,
    reads: bool,
}

/// The ranges of bytes that one thread writes on every path to its first barrier, or `None` if it reaches no barrier.
type Written = Option<Vec<Range<u64>>>;

/// What is needed to interpret a kernel's threads, and so to prove that the fill of one shared variable is dead.
struct Proof {
    flow: FlowGraph,
    /// The variable's size in bytes.
    size: u64,
    /// For each basic block, its accesses to the variable, up to the first barrier in that basic block.
    accesses: HashMap<BasicBlock, Vec<Access>>,
    /// The basic blocks that hold a barrier.
    with_barrier: HashSet<BasicBlock>,
    /// The basic blocks from which a read of the variable or a barrier can be reached.
    eventful: HashSet<BasicBlock>,
    /// The branches whose sides reconverge before any read or barrier, and can therefore be skipped. Each has its
    /// immediate post-dominator, and the phis up to there, whose values are unknown after the skip.
    detours: HashMap<BasicBlock, (BasicBlock, Vec<Value>)>,
}

impl Proof {
    /// Returns `Some` if no thread can read the zeros that the marker `fill` would write. Returns `None` if that cannot
    /// be proved.
    fn is_dead(module: Module, vendor: Vendor, kernel: &Kernel, fill: Value) -> Option<()> {
        let entry = kernel.entry(module);
        let variable = underlying_objects(fill.operand(0)).next()?;
        let size = fill.operand(1).constant_integers().next().filter(|_| variable.is_defined())?.cast_unsigned();
        let uses = uses(module, variable, Dialect::of(vendor))?;
        let is_barrier = |it: Value| it.callee().is_some_and(|callee| callee.name() == Dialect::of(vendor).barrier);
        let reads = |it: Value| uses.get(&it).into_iter().flatten().filter(|access| access.reads);
        let flow = FlowGraph::new(entry, |it| is_barrier(it) || reads(it).next().is_some());
        let proof = Self::new(flow, size, &uses, is_barrier);

        let [x, y, z] = kernel.block;
        let fuel = Cell::new(FUEL);
        let threads = || {
            let indices = (0..x * y * z).map(|rank| [rank % x, rank / x % y, rank / x / y]);
            indices.map(|index| Thread { module, vendor, index, variable, phis: HashMap::new(), fuel: &fuel })
        };
        let mut is_written = vec![false; size as usize];
        for mut thread in threads() {
            let start = *proof.flow.blocks.first()?;
            for bytes in proof.follow(&mut thread, start, Vec::new(), MAX_BRANCH_DEPTH)?.into_iter().flatten() {
                is_written[bytes.start as usize..bytes.end as usize].fill(true);
            }
        }
        if !is_written.contains(&false) {
            return Some(());
        }

        let onwards = |block| proof.flow.successors(block);
        let later = reach(proof.with_barrier.iter().copied().flat_map(onwards), onwards);
        let after_barrier = |block: BasicBlock| {
            let is_later = later.contains(&block);
            block.instructions().skip_while(move |&it| !is_later && !is_barrier(it))
        };
        let late: Vec<_> = proof.flow.blocks.iter().copied().flat_map(after_barrier).flat_map(reads).collect();
        let is_covered = |bytes: Range<u64>| !is_written[bytes.start as usize..bytes.end as usize].contains(&false);
        threads().all(|thread| late.iter().all(|read| proof.bytes(&thread, read).is_some_and(is_covered))).then_some(())
    }

    fn new(flow: FlowGraph, size: u64, uses: &HashMap<Value, Vec<Access>>, is_barrier: impl Fn(Value) -> bool) -> Self {
        let blocks = || flow.blocks.iter().copied();
        let early = |block: BasicBlock| {
            let instructions = block.instructions().take_while(|&instruction| !is_barrier(instruction));
            instructions.filter_map(|instruction| uses.get(&instruction)).flatten().copied().collect::<Vec<_>>()
        };
        let accesses: HashMap<_, _> = blocks().map(|block| (block, early(block))).collect();
        let with_barrier: HashSet<_> = blocks().filter(|block| block.instructions().any(&is_barrier)).collect();
        let has_event = |block: &BasicBlock| with_barrier.contains(block) || accesses[block].iter().any(|it| it.reads);
        let eventful = reach(blocks().filter(has_event), |block| flow.predecessors(block));

        let onwards = |block| (!with_barrier.contains(&block)).then(|| flow.successors(block)).into_iter().flatten();
        let detour = |branch: BasicBlock| {
            let post_dominator = flow.post_dominator(branch)?;
            let region = flow.influence_region(branch);
            let phis = || region.iter().copied().chain([post_dominator]).flat_map(BasicBlock::phis).collect();
            (!region.iter().any(has_event)).then(|| (branch, (post_dominator, phis())))
        };
        let branches = reach(blocks().take(1), onwards).into_iter().filter(|&block| flow.is_branch_point(block));
        let detours = branches.filter_map(detour).collect();
        Self { flow, size, accesses, with_barrier, eventful, detours }
    }

    /// Interprets a thread from the start of `block` to its first barrier, and returns what it writes on the way, added
    /// to `written`. The path may split `depth` more times.
    ///
    /// Returns `None` if the thread may read a byte that it has not written, or if the fuel or the depth runs out.
    fn follow(
        &self,
        thread: &mut Thread<'_>,
        mut block: BasicBlock,
        mut written: Vec<Range<u64>>,
        depth: u32,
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
            let taken = (block.conditional_branch().is_some() && self.flow.is_branch_point(block))
                .then(|| thread.value(api::GetCondition(end)))
                .flatten();
            let successors: Vec<_> = match (taken, self.detours.get(&block)) {
                (Some(condition), _) => vec![block.successors()[usize::from(condition == 0)]],
                (None, Some((post_dominator, phis))) => {
                    phis.iter().for_each(|phi| _ = thread.phis.remove(phi));
                    block = *post_dominator;
                    continue;
                }
                (None, None) => self.flow.successors(block).filter(|next| self.eventful.contains(next)).collect(),
            };
            let [next] = successors[..] else { return self.follow_each(thread, block, &successors, &written, depth) };
            thread.enter(next, block);
            block = next;
        }
        Some(None)
    }

    /// Interprets a copy of the thread from each of the `successors` of `branch`, as [`follow`](Self::follow) does.
    /// Returns the ranges that are written on all the paths that reach a barrier.
    fn follow_each(
        &self,
        thread: &Thread<'_>,
        branch: BasicBlock,
        successors: &[BasicBlock],
        written: &[Range<u64>],
        depth: u32,
    ) -> Option<Written> {
        let mut outcomes = Vec::new();
        for &successor in successors {
            let mut thread = Thread { phis: thread.phis.clone(), ..*thread };
            thread.enter(successor, branch);
            outcomes.extend(self.follow(&mut thread, successor, written.to_vec(), depth.checked_sub(1)?)?);
        }
        Some(outcomes.into_iter().reduce(|mut common, other| {
            common.retain(|bytes| covers(&other, bytes));
            common
        }))
    }

    /// Returns the range of the variable's bytes that an access touches in one thread, or `None` if that is unknown. An
    /// access that would be out of bounds never happens, so its range is empty.
    fn bytes(&self, thread: &Thread<'_>, access: &Access) -> Option<Range<u64>> {
        // An address in shared memory has 32 bits.
        let start = u64::from(thread.value(access.address)? as u32);
        let end = start.saturating_add(access.bytes?);
        Some(if end <= self.size { start..end } else { 0..0 })
    }
}

/// Returns whether each of `bytes` lies in one of `ranges`.
fn covers(ranges: &[Range<u64>], bytes: &Range<u64>) -> bool {
    bytes.clone().all(|byte| ranges.iter().rev().any(|range| range.contains(&byte)))
}

/// Returns the accesses that each instruction makes to a shared variable. Returns `None` if the variable's address
/// escapes, for example into memory or a call.
fn uses(module: Module, variable: Value, dialect: &Dialect) -> Option<HashMap<Value, Vec<Access>>> {
    let is_address = |value: &Value| DERIVES_POINTER.contains(&value.operator_opcode());
    let size_of = |value: Value| Some(api::StoreSizeOfType(api::GetModuleDataLayout(module), value.ty()));
    let mut uses = HashMap::<_, Vec<_>>::new();
    for address in reach([variable], |address: Value| address.users().filter(is_address)) {
        for user in address.users().filter(|user| !is_address(user)) {
            let mut add = |bytes, reads| uses.entry(user).or_default().push(Access { address, bytes, reads });
            match user.operator_opcode() {
                opcode::LOAD => add(size_of(user), true),
                opcode::STORE if user.operand(0) != address => add(size_of(user.operand(0)), false),
                opcode::ATOMIC_RMW | opcode::ATOMIC_CMP_XCHG => add(size_of(user.operand(1)), true),
                opcode::ICMP | opcode::PTR_TO_INT => {}
                _ if user.calls_intrinsic(&["memset", "memcpy", "memmove"]) => {
                    let bytes = user.operand(2).constant_integers().next().map(i64::cast_unsigned);
                    add(bytes, user.operand(1) == address);
                }
                _ if dialect.matrix_operations.include(user) => add(Some(MATRIX_ROW_BYTES), true),
                _ if user.calls_intrinsic(&["assume"]) || marker::FILL.is_called_by(user) => {}
                _ => return None,
            }
        }
    }
    // A copy from one part of the variable to another reads before it writes, so reads are sorted first.
    uses.values_mut().for_each(|accesses| accesses.sort_by_key(|access| !access.reads));
    Some(uses)
}
