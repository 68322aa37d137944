//! A function's control-flow graph without the paths that only lead to a panic, and its loops and post-dominators.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::ir::opcode;

/// Returns every node of a graph that can be reached from `starts`, including `starts` themselves. `next` returns a
/// node's successors.
pub fn reach<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> HashSet<T> {
    let mut pending = Vec::from_iter(starts);
    let mut seen = HashSet::new();
    while let Some(item) = pending.pop() {
        if seen.insert(item) {
            pending.extend(next(item));
        }
    }
    seen
}

/// Returns `start`, and then the functions and constants that use it, directly or not. The search is breadth first, so
/// the most direct users come first.
pub fn transitive_users(start: Value) -> impl Iterator<Item = Value> {
    let mut queue = VecDeque::from([start]);
    let mut seen = HashSet::new();
    std::iter::from_fn(move || {
        let value = queue.pop_front()?;
        let users = value.users().map(|user| user.parent_function().unwrap_or(user));
        queue.extend(users.filter(|user| seen.insert(*user)));
        Some(value)
    })
}

/// The control-flow graph of one function. It leaves out the basic blocks that are unreachable, and those from which
/// every path ends in a panic.
pub struct FlowGraph {
    /// The graph's basic blocks, in reverse postorder.
    pub blocks: Vec<BasicBlock>,
    successors: HashMap<BasicBlock, Vec<BasicBlock>>,
    predecessors: HashMap<BasicBlock, Vec<BasicBlock>>,
    /// Each basic block's immediate post-dominator. A basic block that only the function's exit post-dominates has
    /// none.
    post_dominators: HashMap<BasicBlock, BasicBlock>,
}

/// A loop in a [`FlowGraph`].
pub struct Loop {
    /// The basic block that the back edges lead to.
    pub header: BasicBlock,
    /// The basic blocks that have a back edge to the header.
    pub latches: Vec<BasicBlock>,
    /// All the loop's basic blocks, including the header and the latches.
    pub blocks: HashSet<BasicBlock>,
}

impl Loop {
    /// Returns whether `block` has a successor outside the loop.
    pub fn is_exiting(&self, flow: &FlowGraph, block: BasicBlock) -> bool {
        flow.successors(block).any(|next| !self.blocks.contains(&next))
    }

    /// Returns whether every path from the header back to the header passes a basic block for which `is_wanted` is
    /// true.
    pub fn each_iteration_passes(&self, flow: &FlowGraph, is_wanted: impl Fn(&BasicBlock) -> bool) -> bool {
        let is_other = |block: &BasicBlock| self.blocks.contains(block) && !is_wanted(block);
        let reached = reach(Some(self.header).filter(is_other), |block| flow.successors(block).filter(is_other));
        !self.latches.iter().any(|latch| reached.contains(latch))
    }

    /// Returns whether the loop can end other than in a panic.
    pub fn has_exit(&self, flow: &FlowGraph) -> bool {
        self.blocks.iter().any(|&block| self.is_exiting(flow, block))
    }
}

impl FlowGraph {
    /// Builds the graph of `function`. A basic block is kept, even if a panic is sure to follow it, when `matters` is
    /// true for one of its instructions.
    pub fn new(function: Value, matters: impl Fn(Value) -> bool) -> Self {
        let mut successors = HashMap::<BasicBlock, Vec<BasicBlock>>::new();
        let mut doomed = HashSet::new();
        let mut blocks = postorder(function.basic_blocks().take(1), BasicBlock::successors, &mut HashSet::new());
        // In postorder, successors are judged first. One that has not been judged yet is the header of a loop, which
        // may never end, so it does not count as doomed.
        blocks.retain(|&block| {
            let mut next = Vec::new();
            for successor in block.successors() {
                if !doomed.contains(&successor) && !next.contains(&successor) {
                    next.push(successor);
                }
            }
            if next.is_empty() && block.terminator().opcode() != opcode::RET && !block.instructions().any(&matters) {
                return !doomed.insert(block);
            }
            successors.insert(block, next).is_none()
        });
        blocks.reverse();
        let mut predecessors: HashMap<_, Vec<_>> = blocks.iter().map(|&block| (block, Vec::new())).collect();
        for &block in &blocks {
            successors[&block].iter().for_each(|next| predecessors.entry(*next).or_default().push(block));
        }
        let mut flow = Self { blocks, successors, predecessors, post_dominators: HashMap::new() };
        flow.post_dominators = flow.find_post_dominators();
        flow
    }

    pub fn successors(&self, block: BasicBlock) -> impl Iterator<Item = BasicBlock> {
        self.successors.get(&block).into_iter().flatten().copied()
    }

    pub fn predecessors(&self, block: BasicBlock) -> impl Iterator<Item = BasicBlock> {
        self.predecessors.get(&block).into_iter().flatten().copied()
    }

    /// Returns whether `block` has more than one successor in this graph. A check whose other side only panics is
    /// therefore no branch point.
    pub fn is_branch_point(&self, block: BasicBlock) -> bool {
        self.successors(block).nth(1).is_some()
    }

    /// Returns the immediate post-dominator of `branch`: the first basic block that every path from it passes, and so
    /// the point where its sides reconverge. Returns `None` if they meet only at the function's exit.
    pub fn post_dominator(&self, branch: BasicBlock) -> Option<BasicBlock> {
        self.post_dominators.get(&branch).copied()
    }

    /// Returns the basic blocks between `branch` and its [immediate post-dominator](Self::post_dominator). The branch
    /// decides whether they run.
    pub fn influence_region(&self, branch: BasicBlock) -> HashSet<BasicBlock> {
        let end = self.post_dominator(branch);
        let onwards = |block| self.successors(block).filter(move |&next| Some(next) != end);
        reach(onwards(branch), onwards)
    }

    /// Returns one loop for each basic block that a back edge leads to. Every cycle in the graph passes the header of
    /// one of these loops, even an irreducible cycle.
    pub fn loops(&self) -> Vec<Loop> {
        let positions: HashMap<_, _> = self.blocks.iter().copied().zip(0..).collect();
        let headed_by = |&header: &BasicBlock| {
            let latches: Vec<_> =
                self.predecessors(header).filter(|from| positions[from] >= positions[&header]).collect();
            let backwards = |block| self.predecessors(block).filter(move |_| block != header);
            (!latches.is_empty()).then(|| Loop { header, blocks: reach(latches.clone(), backwards), latches })
        };
        self.blocks.iter().filter_map(headed_by).collect()
    }

    /// Computes each basic block's immediate post-dominator, by the iterative algorithm of Cooper, Harvey and Kennedy.
    /// A loop with no exit is treated as if its last basic block led to the function's exit.
    fn find_post_dominators(&self) -> HashMap<BasicBlock, BasicBlock> {
        let is_end = |block: &&BasicBlock| self.successors(**block).next().is_none();
        let mut order = Vec::new();
        let mut seen = HashSet::new();
        let mut ends = HashSet::new();
        for &block in self.blocks.iter().filter(is_end).chain(self.blocks.iter().rev()) {
            if !seen.contains(&block) {
                ends.insert(block);
                order.extend(postorder([block], |block| self.predecessors(block).collect(), &mut seen));
            }
        }
        // The function's exit is a virtual node, numbered after every basic block.
        let end = order.len();
        let positions: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let mut parents = vec![None; end];
        loop {
            let mut is_settled = true;
            for (position, block) in order.iter().enumerate().rev() {
                let known =
                    self.successors(*block).map(|next| positions[&next]).filter(|&next| parents[next].is_some());
                let parent = known.chain(ends.contains(block).then_some(end)).reduce(|mut a, mut b| {
                    while a != b {
                        let lower = if a < b { &mut a } else { &mut b };
                        *lower = parents[*lower].expect("a block's ancestors were seen before it");
                    }
                    a
                });
                is_settled &= std::mem::replace(&mut parents[position], parent) == parent;
            }
            if is_settled {
                return order.iter().zip(parents).filter_map(|(&block, up)| Some((block, *order.get(up?)?))).collect();
            }
        }
    }
}

/// Searches depth first from `starts` along the edges that `next` returns, and returns the basic blocks in postorder.
/// Skips those that are in `seen`, and adds the others to it.
pub fn postorder(
    starts: impl IntoIterator<Item = BasicBlock>,
    next: impl Fn(BasicBlock) -> Vec<BasicBlock>,
    seen: &mut HashSet<BasicBlock>,
) -> Vec<BasicBlock> {
    let mut order = Vec::new();
    let mut path = vec![(None, Vec::from_iter(starts))];
    while let Some((block, pending)) = path.last_mut() {
        match pending.pop() {
            Some(child) if seen.insert(child) => path.push((Some(child), next(child))),
            Some(_) => {}
            None => {
                order.extend(*block);
                path.pop();
            }
        }
    }
    order
}

/// The opcodes that derive one pointer from another. [`underlying_objects`] looks through the same ones.
pub const DERIVES_POINTER: [i32; 5] =
    [opcode::GET_ELEMENT_PTR, opcode::ADDR_SPACE_CAST, opcode::FREEZE, opcode::SELECT, opcode::PHI];

/// Returns the parameters, variables and other values that a pointer may be based on. It looks through GEPs, casts of
/// address space, freezes, selects and phis, and leaves out constants such as null.
pub fn underlying_objects(address: Value) -> impl Iterator<Item = Value> {
    let sources = |value: Value| match value.operator_opcode() {
        opcode::GET_ELEMENT_PTR | opcode::ADDR_SPACE_CAST | opcode::FREEZE => vec![value.operand(0)],
        opcode::SELECT => value.operands().skip(1).collect(),
        opcode::PHI => value.operands().collect(),
        _ => Vec::new(),
    };
    let is_object = move |value: &Value| {
        sources(*value).is_empty() && (!value.is_constant() || api::IsAGlobalVariable(*value).is_some())
    };
    reach([address], sources).into_iter().filter(is_object)
}
