//! The memory of the CPU device.
//!
//! A heap keeps much of what is freed in it, so freeing a large buffer there would not shrink the process. Large blocks
//! are therefore mapped straight from the system.

use std::alloc::{self, Layout};

use super::{ALIGNMENT, Address, pointer};

/// Blocks of at least this many bytes, such as a stream's records, get a mapping of their own.
#[cfg(unix)]
const MAPPED_BYTES: usize = 1 << 20;

/// Allocates `bytes`, which are not 0, at a multiple of [`ALIGNMENT`]. Gives `None` if there is no room.
pub(super) fn allocate(bytes: usize) -> Option<Address> {
    #[cfg(unix)]
    if bytes >= MAPPED_BYTES {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the system chooses the address, so the mapping replaces nothing.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        return (address != libc::MAP_FAILED).then(|| address.expose_provenance());
    }
    // SAFETY: the size is not 0.
    let address = unsafe { alloc::alloc(Layout::from_size_align(bytes, ALIGNMENT).ok()?) };
    (!address.is_null()).then(|| address.expose_provenance())
}

/// # Safety
///
/// [`allocate`] must have given `address` for these `bytes`, and nothing may use them any more.
pub(super) unsafe fn free(address: Address, bytes: usize) {
    #[cfg(unix)]
    if bytes >= MAPPED_BYTES {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(pointer(address), bytes) };
        return;
    }
    // SAFETY: the caller's promise, so this is the layout that it was allocated with.
    unsafe { alloc::dealloc(pointer(address), Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
}
