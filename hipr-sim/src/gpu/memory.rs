//! The allocations of a machine, and who may reach them.
//!
//! Device memory has addresses that the host does not map and that are never used twice, with a gap after each
//! allocation. So an overrun, a use after free and a host's use of a device pointer all fault.

use std::alloc::{self, Layout};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::ptr::NonNull;

use crate::error::{Fault, Faulty};

/// Below Linux's programs, and above where it maps memory under `ulimit -s unlimited` or in its legacy layout.
const DEVICE_ADDRESSES: Range<u64> = 0x4000_0000_0000..0x5000_0000_0000;
const ALIGNMENT: usize = 256;
const GAP: u64 = 1 << 16;
/// How much of a new allocation is filled with junk. Past this, pages stay untouched until they are used.
const JUNK_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    /// Device memory that no cache holds.
    FineGrained,
    /// Pinned host memory, at its host address.
    Host,
    Array,
    /// Code and arguments, which kernels only read.
    Constant,
    /// A surface object: as `Constant`, but at its host address.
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
    block: NonNull<u8>,
    layout: Layout,
}

// SAFETY: an allocation owns its block.
unsafe impl Send for Allocation {}

impl Allocation {
    /// Where the host keeps the byte at `address`. The block runs on to the next multiple of 256 and 64 bytes more.
    pub fn at(&self, address: u64) -> *mut u8 {
        let start = self.block.as_ptr().map_addr(|start| start.next_multiple_of(ALIGNMENT));
        start.wrapping_add((address - self.address) as usize)
    }

    pub fn end(&self) -> u64 {
        self.address + self.len as u64
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) }
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    used_addresses: u64,
    /// Each GPU that may reach another, with that other.
    pub peers: BTreeSet<(usize, usize)>,
    /// The GPUs whose atomics do not reach the host.
    pub without_host_atomics: BTreeSet<usize>,
    /// Counts frees, so that a cache knows when to look at its lines again.
    pub frees: u64,
    /// Counts the events that show a machine is not hung.
    pub progress: u64,
}

impl Memory {
    pub fn allocate(&mut self, gpu: usize, kind: Kind, len: usize) -> Option<u64> {
        // Aligning by hand lets the system give zeroed pages without touching them.
        let layout = Layout::from_size_align(len.checked_add(3 * ALIGNMENT)?, 1).ok()?;
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        let address = DEVICE_ADDRESSES.start + self.used_addresses;
        let mut allocation = Allocation { address, len, kind, gpu, block, layout };
        let start = allocation.at(address);
        // SAFETY: the block has room for `len` bytes from `start`.
        unsafe { start.write_bytes(0xcd, len.min(JUNK_BYTES)) };
        if matches!(kind, Kind::Host | Kind::Descriptor) {
            allocation.address = start.expose_provenance() as u64;
        } else {
            self.used_addresses += (len as u64 + GAP).next_multiple_of(ALIGNMENT as u64);
        }
        Some(self.allocations.entry(allocation.address).or_insert(allocation).address)
    }

    /// Allocates and fills. `fill` is told where the bytes will be.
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

    /// The allocation that holds the byte at `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation> {
        self.before(address).filter(|allocation| address < allocation.end())
    }

    fn before(&self, address: u64) -> Option<&Allocation> {
        self.allocations.range(..=address).next_back().map(|(_, allocation)| allocation)
    }

    /// Whether `address` is the host's own, and not pinned.
    pub fn is_pageable(&self, address: u64) -> bool {
        !DEVICE_ADDRESSES.contains(&address) && self.find(address).is_none()
    }

    /// The allocation that holds all `len` bytes from `address`.
    pub fn span(&self, address: u64, len: usize) -> Faulty<&Allocation> {
        let found = self.find(address).filter(|allocation| len as u64 <= allocation.end() - address);
        found.ok_or_else(|| self.outside(address, len))
    }

    /// As [`Self::span`], for a kernel on `gpu`.
    pub fn reach(&self, gpu: usize, address: u64, len: usize) -> Faulty<&Allocation> {
        let allocation = self.span(address, len)?;
        if allocation.gpu == gpu || allocation.kind == Kind::Host || self.peers.contains(&(gpu, allocation.gpu)) {
            return Ok(allocation);
        }
        Err(Fault::address(format!("reaches {address:#x} on device {}, with no peer access", allocation.gpu)))
    }

    /// Compilers widen scalar loads, so only the first byte of one has to lie in an allocation.
    pub fn read_scalar(&self, gpu: usize, address: u64, len: usize) -> Faulty<&[u8]> {
        let start = self.reach(gpu, address, 1)?.at(address);
        // SAFETY: the block runs on for 64 bytes past the allocation's end.
        Ok(unsafe { std::slice::from_raw_parts(start, len.min(64)) })
    }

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
