//! Thread and block indices.

/// Defines functions that each read the x, y and z of one of PTX's special registers.
macro_rules! special_registers {
    ($($function:ident = $register:literal;)*) => {$(
        #[inline(always)]
        pub fn $function() -> [u32; 3] {
            unsafe extern "C" {
                #[link_name = concat!("llvm.nvvm.read.ptx.sreg.", $register, ".x")]
                safe fn x() -> u32;
                #[link_name = concat!("llvm.nvvm.read.ptx.sreg.", $register, ".y")]
                safe fn y() -> u32;
                #[link_name = concat!("llvm.nvvm.read.ptx.sreg.", $register, ".z")]
                safe fn z() -> u32;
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
