//! The LLVM names that differ by vendor, for the few things that the shared passes write or look for.

use hipr_target::Vendor;

use super::api::Value;

/// One vendor's intrinsics, address spaces and attributes in LLVM IR.
pub struct Dialect {
    /// The back end's name in LLVM's initialisers, as in `LLVMInitializeAMDGPUTarget`.
    pub back_end: &'static str,
    /// The calling convention of a kernel's entry.
    pub calling_convention: &'static str,
    /// The address space of an `alloca`.
    pub alloca_address_space: u32,
    /// The intrinsic that returns a thread's index in its block, without the final `.x`, `.y` or `.z`.
    pub thread_index: &'static str,
    /// The intrinsic that returns a block's index in the grid, without the final `.x`, `.y` or `.z`.
    pub block_index: &'static str,
    /// The intrinsic that `hipr-kernels` calls for a block's barrier.
    pub barrier: &'static str,
    /// The intrinsic that ends a thread, without the `llvm.` at its start.
    pub thread_exit: &'static str,
    /// Whether each lane of a wave runs and ends by itself. Otherwise a wave has one program counter, and ends as a whole.
    pub has_independent_lanes: bool,
    /// The intrinsics that return the grid's size along an axis, without `llvm.` and the axis.
    pub grid_size: &'static [&'static str],
    /// The intrinsics that return the address of memory which the driver fills in, without `llvm.`.
    pub driver_memory: &'static [&'static str],
    /// The type and the attributes of an entry's parameter that is a tensor map, if the vendor has them. It is passed by
    /// value, and its address is taken where the driver put it, with no copy.
    pub tensor_map: Option<&'static str>,
    /// The operations on matrices that all the lanes of a wave must run together.
    pub matrix_operations: Operations,
    /// The operations by which a block multiplies matrices in shared memory, and copies them there.
    pub pipeline_operations: Operations,
    /// Returns the IR text of an entry's attributes. They fix its block's dimensions and, unless `min_blocks` is 0, ask
    /// that so many blocks fit on one multiprocessor.
    pub block_attributes: fn(block: [u32; 3], min_blocks: u32) -> String,
}

/// Some instructions of a GPU, which a kernel may call as intrinsics or write in inline assembly.
pub struct Operations {
    /// The starts of the intrinsics' names, without `llvm.`.
    intrinsics: &'static [&'static str],
    /// The starts of the mnemonics.
    mnemonics: &'static [&'static str],
}

impl Operations {
    const NONE: Self = Self { intrinsics: &[], mnemonics: &[] };

    /// Returns whether `instruction` is a call that runs one of these operations.
    pub fn include(&self, instruction: Value) -> bool {
        let Some(text) = instruction.inline_asm_text() else { return instruction.calls_intrinsic(self.intrinsics) };
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
        words.any(|word| self.mnemonics.iter().any(|start| word.starts_with(start)))
    }
}

impl Dialect {
    pub fn of(vendor: Vendor) -> &'static Self {
        match vendor {
            Vendor::Amd => &Self {
                back_end: "AMDGPU",
                calling_convention: "amdgpu_kernel",
                alloca_address_space: 5,
                thread_index: "llvm.amdgcn.workitem.id",
                block_index: "llvm.amdgcn.workgroup.id",
                barrier: "llvm.amdgcn.s.barrier",
                thread_exit: "amdgcn.endpgm",
                has_independent_lanes: false,
                grid_size: &[],
                driver_memory: &["amdgcn.implicitarg"],
                tensor_map: None,
                matrix_operations: Operations { intrinsics: &["amdgcn.mfma", "amdgcn.wmma"], mnemonics: &[] },
                pipeline_operations: Operations::NONE,
                block_attributes: amd_block_attributes,
            },
            Vendor::Nvidia => &Self {
                back_end: "NVPTX",
                calling_convention: "ptx_kernel",
                alloca_address_space: 0,
                thread_index: "llvm.nvvm.read.ptx.sreg.tid",
                block_index: "llvm.nvvm.read.ptx.sreg.ctaid",
                barrier: "llvm.nvvm.barrier.cta.sync.all",
                thread_exit: "nvvm.exit",
                has_independent_lanes: true,
                grid_size: &["nvvm.read.ptx.sreg.nctaid"],
                driver_memory: &[],
                tensor_map: Some(r#"ptr readonly byval([128 x i8]) align 64 "nvvm.grid_constant""#),
                matrix_operations: Operations {
                    intrinsics: &["nvvm.mma", "nvvm.ldmatrix", "nvvm.stmatrix"],
                    mnemonics: &["mma.", "ldmatrix.", "stmatrix.", "movmatrix."],
                },
                pipeline_operations: Operations {
                    intrinsics: &["nvvm.wgmma", "nvvm.cp.async"],
                    mnemonics: &["wgmma.", "cp.async."],
                },
                block_attributes: nvidia_block_attributes,
            },
        }
    }
}

fn amd_block_attributes([x, y, z]: [u32; 3], min_blocks: u32) -> String {
    let size = x * y * z;
    // AMD states occupancy in waves for each of a multiprocessor's four SIMDs. This assumes waves of 64 lanes on all
    // processors, since those with waves of 32 have about twice the registers to share.
    let waves = (min_blocks * size).div_ceil(4 * 64);
    let occupancy = if min_blocks == 0 { String::new() } else { format!(r#""amdgpu-waves-per-eu"="{waves}""#) };
    format!(
        r#"{occupancy} "amdgpu-flat-work-group-size"="{size},{size}" "uniform-work-group-size"="true" !reqd_work_group_size !{{i32 {x}, i32 {y}, i32 {z}}}"#
    )
}

fn nvidia_block_attributes([x, y, z]: [u32; 3], min_blocks: u32) -> String {
    let occupancy = if min_blocks == 0 { String::new() } else { format!(r#""nvvm.minctasm"="{min_blocks}""#) };
    format!(r#"{occupancy} "nvvm.reqntid"="{x},{y},{z}""#)
}
