//! HIP's copies and fills (`hipMemcpy` and `hipMemset`). Each happens only when its stream reaches it, so even pageable
//! memory must stay valid until then.

use std::ffi::{c_int, c_void};

use hip_sys::*;

use super::queue::Work;
use super::{Call, Status, ensure};
use crate::error::Faulty;
use crate::gpu::Memory;

/// The source or the destination of a copy: pitched memory that starts at `address`.
#[derive(Clone, Copy)]
pub(super) struct Pitched {
    address: u64,
    /// The bytes from one row to the next, and from one slice to the next.
    pitches: [usize; 2],
    /// Whether it is pageable host memory, which the driver did not allocate and cannot check.
    is_pageable: bool,
}

impl Pitched {
    /// Returns the host's pointer to the first byte of a box of `bytes` by `rows` by `slices`, none of which may be
    /// zero. Unless the memory is pageable, the whole box must lie in one allocation.
    fn start(&self, memory: &Memory, [bytes, rows, slices]: [usize; 3]) -> Faulty<*mut u8> {
        if self.is_pageable {
            return Ok(std::ptr::with_exposed_provenance_mut(self.address as usize));
        }
        let [across, down] = [(rows, 0), (slices, 1)].map(|(count, axis)| self.pitches[axis].saturating_mul(count - 1));
        Ok(memory.span(self.address, bytes.saturating_add(across).saturating_add(down))?.at(self.address))
    }
}

/// A copy or a fill that is queued on a stream.
#[derive(Clone)]
pub(super) enum Transfer {
    /// Copies a box, whose `extent` is in bytes, rows and slices.
    Copy { to: Pitched, from: Pitched, extent: [usize; 3] },
    /// Writes `count` copies of `value`, which has 1, 2 or 4 bytes.
    Fill { to: u64, count: usize, value: Vec<u8> },
}

impl Transfer {
    /// Checks that the transfer stays within live allocations, as far as it uses memory that is not pageable.
    fn check(&self, memory: &Memory) -> Faulty<()> {
        match self {
            Self::Copy { to, from, extent } => to.start(memory, *extent).and(from.start(memory, *extent)).map(drop),
            Self::Fill { to, count, value } => memory.span(*to, count.saturating_mul(value.len())).map(drop),
        }
    }

    /// Carries out the transfer. It is checked again first, since its memory may have been freed while it was queued.
    pub fn run(&self, memory: &mut Memory) -> Faulty<()> {
        self.check(memory).map_err(|mut fault| {
            fault.message = format!("a copy or fill {}", fault.message);
            fault
        })?;
        memory.progress += 1;
        match *self {
            Self::Copy { to, from, extent: extent @ [bytes, rows, slices] } => {
                let (to_start, from_start) = (to.start(memory, extent)?, from.start(memory, extent)?);
                for (slice, row) in (0..slices).flat_map(|slice| (0..rows).map(move |row| (slice, row))) {
                    let offset = |side: Pitched| row * side.pitches[0] + slice * side.pitches[1];
                    // SAFETY: `start` has just checked that each box lies in a live allocation, or else it is pageable
                    // memory, which the caller of HIP must keep valid until the copy has run.
                    unsafe { to_start.add(offset(to)).copy_from(from_start.add(offset(from)), bytes) };
                }
            }
            Self::Fill { to, count, ref value } => {
                // SAFETY: `check` has just found the whole range in a live allocation.
                let bytes = unsafe { std::slice::from_raw_parts_mut(memory.span(to, 0)?.at(to), count * value.len()) };
                match value[..] {
                    [byte] => bytes.fill(byte),
                    [a, b] => bytes.as_chunks_mut().0.fill([a, b]),
                    _ => bytes.as_chunks_mut().0.fill([value[0], value[1], value[2], value[3]]),
                }
            }
        }
        Ok(())
    }
}

impl Call<'_> {
    pub(super) fn rows(&self, address: u64, pitches: [usize; 2]) -> Pitched {
        Pitched { address, pitches, is_pageable: self.hardware.memory.is_pageable(address) }
    }

    /// Checks `transfer`, and queues it on `stream`.
    fn transfer(&mut self, transfer: Transfer, stream: hipStream_t) -> Status {
        let stream = self.stream(stream)?;
        match transfer {
            // HIP succeeds and does nothing, but some drivers refuse a size of zero, so it is recorded as a fault.
            Transfer::Fill { count: 0, .. } => self.misuse(hipSuccess, "the size is zero").or(Ok(())),
            Transfer::Copy { extent, .. } if extent.contains(&0) => {
                self.misuse(hipSuccess, "the size is zero").or(Ok(()))
            }
            _ => match transfer.check(&self.hardware.memory) {
                Ok(()) => self.submit(stream, Work::Transfer(transfer)),
                Err(fault) => self.misuse(hipErrorInvalidValue, format_args!("it {}", fault.message)),
            },
        }
    }

    /// Checks a copy's two sides against its direction, `kind`, and queues it on `stream`.
    pub(super) fn copy(
        &mut self,
        to: Pitched,
        from: Pitched,
        extent: [usize; 3],
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> Status {
        let on_device = match kind {
            hipMemcpyHostToHost | hipMemcpyDefault => [false, false],
            hipMemcpyHostToDevice => [true, false],
            hipMemcpyDeviceToHost => [false, true],
            hipMemcpyDeviceToDevice => [true, true],
            _ => return Err(hipErrorInvalidMemcpyDirection),
        };
        for (side, on_device) in [to, from].into_iter().zip(on_device).filter(|_| !extent.contains(&0)) {
            ensure(side.address != 0, hipErrorInvalidValue)?;
            ensure(side.pitches[0] >= extent[0], hipErrorInvalidPitchValue)?;
            if on_device && side.is_pageable {
                return self
                    .misuse(hipErrorInvalidValue, format_args!("{:#x} is not memory of a device", side.address));
            }
        }
        self.transfer(Transfer::Copy { to, from, extent }, stream)
    }

    pub(super) fn hipMemcpy2DAsync(
        &mut self,
        to: *mut c_void,
        to_pitch: usize,
        from: *const c_void,
        from_pitch: usize,
        row_bytes: usize,
        rows: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> Status {
        let to = self.rows(to.expose_provenance() as u64, [to_pitch, 0]);
        let from = self.rows(from.expose_provenance() as u64, [from_pitch, 0]);
        self.copy(to, from, [row_bytes, rows, 1], kind, stream)
    }

    pub(super) fn hipMemcpyAsync(
        &mut self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> Status {
        self.hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream)
    }

    pub(super) fn hipMemcpy(
        &mut self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        kind: hipMemcpyKind,
    ) -> Status {
        self.refuse_during_any_capture()?;
        self.hipMemcpyAsync(to, from, bytes, kind, std::ptr::null_mut())?;
        // As in HIP, a device-to-device copy returns before it is done.
        if kind == hipMemcpyDeviceToDevice { Ok(()) } else { self.hipStreamSynchronize(std::ptr::null_mut()) }
    }

    pub(super) fn hipMemcpyPeerAsync(
        &mut self,
        to: *mut c_void,
        to_device: c_int,
        from: *const c_void,
        from_device: c_int,
        bytes: usize,
        stream: hipStream_t,
    ) -> Status {
        for (address, device) in [(to.addr(), self.device(to_device)?), (from.addr(), self.device(from_device)?)] {
            if self.hardware.memory.find(address as u64).is_some_and(|found| found.gpu != device) {
                return self
                    .misuse(hipErrorInvalidValue, format_args!("{address:#x} is not memory of device {device}"));
            }
        }
        self.hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream)
    }

    fn fill(&mut self, to: *mut c_void, value: &[u8], count: usize, stream: hipStream_t) -> Status {
        if !to.addr().is_multiple_of(value.len()) {
            return self.misuse(hipErrorInvalidValue, format_args!("{to:p} is misaligned"));
        }
        self.transfer(Transfer::Fill { to: to.addr() as u64, count, value: value.into() }, stream)
    }

    pub(super) fn hipMemsetD8Async(&mut self, to: *mut c_void, value: u8, count: usize, stream: hipStream_t) -> Status {
        self.fill(to, &[value], count, stream)
    }

    pub(super) fn hipMemsetD16Async(
        &mut self,
        to: *mut c_void,
        value: u16,
        count: usize,
        stream: hipStream_t,
    ) -> Status {
        self.fill(to, &value.to_le_bytes(), count, stream)
    }

    pub(super) fn hipMemsetD32Async(
        &mut self,
        to: *mut c_void,
        value: c_int,
        count: usize,
        stream: hipStream_t,
    ) -> Status {
        self.fill(to, &value.to_le_bytes(), count, stream)
    }
}
