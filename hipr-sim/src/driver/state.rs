//! Everything that one driver knows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CString;
use std::fmt::Display;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use hip_sys::{hipError_t, hipErrorInvalidDevice};

use super::Status;
use super::arrays::Array;
use super::graphs::{Capture, Graph};
use super::modules::Module;
use super::queue::Stream;
use super::streams::Event;
use crate::gpu::{Hardware, Kind, Memory};
use crate::isa::Workspace;
use crate::processor::Processor;
use crate::{Config, Error, Gpu, Live};

/// Which call an injected failure hits.
pub(crate) enum Trigger {
    After(u64),
    Function(String),
}

pub(super) struct Device {
    pub gpu: Gpu,
    pub processor: Processor,
    pub stack_limit: usize,
    pub used_bytes: usize,
}

/// Objects by their handles, which are never used twice.
pub(super) type Table<T> = BTreeMap<usize, T>;

pub(crate) struct State {
    pub hardware: Hardware,
    pub calls: BTreeMap<&'static str, u64>,
    pub failures: Vec<(Trigger, hipError_t)>,
    pub faults: Vec<String>,
    pub holds: usize,

    pub(super) devices: Vec<Device>,
    pub(super) current: HashMap<ThreadId, usize>,
    /// The default stream of each device is under the device's own number.
    pub(super) streams: Table<Stream>,
    /// The streams that have work.
    pub(super) busy: BTreeSet<usize>,
    pub(super) events: Table<Event>,
    pub(super) modules: Table<Module>,
    pub(super) functions: Table<(usize, usize)>,
    pub(super) arrays: Table<Array>,
    /// The array behind each surface.
    pub(super) surfaces: Table<usize>,
    pub(super) captures: Table<Capture>,
    pub(super) graphs: Table<Arc<Graph>>,
    pub(super) executables: Table<Arc<Graph>>,
    last_handle: usize,

    /// What every call returns once a GPU has faulted.
    pub(super) lost: Option<hipError_t>,
    /// What the fault was, which `hipGetErrorString` gives for that status.
    pub(super) cause: Option<CString>,
    pub(super) patience: u64,
    /// The memory's count of progress when it last changed, and the instructions executed by then.
    pub(super) last_progress: (u64, u64),
    /// The function being called, and whether it has been told to fail.
    pub(super) function: &'static str,
    pub(super) is_failing: bool,
    pub(super) waiters: usize,
    pub(super) background_is_parked: bool,
}

impl State {
    pub(super) fn new(Config { gpus, seed, patience }: Config) -> Result<Self, Error> {
        let mut memory = Memory::default();
        memory.without_host_atomics.extend((0..gpus.len()).filter(|&gpu| !gpus[gpu].host_atomics));
        let device = |gpu: Gpu| {
            Ok(Device { processor: Processor::named(&gpu.processor)?, gpu, stack_limit: 1024, used_bytes: 0 })
        };
        Ok(Self {
            hardware: Hardware {
                memory,
                workspace: Workspace::new(),
                rng: fastrand::Rng::with_seed(seed),
                error_seed: (seed ^ seed >> 32) as u32,
            },
            calls: BTreeMap::new(),
            failures: Vec::new(),
            faults: Vec::new(),
            holds: 0,
            streams: (0..gpus.len()).map(|device| (device, Stream::new(device, true))).collect(),
            last_handle: gpus.len() + 0x1000,
            devices: gpus.into_iter().map(device).collect::<Result<_, Error>>()?,
            current: HashMap::new(),
            busy: BTreeSet::new(),
            events: Table::new(),
            modules: Table::new(),
            functions: Table::new(),
            arrays: Table::new(),
            surfaces: Table::new(),
            captures: Table::new(),
            graphs: Table::new(),
            executables: Table::new(),
            lost: None,
            cause: None,
            patience,
            last_progress: (0, 0),
            function: "",
            is_failing: false,
            waiters: 0,
            background_is_parked: true,
        })
    }

    pub fn live(&self) -> Live {
        let of = |kinds: &'static [Kind]| {
            self.hardware.memory.allocations().filter(|allocation| kinds.contains(&allocation.kind))
        };
        Live {
            allocations: of(&[Kind::Device, Kind::FineGrained]).count(),
            bytes: of(&[Kind::Device, Kind::FineGrained]).map(|allocation| allocation.len).sum(),
            host_allocations: of(&[Kind::Host]).count(),
            streams: self.streams.values().filter(|stream| !stream.is_destroyed).count() - self.devices.len(),
            events: self.events.len(),
            modules: self.modules.len(),
            arrays: self.arrays.len(),
            surfaces: self.surfaces.len(),
            graphs: self.graphs.len() + self.executables.len(),
        }
    }

    /// A number that is larger than any before it.
    pub(super) fn new_handle(&mut self) -> usize {
        self.last_handle += 1;
        self.last_handle
    }

    /// Counts a call, and gives the failure that was injected for it.
    pub(super) fn count(&mut self, function: &'static str) -> Option<hipError_t> {
        *self.calls.entry(function).or_default() += 1;
        let mut failure = None;
        self.failures.retain_mut(|(trigger, status)| {
            let hits = match trigger {
                Trigger::After(skipped) => std::mem::replace(skipped, skipped.saturating_sub(1)) == 0,
                Trigger::Function(name) => name == function && failure.is_none(),
            };
            failure = failure.or(hits.then_some(*status));
            !hits
        });
        failure
    }

    /// Records a fault. It is printed too, because HIP's status codes say so little.
    pub(super) fn report(&mut self, fault: String) {
        eprintln!("hipr-sim: {fault}");
        self.faults.push(fault);
    }

    /// Refuses a call that no correct program makes.
    pub(super) fn misuse<T>(&mut self, status: hipError_t, what: impl Display) -> Status<T> {
        self.report(format!("{}: {what}", self.function));
        Err(status)
    }

    /// Checks that a handle is in the `table` of live objects.
    pub(super) fn check<T, H>(&mut self, table: fn(&Self) -> &Table<T>, handle: *mut H) -> Status<usize> {
        if table(self).contains_key(&handle.addr()) {
            return Ok(handle.addr());
        }
        self.misuse(hip_sys::hipErrorInvalidHandle, format_args!("the handle {handle:p} is not that of a live object"))
    }

    /// The calling thread's current device.
    pub(super) fn current(&self) -> Status<usize> {
        let device = self.current.get(&thread::current().id()).copied().unwrap_or(0);
        if self.devices.is_empty() { Err(hip_sys::hipErrorNoDevice) } else { Ok(device) }
    }

    pub(super) fn device(&self, number: i32) -> Status<usize> {
        self.current()?;
        usize::try_from(number).ok().filter(|&device| device < self.devices.len()).ok_or(hipErrorInvalidDevice)
    }
}

/// Writes the handle of a new object, and keeps the object only if that worked.
///
/// # Safety
///
/// `place` is null or valid for a write.
pub(super) unsafe fn create<T, H>(
    state: &mut State,
    table: fn(&mut State) -> &mut Table<T>,
    place: *mut *mut H,
    object: T,
) -> Status {
    let handle = state.new_handle();
    // SAFETY: the caller says so.
    unsafe { super::put(place, std::ptr::without_provenance_mut(handle)) }?;
    table(state).insert(handle, object);
    Ok(())
}
