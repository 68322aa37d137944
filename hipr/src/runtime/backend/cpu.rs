//! The host's own cores as a device. Work runs as it is queued, so streams are empty and events are just times.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fs, ptr, slice, thread};

use hipr_cpu::{Failure, Job};
use once_cell::sync::OnceCell;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{
    Address, Arrays, Backend, DeviceKind, Dispatch, EventKind, Graphs, GridLimits, Handle, Hidden, Pattern, Place,
    Platform, Properties, Resources, Source, Transfer, host_memory, pointer, volume,
};
use crate::runtime::common::{Error, Result, lock};

/// How many CPU devices there are of each wave size. They share the cores, and exist to test programs for several GPUs.
const DEVICES: usize = 16;

/// A grid of at most this many threads takes less time than waking the pool.
const SMALL_GRID: u64 = 1024;

/// A grid is split into this many ranges of blocks for each core, which is enough to even out blocks of unequal cost.
const RANGES_PER_CORE: u64 = 16;

/// The CPU devices of one wave size.
pub(crate) struct Cpu {
    pub wave_size: u32,
    /// Whether the devices are named `:checked`, which turns the checker on.
    pub checked: bool,
}

/// Whether `HIPR_CHECK` turns the checker on for every CPU device.
pub(crate) fn checks_all() -> Result<bool> {
    match env::var_os("HIPR_CHECK").unwrap_or_default() {
        value if value == "1" => Ok(true),
        value if value == "0" || value.is_empty() => Ok(false),
        value => {
            Err(Error::NoDevice { name: "cpu".to_owned(), reason: format!("HIPR_CHECK is {value:?}, not 0 or 1") })
        }
    }
}

impl Platform for Cpu {
    fn name(&self) -> &str {
        match (self.wave_size, self.checked) {
            (64, true) => "cpu:wave64:checked",
            (64, false) => "cpu:wave64",
            (_, true) => "cpu:checked",
            (_, false) => "cpu",
        }
    }

    fn devices(&self) -> Result<Vec<Properties>> {
        let first = Properties {
            id: self.name().to_owned(),
            name: system_fact("/proc/cpuinfo", "model name").unwrap_or_else(|| "CPU".to_owned()),
            kind: DeviceKind::Cpu,
            target: env::consts::ARCH.to_owned(),
            memory: memory("MemTotal"),
            multiprocessors: pool()?.current_num_threads() as u32,
            threads_per_multiprocessor: 1024,
            wave_size: self.wave_size,
            shared_memory: 64 * 1024,
            cooperative: true,
        };
        let others = (1..DEVICES).map(|index| Properties { id: format!("{}:{index}", self.name()), ..first.clone() });
        Ok([first.clone()].into_iter().chain(others).collect())
    }

    fn open(&self, _: usize, properties: &Properties) -> Result<Box<dyn Backend>> {
        let checked = checks_all()? || self.checked;
        Ok(Box::new(Device { properties: properties.clone(), checked, pool: pool()?, allocated: AtomicUsize::new(0) }))
    }
}

/// Returns the value of the `key: value` line in one of Linux's `/proc` files.
fn system_fact(file: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    Some(text.lines().find(|line| line.starts_with(key))?.split_once(':')?.1.trim().to_owned())
}

/// Returns a figure from `/proc/meminfo`, in bytes. If the system has no such figure this returns `isize::MAX`, so that
/// only a failed allocation limits memory.
fn memory(key: &str) -> usize {
    let kibibytes = system_fact("/proc/meminfo", key).and_then(|text| text.strip_suffix(" kB")?.parse::<usize>().ok());
    kibibytes.map_or(isize::MAX as usize, |kibibytes| kibibytes * 1024)
}

/// Returns the thread pool that all CPU devices share. It is not rayon's global pool, because all the threads of that
/// one may be in the user's code, waiting for the stream that is launching.
fn pool() -> Result<&'static ThreadPool> {
    static POOL: OnceCell<ThreadPool> = OnceCell::new();
    POOL.get_or_try_init(|| ThreadPoolBuilder::new().thread_name(|index| format!("hipr-cpu-{index}")).build())
        .map_err(|error| Error::NoDevice { name: "cpu".to_owned(), reason: error.to_string() })
}

/// One open CPU device.
struct Device {
    properties: Properties,
    checked: bool,
    pool: &'static ThreadPool,
    /// The bytes that this device has allocated. The system overcommits memory, so the device enforces its own limit.
    allocated: AtomicUsize,
}

impl Device {
    /// Runs the job's `blocks` on the thread pool, and waits for them.
    ///
    /// # Safety
    ///
    /// The job's words must be valid arguments for its kernel, and none of its blocks may be run elsewhere, as
    /// [`Job::run`] requires.
    unsafe fn spread(&self, job: &Job<'_>, blocks: u64) {
        let step = blocks.div_ceil(self.pool.current_num_threads() as u64 * RANGES_PER_CORE);
        // SAFETY: the ranges are disjoint, so no block runs twice, and the caller guarantees the job's arguments.
        let range = |index: u64| unsafe { job.run(index * step..blocks.min((index + 1) * step)) };
        let run = || self.pool.install(|| (0..blocks.div_ceil(step)).into_par_iter().for_each(range));
        if rayon::current_thread_index().is_none() {
            run();
        } else {
            // This thread belongs to another rayon pool, and would steal that pool's tasks while it waited in
            // `install`. One of those could ask for the stream whose lock this thread holds. So a plain thread does the
            // waiting.
            thread::scope(|scope| drop(scope.spawn(run)));
        }
    }
}

/// Returns the time at which `event` was last recorded.
///
/// # Safety
///
/// `event` must come from this back end's `create_event`, and must not be destroyed during `'a`.
unsafe fn time<'a>(event: Handle) -> &'a Mutex<Instant> {
    // SAFETY: the caller passes a live event, which `create_event` made from a box of this type.
    unsafe { &*event.pointer() }
}

impl Backend for Device {
    fn make_current(&self) -> Result<Option<Handle>> {
        Ok(None)
    }

    unsafe fn restore_current(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    fn grid_limits(&self) -> GridLimits {
        GridLimits { blocks: [i32::MAX as u32, 65_535, 65_535], threads: u64::MAX }
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(memory("MemAvailable").min(self.properties.memory.saturating_sub(self.allocated.load(Relaxed))))
    }

    fn enable_peer_access(&self, _: &dyn Backend) -> Result<bool> {
        Ok(true)
    }

    fn allocate(&self, _: Place, bytes: usize) -> Result<Option<Address>> {
        let room = self.properties.memory.saturating_sub(self.allocated.load(Relaxed));
        let address = if bytes <= room { host_memory::allocate(bytes) } else { None };
        Ok(address.inspect(|_| _ = self.allocated.fetch_add(bytes, Relaxed)))
    }

    unsafe fn free(&self, _: Place, address: Address, bytes: usize) -> Result<()> {
        self.allocated.fetch_sub(bytes, Relaxed);
        // SAFETY: the caller guarantees that `allocate` returned the address for these bytes, and that no work uses
        // them.
        unsafe { host_memory::free(address, bytes) };
        Ok(())
    }

    fn create_stream(&self) -> Result<Handle> {
        Ok(Handle::default())
    }

    unsafe fn destroy_stream(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn synchronize_stream(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn wait_event(&self, _: Handle, _: Handle) -> Result<()> {
        Ok(())
    }

    fn create_event(&self, _: EventKind) -> Result<Handle> {
        Ok(Handle::of(Box::into_raw(Box::new(Mutex::new(Instant::now())))))
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the caller passes a live event, which `create_event` made from a box of this type.
        drop(unsafe { Box::<Mutex<Instant>>::from_raw(event.pointer()) });
        Ok(())
    }

    unsafe fn record_event(&self, event: Handle, _: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the event is live.
        *lock(unsafe { time(event) }) = Instant::now();
        Ok(())
    }

    unsafe fn synchronize_event(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn query_event(&self, _: Handle) -> Result<bool> {
        Ok(true)
    }

    unsafe fn elapsed_time(&self, start: Handle, end: Handle) -> Result<Duration> {
        // SAFETY: the caller guarantees that both events are live.
        let [start, end] = [start, end].map(|event| *lock(unsafe { time(event) }));
        Ok(end.saturating_duration_since(start))
    }

    unsafe fn load_module(&self, _: &[u8]) -> Result<Handle> {
        Err(Error::Unsupported { device: self.properties.id.clone(), feature: "code built for a GPU".to_owned() })
    }

    unsafe fn unload_module(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn get_function(&self, _: Handle, _: &CStr) -> Result<(Handle, Resources)> {
        Ok((Handle::default(), Resources { max_block_size: 1024, static_shared: 0, registers: 0 }))
    }

    fn max_stack(&self) -> usize {
        usize::MAX
    }

    fn reserve_stack(&self, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn occupancy(&self, _: Handle, block_size: u32, _: usize) -> Result<(u32, u32)> {
        Ok((1, hipr_cpu::resident_blocks(block_size)))
    }

    unsafe fn launch(&self, _: Handle, dispatch: &Dispatch<'_>, _: &Hidden) -> Result<()> {
        let Source::Rust { kernel, .. } = dispatch.source else {
            unreachable!("`load_module` refuses kernels that were built elsewhere");
        };
        let blocks = volume(dispatch.blocks);
        let job = Job::new(
            kernel.program,
            &dispatch.words,
            dispatch.blocks,
            dispatch.dynamic_shared as usize,
            self.properties.wave_size,
        )
        .checked(self.checked);
        // SAFETY: the caller guarantees that the words are arguments for this kernel, and each block runs once.
        unsafe {
            if dispatch.cooperative {
                job.run_cooperative();
            } else if blocks == 1 || blocks * volume(dispatch.block) <= SMALL_GRID {
                job.run(0..blocks);
            } else {
                self.spread(&job, blocks);
            }
        }
        job.finish().map_err(|failure| {
            let kernel = kernel.signature.name.to_owned();
            match failure {
                Failure::Panic { file, line, block, thread, message } => {
                    Error::KernelPanic { kernel, file, line, block, thread, message }
                }
                Failure::Misuse { message } => Error::KernelMisuse { kernel, message },
                Failure::NoThread { code } => Error::Driver {
                    call: "pthread_create",
                    code: code.unsigned_abs(),
                    description: format!(
                        "no OS thread for a block of `{kernel}`: {}",
                        std::io::Error::from_raw_os_error(code)
                    ),
                },
                Failure::NoMemory { bytes } => Error::HostOutOfMemory { bytes },
            }
        })
    }

    unsafe fn transfer(&self, _: Handle, transfer: Transfer) -> Result<()> {
        unsafe fn fill<T: Copy>(to: Address, value: T, count: usize) {
            // SAFETY: `transfer` passes memory that is live, aligned for `T`, not in use and `count` elements long.
            unsafe { slice::from_raw_parts_mut(pointer(to), count) }.fill(std::mem::MaybeUninit::new(value));
        }
        // SAFETY: the caller guarantees that the memory is live and not in use. A `Transfer` is aligned, and its sides
        // do not overlap.
        unsafe {
            match transfer {
                Transfer::Copy { to, from, bytes } => ptr::copy_nonoverlapping::<u8>(pointer(from), pointer(to), bytes),
                Transfer::Box(copy) => copy.run_on_host(),
                Transfer::Fill { to, pattern: Pattern::U8(value), count } => fill(to, value, count),
                Transfer::Fill { to, pattern: Pattern::U16(value), count } => fill(to, value, count),
                Transfer::Fill { to, pattern: Pattern::U32(value), count } => fill(to, value, count),
            }
        }
        Ok(())
    }

    fn arrays(&self) -> Option<&dyn Arrays> {
        None
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }
}
