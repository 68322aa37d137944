//! Turns a lack of memory into an error.
//!
//! The codecs abort the process when an allocation fails, and Linux grants memory that it does not have and kills the
//! process later. So each stage of the work first asks here for the most that it will take.

use std::fmt;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Room for the small allocations that a stage makes beside its pictures.
const SLACK: u64 = 8 << 20;

/// The address space that glibc maps for a thread's own heap, which a thread that has just started may do at any moment.
const THREAD_HEAP: u64 = 128 << 20;

/// The bytes that all the stages now running have asked for.
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// A stage needs more memory than the process can have.
#[derive(Debug)]
pub struct OutOfMemory {
    bytes: u64,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "out of memory: this needs another {} MiB", self.bytes.div_ceil(1 << 20))
    }
}

impl std::error::Error for OutOfMemory {}

/// Memory that other threads' stages do not count on until this is dropped.
#[must_use]
pub struct Reservation {
    bytes: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.bytes, Relaxed);
    }
}

/// Checks that `bytes` more can be allocated and written, beside the other reservations.
pub fn reserve(bytes: u64) -> Result<Reservation, OutOfMemory> {
    let reservation = Reservation { bytes: bytes + SLACK };
    let total = RESERVED.fetch_add(reservation.bytes, Relaxed) + reservation.bytes;
    if total <= available() && can_allocate(total + THREAD_HEAP) {
        Ok(reservation)
    } else {
        Err(OutOfMemory { bytes: reservation.bytes })
    }
}

/// Whether the lack of memory, on the host or on a device, caused `error`.
pub fn caused(error: &anyhow::Error) -> bool {
    use hipr::Error::{HostOutOfMemory, OutOfMemory as DeviceOutOfMemory};
    let wrapped = match error.downcast_ref() {
        Some(hipr_algorithms::image::Error::Device(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    error.is::<OutOfMemory>() || matches!(wrapped, Some(HostOutOfMemory { .. } | DeviceOutOfMemory { .. }))
}

/// Tries the allocator, which enforces limits such as `ulimit -v`. The block is never touched, so it costs nothing.
fn can_allocate(bytes: u64) -> bool {
    let mut block = Vec::<u8>::new();
    let is_granted = usize::try_from(bytes).is_ok_and(|bytes| block.try_reserve_exact(bytes).is_ok());
    black_box(block);
    is_granted
}

/// The memory that is left to the machine, and to the process's control group. Without `/proc` there is no known limit.
fn available() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    if system.total_memory() == 0 {
        return u64::MAX;
    }
    let group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    // The group's own count of free memory leaves out the page cache, which the kernel would give up.
    let in_group = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss) + group.free_swap);
    in_group.min(system.available_memory() + system.free_swap())
}
