//! Loads and stores that may race.
//!
//! In LLVM a load that races with a store gives `undef`, which could pass a bounds check as one number
//! and index as another. `freeze` pins it to one arbitrary value. Unlike a volatile or atomic load, this
//! one can still be widened, merged and hoisted. Barriers and fences clobber memory, so it never
//! crosses them.

use core::mem::MaybeUninit;

use bytemuck::Pod;

llvm! {
    /// Converts a handle that is an address to a pointer, which LLVM then knows to be in global memory.
    pub safe fn global(handle: u64) -> *mut u8 = "ptr (i64 %handle) {
        %global = inttoptr i64 %handle to ptr addrspace(1)
        %generic = addrspacecast ptr addrspace(1) %global to ptr
        ret ptr %generic
    }";
}

/// The IR of a function that copies one frozen value of the IR type `$unit`, which it reads and writes at these alignments.
macro_rules! frozen_copy_ir {
    ($unit:literal, $read:literal, $written:literal) => {
        concat!(
            "void (ptr %from, ptr %to) {
                %racy = load ",
            $unit,
            ", ptr %from, align ",
            $read,
            "
                %value = freeze ",
            $unit,
            " %racy
                store ",
            $unit,
            " %value, ptr %to, align ",
            $written,
            "
                ret void
            }"
        )
    };
}
pub(super) use frozen_copy_ir;

/// Copies `$size` bytes from memory that may race to memory that does not, in frozen pieces of the IR type `$unit`,
/// which has `$bytes` bytes.
macro_rules! frozen_copy {
    ($unit:literal, $bytes:literal, $from:expr, $to:expr, $size:expr) => {{
        llvm! {
            fn copy(from: *const u8, to: *mut u8) = frozen_copy_ir!($unit, $bytes, $bytes);
        }
        let mut offset = 0;
        while offset < $size {
            copy($from.add(offset), $to.add(offset));
            offset = offset.wrapping_add($bytes);
        }
    }};
}

/// Loads a value that other threads may be writing. If one is, the result is an arbitrary `T`.
///
/// # Safety
///
/// `address` must be aligned and in bounds.
#[inline(always)]
pub unsafe fn load<T: Pod>(address: *const T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let (from, to) = (address.cast::<u8>(), value.as_mut_ptr().cast::<u8>());
    // SAFETY: the caller ensures that the address is valid. A size is a multiple of the alignment, so the pieces cover
    // `T` exactly, and any bytes are a valid `T`.
    unsafe {
        match const { align_of::<T>() } {
            1 => frozen_copy!("i8", 1, from, to, size_of::<T>()),
            2 => frozen_copy!("i16", 2, from, to, size_of::<T>()),
            4 => frozen_copy!("i32", 4, from, to, size_of::<T>()),
            8 => frozen_copy!("<2 x i32>", 8, from, to, size_of::<T>()),
            _ => frozen_copy!("<4 x i32>", 16, from, to, size_of::<T>()),
        }
        value.assume_init()
    }
}

/// Stores a value that other threads may be accessing.
///
/// # Safety
///
/// `address` must be aligned and in bounds, and only ever read through [`load`] or an atomic.
#[inline(always)]
pub unsafe fn store<T: Pod>(address: *mut T, value: T) {
    // SAFETY: the caller ensures that the address is valid. In LLVM, stores that race leave `undef` behind and do no
    // other harm, and `load` freezes it.
    unsafe { address.write(value) }
}
