//! A function's control flow, less the ways that only lead to a panic.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::llvm::api::{self, Block, Value};
use crate::llvm::ir::opcode;

/// All that `next` leads to from `starts`, those included.
pub fn reach<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> HashSet<T> {
    let (mut pending, mut seen) = (Vec::from_iter(starts), HashSet::new());
    while let Some(item) = pending.pop() {
        if seen.insert(item) {
            pending.extend(next(item));
        }
    }
    seen
}

/// The blocks that can run, and from which a thread does not just go on to panic.
pub struct Flow {
    /// In reverse postorder.
    pub blocks: Vec<Block>,
    successors: HashMap<Block, Vec<Block>>,
    predecessors: HashMap<Block, Vec<Block>>,
    /// Each block's immediate post-dominator, unless that is the function's end.
    joins: HashMap<Block, Block>,
}

/// A cycle of blocks.
pub struct Loop {
    pub header: Block,
    /// The blocks that lead back to the header.
    pub latches: Vec<Block>,
    pub blocks: HashSet<Block>,
}

impl Loop {
    /// Whether a thread can go from this block to one outside the loop.
    pub fn is_left_from(&self, flow: &Flow, block: Block) -> bool {
        flow.successors(block).any(|next| !self.blocks.contains(&next))
    }

    /// Whether every way from the header back to it has a block that `is_wanted`.
    pub fn each_step_passes(&self, flow: &Flow, is_wanted: impl Fn(&Block) -> bool) -> bool {
        let is_other = |block: &Block| self.blocks.contains(block) && !is_wanted(block);
        let reached = reach(Some(self.header).filter(is_other), |block| flow.successors(block).filter(is_other));
        !self.latches.iter().any(|latch| reached.contains(latch))
    }

    /// Whether the loop can end other than in a panic.
    pub fn has_way_out(&self, flow: &Flow) -> bool {
        self.blocks.iter().any(|&block| self.is_left_from(flow, block))
    }
}

impl Flow {
    /// A block with an instruction that `matters` is kept even if a panic is sure to follow.
    pub fn new(function: Value, matters: impl Fn(Value) -> bool) -> Self {
        let mut successors = HashMap::<Block, Vec<Block>>::new();
        let mut doomed = HashSet::new();
        let mut blocks = postorder(function.blocks().take(1), Block::successors, &mut HashSet::new());
        // A successor that has not been judged yet is the header of a loop, which may never end.
        blocks.retain(|&block| {
            let mut next = Vec::new();
            for successor in block.successors() {
                if !doomed.contains(&successor) && !next.contains(&successor) {
                    next.push(successor);
                }
            }
            if next.is_empty() && block.terminator().opcode() != opcode::RETURN && !block.instructions().any(&matters) {
                return !doomed.insert(block);
            }
            successors.insert(block, next).is_none()
        });
        blocks.reverse();
        let mut predecessors: HashMap<_, Vec<_>> = blocks.iter().map(|&block| (block, Vec::new())).collect();
        for &block in &blocks {
            successors[&block].iter().for_each(|next| predecessors.entry(*next).or_default().push(block));
        }
        let mut flow = Self { blocks, successors, predecessors, joins: HashMap::new() };
        flow.joins = flow.post_dominators();
        flow
    }

    pub fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.successors.get(&block).into_iter().flatten().copied()
    }

    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors.get(&block).into_iter().flatten().copied()
    }

    /// Whether threads can go on from the end of a block in several ways.
    pub fn is_fork(&self, block: Block) -> bool {
        self.successors(block).nth(1).is_some()
    }

    /// The first block that every way on from `fork` passes, if there is one.
    pub fn join(&self, fork: Block) -> Option<Block> {
        self.joins.get(&fork).copied()
    }

    /// The blocks between `fork` and its [`join`](Self::join), which run or not as it decides.
    pub fn region(&self, fork: Block) -> HashSet<Block> {
        let join = self.join(fork);
        let onwards = |block| self.successors(block).filter(move |&next| Some(next) != join);
        reach(onwards(fork), onwards)
    }

    /// Every cycle passes the header of one of these.
    pub fn loops(&self) -> Vec<Loop> {
        let places: HashMap<_, _> = self.blocks.iter().copied().zip(0..).collect();
        let headed_by = |&header: &Block| {
            let latches: Vec<_> = self.predecessors(header).filter(|from| places[from] >= places[&header]).collect();
            let backwards = |block| self.predecessors(block).filter(move |_| block != header);
            (!latches.is_empty()).then(|| Loop { header, blocks: reach(latches.clone(), backwards), latches })
        };
        self.blocks.iter().filter_map(headed_by).collect()
    }

    /// By the method of Cooper, Harvey and Kennedy. A loop with no way out is taken to have one from its last block.
    fn post_dominators(&self) -> HashMap<Block, Block> {
        let is_end = |block: &&Block| self.successors(**block).next().is_none();
        let (mut order, mut seen, mut ends) = (Vec::new(), HashSet::new(), HashSet::new());
        for &block in self.blocks.iter().filter(is_end).chain(self.blocks.iter().rev()) {
            if !seen.contains(&block) {
                ends.insert(block);
                order.extend(postorder([block], |block| self.predecessors(block).collect(), &mut seen));
            }
        }
        // The function's end comes after every block.
        let (places, end): (HashMap<_, _>, _) = (order.iter().copied().zip(0..).collect(), order.len());
        let mut parents = vec![None; end];
        loop {
            let mut is_settled = true;
            for (place, block) in order.iter().enumerate().rev() {
                let known = self.successors(*block).map(|next| places[&next]).filter(|&next| parents[next].is_some());
                let parent = known.chain(ends.contains(block).then_some(end)).reduce(|mut a, mut b| {
                    while a != b {
                        let lower = if a < b { &mut a } else { &mut b };
                        *lower = parents[*lower].expect("a block's ancestors were seen before it");
                    }
                    a
                });
                is_settled &= std::mem::replace(&mut parents[place], parent) == parent;
            }
            if is_settled {
                return order.iter().zip(parents).filter_map(|(&block, up)| Some((block, *order.get(up?)?))).collect();
            }
        }
    }
}

/// The blocks that `next` leads to from `starts` and that are not `seen`, each after those that it is first to reach.
fn postorder(
    starts: impl IntoIterator<Item = Block>,
    next: impl Fn(Block) -> Vec<Block>,
    seen: &mut HashSet<Block>,
) -> Vec<Block> {
    let (mut order, mut path) = (Vec::new(), vec![(None, Vec::from_iter(starts))]);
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

/// The parameters, variables and other values that an address may be made from.
pub fn origins(address: Value) -> impl Iterator<Item = Value> {
    let sources = |value: Value| match value.operation() {
        opcode::ELEMENT_ADDRESS | opcode::ADDRESS_SPACE_CAST | opcode::FREEZE => vec![value.operand(0)],
        opcode::SELECT => value.operands().skip(1).collect(),
        opcode::PHI => value.operands().collect(),
        _ => Vec::new(),
    };
    let is_object = move |value: &Value| {
        sources(*value).is_empty() && (!value.is_constant() || api::IsAGlobalVariable(*value).is_some())
    };
    reach([address], sources).into_iter().filter(is_object)
}
