//! HIP's calls that allocate and free device memory and pinned memory.

use std::ffi::{c_uint, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut};

use hip_sys::*;

use super::{Call, Status, ensure, put};
use crate::gpu::Kind;

/// The most bytes of pinned memory in one allocation.
const MAX_PINNED: usize = 16 << 30;

impl Call<'_> {
    /// Allocates `bytes` on the current device, and returns their address. Pinned memory does not count as the
    /// device's.
    pub(super) fn allocate(&mut self, kind: Kind, bytes: usize) -> Status<u64> {
        let number = self.current()?;
        self.refuse_during_strict_capture()?;
        let device = &self.devices[number];
        let is_on_device = kind != Kind::Host;
        ensure(
            bytes <= if is_on_device { device.gpu.memory - device.used_bytes } else { MAX_PINNED },
            hipErrorOutOfMemory,
        )?;
        let address = self.hardware.memory.allocate(number, kind, bytes).ok_or(hipErrorOutOfMemory)?;
        self.devices[number].used_bytes += if is_on_device { bytes } else { 0 };
        Ok(address)
    }

    /// Frees the allocation that starts at `address`, which must be of one of `kinds`.
    ///
    /// Like HIP, it first waits for queued work: that of the owning device alone for device memory, and that of every
    /// device for pinned memory.
    pub(super) fn release(&mut self, address: u64, kinds: &[Kind]) -> Status {
        let found =
            self.hardware.memory.find(address).filter(|found| found.address == address && kinds.contains(&found.kind));
        let Some((owner, len, is_on_device)) = found.map(|found| (found.gpu, found.len, found.kind != Kind::Host))
        else {
            return self
                .misuse(hipErrorInvalidValue, format_args!("{address:#x} is not a live allocation of this kind"));
        };
        if is_on_device && owner != self.current()? {
            // HIP allows this, but it shows that the program has lost track of the current device.
            let _: Status = self.misuse(hipSuccess, format_args!("memory of device {owner} is freed under another"));
        }
        self.refuse_during_strict_capture()?;
        let waited = self.drain(is_on_device.then_some(owner));
        self.hardware.memory.free(address);
        self.devices[owner].used_bytes -= if is_on_device { len } else { 0 };
        waited
    }

    /// Allocates `bytes`, and writes their address to the output parameter `pointer`.
    ///
    /// # Safety
    ///
    /// `pointer` must be null or valid for a write.
    unsafe fn allocate_into(&mut self, pointer: *mut *mut c_void, kind: Kind, bytes: usize) -> Status {
        ensure(!pointer.is_null(), hipErrorInvalidValue)?;
        let address = match bytes {
            // HIP succeeds and returns null, but some drivers refuse a size of zero, so it is recorded as a fault.
            0 => self.misuse(hipSuccess, "the size is zero").unwrap_or(null_mut()),
            _ => with_exposed_provenance_mut(self.allocate(kind, bytes)? as usize),
        };
        // SAFETY: `pointer` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(pointer, address) }
    }

    pub(super) unsafe fn hipMemGetInfo(&mut self, free: *mut usize, total: *mut usize) -> Status {
        let device = &self.devices[self.current()?];
        // SAFETY: `free` and `total` are output parameters, which the caller must pass as null or valid for a write.
        unsafe { put(free, device.gpu.memory - device.used_bytes).and(put(total, device.gpu.memory)) }
    }

    pub(super) unsafe fn hipMalloc(&mut self, pointer: *mut *mut c_void, bytes: usize) -> Status {
        // SAFETY: `pointer` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { self.allocate_into(pointer, Kind::Device, bytes) }
    }

    pub(super) unsafe fn hipExtMallocWithFlags(
        &mut self,
        pointer: *mut *mut c_void,
        bytes: usize,
        flags: c_uint,
    ) -> Status {
        let kind = *[Kind::Device, Kind::FineGrained].get(flags as usize).ok_or(hipErrorInvalidValue)?;
        // SAFETY: `pointer` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { self.allocate_into(pointer, kind, bytes) }
    }

    pub(super) unsafe fn hipHostMalloc(&mut self, pointer: *mut *mut c_void, bytes: usize, flags: c_uint) -> Status {
        let both = hipHostMallocCoherent | hipHostMallocNonCoherent;
        ensure(flags & both != both, hipErrorInvalidValue)?;
        // SAFETY: `pointer` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { self.allocate_into(pointer, Kind::Host, bytes) }
    }

    pub(super) fn hipFree(&mut self, pointer: *mut c_void) -> Status {
        if pointer.is_null() { Ok(()) } else { self.release(pointer.addr() as u64, &[Kind::Device, Kind::FineGrained]) }
    }

    pub(super) fn hipHostFree(&mut self, pointer: *mut c_void) -> Status {
        if pointer.is_null() { Ok(()) } else { self.release(pointer.addr() as u64, &[Kind::Host]) }
    }

    pub(super) unsafe fn hipHostGetDevicePointer(
        &mut self,
        device: *mut *mut c_void,
        host: *mut c_void,
        flags: c_uint,
    ) -> Status {
        let is_pinned = self.hardware.memory.find(host.addr() as u64).is_some_and(|found| found.kind == Kind::Host);
        ensure(is_pinned && flags == 0, hipErrorInvalidValue)?;
        // SAFETY: `device` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(device, host) }
    }
}
