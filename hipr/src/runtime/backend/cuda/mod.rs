//! NVIDIA's GPUs, through the CUDA driver.
//!
//! Each device works in its primary context, which vendor libraries share. That context is never released, since
//! making it again takes a large part of a second.

mod api;
mod tensor_map;
#[cfg(test)]
mod tests;
mod types;

use std::any::Any;
use std::ffi::{CStr, c_int};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use api::Api;
use hipr_kernels::abi::TENSOR_MAP_WORDS;
use hipr_target::{Feature, Target};
use types::*;

use super::{
    Address, Arrays, Backend, DeviceKind, Dispatch, EventKind, Graphs, GridLimits, Handle, Hidden, Pattern, Place,
    Platform, Properties, Resources, Tensor, Transfer, from_milliseconds, output, pointer, unless,
};
use crate::runtime::common::{Error, Result, lock, log_failure};

/// A thread's stack cannot be larger than its local memory.
const MAX_STACK: usize = 512 * 1024;

/// The first driver that reads PTX with `wgmma`, which is that of CUDA 12.0, as `cuDriverGetVersion` encodes it.
const WGMMA_VERSION: c_int = 12_000;

/// Calls a function of the driver, and names it in the error.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $api.check(stringify!($function), ($api.$function)($($argument),*))
    };
}

// This is declared after `call!`, because the module uses that macro.
mod array;

/// The CUDA driver.
pub(crate) struct Cuda(pub Arc<Api>);

impl Cuda {
    /// Returns the `CUdevice` at `index`.
    fn device(&self, index: usize) -> Result<c_int> {
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        output(|device| unsafe { call!(self.0, cuDeviceGet(device, index as c_int)) })
    }

    /// Queries the properties of the device at `index`.
    fn describe(&self, index: usize) -> Result<Properties> {
        let device = self.device(index)?;
        let attribute = |attribute| {
            // SAFETY: the only pointer is the out-parameter, which is valid for a write.
            output(|value| unsafe { call!(self.0, cuDeviceGetAttribute(value, attribute, device)) })
                .map(c_int::unsigned_abs)
        };
        let mut name = [0u8; 256];
        // SAFETY: `name` has room for that many bytes.
        unsafe { call!(self.0, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device)) }?;
        let (major, minor) = (
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        Ok(Properties {
            id: format!("cuda:{index}"),
            name: text(&name),
            kind: if attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0 {
                DeviceKind::Integrated
            } else {
                DeviceKind::Discrete
            },
            target: format!("sm_{major}{minor}"),
            // SAFETY: the only pointer is the out-parameter, which is valid for a write.
            memory: output(|bytes| unsafe { call!(self.0, cuDeviceTotalMem_v2(bytes, device)) })?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            wave_size: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            shared_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            cooperative: attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
        })
    }
}

impl Platform for Cuda {
    fn name(&self) -> &str {
        "cuda"
    }

    fn devices(&self) -> Result<Vec<Properties>> {
        // SAFETY: the call takes no pointer.
        if unless(&[CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY], unsafe { call!(self.0, cuInit(0)) })?.is_none() {
            return Ok(Vec::new());
        }
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        let count = output(|count| unsafe { call!(self.0, cuDeviceGetCount(count)) })?;
        (0..count as usize).map(|index| self.describe(index)).collect()
    }

    fn targets(&self, device: &Properties) -> Vec<Target> {
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        let version = output(|version| unsafe { call!(self.0, cuDriverGetVersion(version)) });
        let reads_wgmma = version.is_ok_and(|version| version >= WGMMA_VERSION);
        Target::that_run_on(&device.target).filter(|target| reads_wgmma || !target.has(Feature::Wgmma)).collect()
    }

    fn open(&self, index: usize, properties: &Properties) -> Result<Box<dyn Backend>> {
        let device = self.device(index)?;
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        let context = output(|context| unsafe { call!(self.0, cuDevicePrimaryCtxRetain(context, device)) })?;
        Ok(Box::new(Device {
            api: self.0.clone(),
            device,
            context: Handle::of(context),
            properties: properties.clone(),
            stack: Mutex::new(()),
        }))
    }
}

/// Converts a NUL-terminated string that the driver wrote, and trims its white space.
fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().trim().to_owned()
}

/// One open NVIDIA GPU.
struct Device {
    api: Arc<Api>,
    device: c_int,
    context: Handle,
    properties: Properties,
    /// Held while the stack limit is compared and raised.
    stack: Mutex<()>,
}

impl Backend for Device {
    #[inline]
    fn make_current(&self) -> Result<Option<Handle>> {
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        let previous = Handle::of(output(|context| unsafe { call!(self.api, cuCtxGetCurrent(context)) })?);
        if previous == self.context {
            return Ok(None);
        }
        // SAFETY: the context is never released.
        unsafe { call!(self.api, cuCtxSetCurrent(self.context.pointer())) }.map(|()| Some(previous))
    }

    #[inline]
    unsafe fn restore_current(&self, previous: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that `previous` is null, or a context that this thread was using.
        unsafe { call!(self.api, cuCtxSetCurrent(previous.pointer())) }
    }

    fn grid_limits(&self) -> GridLimits {
        GridLimits { blocks: [i32::MAX as u32, 65_535, 65_535], threads: u64::MAX }
    }

    fn free_memory(&self) -> Result<usize> {
        // SAFETY: both out-parameters are valid for a write.
        output(|free| unsafe { on_device!(self, cuMemGetInfo_v2(free, &mut 0)) })
    }

    fn enable_peer_access(&self, peer: &dyn Backend) -> Result<bool> {
        let Some(peer) = (peer as &dyn Any).downcast_ref::<Self>() else { return Ok(false) };
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        if output(|can| unsafe { on_device!(self, cuDeviceCanAccessPeer(can, self.device, peer.device)) })? == 0 {
            return Ok(false);
        }
        // SAFETY: the peer's context is never released.
        let enabled = unsafe { on_device!(self, cuCtxEnablePeerAccess(peer.context.pointer(), 0)) };
        unless(&[CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED], enabled).map(|_| true)
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<Option<Address>> {
        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        let address = output(|address| unsafe {
            match place {
                Place::Device => on_device!(self, cuMemAlloc_v2(address, bytes)),
                Place::Pinned => on_device!(self, cuMemHostAlloc(address, bytes, flags)),
            }
        });
        unless(&[CUDA_ERROR_OUT_OF_MEMORY], address.map(|address| address.expose_provenance()))
    }

    unsafe fn free(&self, place: Place, address: Address, _: usize) -> Result<()> {
        // SAFETY: the caller guarantees that `allocate` returned the address, and that no work uses the memory.
        unsafe {
            match place {
                Place::Device => insist_on_device!(self, cuMemFree_v2(pointer(address))),
                Place::Pinned => insist_on_device!(self, cuMemFreeHost(pointer(address))),
            }
        }
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        output(|stream| unsafe { on_device!(self, cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)) }).map(Handle::of)
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the stream is live and idle.
        unsafe { insist_on_device!(self, cuStreamDestroy_v2(stream.pointer())) }
    }

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the stream is live.
        unsafe { insist_on_device!(self, cuStreamSynchronize(stream.pointer())) }
    }

    unsafe fn wait_event(&self, stream: Handle, event: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the stream and the event are live, and of this driver.
        unsafe { on_device!(self, cuStreamWaitEvent(stream.pointer(), event.pointer(), 0)) }
    }

    fn create_event(&self, kind: EventKind) -> Result<Handle> {
        let flags = match kind {
            EventKind::Ordering => CU_EVENT_DISABLE_TIMING,
            EventKind::Timing => CU_EVENT_BLOCKING_SYNC,
        };
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        output(|event| unsafe { on_device!(self, cuEventCreate(event, flags)) }).map(Handle::of)
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the event is live, and is not used again.
        unsafe { insist_on_device!(self, cuEventDestroy_v2(event.pointer())) }
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the event and the stream are live, and of this device.
        unsafe { on_device!(self, cuEventRecord(event.pointer(), stream.pointer())) }
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the event is live.
        unsafe { insist_on_device!(self, cuEventSynchronize(event.pointer())) }
    }

    unsafe fn query_event(&self, event: Handle) -> Result<bool> {
        // SAFETY: the caller guarantees that the event is live.
        Ok(unless(&[CUDA_ERROR_NOT_READY], unsafe { on_device!(self, cuEventQuery(event.pointer())) })?.is_some())
    }

    unsafe fn elapsed_time(&self, start: Handle, end: Handle) -> Result<Duration> {
        // SAFETY: the caller guarantees that both events are live, and the out-parameter is valid for a write.
        output(|time| unsafe { on_device!(self, cuEventElapsedTime(time, start.pointer(), end.pointer())) })
            .map(from_milliseconds)
    }

    unsafe fn load_module(&self, code: &[u8]) -> Result<Handle> {
        let mut log = vec![0u8; 16 * 1024];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), pointer(log.len() - 1)];
        let image = code.as_ptr().cast();
        let options = options.as_mut_ptr();
        let values = values.as_mut_ptr();
        // SAFETY: the code ends in a NUL, there are two options and two values, and the log has the size given.
        let mut module =
            output(|module| unsafe { on_device!(self, cuModuleLoadDataEx(module, image, 2, options, values)) });
        if let (Err(Error::Driver { description, .. }), log) = (&mut module, text(&log))
            && !log.is_empty()
        {
            description.extend(["\n", &log]);
        }
        module.map(Handle::of)
    }

    unsafe fn unload_module(&self, module: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the module is loaded, and that no queued work needs it.
        unsafe { insist_on_device!(self, cuModuleUnload(module.pointer())) }
    }

    unsafe fn get_function(&self, module: Handle, symbol: &CStr) -> Result<(Handle, Resources)> {
        // SAFETY: the caller guarantees that the module is loaded, and the out-parameter is valid for a write.
        let function = output(|function| unsafe {
            on_device!(self, cuModuleGetFunction(function, module.pointer(), symbol.as_ptr()))
        })?;
        let attribute = |attribute| {
            // SAFETY: the function was just found, and the out-parameter is valid for a write.
            output(|value| unsafe { on_device!(self, cuFuncGetAttribute(value, attribute, function)) })
                .map(c_int::unsigned_abs)
        };
        let resources = Resources {
            max_block_size: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared: attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            registers: attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
        };
        let dynamic = self.properties.shared_memory.saturating_sub(resources.static_shared) as c_int;
        // SAFETY: the function was just found.
        unsafe {
            on_device!(self, cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic))
        }?;
        Ok((Handle::of(function), resources))
    }

    fn max_stack(&self) -> usize {
        MAX_STACK
    }

    fn reserve_stack(&self, bytes: usize) -> Result<()> {
        let _alone = lock(&self.stack);
        // SAFETY: the only pointer is the out-parameter, which is valid for a write.
        if output(|limit| unsafe { on_device!(self, cuCtxGetLimit(limit, CU_LIMIT_STACK_SIZE)) })? >= bytes {
            return Ok(());
        }
        // SAFETY: the call takes no pointer.
        unsafe { on_device!(self, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes)) }
    }

    unsafe fn occupancy(&self, function: Handle, block_size: u32, dynamic_shared: usize) -> Result<(u32, u32)> {
        let function = function.pointer();
        let size = block_size as c_int;
        // SAFETY: the caller guarantees that the function is loaded, and the out-parameter is valid for a write.
        let blocks = output(|blocks| unsafe {
            on_device!(self, cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, size, dynamic_shared))
        })?
        .unsigned_abs();
        Ok((blocks, blocks * self.properties.multiprocessors))
    }

    unsafe fn launch(&self, stream: Handle, dispatch: &Dispatch<'_>, hidden: &Hidden) -> Result<()> {
        let &Dispatch { function, blocks: [gx, gy, gz], block: [x, y, z], dynamic_shared: shared, .. } = dispatch;
        let f = function.pointer();
        let stream = stream.pointer();
        let no_extra = pointer(0);
        // SAFETY: the caller guarantees that the handles and the memory behind the arguments are live, and the driver
        // copies the parameters before it returns.
        dispatch.with_parameters(hidden, |table| unsafe {
            if dispatch.cooperative {
                on_device!(self, cuLaunchCooperativeKernel(f, gx, gy, gz, x, y, z, shared, stream, table))
            } else {
                on_device!(self, cuLaunchKernel(f, gx, gy, gz, x, y, z, shared, stream, table, no_extra))
            }
        })
    }

    unsafe fn transfer(&self, stream: Handle, transfer: Transfer) -> Result<()> {
        let stream = stream.pointer();
        // SAFETY: the caller guarantees that the stream is live, and that the memory stays live until the work ends.
        unsafe {
            match transfer {
                Transfer::Copy { to, from, bytes } => {
                    on_device!(self, cuMemcpyAsync(pointer(to), pointer(from), bytes, stream))
                }
                Transfer::Box(copy) => self.copy_box(stream, copy),
                Transfer::Fill { to, pattern, count } => match pattern {
                    Pattern::U8(x) => on_device!(self, cuMemsetD8Async(pointer(to), x, count, stream)),
                    Pattern::U16(x) => on_device!(self, cuMemsetD16Async(pointer(to), x, count, stream)),
                    Pattern::U32(x) => on_device!(self, cuMemsetD32Async(pointer(to), x, count, stream)),
                },
            }
        }
    }

    fn tensor_map(&self, tensor: &Tensor) -> Result<Option<[u64; TENSOR_MAP_WORDS]>> {
        tensor_map::encode(self, tensor)
    }

    fn arrays(&self) -> Option<&dyn Arrays> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }
}

impl Graphs for Device {
    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the stream is live.
        unsafe { on_device!(self, cuStreamBeginCapture_v2(stream.pointer(), CU_STREAM_CAPTURE_MODE_RELAXED)) }
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the caller guarantees that the stream is live, the out-parameters are valid for a write, and the
        // executable graph does not need the captured one.
        unsafe {
            let captured = output(|graph| on_device!(self, cuStreamEndCapture(stream.pointer(), graph)))?;
            let executable = output(|graph| on_device!(self, cuGraphInstantiateWithFlags(graph, captured, 0)));
            log_failure(insist_on_device!(self, cuGraphDestroy(captured)));
            executable.map(Handle::of)
        }
    }

    unsafe fn launch_graph(&self, stream: Handle, graph: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the graph, the stream and the memory that the graph uses are live.
        unsafe { on_device!(self, cuGraphLaunch(graph.pointer(), stream.pointer())) }
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the graph is live, and that no queued work needs it.
        unsafe { insist_on_device!(self, cuGraphExecDestroy(graph.pointer())) }
    }
}
