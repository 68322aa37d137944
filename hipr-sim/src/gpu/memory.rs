//! The allocations of a machine, and which GPUs may access them.
//!
//! Device memory has addresses that the host does not map and that are never used twice, with a gap after each
//! allocation. So an overrun, a use after free and a host's use of a device pointer all fault.

use std::alloc::{self, Layout};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::ptr::NonNull;

use crate::error::{Fault, Faulty};

/// The addresses of device memory. The range is below where Linux loads programs, and above where it maps memory under
/// `ulimit -s unlimited` or in its legacy layout.
const DEVICE_ADDRESSES: Range<u64> = 0x4000_0000_0000..0x5000_0000_0000;
const ALIGNMENT: usize = 256;
/// The unused addresses after each allocation of device memory.
const GAP: u64 = 1 << 16;
/// How much of a new allocation is filled with junk. Past this, pages stay untouched until they are used.
const JUNK_BYTES: usize = 4 << 20;

/// What an allocation is for, which decides how it is addressed, cached and protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Ordinary, coarse-grained device memory.
    Device,
    /// Fine-grained device memory, which no cache holds.
    FineGrained,
    /// Pinned host memory, at its host address.
    Host,
    /// The texels of an array.
    Array,
    /// Code and arguments, which kernels only read.
    Constant,
    /// A surface object, which kernels only read. Its address is the one at which the host keeps it.
    Descriptor,
}

impl Kind {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Constant | Self::Descriptor)
    }
}

pub(crate) struct Allocation {
    pub address: u64,
    pub len: usize,
    pub kind: Kind,
    pub gpu: usize,
    /// The host memory that holds the bytes, with room for alignment before them and for padding after them.
    storage: NonNull<u8>,
    layout: Layout,
}

// SAFETY: an allocation is the only owner of its storage, which is not tied to a thread.
unsafe impl Send for Allocation {}

impl Allocation {
    /// Returns the host's pointer to the byte at the device address `address`.
    ///
    /// The storage is padded past the allocation's end, at least to the next multiple of 256 and 64 bytes more, so a
    /// whole cache line or a widened scalar load can be read there.
    pub fn at(&self, address: u64) -> *mut u8 {
        let start = self.storage.as_ptr().map_addr(|start| start.next_multiple_of(ALIGNMENT));
        start.wrapping_add((address - self.address) as usize)
    }

    pub fn end(&self) -> u64 {
        self.address + self.len as u64
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the storage was allocated with this layout, and is freed only here.
        unsafe { alloc::dealloc(self.storage.as_ptr(), self.layout) }
    }
}

/// All the allocations of a machine, on every GPU and in pinned host memory.
#[derive(Default)]
pub(crate) struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    /// How much of [`DEVICE_ADDRESSES`] has been handed out, gaps included.
    used_addresses: u64,
    /// The pairs of GPUs in which the first has enabled peer access to the second.
    pub peers: BTreeSet<(usize, usize)>,
    /// The GPUs whose atomics do not reach the host.
    pub without_host_atomics: BTreeSet<usize>,
    /// Counts frees, so that a cache knows when it must check that its lines are still allocated.
    pub frees: u64,
    /// Counts the events that show that a machine has not hung: writes to global memory, copies, and waves that end.
    pub progress: u64,
}

impl Memory {
    /// Allocates `len` bytes for `gpu`, and returns their address, or `None` if the host is out of memory.
    pub fn allocate(&mut self, gpu: usize, kind: Kind, len: usize) -> Option<u64> {
        // The storage is aligned by hand, since with a small alignment the allocator can return zeroed pages without
        // touching them.
        let layout = Layout::from_size_align(len.checked_add(3 * ALIGNMENT)?, 1).ok()?;
        // SAFETY: the layout's size is not zero, since it includes the padding.
        let storage = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        let address = DEVICE_ADDRESSES.start + self.used_addresses;
        let mut allocation = Allocation { address, len, kind, gpu, storage, layout };
        let start = allocation.at(address);
        // SAFETY: the storage has room for `len` bytes from `start`.
        unsafe { start.write_bytes(0xcd, len.min(JUNK_BYTES)) };
        if matches!(kind, Kind::Host | Kind::Descriptor) {
            allocation.address = start.expose_provenance() as u64;
        } else {
            self.used_addresses += (len as u64 + GAP).next_multiple_of(ALIGNMENT as u64);
        }
        Some(self.allocations.entry(allocation.address).or_insert(allocation).address)
    }

    /// Allocates `len` bytes, and calls `fill` with their address and the bytes to initialise them. Returns the
    /// address.
    pub fn allocate_with(
        &mut self,
        gpu: usize,
        kind: Kind,
        len: usize,
        fill: impl FnOnce(u64, &mut [u8]),
    ) -> Option<u64> {
        let address = self.allocate(gpu, kind, len)?;
        // SAFETY: the allocation is new, and has `len` initialised bytes.
        fill(address, unsafe { std::slice::from_raw_parts_mut(self.allocations[&address].at(address), len) });
        Some(address)
    }

    pub fn free(&mut self, address: u64) {
        self.allocations.remove(&address);
        self.frees += 1;
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values()
    }

    /// Returns the allocation that holds the byte at `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation> {
        self.before(address).filter(|allocation| address < allocation.end())
    }

    /// Returns the last allocation that starts at or below `address`.
    fn before(&self, address: u64) -> Option<&Allocation> {
        self.allocations.range(..=address).next_back().map(|(_, allocation)| allocation)
    }

    /// Whether `address` is in pageable host memory, which is any that is neither a device's nor allocated by the
    /// driver.
    pub fn is_pageable(&self, address: u64) -> bool {
        !DEVICE_ADDRESSES.contains(&address) && self.find(address).is_none()
    }

    /// Returns the allocation that holds all `len` bytes from `address`, or a fault if none does.
    pub fn span(&self, address: u64, len: usize) -> Faulty<&Allocation> {
        let found = self.find(address).filter(|allocation| len as u64 <= allocation.end() - address);
        found.ok_or_else(|| self.outside(address, len))
    }

    /// Returns the allocation that holds all `len` bytes from `address`, if a kernel on `gpu` may access it: it must be
    /// that GPU's, or pinned, or a peer's with access enabled.
    pub fn reach(&self, gpu: usize, address: u64, len: usize) -> Faulty<&Allocation> {
        let allocation = self.span(address, len)?;
        if allocation.gpu == gpu || allocation.kind == Kind::Host || self.peers.contains(&(gpu, allocation.gpu)) {
            return Ok(allocation);
        }
        Err(Fault::address(format!("reaches {address:#x} on device {}, with no peer access", allocation.gpu)))
    }

    /// Returns the bytes for a scalar load, which bypasses the block's cache. Compilers widen scalar loads, so only the
    /// first byte has to lie in an allocation.
    pub fn read_scalar(&self, gpu: usize, address: u64, len: usize) -> Faulty<&[u8]> {
        let start = self.reach(gpu, address, 1)?.at(address);
        // SAFETY: the first byte is in the allocation, whose storage is padded by at least 64 bytes past its end.
        Ok(unsafe { std::slice::from_raw_parts(start, len.min(64)) })
    }

    /// Makes the fault for an access that no allocation holds. It names the allocation that was overrun, if one is
    /// near.
    #[cold]
    pub fn outside(&self, address: u64, len: usize) -> Box<Fault> {
        Fault::address(match self.before(address).filter(|near| address < near.end() + GAP / 2) {
            Some(near) => format!(
                "reaches {len} bytes at offset {} of the {} bytes at {:#x}",
                address - near.address,
                near.len,
                near.address
            ),
            None => format!("reaches {len} bytes at {address:#x}, which is not in a live allocation"),
        })
    }
}
