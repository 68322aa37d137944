//! The memory of the CPU device.
//!
//! A heap keeps much of what is freed in it, so freeing a large buffer there would not shrink the process. Large
//! allocations are therefore mapped straight from the system.

use std::alloc::{self, Layout};

use super::{ALIGNMENT, Address, pointer};

/// An allocation of at least this many bytes, such as a stream's panic records, gets a mapping of its own.
#[cfg(unix)]
const MAPPED_BYTES: usize = 1 << 20;

/// Allocates `bytes`, which must not be 0, at a multiple of [`ALIGNMENT`]. Returns `None` if there is no room.
pub(super) fn allocate(bytes: usize) -> Option<Address> {
    #[cfg(unix)]
    if bytes >= MAPPED_BYTES {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the system chooses the address, so the mapping replaces nothing.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        return (address != libc::MAP_FAILED).then(|| address.expose_provenance());
    }
    // SAFETY: the size is not 0.
    let address = unsafe { alloc::alloc(Layout::from_size_align(bytes, ALIGNMENT).ok()?) };
    (!address.is_null()).then(|| address.expose_provenance())
}

/// Frees memory that came from [`allocate`].
///
/// # Safety
///
/// [`allocate`] must have returned `address` for the same `bytes`, and nothing may use the memory any more.
pub(super) unsafe fn free(address: Address, bytes: usize) {
    #[cfg(unix)]
    if bytes >= MAPPED_BYTES {
        // SAFETY: `allocate` maps an allocation of this size, and the caller guarantees that it is no longer used.
        unsafe { libc::munmap(pointer(address), bytes) };
        return;
    }
    // SAFETY: `allocate` took the memory from the heap with this layout, and it is no longer used.
    unsafe { alloc::dealloc(pointer(address), Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
}
