//! HIP's calls for initialisation, versions and error texts, and those that choose and describe devices.

use std::ffi::{CString, c_char, c_int, c_uint};
use std::sync::LazyLock;

use hip_sys::*;

use super::{Call, Status, ensure, put};
use crate::processor::Processor;

/// The most bytes of stack that a thread gets, however high `hipLimitStackSize` is set.
pub(super) const MAX_STACK: usize = 16 * 1024;
/// The rate of the simulated clock, in kHz.
const CLOCK_RATE: u32 = 100_000;

/// Each status code, with the texts for `hipGetErrorName` and `hipGetErrorString`: its name, and that name as
/// lower-case words.
static ERRORS: LazyLock<Vec<(i64, [CString; 2])>> = LazyLock::new(|| {
    let texts = |name: &str| {
        let words = name.trim_start_matches("hip").trim_start_matches("Error").chars();
        let words: String =
            words.flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase())).collect();
        [name, words.trim()].map(|text| CString::new(text).unwrap_or_default())
    };
    CONSTANTS.iter().filter(|(kind, ..)| *kind == "hipError_t").map(|&(_, name, code)| (code, texts(name))).collect()
});

/// Returns the name of `error` if `which` is 0, and its description if it is 1. An unknown code gets the texts of
/// `hipErrorUnknown`.
fn error_text(error: hipError_t, which: usize) -> Status<*const c_char> {
    let find = |wanted: hipError_t| ERRORS.iter().find(|(code, _)| *code == i64::from(wanted));
    find(error).or(find(hipErrorUnknown)).map(|(_, texts)| texts[which].as_ptr()).ok_or(hipErrorUnknown)
}

impl Call<'_> {
    pub(super) fn hipInit(&mut self, flags: c_uint) -> Status {
        self.current().and(ensure(flags == 0, hipErrorInvalidValue))
    }

    pub(super) unsafe fn hipRuntimeGetVersion(&mut self, version: *mut c_int) -> Status {
        // SAFETY: `version` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(version, (self.version.0 * 10_000_000 + self.version.1 * 100_000) as c_int) }
    }

    pub(super) fn hipGetErrorName(&mut self, error: hipError_t) -> Status<*const c_char> {
        error_text(error, 0)
    }

    pub(super) fn hipGetErrorString(&mut self, error: hipError_t) -> Status<*const c_char> {
        let cause = self.cause.as_ref().filter(|_| self.lost == Some(error));
        cause.map_or(error_text(error, 1), |cause| Ok(cause.as_ptr()))
    }

    pub(super) unsafe fn hipGetDeviceCount(&mut self, count: *mut c_int) -> Status {
        // SAFETY: `count` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(count, self.devices.len() as c_int) }.and(self.current().map(drop))
    }

    pub(super) unsafe fn hipGetDevice(&mut self, device: *mut c_int) -> Status {
        // SAFETY: `device` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(device, self.current()? as c_int) }
    }

    pub(super) fn hipSetDevice(&mut self, device: c_int) -> Status {
        let device = self.device(device)?;
        let thread = std::thread::current().id();
        // Most threads use device 0, and need no entry that would outlive them.
        match device {
            0 => self.current.remove(&thread),
            _ => self.current.insert(thread, device),
        };
        Ok(())
    }

    pub(super) unsafe fn hipDeviceGetAttribute(
        &mut self,
        value: *mut c_int,
        attribute: hipDeviceAttribute_t,
        device: c_int,
    ) -> Status {
        let device = &self.devices[self.device(device)?];
        let gpu = &device.gpu;
        let processor = device.processor;
        let answer = match attribute {
            hipDeviceAttributeClockRate | hipDeviceAttributeWallClockRate => CLOCK_RATE,
            hipDeviceAttributeCooperativeLaunch | hipDeviceAttributeCooperativeMultiDeviceLaunch => {
                gpu.cooperative.into()
            }
            hipDeviceAttributeHostNativeAtomicSupported => gpu.host_atomics.into(),
            hipDeviceAttributeIntegrated => gpu.integrated.into(),
            hipDeviceAttributeL2CacheSize => 4 << 20,
            hipDeviceAttributeMaxBlockDimX..=hipDeviceAttributeMaxBlockDimZ | hipDeviceAttributeMaxThreadsPerBlock => {
                Processor::MAX_BLOCK
            }
            hipDeviceAttributeMaxGridDimX => i32::MAX as u32,
            hipDeviceAttributeMaxGridDimY | hipDeviceAttributeMaxGridDimZ => 65536,
            hipDeviceAttributeMaxThreadsPerMultiProcessor => processor.max_threads(),
            hipDeviceAttributeMultiprocessorCount => gpu.multiprocessors,
            hipDeviceAttributeMaxSharedMemoryPerBlock | hipDeviceAttributeMaxSharedMemoryPerMultiprocessor => {
                processor.shared_bytes()
            }
            hipDeviceAttributeWarpSize => processor.wave_size(),
            hipDeviceAttributeImageSupport => processor.has_images().into(),
            _ => return self.misuse(hipErrorInvalidValue, format_args!("attribute {attribute} is not simulated")),
        };
        // SAFETY: `value` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(value, answer as c_int) }
    }

    pub(super) unsafe fn hipGetDevicePropertiesR0600(
        &mut self,
        properties: *mut hipDeviceProp_tR0600,
        device: c_int,
    ) -> Status {
        let device = &self.devices[self.device(device)?];
        let fill = |field: &mut [c_char], text: String| {
            field.iter_mut().zip(text.bytes()).for_each(|(to, byte)| *to = byte as c_char)
        };
        let features = if device.processor.generation.is_cdna() { ":sramecc+:xnack-" } else { "" };
        let mut answer = hipDeviceProp_tR0600::default();
        fill(&mut answer.name, format!("Simulated {}", device.gpu.processor));
        fill(&mut answer.gcnArchName, format!("{}{features}", device.reported.name()));
        answer.totalGlobalMem = device.gpu.memory;
        // SAFETY: `properties` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(properties, answer) }
    }

    pub(super) fn hipDeviceSynchronize(&mut self) -> Status {
        self.refuse_during_any_capture()?;
        self.drain(Some(self.current()?))
    }

    pub(super) unsafe fn hipDeviceGetLimit(&mut self, value: *mut usize, limit: hipLimit_t) -> Status {
        ensure(limit == hipLimitStackSize, hipErrorUnsupportedLimit)?;
        // SAFETY: `value` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(value, self.devices[self.current()?].stack_limit) }
    }

    pub(super) fn hipDeviceSetLimit(&mut self, limit: hipLimit_t, value: usize) -> Status {
        let device = self.current()?;
        ensure(limit == hipLimitStackSize, hipErrorUnsupportedLimit)?;
        // The limit must be within the stack that one lane can address.
        ensure(value < 128 * 1024, hipErrorInvalidValue)?;
        self.devices[device].stack_limit = value;
        Ok(())
    }

    /// Whether `device` can enable peer access to `peer`.
    fn can_reach(&self, device: usize, peer: usize) -> bool {
        device != peer && self.devices[device].gpu.peer_access && self.devices[peer].gpu.peer_access
    }

    pub(super) unsafe fn hipDeviceCanAccessPeer(&mut self, can: *mut c_int, device: c_int, peer: c_int) -> Status {
        // SAFETY: `can` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(can, self.can_reach(self.device(device)?, self.device(peer)?).into()) }
    }

    pub(super) fn hipDeviceEnablePeerAccess(&mut self, peer: c_int, flags: c_uint) -> Status {
        let device = self.current()?;
        let peer = self.device(peer)?;
        ensure(flags == 0, hipErrorInvalidValue)?;
        ensure(self.can_reach(device, peer), hipErrorInvalidDevice)?;
        ensure(self.hardware.memory.peers.insert((device, peer)), hipErrorPeerAccessAlreadyEnabled)
    }
}
