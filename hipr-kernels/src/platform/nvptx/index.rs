//! Thread and block indices.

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

#[inline(always)]
pub fn grid_rows_are_narrow() -> bool {
    false
}
