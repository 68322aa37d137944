//! Runs a launch: blocks start in a shuffled order, and their waves take turns of random length.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fastrand::Rng;

use super::{Cache, Kind, Launch, Memory};
use crate::error::{Fault, Faulty};
use crate::isa::{Context, Flow, Wave, Workspace};

/// The most instructions in a wave's turn.
const TURN: u32 = 400;

/// The simulated hardware that all the grids of a machine share.
pub(crate) struct Hardware {
    pub memory: Memory,
    pub workspace: Box<Workspace>,
    /// Decides the order of streams, blocks and waves.
    pub rng: Rng,
    /// The seed of the errors of the approximate instructions.
    pub error_seed: u32,
}

/// Where a wave stands with respect to its block's barrier.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// The wave has signalled the barrier (`s_barrier_signal`), but does not wait for it yet.
    Arrived,
    Waiting,
    Ended,
}

/// A resident block: its waves, its shared memory (LDS) and its cache.
struct Block {
    index: [u32; 3],
    waves: Vec<Wave>,
    states: Vec<State>,
    shared: Vec<u8>,
    cache: Cache,
}

impl Block {
    /// Runs one wave, chosen at random, for a random number of instructions. Returns whether the block has ended.
    fn turn(&mut self, launch: &Launch, Hardware { memory, workspace, rng, .. }: &mut Hardware) -> Faulty<bool> {
        let count = self.waves.len();
        let first = rng.usize(..self.waves.len());
        let can_run = |&wave: &usize| matches!(self.states[wave], State::Running | State::Arrived);
        let chosen = (first..count).chain(0..first).find(can_run).expect("a barrier opens when the last wave arrives");
        self.cache.forget_freed(memory);
        let mut context = Context { memory, cache: &mut self.cache, shared: &mut self.shared, workspace };
        // An instruction that uses a register beyond those that the kernel declared panics with an index out of bounds.
        // That panic becomes a fault.
        let run = AssertUnwindSafe(|| launch.program.run(&mut self.waves[chosen], &mut context, rng.u32(1..=TURN)));
        let flow = catch_unwind(run).unwrap_or_else(|_| Err(Fault::instruction("made the simulator panic"))).map_err(
            |mut fault| {
                fault.message = format!(
                    "kernel {}, block {:?}, wave {chosen}: {}",
                    launch.kernel().name,
                    self.index,
                    fault.message
                );
                fault
            },
        )?;
        self.cache.complete_stores(|| rng.u64(..));
        self.states[chosen] = match (flow, self.states[chosen]) {
            (Flow::Next | Flow::Sleep, _) | (Flow::Wait, State::Running) => return Ok(false),
            (Flow::Arrive, _) => State::Arrived,
            (Flow::Wait | Flow::Barrier, _) => State::Waiting,
            (Flow::End, _) => State::Ended,
        };
        memory.progress += u64::from(flow == Flow::End);
        // As in hardware, a barrier does not wait for waves that have ended.
        if !self.states.contains(&State::Running) {
            self.states.iter_mut().filter(|state| **state != State::Ended).for_each(|state| *state = State::Running);
        }
        Ok(self.states.iter().all(|state| *state == State::Ended))
    }
}

/// A launch that has started.
pub(crate) struct Grid {
    pub launch: Arc<Launch>,
    /// The address of the dispatch packet, which the arguments follow.
    constants: u64,
    running: Vec<Block>,
    /// The caches of blocks that have ended, for new blocks to reuse.
    spare_caches: Vec<Cache>,
    /// How many blocks have yet to start.
    unstarted: u128,
    /// The rank of the next block to start.
    next: u128,
    /// The step from one started block's rank to the next. It is coprime to the number of blocks, so each starts once.
    stride: u128,
}

impl Grid {
    pub fn new(launch: Arc<Launch>, hardware: &mut Hardware) -> Faulty<Self> {
        let fill = |address, bytes: &mut [u8]| launch.write_constants(address, bytes);
        let constants = hardware.memory.allocate_with(launch.gpu, Kind::Constant, launch.constant_bytes(), fill);
        let constants = constants.ok_or_else(|| Fault::instruction("the host is out of memory"))?;
        let blocks = launch.blocks();
        let is_coprime = |&stride: &u128| {
            let (mut a, mut b) = (stride, blocks);
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let next = hardware.rng.u128(..blocks);
        let stride = (hardware.rng.u128(1..=blocks)..).find(is_coprime).unwrap_or(1);
        Ok(Self { launch, constants, running: Vec::new(), spare_caches: Vec::new(), unstarted: blocks, next, stride })
    }

    /// Runs about `budget` instructions, and returns whether the grid has ended.
    pub fn run(&mut self, hardware: &mut Hardware, budget: u64) -> Faulty<bool> {
        let end = hardware.workspace.executed + budget;
        while hardware.workspace.executed < end {
            // The more blocks are running, the less likely another is to start. So short blocks run few at a time,
            // which suits the host's caches, and long ones fill the GPU.
            let has_room = self.unstarted > 0 && self.running.len() < self.launch.resident;
            if has_room && hardware.rng.usize(..=4 * self.running.len()) == 0 {
                self.start_block(hardware.error_seed);
            }
            let chosen = hardware.rng.usize(..self.running.len());
            if self.running[chosen].turn(&self.launch, hardware)? {
                let mut cache = self.running.swap_remove(chosen).cache;
                cache.invalidate();
                self.spare_caches.push(cache);
            }
            if self.unstarted == 0 && self.running.is_empty() {
                hardware.memory.free(self.constants);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn start_block(&mut self, error_seed: u32) {
        let launch = &*self.launch;
        let rank = self.next;
        let [x, y, _] = launch.grid.map(u128::from);
        let index = [rank % x, rank / x % y, rank / x / y].map(|index| index as u32);
        (self.next, self.unstarted) = ((rank + self.stride) % launch.blocks(), self.unstarted - 1);
        let waves = launch.waves(index, self.constants, error_seed);
        let new_cache = || Cache::new(launch.gpu, launch.processor.generation);
        self.running.push(Block {
            index,
            states: vec![State::Running; waves.len()],
            waves,
            shared: vec![0xcd; launch.shared_bytes() as usize],
            cache: self.spare_caches.pop().unwrap_or_else(new_cache),
        });
    }

    /// Says how many blocks are running and how many have not started, for the report of a hang.
    pub fn describe(&self) -> String {
        let name = &self.launch.kernel().name;
        format!("kernel {name} has {} blocks running and {} not started", self.running.len(), self.unstarted)
    }
}
