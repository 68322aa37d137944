//! HIP's calls that load code objects and launch their kernels.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Arc;

use hip_sys::*;
use hipr_target::Target;

use super::devices::MAX_STACK;
use super::queue::Work;
use super::state::create;
use super::{Call, Status, ensure, put};
use crate::CodeObject;
use crate::gpu::{Kind, Launch};
use crate::isa::Program;
use crate::processor::Processor;

/// The most blocks along y and along z that HIP accepts in a launch.
const MAX_GRID_YZ: u32 = 2_097_151;

#[derive(Clone)]
pub(super) struct Module {
    pub program: Arc<Program>,
    device: usize,
}

impl Call<'_> {
    /// Checks a function's handle, and returns its module and its index among that module's kernels.
    fn function(&mut self, function: hipFunction_t) -> Status<(Module, usize)> {
        let function = self.check(|state| &state.functions, function)?;
        let (module, kernel) = self.functions[&function];
        Ok((self.modules[&module].clone(), kernel))
    }

    pub(super) unsafe fn hipModuleLoadData(&mut self, module: *mut hipModule_t, image: *const c_void) -> Status {
        let device = self.current()?;
        ensure(!module.is_null() && !image.is_null(), hipErrorInvalidValue)?;
        // SAFETY: the caller must pass a whole code object. The call has no length, so as in HIP, the header is read
        // only if the magic number is ELF's, and the length is taken from that header.
        let bytes = unsafe {
            ensure(
                (0..4).all(|index| image.cast::<u8>().add(index).read() == b"\x7fELF"[index]),
                hipErrorInvalidImage,
            )?;
            let len = CodeObject::file_len(&image.cast::<[u64; 8]>().read_unaligned()).ok_or(hipErrorInvalidImage)?;
            std::slice::from_raw_parts(image.cast(), len)
        };
        let object = CodeObject::parse(bytes).or_else(|error| self.misuse(hipErrorNoBinaryForGpu, error))?;
        let is_loadable = |target: Target| {
            target.name == object.processor() && (!target.is_generic || object.is_generic && self.version >= (6, 4))
        };
        ensure(Target::that_run_on(self.devices[device].reported.name()).any(is_loadable), hipErrorNoBinaryForGpu)?;
        let address =
            self.hardware.memory.allocate_with(device, Kind::Constant, object.image.len(), |address, bytes| {
                bytes.copy_from_slice(&object.image);
                for &(place, target) in &object.relocations {
                    bytes[place..][..8].copy_from_slice(&address.wrapping_add(target).to_le_bytes());
                }
            });
        let address = address.ok_or(hipErrorOutOfMemory)?;
        let program = Program::new(object, address).or_else(|error| {
            self.hardware.memory.free(address);
            self.misuse(hipErrorNoBinaryForGpu, error)
        })?;
        // SAFETY: `module` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { create(self, |state| &mut state.modules, module, Module { program: Arc::new(program), device }) }
    }

    pub(super) fn hipModuleUnload(&mut self, module: hipModule_t) -> Status {
        let handle = self.check(|state| &state.modules, module)?;
        self.functions.retain(|_, (module, _)| *module != handle);
        let Module { program, device } = self.modules.remove(&handle).ok_or(hipErrorInvalidHandle)?;
        let waited = self.drain(Some(device));
        self.hardware.memory.free(program.address);
        waited
    }

    pub(super) unsafe fn hipModuleGetFunction(
        &mut self,
        function: *mut hipFunction_t,
        module: hipModule_t,
        name: *const c_char,
    ) -> Status {
        let handle = self.check(|state| &state.modules, module)?;
        ensure(!name.is_null(), hipErrorInvalidValue)?;
        if self.modules[&handle].device != self.current()? {
            return self
                .misuse(hipErrorInvalidDevice, "the module is on another device, for which HIP ends the process");
        }
        // SAFETY: `name` is not null, and the caller must pass a string that ends in NUL.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        let kernel =
            self.modules[&handle].program.object.kernels().iter().position(|kernel| kernel.name.as_bytes() == name);
        // SAFETY: `function` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { create(self, |state| &mut state.functions, function, (handle, kernel.ok_or(hipErrorNotFound)?)) }
    }

    pub(super) unsafe fn hipFuncGetAttribute(
        &mut self,
        value: *mut c_int,
        attribute: hipFunction_attribute,
        function: hipFunction_t,
    ) -> Status {
        let (module, kernel) = self.function(function)?;
        let kernel = &module.program.object.kernels()[kernel];
        let answer = match attribute {
            HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => kernel.max_block_size,
            HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => kernel.shared_bytes,
            HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => kernel.scratch_bytes,
            HIP_FUNC_ATTRIBUTE_NUM_REGS => kernel.vector_registers,
            _ => return Err(hipErrorInvalidValue),
        };
        // SAFETY: `value` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(value, answer as c_int) }
    }

    pub(super) unsafe fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        &mut self,
        blocks: *mut c_int,
        function: hipFunction_t,
        block_size: c_int,
        shared_bytes: usize,
    ) -> Status {
        let (module, kernel) = self.function(function)?;
        ensure(block_size > 0, hipErrorInvalidValue)?;
        let device = &self.devices[module.device];
        let fit = device.reported.occupancy(&module.program.object.kernels()[kernel], block_size as u32, shared_bytes);
        // SAFETY: `blocks` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(blocks, if fit == 0 { 0 } else { (fit + device.gpu.occupancy_surplus) as c_int }) }
    }

    /// Checks a launch and copies its arguments. Returns its stream, and the command to queue there.
    ///
    /// # Safety
    ///
    /// `request.kernelParams` must be null, or hold a pointer to the value of each explicit argument of the kernel.
    unsafe fn prepare(&mut self, request: &hipFunctionLaunchParams, cooperative: bool) -> Status<(usize, Work)> {
        let (Module { program, device: gpu }, index) = self.function(request.function)?;
        let stream = self.stream(request.hStream)?;
        if self.streams[&stream].device != gpu {
            return self.misuse(hipErrorInvalidHandle, "the function and the stream are on different devices");
        }
        let device = &self.devices[gpu];
        let kernel = &program.object.kernels()[index];
        let grid = [request.gridDimX, request.gridDimY, request.gridDimZ];
        let block = [request.blockDimX, request.blockDimY, request.blockDimZ];
        let threads = block.iter().fold(1u32, |threads, &size| threads.saturating_mul(size));
        let shared = kernel.shared_bytes.saturating_add(request.sharedMemBytes);
        ensure(
            threads != 0 && !grid.contains(&0) && grid[1].max(grid[2]) <= MAX_GRID_YZ,
            hipErrorInvalidConfiguration,
        )?;
        ensure(
            grid.iter().zip(block).all(|(blocks, size)| blocks.checked_mul(size).is_some()),
            hipErrorInvalidConfiguration,
        )?;
        ensure(threads <= Processor::MAX_BLOCK && shared <= device.processor.shared_bytes(), hipErrorInvalidValue)?;
        ensure(
            threads <= kernel.max_block_size && kernel.block.is_none_or(|only| only == block),
            hipErrorLaunchFailure,
        )?;
        let fit = device.processor.occupancy(kernel, threads, request.sharedMemBytes as usize);
        ensure(fit > 0, hipErrorLaunchOutOfResources)?;
        let dynamic_stack = (kernel.scratch_bytes as usize).max(device.stack_limit).min(MAX_STACK) as u32;

        let mut launch = Launch {
            kernel: index,
            gpu,
            processor: device.processor,
            grid,
            block,
            dynamic_shared: request.sharedMemBytes,
            stack: if kernel.dynamic_stack { dynamic_stack } else { kernel.scratch_bytes },
            arguments: vec![0xcd; kernel.argument_bytes],
            cooperative,
            resident: (fit * device.gpu.multiprocessors.max(1)) as usize,
            program: program.clone(),
        };
        if cooperative {
            ensure(device.gpu.cooperative, hipErrorLaunchFailure)?;
            let reported = device.reported.occupancy(kernel, threads, request.sharedMemBytes as usize);
            let accepted = (reported + device.gpu.occupancy_surplus) * device.gpu.multiprocessors;
            ensure(launch.blocks() <= accepted.into(), hipErrorCooperativeLaunchTooLarge)?;
            // HIP 6.3 would run a captured cooperative launch at once, and leave it out of the graph, so it is refused.
            self.refuse_if_capturing(stream)?;
        }
        for (position, argument) in kernel.arguments.iter().enumerate() {
            let hidden = launch.hidden(&argument.kind).map(u64::to_le_bytes);
            let value = match (&hidden, &*argument.kind) {
                (Some(bytes), _) => &bytes[..argument.size.min(8)],
                (None, "by_value" | "global_buffer") => {
                    ensure(!request.kernelParams.is_null(), hipErrorInvalidValue)?;
                    // SAFETY: `kernelParams` is not null, so the caller ensures that it has a pointer to the value of
                    // each explicit argument. Those come before the hidden ones, so `position` is its index.
                    unsafe {
                        std::slice::from_raw_parts(request.kernelParams.add(position).read().cast(), argument.size)
                    }
                }
                (None, kind) => {
                    return self.misuse(hipErrorInvalidKernelFile, format_args!("an argument is a `{kind}`"));
                }
            };
            launch.arguments[argument.offset..][..value.len()].copy_from_slice(value);
        }
        Ok((stream, Work::Launch(Arc::new(launch))))
    }

    pub(super) unsafe fn hipModuleLaunchCooperativeKernelMultiDevice(
        &mut self,
        launches: *mut hipFunctionLaunchParams,
        count: c_uint,
        flags: c_uint,
    ) -> Status {
        ensure(
            !launches.is_null() && (1..=self.devices.len()).contains(&(count as usize)) && flags <= 3,
            hipErrorInvalidValue,
        )?;
        // SAFETY: `launches` is not null, and the caller must pass `count` launches there.
        let launches = unsafe { std::slice::from_raw_parts(launches, count as usize) };
        for (position, launch) in launches.iter().enumerate() {
            ensure(!launch.hStream.is_null(), hipErrorInvalidHandle)?;
            let stream = self.stream(launch.hStream)?;
            let device = self.streams[&stream].device;
            let is_repeated =
                launches[..position].iter().any(|other| self.streams[&other.hStream.addr()].device == device);
            ensure(!is_repeated, hipErrorInvalidDevice)?;
        }
        let wait_unless = |call: &mut Self, flag| {
            launches
                .iter()
                .filter(|_| flags & flag == 0)
                .try_for_each(|launch| call.hipStreamSynchronize(launch.hStream))
        };
        wait_unless(self, hipCooperativeLaunchMultiDeviceNoPreSync)?;
        // As in HIP, the launches are queued one by one, so a late failure leaves the earlier grids running without the
        // rest.
        for launch in launches {
            // SAFETY: HIP's caller must pass `kernelParams` with a pointer to each of the kernel's arguments.
            let (stream, work) = unsafe { self.prepare(launch, true) }?;
            self.submit(stream, work)?;
        }
        wait_unless(self, hipCooperativeLaunchMultiDeviceNoPostSync)
    }
}

/// Defines the two launches on a single device. They differ only in whether they are cooperative, and in whether they
/// have the argument `extra`.
macro_rules! launches {
    ($($name:ident(cooperative: $cooperative:literal $(, $extra:ident)?);)*) => {
        impl Call<'_> {$(
            pub(super) unsafe fn $name(
                &mut self, function: hipFunction_t, gridDimX: c_uint, gridDimY: c_uint, gridDimZ: c_uint,
                blockDimX: c_uint, blockDimY: c_uint, blockDimZ: c_uint, sharedMemBytes: c_uint,
                hStream: hipStream_t, kernelParams: *mut *mut c_void, $($extra: *mut *mut c_void)?
            ) -> Status {
                $(if !$extra.is_null() {
                    return self.misuse(hipErrorNotSupported, "arguments in `extra` are not simulated");
                })?
                let request = hipFunctionLaunchParams {
                    function, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,
                    kernelParams,
                };
                // SAFETY: HIP's caller must pass `kernelParams` with a pointer to each of the kernel's arguments.
                let (stream, work) = unsafe { self.prepare(&request, $cooperative) }?;
                self.submit(stream, work)
            }
        )*}
    };
}

launches! {
    hipModuleLaunchKernel(cooperative: false, extra);
    hipModuleLaunchCooperativeKernel(cooperative: true);
}
