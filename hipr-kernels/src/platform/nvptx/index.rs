//! Thread and block indices.

/// Defines functions that each read the x, y and z of one of PTX's special registers.
macro_rules! special_registers {
    ($($function:ident = $register:literal;)*) => {$(
        #[inline(always)]
        pub fn $function() -> [u32; 3] {
            llvm! {
                safe fn x() -> u32 = call_ir!(() -> u32 = "@llvm.nvvm.read.ptx.sreg.", $register, ".x");
                safe fn y() -> u32 = call_ir!(() -> u32 = "@llvm.nvvm.read.ptx.sreg.", $register, ".y");
                safe fn z() -> u32 = call_ir!(() -> u32 = "@llvm.nvvm.read.ptx.sreg.", $register, ".z");
            }
            [x(), y(), z()]
        }
    )*};
}

special_registers! {
    thread_index = "tid";
    block_index = "ctaid";
    grid_dim = "nctaid";
}

/// Whether a row of the grid's blocks is sure to have fewer than 2^32 threads. CUDA allows more.
#[inline(always)]
pub fn grid_rows_are_narrow() -> bool {
    false
}
