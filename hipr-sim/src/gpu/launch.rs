//! What the driver and the hardware give a kernel: its arguments, and the registers that each wave starts with.

use std::sync::Arc;

use crate::Kernel;
use crate::isa::{Program, SCRATCH_RESOURCE, SEED, TTMP, Wave};
use crate::processor::{Generation, Processor};

/// The bytes of an HSA dispatch packet, which is put before the arguments.
const PACKET: usize = 64;

/// A launch that the driver has accepted.
pub(crate) struct Launch {
    pub program: Arc<Program>,
    pub kernel: usize,
    pub gpu: usize,
    pub processor: Processor,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// The bytes of each thread's stack.
    pub stack: u32,
    pub arguments: Vec<u8>,
    pub cooperative: bool,
    /// The most blocks that can run at once.
    pub resident: usize,
}

impl Launch {
    pub fn kernel(&self) -> &Kernel {
        &self.program.object.kernels()[self.kernel]
    }

    pub fn blocks(&self) -> u128 {
        self.grid.iter().map(|&blocks| u128::from(blocks)).product()
    }

    pub fn shared_bytes(&self) -> u32 {
        self.kernel().shared_bytes + self.dynamic_shared
    }

    /// The value of a hidden argument, if the driver knows its kind.
    pub fn hidden(&self, kind: &str) -> Option<u64> {
        let kind = kind.strip_prefix("hidden_")?;
        let axis = |name: &str| Some(usize::from(kind.strip_prefix(name)?.bytes().next()? - b'x'));
        Some(match kind {
            "block_count_x" | "block_count_y" | "block_count_z" => self.grid[axis("block_count_")?].into(),
            "group_size_x" | "group_size_y" | "group_size_z" => self.block[axis("group_size_")?].into(),
            "grid_dims" => 3,
            "dynamic_lds_size" => self.dynamic_shared.into(),
            "remainder_x" | "remainder_y" | "remainder_z" | "global_offset_x" | "global_offset_y"
            | "global_offset_z" => 0,
            // A kernel that follows one of these faults.
            "none" | "hostcall_buffer" | "printf_buffer" | "multigrid_sync_arg" | "heap_v1" | "default_queue"
            | "completion_action" | "queue_ptr" => 0,
            _ => return None,
        })
    }

    pub(super) fn constant_bytes(&self) -> usize {
        PACKET + self.arguments.len().max(1)
    }

    /// Writes the dispatch packet and the arguments into `bytes`, which lies at `address`.
    pub(super) fn write_constants(&self, address: u64, bytes: &mut [u8]) {
        let mut put = |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
        put(0, &[0; PACKET]);
        put(2, &3u16.to_le_bytes());
        for axis in 0..3 {
            put(4 + 2 * axis, &(self.block[axis] as u16).to_le_bytes());
            put(12 + 4 * axis, &(self.grid[axis] * self.block[axis]).to_le_bytes());
        }
        put(24, &self.stack.to_le_bytes());
        put(28, &self.shared_bytes().to_le_bytes());
        put(40, &(address + PACKET as u64).to_le_bytes());
        put(PACKET, &self.arguments);
    }

    /// The waves of the block at `index`. `constants` is where [`Self::write_constants`] wrote.
    pub(super) fn waves(&self, index: [u32; 3], constants: u64, seed: u32) -> Vec<Wave> {
        let (kernel, generation) = (self.kernel(), self.processor.generation);
        let (descriptor, threads) = (kernel.descriptor, self.block.iter().product::<u32>());
        let pointer = |address: u64| [address as u32, (address >> 32) as u32];
        // In order: the stack's resource, the packet, the queue, the arguments, the dispatch's number, flat scratch.
        let offered: [&[u32]; 7] = [
            &SCRATCH_RESOURCE,
            &pointer(constants),
            &[0; 2],
            &pointer(constants + PACKET as u64),
            &[0; 2],
            &[0; 2],
            &[self.stack],
        ];
        let user = offered
            .iter()
            .enumerate()
            .filter(|(bit, _)| descriptor.properties >> bit & 1 == 1)
            .flat_map(|(_, words)| *words);
        // The block's index, facts that no compiled code reads, and the wave's offset in scratch.
        let system = [(7, index[0]), (8, index[1]), (9, index[2]), (10, 0), (0, 0)];
        let system = system.iter().filter(|(bit, _)| descriptor.resources[1] >> bit & 1 == 1).map(|(_, word)| word);
        let (user_count, axes) =
            (descriptor.resources[1] as usize >> 1 & 31, descriptor.resources[1] as usize >> 11 & 3);
        let registers = if kernel.accumulators > 0 { 512 } else { kernel.vector_registers.max(3) as usize };

        let [width, height, depth] = self.block;
        let mut thread_indices =
            (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])));
        let start = |first: u32| {
            let lanes = (threads - first).min(kernel.wave_size);
            let mut wave = Wave::new(kernel.wave_size as usize, lanes as usize, registers, self.stack as usize);
            wave.pc = self.program.address.wrapping_add(descriptor.entry);
            wave.scalars[SEED] = seed;
            if generation.is_cdna() {
                wave.allocation = 8 * ((descriptor.resources[0] as usize & 63) + 1);
            }
            wave.mode = descriptor.resources[0] >> 12 & 0xff;
            wave.scalars.iter_mut().zip(user.clone()).for_each(|(register, word)| *register = *word);
            wave.scalars[user_count..].iter_mut().zip(system.clone()).for_each(|(register, word)| *register = *word);
            if generation == Generation::Rdna4 {
                let z = if descriptor.resources[1] >> 9 & 1 == 1 { index[2] << 16 } else { 0 };
                wave.scalars[TTMP + 7..][..3].copy_from_slice(&[
                    index[1] | z,
                    (first / kernel.wave_size) << 25,
                    index[0],
                ]);
            }
            for (lane, ids) in thread_indices.by_ref().take(lanes as usize).enumerate() {
                let ids = &ids[..=axes.min(2)];
                if generation == Generation::Rdna2 {
                    ids.iter().zip(&mut wave.vectors).for_each(|(id, row)| row[lane] = *id);
                } else {
                    wave.vectors[0][lane] = ids.iter().rev().fold(0, |packed, id| packed << 10 | id);
                }
            }
            wave
        };
        (0..threads).step_by(kernel.wave_size as usize).map(start).collect()
    }
}
