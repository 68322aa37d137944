//! What the driver and the hardware give a kernel: its arguments, and the registers that each wave starts with.

use std::sync::Arc;

use crate::Kernel;
use crate::isa::{PRIVATE_SEGMENT_BUFFER, Program, SEED, TTMP, Wave};
use crate::processor::{Generation, Processor};

/// The size in bytes of an HSA kernel dispatch packet, which is put before the arguments.
const PACKET: usize = 64;

/// A launch that the driver has accepted.
pub(crate) struct Launch {
    pub program: Arc<Program>,
    /// The index of the kernel among those of `program`.
    pub kernel: usize,
    pub gpu: usize,
    pub processor: Processor,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// The bytes of each thread's stack.
    pub stack: u32,
    /// The kernarg segment: the explicit arguments, then the hidden ones.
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
        // Hardware allots whole words at least, which an atomic operation on a half relies on.
        (self.kernel().shared_bytes + self.dynamic_shared).next_multiple_of(4)
    }

    /// Returns the value of the hidden argument whose `.value_kind` is `kind`, or `None` if the driver does not know
    /// that kind.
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
            // These pointers are null, so a kernel that dereferences one faults.
            "none" | "hostcall_buffer" | "printf_buffer" | "multigrid_sync_arg" | "heap_v1" | "default_queue"
            | "completion_action" | "queue_ptr" => 0,
            _ => return None,
        })
    }

    /// Returns the number of bytes that [`Self::write_constants`] needs.
    pub(super) fn constant_bytes(&self) -> usize {
        PACKET + self.arguments.len().max(1)
    }

    /// Writes the dispatch packet and the arguments into `bytes`, whose device address is `address`.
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

    /// Makes the waves of the block at `index`, with the initial registers that the kernel descriptor asks for.
    /// `constants` is the address at which [`Self::write_constants`] wrote.
    pub(super) fn waves(&self, index: [u32; 3], constants: u64, seed: u32) -> Vec<Wave> {
        let kernel = self.kernel();
        let generation = self.processor.generation;
        let descriptor = kernel.descriptor;
        let threads = self.block.iter().product::<u32>();
        let pointer = |address: u64| [address as u32, (address >> 32) as u32];
        // The user SGPRs, in the order of the bits that enable them: the private segment buffer, the dispatch packet's
        // address, the queue's address, the kernarg segment's address, the dispatch ID, the flat scratch initialiser
        // and the private segment's size.
        let user_sgprs: [&[u32]; 7] = [
            &PRIVATE_SEGMENT_BUFFER,
            &pointer(constants),
            &[0; 2],
            &pointer(constants + PACKET as u64),
            &[0; 2],
            &[0; 2],
            &[self.stack],
        ];
        let user = user_sgprs
            .iter()
            .enumerate()
            .filter(|(bit, _)| descriptor.code_properties >> bit & 1 == 1)
            .flat_map(|(_, words)| *words);
        // The system SGPRs, each with the bit of `COMPUTE_PGM_RSRC2` that enables it: the work-group ID along x, y and
        // z, the work-group info, which no compiled code reads, and the wave's offset in the private segment.
        let system = [(7, index[0]), (8, index[1]), (9, index[2]), (10, 0), (0, 0)];
        let system = system.iter().filter(|(bit, _)| descriptor.pgm_rsrc[1] >> bit & 1 == 1).map(|(_, word)| word);
        let user_count = descriptor.pgm_rsrc[1] as usize >> 1 & 31;
        let axes = descriptor.pgm_rsrc[1] as usize >> 11 & 3;
        let registers = if kernel.accumulators > 0 { 512 } else { kernel.vector_registers.max(3) as usize };

        let [width, height, depth] = self.block;
        let mut thread_indices =
            (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])));
        let start = |first: u32| {
            let lanes = (threads - first).min(kernel.wave_size);
            let mut wave = Wave::new(kernel.wave_size as usize, lanes as usize, registers, self.stack as usize);
            wave.pc = self.program.address.wrapping_add(descriptor.entry);
            wave.sgprs[SEED] = seed;
            if generation.is_cdna() {
                wave.allocation = 8 * ((descriptor.pgm_rsrc[0] as usize & 63) + 1);
            }
            wave.mode = descriptor.pgm_rsrc[0] >> 12 & 0xff;
            wave.sgprs.iter_mut().zip(user.clone()).for_each(|(register, word)| *register = *word);
            wave.sgprs[user_count..].iter_mut().zip(system.clone()).for_each(|(register, word)| *register = *word);
            if generation == Generation::Rdna4 {
                // RDNA 4 passes the block's index and the wave's number in the trap temporaries `ttmp7` to `ttmp9`.
                let z = if descriptor.pgm_rsrc[1] >> 9 & 1 == 1 { index[2] << 16 } else { 0 };
                wave.sgprs[TTMP + 7..][..3].copy_from_slice(&[
                    index[1] | z,
                    (first / kernel.wave_size) << 25,
                    index[0],
                ]);
            }
            for (lane, ids) in thread_indices.by_ref().take(lanes as usize).enumerate() {
                let ids = &ids[..=axes.min(2)];
                // RDNA 2 has a VGPR for each axis of the thread's index. The others pack them into `v0`, 10 bits each.
                if generation == Generation::Rdna2 {
                    ids.iter().zip(&mut wave.vgprs).for_each(|(id, row)| row[lane] = *id);
                } else {
                    wave.vgprs[0][lane] = ids.iter().rev().fold(0, |packed, id| packed << 10 | id);
                }
            }
            wave
        };
        (0..threads).step_by(kernel.wave_size as usize).map(start).collect()
    }
}
